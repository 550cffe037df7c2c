"""Estimate class counts by expectation maximization (EM) over calibrated probabilities."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from classmark.models.model import Model
from classmark.workflows.monitoring.drift import compute_z_score
from classmark.workflows.monitoring.reference import HeldOutRows, combine_sample_sizes

_PSEUDOCOUNT = 2.0  # the shape of a gamma prior on the factor by which a class's share has changed
_OVERLAP_SMOOTHING = 0.1
_LOGIT_ERROR = 0.1  # between the final model and those of the folds, in a class's bias
_MAX_STEPS, _TOLERANCE = 300, 1e-4
_MAX_MISSING_INFORMATION = 0.98
_Z_95 = 1.96
_SHIFT_FALSE_ALARM_RATE, _MIN_SHIFT_RATIO = 0.01, 1.25


class ScoredRows(NamedTuple):
    """The rows to count: exact sums over all of them, and the probabilities of a random sample."""

    row_count: float
    probability_sums: np.ndarray
    sample: np.ndarray
    sample_weights: np.ndarray
    """They sum to 1."""


class ClassCounts(NamedTuple):
    """For each class, the estimated row count and its 95% interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    shift_mask: np.ndarray
    """True where the class's share differs significantly from its share in training."""
    factors: np.ndarray
    """The factor by which the class's prior odds have changed."""


def estimate_class_counts(
    model: Model, held_out: HeldOutRows | None, rows: ScoredRows, unreliable_share: float
) -> ClassCounts:
    """Return the class counts of `rows`, corrected for the errors of `model`.

    Args:
        model: The model that scored `rows`.
        held_out: Its held-out rows, which measure the bias that remains after EM.
        rows: At least one scored row.
        unreliable_share: The share of `rows` whose probabilities may not be calibrated.
    """
    multi_label, row_count = model.rule.multi_label, rows.row_count
    training_shares, reference_size = model.class_shares, model.reference_row_count
    prior = held_out.predictions.probabilities.mean(axis=0) if held_out else training_shares
    prior = prior.clip(1e-9, 1 - 1e-9)
    sample_size = combine_sample_sizes(row_count, reference_size)
    # The less a model separates a class, the more a slight miscalibration would move its estimate.
    overlap = rows.sample_weights @ (rows.sample * (1 - rows.sample))
    smoothing = _PSEUDOCOUNT / sample_size + _OVERLAP_SMOOTHING * overlap
    factors, shares = _run_em(rows, prior, smoothing, multi_label)

    posterior = _reweight_probabilities(rows.sample, factors, multi_label)
    row_variance = rows.sample_weights @ (posterior * (1 - posterior))
    # An error in the shares feeds back through the factors (the missing information principle).
    information = (shares + smoothing) * (1 - shares).clip(1e-9)
    gain = 1 / (1 - (row_variance / information).clip(0, _MAX_MISSING_INFORMATION))
    unsampled_fraction = max(1 / len(rows.sample) - 1 / row_count, 0)
    share_variance = unsampled_fraction * (posterior - rows.sample).var(axis=0)
    share_variance += (_LOGIT_ERROR * row_variance) ** 2
    if held_out:
        weights = held_out.compute_row_weights(np.log(factors))
        probabilities = held_out.predictions.probabilities
        residuals = held_out.indicators.to_dense() - _reweight_probabilities(
            probabilities, factors, multi_label
        )
        share_variance += weights**2 @ residuals**2
        shares = (shares + weights @ residuals).clip(0, 1)
        shares = shares if multi_label else shares / shares.sum()
    else:
        share_variance += row_variance * factors.clip(1) / reference_size
    variance = gain * row_variance / row_count + gain**2 * share_variance
    # Rows with unreliable probabilities mostly fall among the classes that the model confuses.
    exposure = (2 * row_variance / max(row_variance.sum(), 1e-9)).clip(max=1)
    margin = row_count * (_Z_95 * np.sqrt(variance) + unreliable_share * exposure)
    estimate = row_count * shares
    low, high = np.floor(estimate - margin).clip(0), np.ceil(estimate + margin)
    shift_mask = _detect_shifts(shares, training_shares, sample_size, gain)
    return ClassCounts(
        _round_counts(estimate), low, high.clip(max=np.ceil(row_count)), shift_mask, factors
    )


def _run_em(
    rows: ScoredRows, prior: np.ndarray, smoothing: np.ndarray, multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the factor by which each class's `prior` odds have changed, and the new shares."""
    weights = rows.sample_weights.astype(rows.sample.dtype)
    # The sample estimates only the change from the exact sums, which has far less variance.
    offset = rows.probability_sums / rows.row_count - weights @ rows.sample
    factors = np.ones(len(prior))
    for _ in range(_MAX_STEPS):
        posterior = _reweight_probabilities(rows.sample, factors, multi_label)
        shares, previous = (weights @ posterior + offset).clip(0, 1), factors
        factors = (shares + smoothing) / (prior + smoothing)
        if multi_label:
            factors *= (1 - prior + smoothing) / (1 - shares + smoothing)
        if np.abs(factors / previous - 1).max() < _TOLERANCE:
            break
    return factors, shares


def _reweight_probabilities(
    probabilities: np.ndarray, factors: np.ndarray, multi_label: bool
) -> np.ndarray:
    scaled = probabilities * factors.astype(probabilities.dtype)
    scaled /= scaled + (1 - probabilities) if multi_label else scaled.sum(axis=1, keepdims=True)
    return scaled


def _round_counts(counts: np.ndarray) -> np.ndarray:
    """Round by the largest remainders, which preserves the total."""
    rounded = np.floor(counts)
    rounded[np.argsort(rounded - counts, kind="stable")[: round((counts - rounded).sum())]] += 1
    return rounded


def _detect_shifts(
    shares: np.ndarray, training_shares: np.ndarray, sample_size: float, gain: np.ndarray
) -> np.ndarray:
    z_scores = compute_z_score(shares, training_shares, sample_size) / np.sqrt(gain)
    min_z = -NormalDist().inv_cdf(_SHIFT_FALSE_ALARM_RATE / 2 / len(shares))
    # The arcsine test overstates a fall to zero from a few expected rows, hence the second scale.
    is_large = np.abs(shares - training_shares) > min_z * np.sqrt(
        training_shares * (1 - training_shares) / sample_size
    )
    smaller, larger = np.sort([shares, training_shares], axis=0)
    return (np.abs(z_scores) > min_z) & is_large & (larger > _MIN_SHIFT_RATIO * smaller)
