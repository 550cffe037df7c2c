"""Decide how many levels of each predicted class's path are `ok`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.core.data.label_index import LabelIndex
from classmark.models.predictions import Predictions


@dataclass(frozen=True)
class PathDecisions:
    """The paths of `predictions` in the hierarchy `label_index`.

    Arrays have an element per predicted label, in the order of `predictions.labels`. A node is an
    index into `label_index.nodes`, and level 0 is the top.
    """

    predictions: Predictions
    label_index: LabelIndex

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        predictions = self.predictions
        if not predictions.rule.multi_label:
            return np.arange(len(predictions.logits)), predictions.top_indices
        rows, columns = np.nonzero(predictions.column_mask)
        columns = columns[np.lexsort((-predictions.logits[rows, columns], rows))]
        candidates = predictions.candidates
        return rows, columns if candidates is None else candidates[rows, columns]

    @property
    def rows(self) -> np.ndarray:
        """The row of each label."""
        return self._pairs[0]

    @property
    def class_indices(self) -> np.ndarray:
        """The class of each label, which is also its node."""
        return self._pairs[1]

    def find_ok_nodes(self) -> np.ndarray:
        """Return the deepest node of each path that is `ok`, or -1."""
        nodes = np.where(self.predictions.ok_mask[self.rows], self.class_indices, -1)
        for level, threshold in reversed(list(enumerate(self.predictions.rule.level_thresholds))):
            indices, level_nodes, confidence = self._score_level(level, nodes < 0)
            nodes[indices] = np.where(confidence >= threshold, level_nodes, -1)
        return nodes

    def select_thresholds(
        self, y_true: Indicators, select_threshold: Callable[[np.ndarray, np.ndarray], float]
    ) -> tuple[float, ...]:
        """Return the minimum confidence of each level, given the true labels `y_true`.

        `select_threshold` maps confidences and an error mask to a threshold. Each level is judged
        only on the labels that back off to it, since those are wrong more often than the rest.
        """
        paths, thresholds = self.label_index.path_nodes, []
        is_undecided = ~self.predictions.ok_mask[self.rows]
        for level in reversed(range(paths.shape[1])):
            indices, nodes, confidence = self._score_level(level, is_undecided)
            true_nodes = paths[y_true.indices, level]
            shape = len(y_true), len(self.label_index.nodes)
            is_present = true_nodes >= 0
            truth = Indicators.from_pairs(
                y_true.row_indices[is_present], true_nodes[is_present], shape
            )
            thresholds.append(
                select_threshold(confidence, ~truth.contains(self.rows[indices], nodes))
            )
            is_undecided[indices] = confidence < thresholds[-1]
        return tuple(reversed(thresholds))

    def _score_level(
        self, level: int, mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the indices in `mask` that may end at `level`, their nodes and confidences."""
        predictions, multi_label = self.predictions, self.predictions.rule.multi_label
        class_nodes = self.label_index.path_nodes[:, level]
        nodes = class_nodes[self.class_indices]
        is_excluded = predictions.out_of_scope_mask | predictions.empty_mask
        mask = mask & (nodes >= 0) & ~is_excluded[self.rows]
        if not multi_label:  # the row's status has already decided about a leaf
            mask &= (nodes != self.class_indices) | self.label_index.parent_mask[nodes]
        indices = np.flatnonzero(mask)
        rows, nodes = self.rows[indices], nodes[indices]
        columns = np.arange(len(class_nodes))
        if predictions.candidates is not None:
            columns = predictions.candidates[rows]
        is_inside = (class_nodes[columns] == nodes[:, None]) & (columns >= 0)
        probabilities = predictions.column_probabilities[rows]
        if multi_label:
            return indices, nodes, 1 - (1 - probabilities * is_inside).prod(axis=1)
        is_kept = np.ones(len(rows), bool)
        if len(thresholds := predictions.rule.threshold_array):
            is_plausible = (probabilities >= thresholds[columns]) & (columns >= 0)
            is_kept = ~(is_plausible & ~is_inside).any(axis=1)
            # A class reaches a threshold of 0 even if it is not a candidate.
            for node in np.unique(class_nodes[thresholds == 0])[:2]:
                is_kept &= nodes == node
        # The probability outside the candidates is shared among their ancestors in proportion.
        totals = (probabilities * (columns >= 0)).sum(axis=1)
        confidence = (probabilities * is_inside).sum(axis=1) / totals.clip(1e-30)
        return indices[is_kept], nodes[is_kept], confidence[is_kept]
