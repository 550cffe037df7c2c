"""Move the boundaries between classes towards the gaps between a pool's clusters."""

import numpy as np
from scipy.special import softmax

from classmark.models.semi_supervised.neighbor_graph import (
    PROPAGATION_STEPS,
    build_graph,
    propagate_values,
)
from classmark.models.semi_supervised.pool import Pool, normalize_rows
from classmark.models.semi_supervised.term_features import compute_lsa

_ROUND_COUNT = 5
_ROWS_PER_NEIGHBOR = 2
_HALF_DENSITY_ROWS = 5
_PROPAGATION_WEIGHT = 0.9
_LSA_DIMENSIONS, _LSA_WEIGHT = 64, 2.0
_MIDDLE_LAYER_WEIGHT = 1.2
_CENTROID_WEIGHT, _VOTE_WEIGHT = 1.2, 0.45
_SIZE_WEIGHT = 3.0
_BALANCE_EXPONENT, _SIZE_PSEUDOCOUNT = 0.8, 5


def refine_name_scores(pool: Pool, name_scores: np.ndarray, dominance: float) -> np.ndarray:
    """Return `name_scores` after rounds of self-training, each of which stays anchored to them.

    Args:
        pool: The rows.
        name_scores: Standardized scores of shape (distinct text of `pool`, class).
        dominance: From 0 if the classes seem equal in size, to 1 if one seems to have every row.
    """
    rows_per_class = name_scores.shape[0] / name_scores.shape[1]
    # With few rows per class, neighbours have other classes; with one dominant class, the clusters
    # are its subtopics. In both cases the names decide.
    density = rows_per_class / (rows_per_class + _HALF_DENSITY_ROWS)
    pool_weight = density * (1 - dominance) ** 2
    graph = build_graph(pool.distinct_neighbors[:, : int(rows_per_class / _ROWS_PER_NEIGHBOR)])

    def smooth_values(values: np.ndarray) -> np.ndarray:
        return propagate_values(graph, values, _PROPAGATION_WEIGHT * density * (1 - dominance**2))

    features = normalize_rows(smooth_values(_build_features(pool)))
    smoothed_features = smooth_values(features)  # cheaper than smoothing each round's similarities
    scores = name_scores = smooth_values(name_scores)
    for _ in range(_ROUND_COUNT):
        probabilities = softmax(scores, axis=1)
        class_sizes = probabilities.sum(axis=0)
        centroids = normalize_rows(probabilities.T @ features)
        # Without this division, large classes would absorb the small ones next to them.
        votes = probabilities / (class_sizes + _SIZE_PSEUDOCOUNT) ** _BALANCE_EXPONENT
        for _ in range(PROPAGATION_STEPS):
            votes = graph @ votes
        scores = (2 - pool_weight) ** 0.5 * name_scores
        scores += _SIZE_WEIGHT * dominance * np.log1p(class_sizes / rows_per_class)
        scores += _standardize(smoothed_features @ centroids.T, pool_weight * _CENTROID_WEIGHT)
        scores += _standardize(votes, pool_weight * _VOTE_WEIGHT)
    return scores


def _build_features(pool: Pool) -> np.ndarray:
    """Return the encoder's vectors and a dense summary of the words of each distinct text."""
    lsa = compute_lsa(pool.tfidf[pool.distinct_rows], _LSA_DIMENSIONS)
    lsa = _LSA_WEIGHT * normalize_rows(lsa - lsa.mean(axis=0))
    middle = pool.vectors[pool.distinct_rows, -1].astype(np.float32)
    middle = _MIDDLE_LAYER_WEIGHT * normalize_rows(middle - middle.mean(axis=0))
    return np.hstack((pool.centered[pool.distinct_rows], middle, lsa))


def _standardize(scores: np.ndarray, target_std: float) -> np.ndarray:
    """Centre each row of `scores` in place, and scale the columns to a mean of `target_std`."""
    scores -= scores.mean(axis=1, keepdims=True)
    scores *= target_std / max(float(scores.std(axis=0).mean()), 1e-6)
    return scores
