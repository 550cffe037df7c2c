"""Similarities between the rows of a pool. The regression mixes them with learned weights."""

from collections.abc import Callable, Mapping

import numpy as np

from classmark.models.semi_supervised.pool import Pool

Kernel = Callable[[np.ndarray], np.ndarray]
"""Maps pool rows to their float32 similarities with fixed reference rows."""

DEFAULT_WEIGHTS = {
    "vectors": 0.2, "graph": 1.0, "words": 0.3, "syntax": 0.3, "constant": 0.1, "noise": 0.1,
}  # fmt: skip
"""The weight of each kernel, and the noise variance, before there are labels."""

_GAMMA = 1.0  # of an RBF kernel, relative to the variance of its vectors
_MIN_VARIANCE = 0.02
_VARIANCE_ROWS = 1000


def build_kernels(pool: Pool, reference_rows: np.ndarray) -> dict[str, Kernel]:
    """Return each kernel of `pool` by name, against the pool rows `reference_rows`."""
    reference_terms = pool.tfidf[reference_rows].T.tocsr()
    kernels = {
        "vectors": _build_rbf_kernel(pool.vectors[:, 0], reference_rows),
        "graph": _build_rbf_kernel(pool.smoothed, reference_rows),
        "words": lambda rows: (pool.tfidf[rows] @ reference_terms).toarray(),
        "constant": lambda rows: np.ones((len(rows), len(reference_rows)), np.float32),
    }
    if pool.vectors.shape[1] > 1:  # an early layer has lexical and syntactic information
        kernels["syntax"] = _build_rbf_kernel(pool.vectors[:, -1], reference_rows)
    return kernels


def mix_kernels(pool: Pool, reference_rows: np.ndarray, weights: Mapping[str, float]) -> Kernel:
    """Return the sum of the kernels of `build_kernels`, each times its entry in `weights`."""
    kernels = build_kernels(pool, reference_rows).items()
    return lambda rows: np.asarray(sum(weights[name] * kernel(rows) for name, kernel in kernels))


def _build_rbf_kernel(unit_vectors: np.ndarray, reference_rows: np.ndarray) -> Kernel:
    sample = unit_vectors[:: max(len(unit_vectors) // _VARIANCE_ROWS, 1)]
    mean = sample.mean(axis=0, dtype=np.float32)
    gamma = _GAMMA / max(1 - float(mean @ mean), _MIN_VARIANCE)
    references = gamma * unit_vectors[reference_rows].T.astype(np.float32)

    def compute_kernel(rows: np.ndarray) -> np.ndarray:
        exponents = unit_vectors[rows] @ references
        exponents -= gamma
        return np.exp(exponents, out=exponents)

    return compute_kernel
