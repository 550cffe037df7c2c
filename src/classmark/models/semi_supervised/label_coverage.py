"""Detect labels that leave out part of a pool, and let the class names stand in for them there.

People label the classes that they care about, or only the answers that were wrong. A model of those
labels alone would forget the other classes. The evidence is how many labelled rows are in each
class's core: the more confident half of the rows that the names assign to it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, log_softmax

_MIN_OMITTED_SHARE, _MIN_SHARE_RATIO = 0.1, 1.5
_LOW_RATIO, _MAX_P_VALUE = 2 / 3, 0.01
_MIN_CONTRARY_ROWS = 4
_MAX_PSEUDO_LABEL_RATIO = 3  # per label


class PseudoLabels(NamedTuple):
    """Unlabelled pool rows, and the class index that the names give each."""

    rows: np.ndarray
    class_indices: np.ndarray


def select_pseudo_labels(prior: np.ndarray, y_true: np.ndarray) -> PseudoLabels:
    """Return labels for the part of the pool that the labelled rows omit; none if there is none.

    Args:
        prior: Softmax logits from the class names, of shape (pool row, class), in random order.
        y_true: The labels of the first rows, of shape (labelled row, class).
    """
    label_count, class_count = y_true.shape
    if not label_count:
        return PseudoLabels(np.zeros(0, np.intp), np.zeros(0, np.intp))
    predicted, confidence = prior.argmax(axis=1), log_softmax(prior, axis=1).max(axis=1)
    core_mask = np.zeros(len(prior), bool)
    for class_index in np.unique(predicted):
        rows = np.flatnonzero(predicted == class_index)
        core_mask[rows] = confidence[rows] > np.median(confidence[rows])

    uncovered_mask = _find_omitted_rows(predicted, core_mask, y_true.sum(axis=0))
    # Misleading names also disagree with the labels, but not mostly where they are unsure.
    agreement_mask = y_true[np.arange(label_count), predicted[:label_count]] > 0
    chance = np.bincount(predicted, minlength=class_count) @ y_true.mean(axis=0) / len(prior)
    if _is_rare(agreement_mask, chance) and _is_rare(core_mask[:label_count], core_mask.mean()):
        uncovered_mask[:] = True

    share = float(uncovered_mask.mean())
    ratio = min(share / max(1 - share, 1e-9), _MAX_PSEUDO_LABEL_RATIO)
    rows = label_count + np.flatnonzero((uncovered_mask & core_mask)[label_count:])
    rows = rows[: round(ratio * label_count)]
    return PseudoLabels(rows, predicted[rows])


def _find_omitted_rows(
    predicted: np.ndarray, core_mask: np.ndarray, class_counts: np.ndarray
) -> np.ndarray:
    """Return the rows whose `predicted` class has no label, unless that has another explanation."""
    mask, label_count = (class_counts == 0)[predicted], round(class_counts.sum())
    # A random sample misses classes too: their share is that of the singletons (Good and Turing).
    expected_share = (np.count_nonzero(class_counts == 1) + 1) / label_count
    is_omitted = mask.mean() > max(_MIN_OMITTED_SHARE, _MIN_SHARE_RATIO * expected_share)
    # If rows of those cores have other labels, the classes are absent or their names mislead.
    cores = mask & core_mask
    max_count = max(_LOW_RATIO * cores.mean() * label_count, _MIN_CONTRARY_ROWS)
    return mask & (is_omitted and cores[:label_count].sum() < max_count)


def _is_rare(outcomes: np.ndarray, probability: float) -> bool:
    """Return whether `outcomes` are true far less often than with `probability`."""
    count, trial_count = int(outcomes.sum()), len(outcomes)
    is_low = count < _LOW_RATIO * probability * trial_count
    return bool(is_low and bdtr(count, trial_count, probability) < _MAX_P_VALUE)
