"""The regression on the current labels, addressed by input row."""

from functools import cached_property
from typing import Any

import numpy as np

from classmark.core.data.label_index import LabelIndex
from classmark.core.log_loss import compute_probabilities
from classmark.models.semi_supervised.pool_regression import PoolRegression
from classmark.workflows.labelling.learner.history import LabelHistory
from classmark.workflows.labelling.learner.pool_builder import IndexedPool

Suggestion = tuple[Any, float]
"""A label and its probability."""


class PoolModel:
    """A snapshot of the labelled rows of `history` that are in `indexed`, and the fit to them."""

    def __init__(
        self,
        indexed: IndexedPool,
        prior: np.ndarray | None,
        history: LabelHistory,
        classes: LabelIndex,
        given_classes: LabelIndex,
        multi_label: bool,
    ) -> None:
        self.indexed, self.prior, self.multi_label = indexed, prior, multi_label
        self.class_labels = classes.labels
        rows = history.get_labelled_rows()
        self.labelled_rows = rows = rows[indexed.positions[rows] >= 0]
        self.positions = indexed.positions[rows]
        self.random_mask = np.isin(rows, history.find_random_rows())
        self._group_ids = history.build_group_ids(rows) if len(rows) else rows
        columns = {label: column for column, label in enumerate(self.class_labels)}
        self.y_true = np.zeros((len(rows), len(columns)), bool)
        for y_row, row in zip(self.y_true, rows.tolist(), strict=True):
            label = history.labels[row]
            y_row[[columns[item] for item in label] if multi_label else columns[label]] = True
        is_given = np.isin(np.arange(len(columns)), [columns[x] for x in given_classes.labels])
        is_novel = ~is_given & (self.y_true.sum(axis=0) == 1)
        self.novel_mask = np.asarray(self.y_true[:, is_novel].any(axis=1))
        """The labelled rows without which one of their classes would be unknown."""
        self.requires_label = bool(self.y_true.any(axis=1).all())
        self.regression = self.fit_prefix(len(rows) if columns else 0)

    def fit_prefix(self, count: int, settings: dict[str, float] | None = None) -> PoolRegression:
        """Return the regression on the first `count` labels, with `settings` if they are given."""
        return PoolRegression(
            self.indexed.pool,
            self.prior,
            self.positions[:count],
            self.y_true[:count],
            self.multi_label,
            self._group_ids[:count],
            settings,
        )

    @cached_property
    def scores(self) -> np.ndarray:
        """The logits of every pool row."""
        return self.regression.compute_scores(np.arange(len(self.indexed.pool)))

    def rank_classes(self, positions: np.ndarray, top: int) -> list[Suggestion]:
        """Return the `top` classes by mean probability over the pool rows `positions`."""
        means = compute_probabilities(self.scores[positions], self.multi_label).mean(axis=0)
        columns = np.argsort(-means, kind="stable")[:top]
        return [(self.class_labels[column], float(means[column])) for column in columns]

    def find_suspect_labels(self, count: int, target: Any = None) -> list[tuple[int, Any, float]]:
        """Return up to `count` rows whose labels the other labels contradict, the surest first.

        With `target`, only rows that seem to lack that label are returned.
        """
        if not self.y_true.size:
            return []
        y_true, class_sizes = self.y_true, self.y_true.sum(axis=0)
        scores = self.regression.held_out_scores
        probabilities = compute_probabilities(scores, self.multi_label)
        is_predicted = scores >= (0 if self.multi_label else scores.max(axis=1, keepdims=True))
        is_correct = y_true & is_predicted
        # A miss is no evidence against a row if half of the others in its class are missed too.
        is_unlearned = 2 * (is_correct.sum(axis=0) - is_correct) < class_sizes
        has_evidence = ~(y_true & is_unlearned).any(axis=1, keepdims=True)
        if not self.multi_label:  # a class must also win without the advantage of its size
            balanced_scores = scores - np.log(np.maximum(class_sizes, 1))
            probabilities = np.minimum(probabilities, compute_probabilities(balanced_scores, False))
        is_candidate = np.array([target in (None, label) for label in self.class_labels])
        others = np.where(y_true, 0, probabilities) * has_evidence * is_candidate
        return [
            (int(self.labelled_rows[index]), self.class_labels[others[index].argmax()], probability)
            for index in np.argsort(-others.max(axis=1), kind="stable")[:count]
            if (probability := float(others[index].max())) > 0.5
        ]
