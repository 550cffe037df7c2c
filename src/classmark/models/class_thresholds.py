"""Limit the fraction of each class's rows that are `ok` under another label: its loss rate.

A row is `ok` only if each class that is not predicted has a probability below its threshold.
"""

import math
from collections.abc import Mapping

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.models.predictions import Predictions

_MIN_DEFAULT_LOSS_RATE = 0.1
# Multiples of a class's size relative to the largest class. The first is the threshold without
# enough held-out rows. The second is a lower bound, so that one mislabelled row of a small class
# cannot make every row unsure.
_PRIOR_THRESHOLD, _MIN_THRESHOLD = 0.25, 0.05
_MIN_PRIOR_THRESHOLD = 0.01


def select_class_thresholds(
    class_frequencies: np.ndarray,
    held_out: tuple[Predictions, np.ndarray | Indicators] | None,
    max_error: float,
    recall: Mapping[int, float],
) -> np.ndarray:
    """Return a class-conditional conformal threshold for each class.

    Args:
        class_frequencies: The fraction of the training rows that has each class.
        held_out: Predictions under the confidence threshold alone, and their true labels.
        max_error: A class without a `recall` may lose twice this, and at least 10%.
        recall: One minus the allowed loss rate, by class index.
    """
    relative_sizes = class_frequencies / class_frequencies.max()
    thresholds = np.maximum(_PRIOR_THRESHOLD * relative_sizes, _MIN_PRIOR_THRESHOLD)
    for index, value in recall.items():
        # By Markov's inequality, this bounds the loss rate of any calibrated model.
        thresholds[index] = (1 - value) * class_frequencies[index]
    if held_out is None:
        return thresholds

    predictions, y_true = held_out[0], Indicators.from_matrix(held_out[1])
    probabilities = predictions.get_probabilities(y_true.row_indices, y_true.indices)
    scores = np.where(predictions.get_lost_mask(y_true), probabilities, 1)
    scores, counts = scores[np.argsort(y_true.indices, kind="stable")], y_true.class_counts
    ends = counts.cumsum()
    for index in np.flatnonzero(counts).tolist():
        class_scores = scores[ends[index] - counts[index] : ends[index]]
        is_default = index not in recall
        loss_rate = max(2 * max_error, _MIN_DEFAULT_LOSS_RATE) if is_default else 1 - recall[index]
        rank = min(math.floor(loss_rate * (len(class_scores) + 1) + 1e-9), len(class_scores))
        if rank:
            lower_bound = is_default * _MIN_THRESHOLD * relative_sizes[index]
            thresholds[index] = max(np.partition(class_scores, rank - 1)[rank - 1], lower_bound)
        elif not is_default:
            thresholds[index] = class_scores.min(initial=thresholds[index])
    return thresholds
