"""Test whether rows are unlike the training rows in a way that class shares do not explain."""

import math
from typing import NamedTuple

import numpy as np

from classmark.models.model import Model
from classmark.workflows.monitoring.reference import HeldOutRows, combine_sample_sizes
from classmark.workflows.monitoring.totals import CONFIDENCE_BIN_COUNT, Totals, bin_confidence

# The tests are one-sided, because the final model is more confident than those of the folds. The
# minimum excess keeps a large input from raising an alarm over a trivial difference.
_MIN_Z = 2.6
_MIN_OUT_OF_SCOPE_EXCESS, _MIN_LOW_CONFIDENCE_EXCESS = 0.02, 0.04
_LOW_CONFIDENCE_QUANTILE = 0.15
# Without held-out rows, a change of class shares cannot be allowed for, so the margins are wider.
_NOMINAL_OUT_OF_SCOPE_SHARE, _MIN_UNADJUSTED_EXCESS = 0.015, 0.04


class Signal(NamedTuple):
    """The `observed` and `expected` share of rows with one symptom of drift."""

    observed: float
    expected: float
    drift: bool

    @property
    def excess_share(self) -> float:
        """The smallest share of unlike rows that explains `observed`."""
        return max(self.observed - self.expected, 0) / max(1 - self.expected, 1e-9)


class DriftResult(NamedTuple):
    """The signals by name, and the held-out rows' weights under the input's class shares."""

    signals: dict[str, Signal]
    row_weights: np.ndarray | None = None

    @property
    def has_drift(self) -> bool:
        """Whether any signal shows drift."""
        return any(signal.drift for signal in self.signals.values())

    @property
    def unlike_share(self) -> float:
        """A lower bound on the share of rows that are unlike the training rows; 0 without drift.

        New words do not count, because a signature in every row need not change any prediction.
        """
        signals = (x for name, x in self.signals.items() if x.drift and name != "new_words")
        return max((signal.excess_share for signal in signals), default=0.0)


def detect_drift(model: Model, held_out: HeldOutRows | None, totals: Totals) -> DriftResult:
    """Compare `totals` with the `held_out` rows of `model`, or else with its stored quality."""
    if not (row_count := totals.scored_count):
        return DriftResult({})
    if held_out is None or model.is_transductive:
        return DriftResult(_compare_with_quality(model, totals))
    weights = held_out.match_predicted_counts(totals.predicted_counts, row_count)
    reference_size = 1 / (weights @ weights)
    sample_size, predictions = combine_sample_sizes(row_count, reference_size), held_out.predictions
    expected = (weights @ predictions.out_of_scope_mask * reference_size + 1) / (reference_size + 2)
    out_of_scope = _test_excess(
        totals.scope_counts[1] / row_count, expected, sample_size, _MIN_OUT_OF_SCOPE_EXCESS
    )
    histogram = np.bincount(bin_confidence(predictions.confidence), weights, CONFIDENCE_BIN_COUNT)
    low_bins = slice(histogram.cumsum().searchsorted(_LOW_CONFIDENCE_QUANTILE) + 1)
    observed = totals.confidence_histogram[low_bins].sum() / row_count
    low_confidence = _test_excess(
        observed, histogram[low_bins].sum(), sample_size, _MIN_LOW_CONFIDENCE_EXCESS
    )
    return DriftResult({"out_of_scope": out_of_scope, "low_confidence": low_confidence}, weights)


def compute_z_score(observed: np.ndarray, expected: np.ndarray, sample_size: float) -> np.ndarray:
    """Return the z-score of two proportions, on the arcsine scale, which suits rare events too."""
    angles = np.arcsin(np.sqrt(np.clip([observed, expected], 0, 1)))
    return 2 * (angles[0] - angles[1]) * math.sqrt(sample_size)


def _compare_with_quality(model: Model, totals: Totals) -> dict[str, Signal]:
    quality, row_count = model.training["quality"] or {}, totals.scored_count
    sample_size = combine_sample_sizes(row_count, model.reference_row_count)
    shares = {"out_of_scope": (totals.scope_counts[1] / row_count, _NOMINAL_OUT_OF_SCOPE_SHARE)}
    if quality.get("accuracy") is not None and not model.is_transductive:
        # The mean confidence of like rows is within the calibration error of their accuracy.
        expected_error = 1 - quality["accuracy"] + model.rule.multi_label * quality["ece"]
        shares["expected_error"] = 1 - totals.confidence_sums.sum() / row_count, expected_error
    return {
        name: _test_excess(observed, expected, sample_size, _MIN_UNADJUSTED_EXCESS)
        for name, (observed, expected) in shares.items()
    }


def _test_excess(observed: float, expected: float, sample_size: float, min_excess: float) -> Signal:
    z_score = compute_z_score(np.array(observed), np.array(expected), sample_size)
    is_significant = z_score >= _MIN_Z and observed - expected >= min_excess
    return Signal(float(observed), float(expected), bool(is_significant))
