"""Select a model's members, calibration and cascade from their held-out scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from classmark.core.data.targets import Targets
from classmark.core.log_loss import compute_log_loss, compute_probabilities
from classmark.models.calibration import SLOPE_COUNT, Calibration
from classmark.models.candidate_columns import (
    build_calibration_terms,
    build_column_classes,
    gather_labels,
)
from classmark.models.cascade import Cascade, compute_max_probability
from classmark.models.families.base import FitResult
from classmark.training.calibration_fit import (
    CalibrationPrior,
    build_candidate_calibration,
    cross_fit_logits,
    fit_calibration,
)
from classmark.training.thresholds import MIN_HELD_OUT_ROWS

_MIN_RELATIVE_GAIN = 0.01  # the fraction of the log loss that a member must remove
_SMALL_SAMPLE_ROWS = 500  # below this, a small gain or loss is within noise
_MAX_CASCADE_LOSS = 0.04  # the fraction of the log loss that early exits may add
_CASCADE_NOVELTY_QUANTILE = 0.9  # a more novel text never exits early
_CASCADE_LENGTH_QUANTILES = (0.02, 0.99)  # nor does a shorter or a longer one
_MIN_EXIT_FRACTION = 0.2  # with fewer early exits, the first member must lower the loss


@dataclass(frozen=True)
class Ensemble:
    """A set of families with their calibration and held-out logits."""

    names: tuple[str, ...]
    calibration: Calibration
    rows: np.ndarray
    """The held-out rows that every member scored."""
    logits: np.ndarray
    """Cross-fitted, for `rows`."""
    early_exit_mask: np.ndarray
    cascade: Cascade | None = None
    candidates: np.ndarray | None = None
    """As in `Predictions`, for `rows`."""

    def get_logits(self, rows: np.ndarray) -> np.ndarray:
        """Return the logits of `rows`, a subset of `self.rows`."""
        return self.logits[np.searchsorted(self.rows, rows)]


def select_ensemble(
    fits: Mapping[str, FitResult], head: FitResult | None, targets: Targets, lengths: np.ndarray
) -> Ensemble | None:
    """Return the first of `fits` with each other one that lowers the loss, plus any `head`.

    `lengths` has the size in bytes of each text. Returns None if too few rows were held out.
    """
    multi_label = targets.multi_label

    def fit_ensemble(
        names: Sequence[str], rows: np.ndarray, prior: CalibrationPrior | None = None
    ) -> Ensemble:
        members = [fits[name].get_scores(rows) for name in names]
        scores = [
            term for x in members for term in build_calibration_terms(x, len(targets.classes))
        ]
        candidates = build_column_classes(members[0])
        y_true = gather_labels(targets.indicators.take(rows), candidates)
        if candidates is not None:
            prior = CalibrationPrior(build_candidate_calibration())
        if head:
            # A perfect head leaves the text slopes undetermined; rows without features need them.
            prior = prior or _build_head_prior(fit_calibration(scores, y_true, multi_label))
            scores.insert(0, head.get_scores(rows).values)
        calibration = fit_calibration(scores, y_true, multi_label, prior=prior)
        logits = cross_fit_logits(scores, y_true, multi_label, calibration, prior)
        no_exits = np.zeros(len(rows), bool)
        return Ensemble(tuple(names), calibration, rows, logits, no_exits, candidates=candidates)

    first_name, *other_names = fits
    rows = fits[first_name].held_out_rows
    rows = np.intersect1d(rows, head.held_out_rows) if head else rows
    if len(rows) < MIN_HELD_OUT_ROWS:
        return None
    single = best = fit_ensemble((first_name,), rows)
    for name in other_names:
        rows = np.intersect1d(best.rows, fits[name].held_out_rows)
        if len(rows) >= MIN_HELD_OUT_ROWS:
            dropped = len(best.rows) - len(rows)
            prior = (
                _build_extended_prior(best.calibration, dropped) if dropped > len(rows) else None
            )
            candidate = fit_ensemble((*best.names, name), rows, prior)
            # Held-out rows cannot show the gain on the classes that have no labelled row.
            knows_unseen = fits[name].pool is not None
            if knows_unseen or _is_improvement(candidate, best, targets, has_same_rows=not dropped):
                best = candidate
    if best is single:
        return single
    cascaded = _add_cascade(best, single, fits[first_name], lengths[best.rows], multi_label)
    if cascaded.early_exit_mask.mean() >= _MIN_EXIT_FRACTION:
        return cascaded
    without_first = fit_ensemble(best.names[1:], best.rows)
    return cascaded if _is_improvement(best, without_first, targets) else without_first


def _build_head_prior(text_only: Calibration) -> CalibrationPrior:
    return CalibrationPrior(replace(text_only, slopes=(1.0,) * SLOPE_COUNT + text_only.slopes))


def _build_extended_prior(existing: Calibration, row_count: int) -> CalibrationPrior:
    """Average a new member with the `existing` ones, calibrated on `row_count` more rows."""
    parameters = (*existing.slopes, *(1.0,) * SLOPE_COUNT), existing.bias
    halved = (tuple(x / 2 for x in values) for values in parameters)
    return CalibrationPrior(Calibration(*halved), row_count)


def _is_improvement(
    candidate: Ensemble, baseline: Ensemble, targets: Targets, has_same_rows: bool = True
) -> bool:
    """Return whether `candidate` lowers the log loss of `baseline` by `_MIN_RELATIVE_GAIN`.

    One standard error is added to the gain on a small sample, and subtracted from it if the new
    member scored fewer rows than the others.
    """
    margin_sign = int(len(candidate.rows) < _SMALL_SAMPLE_ROWS) if has_same_rows else -1
    y_true = targets.indicators.take(candidate.rows).to_dense()
    before, after = (
        compute_log_loss(logits, y_true, targets.multi_label)[0]
        for logits in (baseline.get_logits(candidate.rows), candidate.logits)
    )
    gains = before - after
    margin = margin_sign * gains.std() / len(gains) ** 0.5
    return bool(gains.mean() + margin > _MIN_RELATIVE_GAIN * before.mean())


def _add_cascade(
    full: Ensemble, single: Ensemble, first: FitResult, lengths: np.ndarray, multi_label: bool
) -> Ensemble:
    """Return `full` with the lowest exit threshold whose added loss is within the budget."""
    if len(full.rows) < _SMALL_SAMPLE_ROWS:
        return full
    first_logits, novelty = single.get_logits(full.rows), first.get_scores(full.rows).novelty
    max_novelty = float(np.quantile(novelty, _CASCADE_NOVELTY_QUANTILE))
    length_range = np.quantile(lengths, _CASCADE_LENGTH_QUANTILES, method="nearest").tolist()
    cascade = Cascade(single.calibration, 0.0, max_novelty, tuple(length_range))
    is_eligible = cascade.compute_exit_mask(first_logits, novelty, lengths, multi_label)
    # The full ensemble's probabilities are a far less noisy target than the labels.
    soft_labels = compute_probabilities(full.logits, multi_label)
    full_losses = compute_log_loss(full.logits, soft_labels, multi_label)[0]
    added_losses = compute_log_loss(first_logits, soft_labels, multi_label)[0] - full_losses
    max_probability = compute_max_probability(first_logits, multi_label)
    order = np.argsort(-max_probability, kind="stable")
    cumulative_loss = (added_losses * is_eligible)[order].cumsum()
    exit_count = np.count_nonzero(cumulative_loss <= _MAX_CASCADE_LOSS * full_losses.sum())
    if not exit_count:
        return full
    cascade = replace(cascade, min_probability=float(max_probability[order[exit_count - 1]]))
    exit_mask = cascade.compute_exit_mask(first_logits, novelty, lengths, multi_label)
    logits = np.where(exit_mask[:, None], first_logits, full.logits)
    return replace(full, logits=logits, cascade=cascade, early_exit_mask=exit_mask)
