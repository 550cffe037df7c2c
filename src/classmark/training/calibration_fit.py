"""Fit a `Calibration` to held-out scores by Newton's method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classmark.core.log_loss import compute_log_loss
from classmark.models.calibration import SLOPE_COUNT, Calibration
from classmark.models.candidate_columns import BIAS_COUNT, TERM_COUNT

# Precisions (1 / variance) of Gaussian priors, which limit the effect of a few rows.
_SLOPE_PRECISION, _SLOPE_DIFFERENCE_PRECISION, _BIAS_PRECISION = 1.5, 10.0, 4.0
_WEAK_MEMBER_SLOPE = 0.25
_MIN_SLOPE = 0.01  # keeps the calibration monotonic


class CalibrationPrior(NamedTuple):
    """The mean of the prior, and the number of other rows that its biases were fitted on."""

    mean: Calibration
    row_count: int = 0


def build_default_calibration(member_count: int, class_count: int) -> Calibration:
    """Return the calibration for no data, which favours the last and strongest member."""
    slopes = (_WEAK_MEMBER_SLOPE,) * (SLOPE_COUNT * (member_count - 1)) + (1.0,) * SLOPE_COUNT
    return Calibration(slopes, (0.0,) * class_count)


def build_candidate_calibration() -> Calibration:
    """Return the calibration for no data of a member whose scores have `candidates`."""
    return build_default_calibration(TERM_COUNT, BIAS_COUNT)


def fit_calibration(
    scores: Sequence[np.ndarray],
    y_true: np.ndarray,
    multi_label: bool,
    initial: Calibration | None = None,
    prior: CalibrationPrior | None = None,
) -> Calibration:
    """Return the MAP calibration of each member's `scores`, starting from `initial`."""
    class_count, slope_count = y_true.shape[1], SLOPE_COUNT * len(scores)
    prior = prior or CalibrationPrior(build_default_calibration(len(scores), class_count))
    bias_count = len(prior.mean.bias)
    mean, bias_precision = _to_vector(prior.mean), _BIAS_PRECISION + prior.row_count / class_count
    precision = np.diag(np.repeat([_SLOPE_PRECISION, bias_precision], [slope_count, bias_count]))
    centering = np.kron(np.eye(len(scores)), np.eye(SLOPE_COUNT) - 1 / SLOPE_COUNT)
    precision[:slope_count, :slope_count] += _SLOPE_DIFFERENCE_PRECISION * centering
    # The logits are linear in the slopes; `basis` has the term that each slope multiplies.
    units = [Calibration(tuple(unit), (0.0,) * class_count) for unit in np.eye(SLOPE_COUNT)]
    basis = np.stack([unit.compute_logits([values]) for values in scores for unit in units])
    observed = np.concatenate((basis[:, y_true].sum(axis=1, dtype=np.float64), y_true.sum(axis=0)))

    def to_calibration(vector: np.ndarray) -> Calibration:
        values = tuple(vector.tolist())
        return Calibration(values[:slope_count], values[slope_count:])

    def compute_objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        logits = to_calibration(vector).compute_logits(scores)
        losses, probabilities = compute_log_loss(logits, y_true, multi_label)
        penalty = (vector - mean) @ precision @ (vector - mean) / 2
        return float(losses.sum(dtype=np.float64) + penalty), probabilities

    vector = _to_vector(initial) if initial else mean
    loss, probabilities = compute_objective(vector)
    for _ in range(30):
        expected, hessian = _compute_derivatives(basis, probabilities, multi_label)
        gradient = expected - observed
        if bias_count < class_count:  # every column but the last shares one bias
            starts = [*range(slope_count + 1), len(gradient) - 1]
            gradient = np.add.reduceat(gradient, starts)
            hessian = np.add.reduceat(np.add.reduceat(hessian, starts), starts, axis=1)
        gradient += precision @ (vector - mean)
        step = _solve_bounded_step(hessian + precision, gradient, vector[:slope_count] - _MIN_SLOPE)
        if step @ gradient < max(0.05, 1e-3 * loss):
            break
        for step_size in 0.5 ** np.arange(12):
            trial_loss, probabilities = compute_objective(vector - step_size * step)
            if trial_loss < loss:
                break
        else:
            break
        vector, loss = vector - step_size * step, trial_loss
    return to_calibration(vector)


def cross_fit_logits(
    scores: Sequence[np.ndarray],
    y_true: np.ndarray,
    multi_label: bool,
    initial: Calibration,
    prior: CalibrationPrior | None,
) -> np.ndarray:
    """Return each half's logits under a calibration fitted on the other half, to avoid bias."""
    logits = np.empty(y_true.shape, np.float32)
    order = np.argsort(y_true.argmax(axis=1), kind="stable")
    for test_rows, fit_rows in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        fit_scores = [values[fit_rows] for values in scores]
        calibration = fit_calibration(fit_scores, y_true[fit_rows], multi_label, initial, prior)
        logits[test_rows] = calibration.compute_logits([values[test_rows] for values in scores])
    return logits


def _solve_bounded_step(
    hessian: np.ndarray, gradient: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Return the Newton step whose first entries do not exceed `bounds` (active-set method)."""
    step, is_free = np.zeros(len(gradient)), np.ones(len(gradient), bool)
    while True:
        residual = gradient[is_free] - hessian[np.ix_(is_free, ~is_free)] @ step[~is_free]
        step[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], residual)
        index = np.argmax(excess := step[: len(bounds)] - bounds)
        if excess[index] <= 0:
            return step
        step[index], is_free[index] = bounds[index], False


def _compute_derivatives(
    basis: np.ndarray, probabilities: np.ndarray, multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient and Hessian of the log normalizer, for the slopes and then the biases."""
    means = np.einsum("pij,ij->pi", basis, probabilities)
    class_totals = probabilities.sum(axis=0, dtype=np.float64)
    if multi_label:
        weights = probabilities * (1 - probabilities)
        bias_block = np.diag(weights.sum(axis=0))
    else:
        basis, weights = basis - means[:, :, None], probabilities
        bias_block = np.diag(class_totals) - probabilities.T @ probabilities
    weighted = basis * weights
    slope_block, cross_block = (
        np.einsum("pij,qij->pq", weighted, basis),
        np.einsum("pij->pj", weighted),
    )
    gradient = np.concatenate((means.sum(axis=1, dtype=np.float64), class_totals))
    return gradient, np.block([[slope_block, cross_block], [cross_block.T, bias_block]])


def _to_vector(calibration: Calibration) -> np.ndarray:
    return np.array([*calibration.slopes, *calibration.bias])
