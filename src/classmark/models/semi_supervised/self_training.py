"""Refine a pool's scores with linear models that learn from its predicted labels.

A few labels show the use of only a few words and directions. The predicted labels of the whole pool
extend that to the words and directions that occur together with them.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.linear_model import Ridge

from classmark.models.semi_supervised.pool import Pool, normalize_rows

_SHARPNESS = 2.0  # the factor of the logits that give the predicted labels
_PENALTY = 3.0
_SPARSE_ITERATIONS = 8
_OTHER_LAYER_SCALE = 0.5
_SCALE_RANGE = (0.05, 20.0)


def refine_scores(
    pool: Pool, scores: np.ndarray, labelled_rows: np.ndarray, y_true: np.ndarray, weight: float
) -> np.ndarray:
    """Return the softmax logits `scores` plus `weight` times each linear model's probabilities.

    The mean confidence of the unlabelled rows is kept, since held-out rows calibrate only `scores`.

    Args:
        pool: The rows of `scores`.
        scores: Logits, of shape (pool row, class).
        labelled_rows: Indices into `pool`.
        y_true: The labels of `labelled_rows`, which replace their predicted ones.
        weight: On the scale of `scores`.
    """
    unlabelled_rows = np.setdiff1d(np.arange(len(pool)), labelled_rows)
    if not len(unlabelled_rows):
        return scores
    targets = softmax(_SHARPNESS * scores, axis=1)
    targets[labelled_rows] = y_true
    others = pool.vectors[:, 1:].reshape(len(pool), -1).astype(np.float32)
    others = _OTHER_LAYER_SCALE * normalize_rows(others - others.mean(axis=0))
    vectors = np.hstack((pool.centered, others))
    refined = scores + weight * Ridge(_PENALTY).fit(vectors, targets).predict(vectors)
    if pool.tfidf.shape[1]:
        model = Ridge(_PENALTY, solver="sparse_cg", max_iter=_SPARSE_ITERATIONS)
        refined += weight * model.fit(pool.tfidf, targets).predict(pool.tfidf)

    def compute_confidence(logits: np.ndarray) -> float:
        return float(softmax(logits[unlabelled_rows], axis=1).max(axis=1).mean())

    def compute_excess(scale: float) -> float:
        return compute_confidence(scale * refined) - confidence

    confidence = compute_confidence(scores)
    if not compute_excess(_SCALE_RANGE[0]) < 0 < compute_excess(_SCALE_RANGE[1]):
        return scores
    return (brentq(compute_excess, *_SCALE_RANGE, xtol=1e-3) * refined).astype(np.float32)
