"""Derive the drift verdict, the accuracy and the class counts of a set of rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from classmark.models.model import Model
from classmark.workflows.monitoring.class_counts import (
    ClassCounts,
    ScoredRows,
    estimate_class_counts,
)
from classmark.workflows.monitoring.drift import DriftResult, detect_drift
from classmark.workflows.monitoring.new_words import find_new_words
from classmark.workflows.monitoring.reference import HeldOutRows, get_known_accuracy
from classmark.workflows.monitoring.row_sample import Columns
from classmark.workflows.monitoring.totals import Totals
from classmark.workflows.monitoring.vocabulary import Vocabulary, read_vocabulary

_ASSUMED_CLASS_GROWTH = 3.0  # for a model without held-out rows
_MAX_WORDS = 30


class RowEstimator:
    """Estimates the properties of unlabelled rows from the predictions of `model`."""

    def __init__(self, model: Model) -> None:
        self._model, self._held_out = model, HeldOutRows.from_model(model)

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        return read_vocabulary(self._model)

    def summarize_rows(
        self, totals: Totals, sample: Columns, row_words: Sequence[tuple[str, ...]]
    ) -> dict[str, Any]:
        """Return the JSON record of the whole input, or of one month.

        Args:
            totals: The sums over the rows.
            sample: The `probabilities` and `out_of_scope` mask of a random sample of them.
            row_words: The words of each row in another random sample.
        """
        drift = detect_drift(self._model, self._held_out, totals)
        word_shares: dict[str, float] = {}
        if row_words and self._vocabulary:
            growth = self._estimate_max_class_growth(drift)
            new_words = find_new_words(self._vocabulary, row_words, growth)
            word_shares, drift.signals["new_words"] = new_words
        # Some like rows are out of scope by chance. Only the excess over those is foreign.
        signal = drift.signals.get("out_of_scope")
        like_share = min(signal.expected / signal.observed, 1) if signal and signal.observed else 1
        scope_weights = np.array([1, like_share if drift.has_drift else 1])
        counts = self._count_classes(totals, drift, sample, scope_weights)
        shift_mask = counts.shift_mask & (not drift.has_drift)
        columns = {
            "class": self._model.classes,
            "estimate": counts.estimate.astype(int),
            "low": counts.low.astype(int),
            "high": counts.high.astype(int),
            "predicted": totals.predicted_counts.astype(int),
            "training_share": self._model.class_shares,
            "shifted": shift_mask,
        }
        records = zip(*(values.tolist() for values in columns.values()), strict=True)
        return {
            "rows": totals.scored_count + int(totals.unscored_count),
            "unscored_rows": int(totals.unscored_count),
            "foreign_rows": round(totals.scope_counts @ (1 - scope_weights)),
            "drift": drift.has_drift,
            "class_shift": bool(shift_mask.any()),
            "signals": {name: signal._asdict() for name, signal in drift.signals.items()},
            "estimated_accuracy": self._estimate_accuracy(totals, drift, counts, like_share),
            "counts": [dict(zip(columns, record, strict=True)) for record in records],
            "new_words": [
                {"word": x, "share": word_shares[x]} for x in [*word_shares][:_MAX_WORDS]
            ],
        }

    def _estimate_max_class_growth(self, drift: DriftResult) -> float:
        if drift.has_drift:  # foreign rows inflate the predicted shares, and would hide their words
            return 1.0
        if self._held_out is None or drift.row_weights is None:
            return _ASSUMED_CLASS_GROWTH
        return self._held_out.compute_max_class_growth(drift.row_weights)

    def _count_classes(
        self, totals: Totals, drift: DriftResult, sample: Columns, scope_weights: np.ndarray
    ) -> ClassCounts:
        if not totals.scored_count:
            zeros = np.zeros(len(self._model.classes))
            return ClassCounts(zeros, zeros, zeros, zeros > 0, zeros + 1)
        weights = scope_weights[sample["out_of_scope"].astype(int)]
        rows = ScoredRows(
            scope_weights @ totals.scope_counts,
            scope_weights @ totals.probability_sums,
            sample["probabilities"],
            weights / weights.sum(),
        )
        unreliable_share = drift.unlike_share
        if get_known_accuracy(self._model) is None:
            unreliable_share = max(unreliable_share, 1 - totals.ok_count / totals.scored_count)
        return estimate_class_counts(self._model, self._held_out, rows, unreliable_share)

    def _estimate_accuracy(
        self, totals: Totals, drift: DriftResult, counts: ClassCounts, like_share: float
    ) -> float | None:
        """Return the mean confidence, less its held-out bias, with unlike rows counted as wrong."""
        if (like_accuracy := get_known_accuracy(self._model)) is None or not totals.scored_count:
            return None
        if self._model.is_transductive:  # its confidence understates the accuracy on new texts
            return like_accuracy * (1 - drift.unlike_share)
        scope_weights, bias = np.array([1, like_share]) / totals.scored_count, 0.0
        if held_out := self._held_out:
            # With several labels a row, the factors do not show which label sets have grown.
            log_weights = np.log(counts.factors) * (not self._model.rule.multi_label)
            weights, predictions = held_out.compute_row_weights(log_weights), held_out.predictions
            like_accuracy = weights @ predictions.get_correct_mask(held_out.indicators)
            bias = weights @ predictions.confidence - like_accuracy
        accuracy = scope_weights @ (totals.confidence_sums - bias * totals.scope_counts)
        if drift.has_drift:
            accuracy = min(accuracy, like_accuracy * (1 - drift.unlike_share))
        return float(np.clip(accuracy, 0, 1))
