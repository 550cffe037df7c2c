"""Map the members' scores to calibrated logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classmark.core.kernels.piecewise_linear import add_piecewise_linear

SLOPE_COUNT = 3


@dataclass(frozen=True)
class Calibration:
    """A piecewise-linear function of each member's scores, summed, plus a bias per class."""

    slopes: tuple[float, ...]
    """Three per member, for its low, middle and high scores. One slope is too few, because the
    differences among low scores often carry little information."""
    bias: tuple[float, ...]
    """One per column; or two, the first of which applies to every column but the last."""

    def compute_logits(self, member_scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return rows-by-columns logits from one score matrix per member."""
        logits = np.empty(member_scores[0].shape, np.float32)
        logits[:, :-1], logits[:, -1] = self.bias[:-1], self.bias[-1]
        slopes = np.array(self.slopes, np.float32).reshape(-1, SLOPE_COUNT)
        for scores, member_slopes in zip(member_scores, slopes, strict=True):
            add_piecewise_linear(np.ascontiguousarray(scores), *member_slopes, logits)
        return logits
