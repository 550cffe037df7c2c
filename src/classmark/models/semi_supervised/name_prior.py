"""Score the rows of a pool from class names and descriptions, without labels.

docs/benchmarks/zero-shot.md describes the method, and the data that its constants were chosen on.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_softmax

from classmark.core.data.label_index import LabelIndex
from classmark.core.runtime.thread_pool import limit_blas_threads
from classmark.models.semi_supervised.name_refinement import refine_name_scores
from classmark.models.semi_supervised.name_vectors import compute_name_vectors
from classmark.models.semi_supervised.pool import Pool

_TYPICAL_COSINE_STD, _COSINE_PSEUDOCOUNT = 0.1, 30
_MAX_NAME_BIAS = 0.05
_LOGIT_SCALE = 0.7  # near the lowest log loss on topical data sets
_BIAS_SAMPLE_ROWS = 1000


def compute_name_prior(
    pool: Pool,
    label_index: LabelIndex,
    encode: Callable[[list[str]], np.ndarray],
    multi_label: bool = False,
) -> np.ndarray:
    """Return float32 logits of shape (pool row, class).

    Args:
        pool: The rows to score.
        label_index: The classes. One with an empty `phrase` has the same logit in every row, which
            stands for an average share of the probability.
        encode: Maps texts to vectors of shape (text, layer, dimension), like `pool.vectors`.
        multi_label: Whether the logits are for a sigmoid per class, instead of a softmax.
    """
    neutral_logit = -np.log(max(len(label_index) - 1, 1)) if multi_label else 0
    logits = np.full((len(pool.distinct_rows), len(label_index)), neutral_logit, np.float32)
    entries = {index: entry for index, entry in enumerate(label_index) if entry.phrase}
    if not entries:
        return logits[pool.distinct_ids]
    name_vectors = compute_name_vectors(pool, list(entries.values()), encode)
    with limit_blas_threads(1):  # rounding must not depend on the thread count
        cosines = pool.vectors[pool.distinct_rows, 0].astype(np.float32) @ name_vectors.T
        if len(entries) == 1:  # with no name to compare to, compare the rows
            scores = neutral_logit + (cosines - cosines.mean()) / _estimate_cosine_std(cosines)
        else:
            scores = _convert_to_logits(_score_classes(pool, cosines), multi_label)
    logits[:, list(entries)] = scores
    return logits[pool.distinct_ids]


def _score_classes(pool: Pool, cosines: np.ndarray) -> np.ndarray:
    """Return relative scores from `cosines`, of shape (distinct text, two or more classes)."""
    row_count, class_count = cosines.shape
    largest_share = int(np.bincount(cosines.argmax(axis=1)).max()) / row_count
    dominance = (largest_share - 1 / class_count) / (1 - 1 / class_count)
    scores = cosines - cosines.mean(axis=1, keepdims=True)
    # Some names are slightly closer to every text, but a large mean indicates a frequent class.
    biases = scores.sum(axis=0) / (row_count + _COSINE_PSEUDOCOUNT)
    scores -= (1 - dominance) ** 2 * biases.clip(-_MAX_NAME_BIAS, _MAX_NAME_BIAS)
    stds = _estimate_cosine_std(scores)  # a vague name varies less; correct half of that
    return refine_name_scores(pool, scores / np.sqrt(stds * stds.mean()), dominance)


def _estimate_cosine_std(cosines: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each column, or a typical one in a tiny pool."""
    weight = len(cosines) / (len(cosines) + _COSINE_PSEUDOCOUNT)
    return weight * cosines.std(axis=0) + (1 - weight) * _TYPICAL_COSINE_STD


def _convert_to_logits(scores: np.ndarray, multi_label: bool) -> np.ndarray:
    """Scale `scores` to logits: 0 is an average class, or rows have one label on average."""
    scores = _LOGIT_SCALE * scores
    if not multi_label:
        return log_softmax(scores, axis=1) + np.float32(np.log(scores.shape[1]))
    scores *= 1 + 2 / scores.shape[1]  # with two classes, this makes the sigmoid equal the softmax
    sample = scores[:: len(scores) // _BIAS_SAMPLE_ROWS + 1]
    bounds = float(sample.min()) - 1, float(sample.max()) + np.log(scores.shape[1]) + 1
    return scores - brentq(lambda bias: expit(sample - bias).sum(axis=1).mean() - 1, *bounds)
