"""What a model's held-out rows say about input that is like its training data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.models.model import Model
from classmark.models.predictions import Predictions

_RAKING_STEPS = 30
_RAKING_PSEUDOCOUNT = 2.0
_MAX_LOG_WEIGHT = 5.0


@dataclass(frozen=True)
class HeldOutRows:
    """Held-out predictions. Reweighting them by their true labels simulates other class shares."""

    predictions: Predictions
    indicators: Indicators

    @classmethod
    def from_model(cls, model: Model) -> Self | None:
        """Return the held-out rows of `model`, or None if it has none."""
        if (sample := model.held_out) is None:
            return None
        predictions = sample.to_predictions(model.classes, model.rule)
        return cls(predictions, sample.indicators)

    def compute_row_weights(self, class_log_weights: np.ndarray) -> np.ndarray:
        """Return row weights that sum to 1, from the mean `class_log_weights` of their labels."""
        rows, classes = self.indicators.row_indices, self.indicators.indices
        label_counts = np.bincount(rows, minlength=len(self.indicators)).clip(1)
        log_weights = (
            np.bincount(rows, class_log_weights[classes], len(self.indicators)) / label_counts
        )
        weights = np.exp(log_weights.clip(-_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT))
        return weights / weights.sum()

    def compute_max_class_growth(self, row_weights: np.ndarray) -> float:
        """Return the largest factor by which `row_weights` raise the share of a class."""
        rows, classes = self.indicators.row_indices, self.indicators.indices
        growth = np.bincount(classes, row_weights[rows]) / np.bincount(classes).clip(1)
        return max(float(growth.max(initial=0)) * len(row_weights), 1)

    def match_predicted_counts(self, predicted_counts: np.ndarray, row_count: int) -> np.ndarray:
        """Return row weights under which `row_count` rows would have these `predicted_counts`."""
        rows, classes = self.predictions.predicted.row_indices, self.predictions.predicted.indices
        sample_size = combine_sample_sizes(row_count, len(self.indicators))
        observed = predicted_counts * sample_size / row_count + _RAKING_PSEUDOCOUNT
        log_weights = np.zeros(len(observed))
        for _ in range(_RAKING_STEPS):
            row_weights = self.compute_row_weights(log_weights)
            expected = sample_size * np.bincount(classes, row_weights[rows], len(observed))
            # Half steps, because the labels that occur together would overshoot.
            log_weights += (
                np.log(observed / (expected + _RAKING_PSEUDOCOUNT * np.exp(log_weights))) / 2
            )
        return self.compute_row_weights(log_weights)


def combine_sample_sizes(first_size: float, second_size: float) -> float:
    """Return the size of one sample whose mean varies as much as the difference of two means."""
    return first_size * second_size / (first_size + second_size)


def get_known_accuracy(model: Model) -> float | None:
    """Return the held-out accuracy of `model`, or None if it was unmeasurable or biased."""
    return (model.training["quality"] or {}).get("accuracy")
