"""Lay out a shortlist's scores as columns that are calibrated like the classes of a small scheme.

The columns are each row's candidates, then one for "a true label is not among them".
"""

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.models.families.base import Scores
from classmark.models.scope import find_top_classes

TERM_COUNT = 2
"""The number of matrices that `build_calibration_terms` returns for scores with candidates."""
BIAS_COUNT = 2
"""One bias for all candidates, and one for the last column."""
_PADDING_SCORE = -3000.0  # improbable under the lowest slope, and finite in float16


def build_calibration_terms(scores: Scores, class_count: int) -> list[np.ndarray]:
    """Return the matrices of rows by columns that a `Calibration` maps to logits.

    With candidates, the last column has a term of its own, the negated top score: the weaker the
    best candidate, the more likely it is that the shortlist missed a label. It cannot have, if
    a row has `class_count` candidates.
    """
    if scores.candidates is None:
        return [scores.values]
    row_count, candidate_count = scores.values.shape
    miss_term, values = np.zeros((TERM_COUNT, row_count, candidate_count + 1), np.float32)
    is_complete = np.count_nonzero(scores.candidates >= 0, axis=1) == class_count
    miss_term[:, -1] = np.where(is_complete, _PADDING_SCORE, -find_top_classes(scores)[1])
    values[:, :-1] = np.where(scores.candidates >= 0, scores.values, _PADDING_SCORE)
    return [miss_term, values]


def build_column_classes(scores: Scores) -> np.ndarray | None:
    """Return `Predictions.candidates` for `scores`."""
    if scores.candidates is None:
        return None
    return np.hstack((scores.candidates, np.full((len(scores.candidates), 1), -1, np.int32)))


def gather_labels(labels: Indicators, column_classes: np.ndarray | None) -> np.ndarray:
    """Return `labels` as a boolean matrix over the columns that `column_classes` describes."""
    if column_classes is None:
        return labels.to_dense()
    y_true = labels.contains(np.arange(len(labels))[:, None], column_classes)
    y_true[:, -1] = y_true.sum(axis=1) < labels.row_counts
    return y_true
