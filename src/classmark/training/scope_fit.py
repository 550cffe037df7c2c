"""Fit each member's scope limits to held-out scores, with no out-of-scope examples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classmark.models.families.base import FitResult, Scores
from classmark.models.families.registry import get_family_spec
from classmark.models.scope import (
    MIN_DISPERSION_CLASSES,
    TOTAL_NOVELTY,
    ScopeLimit,
    compute_dispersion,
    compute_out_of_scope_mask,
    find_top_classes,
)
from classmark.training.ensemble_selection import Ensemble

_FALSE_ALARM_RATE = 0.02  # the fraction of held-out rows that all limits together flag
_SECONDARY_FALSE_ALARM_RATE = 0.001  # the part of it for each member but the primary one
_DEFAULT_MAX_NOVELTY = 0.9
_MAX_SCORE_WEIGHT, _DISPERSION_WEIGHT = 1.5, 0.75  # relative to novelty, at equal tail spreads
_TAIL_QUANTILE = 0.99
_MIN_NOVELTY_SPREAD = 0.1  # held-out texts with no unknown word give no scale
_OFFSET_PRIOR_ROWS = 3  # shrinks the offset of a class with few rows towards 0
_MARGIN_SCALE = 1.5  # about half a standard error of the threshold


class ScopeFit(NamedTuple):
    """The scope limits by family, and the held-out rows that exceed any."""

    limits: dict[str, tuple[ScopeLimit, ...]]
    out_of_scope_mask: np.ndarray


def fit_scope_limits(
    fits: Mapping[str, FitResult], ensemble: Ensemble | None, class_counts: np.ndarray
) -> ScopeFit:
    """Return limits that flag `_FALSE_ALARM_RATE` of the held-out rows of `ensemble`.

    The last member with a reliable novelty is the primary one, and limits a combination of its
    novelty and its class scores. The others limit extreme novelty.

    Args:
        fits: The members by family, in order.
        ensemble: None if too few rows were held out, which gives fixed limits.
        class_counts: The number of training rows of each class.
    """
    names = [name for name, fit in fits.items() if fit.provides_novelty] or list(fits)[-1:]
    limits: dict[str, tuple[ScopeLimit, ...]] = dict.fromkeys(fits, ())
    if ensemble is None:
        limits |= dict.fromkeys(names, (ScopeLimit(TOTAL_NOVELTY),))
        limits[names[-1]] = (ScopeLimit(_DEFAULT_MAX_NOVELTY),)
        return ScopeFit(limits, np.zeros(0, bool))

    is_flagged = np.zeros(len(ensemble.rows), bool)
    for name in names:
        scores = fits[name].get_scores(ensemble.rows)
        is_scored = ~ensemble.early_exit_mask | (name == ensemble.names[0])
        if np.mean(scores.novelty > TOTAL_NOVELTY) <= _FALSE_ALARM_RATE / 2:
            limits[name] += (ScopeLimit(TOTAL_NOVELTY),)
        if name != names[-1]:
            limits[name] += (_fit_secondary_limit(scores, len(class_counts)),)
        is_flagged |= compute_out_of_scope_mask(scores, limits[name]) & is_scored

    # The dispersion would add much to the prediction time of a fast family.
    with_dispersion = not get_family_spec(name).is_fast and scores.candidates is None
    limit = _fit_weights(scores, class_counts, with_dispersion)
    if fits[name].pool:  # its held-out scores are more extreme than new texts' are
        limit = ScopeLimit(0.0)
    limit, values = _fit_class_offsets(limit, scores, len(class_counts))
    ranked = np.where(is_flagged, values.max(), np.where(is_scored, values, values.min()))
    margin = _MARGIN_SCALE * _compute_novelty_spread(scores) / len(values) ** 0.5
    threshold = float(np.quantile(ranked, 1 - _FALSE_ALARM_RATE, method="higher")) + margin
    limits[name] += (replace(limit, threshold=threshold),)
    return ScopeFit(limits, is_flagged | (is_scored & (values > threshold)))


def _fit_secondary_limit(scores: Scores, class_count: int) -> ScopeLimit:
    limit, values = _fit_class_offsets(ScopeLimit(0.0), scores, class_count)
    quantile = float(np.quantile(values, 1 - _SECONDARY_FALSE_ALARM_RATE, method="higher"))
    return replace(limit, threshold=quantile + max(1 - quantile, 0) / len(values) ** 0.5)


def _fit_weights(scores: Scores, class_counts: np.ndarray, with_dispersion: bool) -> ScopeLimit:
    """Return a limit, without a threshold, whose terms are on the scale of the novelty."""
    scale = _compute_novelty_spread(scores) * _compute_score_reliability(class_counts)

    def standardize_weight(weight: float, values: np.ndarray) -> float:
        spread = _compute_tail_spread(values)
        return weight * scale / spread if spread > 0 else 0.0

    max_score_weight = standardize_weight(_MAX_SCORE_WEIGHT, -find_top_classes(scores)[1])
    dispersion_weight = 0.0
    if with_dispersion and len(class_counts) >= MIN_DISPERSION_CLASSES:
        dispersion_weight = standardize_weight(_DISPERSION_WEIGHT, compute_dispersion(scores))
    return ScopeLimit(0.0, max_score_weight, dispersion_weight)


def _fit_class_offsets(
    limit: ScopeLimit, scores: Scores, class_count: int
) -> tuple[ScopeLimit, np.ndarray]:
    """Return `limit` with class offsets, and each row's value under offsets fitted without it."""
    values, top_indices = limit.compute_values(scores), find_top_classes(scores)[0]
    deviations = values - values.mean()
    sums = np.bincount(top_indices, deviations, class_count)
    counts = np.bincount(top_indices, minlength=class_count) + _OFFSET_PRIOR_ROWS
    leave_one_out_offsets = (sums[top_indices] - deviations) / (counts[top_indices] - 1)
    offsets = tuple((sums / counts).tolist())
    return replace(limit, class_offsets=offsets), values - leave_one_out_offsets


def _compute_novelty_spread(scores: Scores) -> float:
    return max(_compute_tail_spread(scores.novelty), _MIN_NOVELTY_SPREAD)


def _compute_tail_spread(values: np.ndarray) -> float:
    """Return the scale of the upper tail, which a standard deviation understates under skew."""
    median, tail = np.quantile(values, [0.5, _TAIL_QUANTILE])
    return float(tail - median)


def _compute_score_reliability(class_counts: np.ndarray) -> float:
    """Return from 0 to 1 how well low class scores indicate that no class applies.

    With 2 classes, or one dominant class, they indicate an ambiguous text or a rare class instead.
    """
    fractions = class_counts[class_counts > 0] / class_counts.sum()
    effective_class_count = np.exp(-(fractions * np.log(fractions)).sum())
    return float(max(1 - 2 / effective_class_count, 0))
