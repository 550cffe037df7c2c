"""Score every row of a pool from a few labels, by Gaussian process regression."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from classmark.core.log_loss import compute_log_loss, compute_probabilities
from classmark.models.semi_supervised.marginal_likelihood import invert_covariance, select_weights
from classmark.models.semi_supervised.pool import Pool
from classmark.models.semi_supervised.pool_kernels import (
    DEFAULT_WEIGHTS,
    build_kernels,
    mix_kernels,
)
from classmark.models.semi_supervised.self_training import refine_scores

# The cost of both steps is cubic in the labelled rows.
_MAX_SELECTION_ROWS, _MAX_FIT_ROWS = 400, 4000
_MAX_SELF_TRAINING_CLASSES = 50  # with more, it costs most and gains least
_BATCH_SIZE = 2048
# The Gaussian prior of the factors of the regression, of the name prior and of a constant.
_FACTOR_MEANS, _FACTOR_PRECISIONS = np.array([6.0, 0.3, -3.0]), np.array([0.25, 10.0, 0.25])


class PoolFit(NamedTuple):
    """The result of `fit_pool_regression`."""

    scores: np.ndarray
    """Logits, of shape (pool row, class)."""
    held_out_scores: np.ndarray
    """Each labelled row's logits without the labels of its group, and without self-training."""
    settings: dict[str, float]
    """The weights that the labels selected, by name."""


def fit_pool_regression(
    pool: Pool,
    prior: np.ndarray | None,
    labelled_rows: np.ndarray,
    y_true: np.ndarray,
    multi_label: bool,
    group_ids: np.ndarray | None = None,
) -> PoolFit:
    """Fit a regression whose mean is `prior` and whose covariance mixes the kernels of `pool`.

    Args:
        pool: The labelled and unlabelled rows.
        prior: Logits from the class names, of shape (pool row, class), or None.
        labelled_rows: Indices into `pool`; may be empty.
        y_true: Values from 0 to 1, of shape (labelled row, class). A class may have no row.
        multi_label: Whether the logits are for a sigmoid rather than a softmax.
        group_ids: An ID per labelled row; rows with equal IDs are held out together.

    Returns:
        The logits of all rows, the held-out logits of `labelled_rows`, and the selected weights.
    """
    regression = PoolRegression(pool, prior, labelled_rows, y_true, multi_label, group_ids)
    scores, weight = (
        regression.compute_scores(np.arange(len(pool))),
        regression.settings.get("slope"),
    )
    if weight and not multi_label and scores.shape[1] <= _MAX_SELF_TRAINING_CLASSES:
        scores = refine_scores(pool, scores, labelled_rows, y_true, weight)
    return PoolFit(scores, regression.held_out_scores, regression.settings)


class PoolRegression:
    """The model of `fit_pool_regression` before self-training; it scores rows on demand.

    It takes the arguments of that function, and optionally the `settings` of another fit to reuse.
    """

    def __init__(
        self,
        pool: Pool,
        prior: np.ndarray | None,
        labelled_rows: np.ndarray,
        y_true: np.ndarray,
        multi_label: bool,
        group_ids: np.ndarray | None = None,
        settings: dict[str, float] | None = None,
    ) -> None:
        labelled_rows, y_true = np.asarray(labelled_rows, np.intp), np.asarray(y_true, np.float64)
        self._pool, self._multi_label, self._has_prior = pool, multi_label, prior is not None
        self._prior = np.zeros((len(pool), y_true.shape[1]), np.float32) if prior is None else prior
        if not len(labelled_rows):
            self._rows, self.held_out_scores = labelled_rows, self._prior[:0]
            self.settings = dict(DEFAULT_WEIGHTS)
            return
        group_ids = np.arange(len(labelled_rows)) if group_ids is None else np.asarray(group_ids)
        _, first_rows, group_ids = np.unique(group_ids, return_index=True, return_inverse=True)
        group_ranks = np.random.default_rng(0).permutation(len(first_rows))
        # One row per group, because duplicates would hide the noise.
        sample = first_rows[group_ranks < _MAX_SELECTION_ROWS]
        self.settings = settings or self._select_weights(labelled_rows[sample], y_true[sample])

        fitted, unused = np.split(group_ranks[group_ids].argsort(kind="stable"), [_MAX_FIT_ROWS])
        self._rows = labelled_rows[fitted]
        self._kernel = mix_kernels(pool, self._rows, self.settings)
        covariance = self._kernel(self._rows).astype(np.float64)
        covariance[np.diag_indices_from(covariance)] += self.settings["noise"]
        self._inverse, _ = invert_covariance(covariance)
        means = self.settings["names"] * self._compute_prior_mean(self._rows)
        coefficients = self._inverse @ (y_true[fitted] - means)
        self._coefficients = coefficients.astype(np.float32)

        held_out = y_true.copy()
        held_out[fitted] -= _compute_held_out_residuals(
            self._inverse, coefficients, group_ids[fitted]
        )
        held_out[unused] = self._compute_means(labelled_rows[unused])
        if not settings:
            factors = _fit_factors(held_out, self._prior[labelled_rows], y_true, multi_label)
            self.settings |= zip(("slope", "name_slope", "bias"), factors, strict=True)
        self.held_out_scores = self._convert_to_logits(held_out, labelled_rows)

    def compute_scores(self, rows: np.ndarray) -> np.ndarray:
        """Return the logits of the pool rows `rows`."""
        if not len(self._rows):
            return self._prior[rows]
        return self._convert_to_logits(self._compute_means(rows), rows)

    def compute_covariance(self, rows: np.ndarray) -> np.ndarray:
        """Return the posterior covariance of the pool rows `rows`, which all classes share."""
        covariance = mix_kernels(self._pool, rows, self.settings)(rows)
        if len(self._rows):
            cross = self._kernel(rows)
            covariance -= cross @ self._inverse @ cross.T
        return covariance

    def _compute_prior_mean(self, rows: np.ndarray) -> np.ndarray:
        return compute_probabilities(self._prior[rows], self._multi_label) * self._has_prior

    def _compute_means(self, rows: np.ndarray) -> np.ndarray:
        means = self.settings["names"] * self._compute_prior_mean(rows)
        for start in range(0, len(rows), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            means[batch] += self._kernel(rows[batch]) @ self._coefficients
        return means

    def _convert_to_logits(self, means: np.ndarray, rows: np.ndarray) -> np.ndarray:
        logits = self.settings["slope"] * means + self.settings["name_slope"] * self._prior[rows]
        return (logits + self.settings["bias"]).astype(np.float32)

    def _select_weights(self, rows: np.ndarray, y_true: np.ndarray) -> dict[str, float]:
        """Return the weight of each kernel, and that of the prior mean as "names"."""
        matrices = {name: kernel(rows) for name, kernel in build_kernels(self._pool, rows).items()}
        matrices["noise"] = np.eye(len(rows))
        defaults = np.array([DEFAULT_WEIGHTS[name] for name in matrices])
        kernels = np.stack(list(matrices.values()))
        weights = select_weights(kernels, defaults, y_true, self._compute_prior_mean(rows))
        return dict(zip(matrices, weights.kernels.tolist(), strict=True)) | {"names": weights.mean}


def _compute_held_out_residuals(
    inverse: np.ndarray, coefficients: np.ndarray, group_ids: np.ndarray
) -> np.ndarray:
    """Return each row's residual under a fit without its group, in closed form."""
    residuals = coefficients / inverse.diagonal()[:, None]
    distinct_ids, sizes = np.unique(group_ids, return_counts=True)
    for group_id in distinct_ids[sizes > 1]:
        rows = np.flatnonzero(group_ids == group_id)
        residuals[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return residuals


def _fit_factors(
    held_out: np.ndarray, prior: np.ndarray, y_true: np.ndarray, multi_label: bool
) -> list[float]:
    """Return the MAP factors of `held_out`, `prior` and 1 in a logistic model of `y_true`."""
    terms = np.stack((held_out, prior, np.ones_like(prior)))

    def compute_objective(factors: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(factors, terms, 1)
        losses, probabilities = compute_log_loss(logits, y_true, multi_label)
        pull = _FACTOR_PRECISIONS * (factors - _FACTOR_MEANS)
        gradient = np.tensordot(terms, probabilities - y_true, 2) + pull
        return losses.sum() + pull @ (factors - _FACTOR_MEANS) / 2, gradient

    bounds = [(1, None), (0, None), (None, None)]
    result = minimize(compute_objective, _FACTOR_MEANS, jac=True, bounds=bounds, tol=1e-5)
    return list(result.x.tolist())
