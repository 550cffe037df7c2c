"""Select the minimum confidence of an `ok` row."""

import numpy as np

from classmark.core.log_loss import compute_probabilities
from classmark.models.predictions import UNREACHABLE_CONFIDENCE

_MAX_ROW_ERROR_RATIO = 2  # a row's own error probability, relative to `max_error`
_MARGIN_Z = 1.28  # one-sided 90%
_IGNORED_ERRORS = 4  # so that the error counts matter only once they are large
# Gaussian prior precisions of the intercept and slope that correct the confidence's log-odds.
_PRIOR_PRECISION = np.diag([2.0, 50.0])


def compute_confidence_floor(max_error: float) -> float:
    """Return the confidence below which a row is not `ok`, however easy the other rows are."""
    return max(1 - _MAX_ROW_ERROR_RATIO * max_error, 1e-9)


def select_min_confidence(confidence: np.ndarray, is_wrong: np.ndarray, max_error: float) -> float:
    """Return the lowest `confidence` above which the error rate is within `max_error`.

    Error counts alone make the threshold depend on a few rows. So the rate is taken from a
    logistic curve fitted to all rows, with a margin, and the counts can only raise the threshold.
    """
    order = np.argsort(-confidence, kind="stable")
    ranked, is_wrong = confidence[order], is_wrong[order]
    row_counts, error_counts = np.arange(1, len(order) + 1), is_wrong.cumsum()
    row_errors, expected_counts = _estimate_errors(ranked, is_wrong)
    observed_counts = error_counts + _MARGIN_Z * np.sqrt(max_error * row_counts) - _IGNORED_ERRORS
    # Half an error is assumed, so that a limit of 1 / N needs at least N / 2 rows as evidence.
    is_feasible = np.maximum(expected_counts, observed_counts).clip(0.5) <= max_error * row_counts
    is_feasible &= np.append(ranked[1:] < ranked[:-1], True)  # tied rows are not split
    floor = compute_confidence_floor(max_error)
    is_feasible &= (ranked >= floor) & (row_errors <= 1 - floor)
    if not is_feasible.any():
        return UNREACHABLE_CONFIDENCE
    last = np.flatnonzero(is_feasible)[-1]
    reaches_floor = last == np.count_nonzero(ranked >= floor) - 1
    return floor if reaches_floor else float(ranked[last])


def select_conformal_confidence(
    confidence: np.ndarray, is_wrong: np.ndarray, max_error: float
) -> float:
    """Return the lowest `confidence` above which the errors, plus a half, are within `max_error`.

    Unlike `select_min_confidence`, this does not assume that the confidence is nearly calibrated.
    """
    order = np.argsort(-confidence, kind="stable")
    is_feasible = is_wrong[order].cumsum() + 0.5 <= max_error * np.arange(1, len(order) + 1)
    if is_feasible[-1]:
        return 0.0
    return float(confidence[order][is_feasible].min(initial=UNREACHABLE_CONFIDENCE))


def _estimate_errors(confidence: np.ndarray, is_wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's recalibrated error probability, and upper bounds of their running sum."""
    clipped = confidence.clip(1e-6, 1 - 1e-6)
    log_odds = np.log1p(-clipped) - np.log(clipped)
    design, weights = np.stack((np.ones(len(log_odds)), log_odds), axis=1), np.zeros(2)
    for _ in range(25):  # Newton's method, with a bounded step
        errors = compute_probabilities(log_odds + design @ weights, multi_label=True)
        jacobian = design * (errors * (1 - errors))[:, None]
        hessian = jacobian.T @ design + _PRIOR_PRECISION
        step = np.linalg.solve(hessian, (errors - is_wrong) @ design + _PRIOR_PRECISION @ weights)
        if (size := np.abs(step).max()) < 1e-3:
            break
        weights -= step * min(1, 0.5 / size)
    gradients = jacobian.cumsum(axis=0)  # delta method
    variances = np.einsum("ij,ij->i", gradients @ np.linalg.inv(hessian), gradients)
    return errors, errors.cumsum() + _MARGIN_Z * np.sqrt(variances)
