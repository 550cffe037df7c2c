"""The limits on a member's scores beyond which a text is out of scope."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from classmark.models.families.base import Scores

TOTAL_NOVELTY = 0.999
"""A text with a higher novelty has nothing in common with the training texts."""
_CANDIDATE_CLASS_COUNT = 4  # the top classes, among which an in-scope text may be ambiguous
_MIN_TOP_SCORE = -12.0  # that of a row without candidates
MIN_DISPERSION_CLASSES = 2 * _CANDIDATE_CLASS_COUNT + 1


@dataclass(frozen=True)
class ScopeLimit:
    """An upper limit on a weighted sum of a member's novelty and statistics of its class scores."""

    threshold: float
    max_score_weight: float = 0.0
    """Subtracted, because no class scores highly for a foreign text."""
    dispersion_weight: float = 0.0
    class_offsets: tuple[float, ...] = ()
    """Subtracted by top class, so that a rare or diverse class is not flagged more often."""

    def compute_values(self, scores: Scores) -> np.ndarray:
        """Return the value to compare with `threshold` for each row of `scores`."""
        values = scores.novelty
        if self.max_score_weight or self.class_offsets:
            top_indices, max_scores = find_top_classes(scores)
            values = values - self.max_score_weight * max_scores
            if self.class_offsets:
                values -= self._offset_array[top_indices]
        if self.dispersion_weight:
            values = values + self.dispersion_weight * compute_dispersion(scores)
        return values

    @cached_property
    def _offset_array(self) -> np.ndarray:
        return np.array(self.class_offsets, np.float32)


def find_top_classes(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Return the class index and the value of each row's largest class score."""
    if scores.candidates is not None:
        values = np.where(scores.candidates >= 0, scores.values, -np.inf)
        cells = np.arange(len(values)), values.argmax(axis=1)
        return scores.candidates[cells].clip(0), values[cells].clip(_MIN_TOP_SCORE)
    indices = scores.values.argmax(axis=1)
    return indices, scores.values[np.arange(len(indices)), indices]


def compute_dispersion(scores: Scores) -> np.ndarray:
    """Return the standard deviation of each row's class scores, without the largest few.

    A head rejects those classes uniformly near its training texts, and noisily elsewhere.
    """
    partitioned = np.partition(scores.values, -_CANDIDATE_CLASS_COUNT, axis=1)
    return partitioned[:, :-_CANDIDATE_CLASS_COUNT].std(axis=1)


def compute_out_of_scope_mask(scores: Scores, limits: Sequence[ScopeLimit]) -> np.ndarray:
    """Return which rows of `scores` exceed any of `limits`."""
    mask = np.zeros(len(scores.novelty), bool)
    for limit in limits:
        mask |= limit.compute_values(scores) > limit.threshold
    return mask
