"""Select a Gaussian process's kernel weights by their marginal likelihood.

Unlike a held-out error, the likelihood stays valid if rows were queried because of earlier labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

_LOG_WEIGHT_PRECISION = 0.5  # of the Gaussian prior around each default weight
_MAX_LOG_RATIO = 4.0  # between a weight and its default; keeps the covariance well conditioned
_MEAN_WEIGHT, _MEAN_WEIGHT_PRECISION = 0.7, 10.0


class CovarianceWeights(NamedTuple):
    """The result of `select_weights`."""

    kernels: np.ndarray
    mean: float
    """The factor of the prior mean, from 0 to 1."""


def invert_covariance(covariance: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the inverse and the log determinant of the positive definite `covariance`."""
    factor, status = lapack.dpotrf(covariance, lower=True)
    if status:
        raise np.linalg.LinAlgError("`covariance` is not positive definite.")
    triangle = lapack.dpotri(factor, lower=True)[0]
    return triangle + np.tril(triangle, -1).T, 2 * float(np.log(factor.diagonal()).sum())


def select_weights(
    kernels: np.ndarray, defaults: np.ndarray, y_true: np.ndarray, prior_mean: np.ndarray
) -> CovarianceWeights:
    """Return the MAP weights of a Gaussian process whose outputs share one covariance.

    Args:
        kernels: Of shape (kernel, row, row); one of them is the identity, for the noise.
        defaults: Each kernel's weight without evidence.
        y_true: Rows by outputs.
        prior_mean: Rows by outputs, before its weight is applied.
    """
    row_count, output_count = y_true.shape[0], max(y_true.shape[1] - 1, 1)
    flat_kernels = kernels.reshape(len(kernels), -1)

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_ratios, mean_shift = parameters[:-1], parameters[-1] - _MEAN_WEIGHT
        weights = defaults * np.exp(log_ratios)
        inverse, log_determinant = invert_covariance(np.tensordot(weights, kernels, 1))
        residuals = y_true - parameters[-1] * prior_mean
        coefficients = inverse @ residuals
        # The scale of the covariance has a closed form. One pseudo-row keeps it above 0.
        squared_norm = np.vdot(residuals, coefficients) + 1
        loss = output_count * (row_count * np.log(squared_norm) + log_determinant)
        loss += _LOG_WEIGHT_PRECISION * log_ratios @ log_ratios
        loss += _MEAN_WEIGHT_PRECISION * mean_shift**2
        scaled = coefficients * (row_count / squared_norm)
        derivatives = flat_kernels @ (inverse - scaled @ coefficients.T).ravel()
        gradient = np.append(
            output_count * weights * derivatives + 2 * _LOG_WEIGHT_PRECISION * log_ratios,
            2 * (_MEAN_WEIGHT_PRECISION * mean_shift - output_count * np.vdot(scaled, prior_mean)),
        )
        return loss / (row_count * output_count), gradient / (row_count * output_count)

    result = minimize(
        compute_objective,
        np.append(np.zeros(len(kernels)), _MEAN_WEIGHT),
        jac=True,
        method="L-BFGS-B",
        bounds=[*[(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)] * len(kernels), (0, 1)],
        options={"maxfun": 25, "ftol": 1e-5},
    )
    return CovarianceWeights(defaults * np.exp(result.x[:-1]), float(result.x[-1]))
