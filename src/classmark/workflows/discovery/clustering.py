"""Cluster a pool by k-means on vectors that are smoothed over a neighbour graph.

A first clustering shows the directions in which texts of one topic vary, such as length and style.
The second clustering runs after whitening, which shrinks those directions.
"""

import math
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from classmark.models.semi_supervised.pool import Pool, normalize_rows

_CANDIDATE_COUNTS = (*range(2, 11), 12, 14, 17, 20, 25, 30)
_MODULARITY_RESOLUTION = 0.75  # at 1, a dominant cluster is split even if it is uniform
_MODULARITY_TOLERANCE = 0.01
_MIN_MEAN_SIZE = 3  # of the clusters, when their number is selected
_DIMENSION_COUNT = 128
_MAX_SHORT_LENGTH = 400  # characters
_OTHER_LAYER_WEIGHT = 0.5
_SMOOTHING_STEPS = 15
_FINAL_SMOOTHING_STEPS = 40  # whitened neighbours are more reliable, so diffusion can go further
_FINAL_NEIGHBOR_COUNT = 8
_WHITENING_SHRINKAGE = 2.0  # in units of the mean variance
_WARD_ROWS = 2000  # its time and memory are quadratic
_VOTER_COUNT = 10


def cluster_pool(pool: Pool, cluster_count: int | None, seed: int) -> np.ndarray:
    """Return a cluster ID per row of `pool`, from 0 and without gaps.

    `cluster_count` is selected if it is None. There are never more clusters than distinct vectors.
    """
    if len(pool) <= (cluster_count or 2 * _MIN_MEAN_SIZE - 1):
        return np.arange(len(pool))
    rng = np.random.default_rng(seed)
    vectors = _reduce_dimensions(pool.centered)
    count = cluster_count or _select_cluster_count(vectors, pool.neighbors, rng)
    cluster_ids = next(_run_kmeans(_smooth_vectors(vectors, pool.neighbors, count), [count], rng))
    # The other layers add wording, which separates the subjects of short texts. In long texts they
    # mostly add style, and even in short ones they help only with whitening.
    if np.median([len(text) for text in pool.texts]) <= _MAX_SHORT_LENGTH:
        layers = normalize_rows(pool.vectors - pool.vectors.mean(axis=0, dtype=np.float32))
        layers[:, 1:] *= _OTHER_LAYER_WEIGHT
        vectors = _reduce_dimensions(layers.reshape(len(pool), -1))
    whitened = Pool(pool.texts, _whiten_vectors(vectors, cluster_ids)[:, None], pool.threads)
    neighbors = whitened.neighbors[:, :_FINAL_NEIGHBOR_COUNT]
    vectors = _smooth_vectors(whitened.centered, neighbors, count, _FINAL_SMOOTHING_STEPS)
    return next(_run_kmeans(vectors, [count], rng))


def compute_centroids(vectors: np.ndarray, cluster_ids: np.ndarray) -> np.ndarray:
    """Return the mean of the rows of `vectors` for each ID in `cluster_ids`."""
    weights = 1 / np.bincount(cluster_ids).astype(np.float32)[cluster_ids]
    return sparse.csr_array((weights, (cluster_ids, np.arange(len(vectors))))) @ vectors


def assign_by_neighbors(pool: Pool, cluster_ids: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return a cluster ID per row of the encoder `vectors`, by a vote of its nearest pool rows.

    `cluster_ids` has an ID per row of `pool`.
    """
    distances = (pool.vectors[:, 0].mean(axis=0) - vectors[:, 0]) @ pool.centered.T
    voter_count = min(_VOTER_COUNT, len(pool))
    nearest = np.argpartition(distances, voter_count - 1, axis=1)[:, :voter_count]
    distances = np.take_along_axis(distances, nearest, axis=1)
    weights = 1 / (1 + distances.argsort(axis=1).argsort(axis=1))
    votes = np.zeros((len(vectors), cluster_ids.max() + 1))
    np.add.at(votes, (np.arange(len(vectors))[:, None], cluster_ids[nearest]), weights)
    return votes.argmax(axis=1)


def _select_cluster_count(
    vectors: np.ndarray, neighbors: np.ndarray, rng: np.random.Generator
) -> int:
    """Return the largest count whose modularity in the neighbour graph is nearly the highest.

    A user can merge two categories by editing the classes file, but cannot split one.
    """
    counts = [x for x in _CANDIDATE_COUNTS if x * _MIN_MEAN_SIZE <= len(vectors)]
    smoothed = _smooth_vectors(vectors, neighbors, counts[len(counts) // 2])
    neighbors = neighbors[:, : max(2, math.isqrt(len(vectors)) - 1)]
    modularities = np.array(
        [_compute_modularity(neighbors, ids) for ids in _run_kmeans(smoothed, counts, rng)]
    )
    return counts[np.flatnonzero(modularities >= modularities.max() - _MODULARITY_TOLERANCE)[-1]]


def _compute_modularity(neighbors: np.ndarray, cluster_ids: np.ndarray) -> float:
    """Return the share of the edges that are within a cluster, minus its expected value."""
    target_ids = cluster_ids[neighbors]
    source_shares = np.bincount(cluster_ids) / len(cluster_ids)
    expected_share = source_shares[target_ids].mean()
    return (target_ids == cluster_ids[:, None]).mean() - _MODULARITY_RESOLUTION * expected_share


def _smooth_vectors(
    vectors: np.ndarray,
    neighbors: np.ndarray,
    cluster_count: int,
    step_count: int = _SMOOTHING_STEPS,
) -> np.ndarray:
    """Return `vectors` diffused over a graph with a weight of 1 / rank for each of `neighbors`.

    This diffuses much further than `Pool.propagate`, which preserves the detail that labels need.
    """
    row_count = len(vectors)
    # In a small pool, the further neighbours belong to other clusters.
    neighbors = neighbors[:, : max(1, row_count // cluster_count // 2)]
    weights = np.tile(1 / np.arange(1, neighbors.shape[1] + 1, dtype=np.float32), row_count)
    offsets = np.arange(row_count + 1) * neighbors.shape[1]
    adjacency = sparse.csr_array((weights, neighbors.ravel(), offsets), (row_count, row_count))
    adjacency = adjacency + adjacency.T
    scale = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    graph = (1 - 1 / step_count) * (scale @ adjacency @ scale)
    result = vectors
    for _ in range(step_count):
        result = graph @ result + vectors / step_count
    return normalize_rows(result)


def _reduce_dimensions(centered_vectors: np.ndarray) -> np.ndarray:
    axes = np.linalg.eigh(centered_vectors.T @ centered_vectors)[1]
    return centered_vectors @ axes[:, -_DIMENSION_COUNT:]


def _whiten_vectors(vectors: np.ndarray, cluster_ids: np.ndarray) -> np.ndarray:
    residuals = vectors - compute_centroids(vectors, cluster_ids)[cluster_ids]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    return vectors @ (axes / np.sqrt(variances + _WHITENING_SHRINKAGE * variances.mean() + 1e-6))


def _run_kmeans(
    vectors: np.ndarray, cluster_counts: Iterable[int], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the cluster IDs of `vectors` for each of `cluster_counts`.

    Ward's clustering of a sample gives better initial centroids than random restarts do.
    """
    from sklearn.cluster import KMeans

    sample = vectors[rng.permutation(len(vectors))[:_WARD_ROWS]]
    tree = hierarchy.ward(sample)
    for count in cluster_counts:
        # Distinct texts can have equal vectors, and then the tree yields fewer clusters.
        centroids = compute_centroids(sample, hierarchy.fcluster(tree, count, "maxclust") - 1)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            cluster_ids = KMeans(len(centroids), init=centroids).fit_predict(vectors)
        yield np.unique(cluster_ids, return_inverse=True)[1]
