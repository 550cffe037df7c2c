"""Early exit: the first, cheapest member predicts alone where it is confident."""

from dataclasses import dataclass

import numpy as np

from classmark.core.log_loss import compute_probabilities
from classmark.models.calibration import Calibration


@dataclass(frozen=True)
class Cascade:
    """The calibration of the first member alone, and the conditions for an early exit."""

    calibration: Calibration
    min_probability: float
    max_novelty: float
    """A more novel text goes to the other members, which detect out-of-scope texts better."""
    length_range: tuple[int, ...] = ()
    """So does a text whose size in bytes is outside this minimum and maximum, if they are set:
    a foreign text of familiar words often has a confident score and an unusual length."""

    def compute_exit_mask(
        self, logits: np.ndarray, novelty: np.ndarray, lengths: np.ndarray, multi_label: bool
    ) -> np.ndarray:
        """Return which texts of `lengths` exit early, given the first member's outputs."""
        mask = compute_max_probability(logits, multi_label) >= self.min_probability
        if self.length_range:
            mask &= (lengths >= self.length_range[0]) & (lengths <= self.length_range[1])
        return mask & (novelty <= self.max_novelty)


def compute_max_probability(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    """Return the probability of each row's most likely label or label set."""
    probabilities = compute_probabilities(logits.astype(np.float64), multi_label)
    if multi_label:
        return np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    return probabilities.max(axis=1)
