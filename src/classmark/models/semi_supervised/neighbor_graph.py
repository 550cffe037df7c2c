"""Build a nearest-neighbour graph, and smooth values over it."""

import numpy as np
from scipy import sparse

from classmark.core.runtime.thread_pool import limit_blas_threads, map_in_threads

PROPAGATION_STEPS = 5
_BLOCK_ROWS = 256  # fixed, so that rounding does not depend on the thread count


def find_neighbors(vectors: np.ndarray, count: int, threads: int) -> np.ndarray:
    """Return the indices of up to `count` nearest other rows of unit `vectors`, nearest first."""
    count = min(count, len(vectors) - 1)

    def search_block(start: int) -> np.ndarray:
        distances = -vectors[start : start + _BLOCK_ROWS] @ vectors.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1, kind="stable")
        return np.take_along_axis(nearest, order, axis=1)

    with limit_blas_threads(1):
        starts = range(0, len(vectors), _BLOCK_ROWS)
        return np.concatenate(map_in_threads(search_block, starts, threads))


def build_graph(neighbors: np.ndarray) -> sparse.csr_array:
    """Return the symmetric adjacency matrix of `neighbors`, normalized as `D^-1/2 A D^-1/2`.

    An edge's weight falls with the neighbour's rank. No neighbours give the identity matrix.
    """
    row_count, neighbor_count = neighbors.shape
    if not neighbor_count:
        return sparse.eye_array(row_count, dtype=np.float32, format="csr")
    weights = np.tile(1 / (2 + np.arange(neighbor_count, dtype=np.float32)), row_count)
    offsets = np.arange(row_count + 1) * neighbor_count
    adjacency = sparse.csr_array((weights, neighbors.flatten(), offsets), (row_count, row_count))
    adjacency = adjacency + adjacency.T
    scale = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ adjacency @ scale)


def propagate_values(graph: sparse.csr_array, values: np.ndarray, weight: float) -> np.ndarray:
    """Return `values` after steps that mix in the neighbours in `graph`, with `weight` in 0..1."""
    result, retained = values, (1 - weight) * values
    for _ in range(PROPAGATION_STEPS):
        result = graph @ result
        result *= weight
        result += retained
    return result
