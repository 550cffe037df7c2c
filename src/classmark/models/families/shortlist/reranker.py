"""A small neural network that corrects the initial logit of each candidate class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classmark.core.kernels import shortlist

_HIDDEN_UNITS = 16
_BATCH_SIZE = 512
_EPOCHS = 6
_LEARNING_RATE = 0.01
_PENALTY = 1.0  # L2, relative to the summed loss


class Reranker(NamedTuple):
    """A hidden ReLU layer, whose output is added to the first feature."""

    hidden_weights: np.ndarray
    """Shape (features + 1, units). The last row is the bias."""
    output_weights: np.ndarray

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return a logit for each vector along the last axis of `features`."""
        inputs = _append_ones(features.reshape(-1, features.shape[-1]))
        corrections = np.empty(len(inputs), np.float32)
        shortlist.evaluate_network(inputs, *map(np.copy, self), corrections)
        return features[..., 0] + corrections.reshape(features.shape[:-1])


def average_rerankers(rerankers: Sequence[Reranker]) -> Reranker:
    """Return one network whose output is the mean of those of `rerankers`."""
    hidden_weights, output_weights = map(np.hstack, zip(*rerankers, strict=True))
    return Reranker(hidden_weights, output_weights / len(rerankers))


def train_reranker(features: np.ndarray, y_true: np.ndarray, rng: np.random.Generator) -> Reranker:
    """Return the network that minimizes the log loss of `y_true`, trained with Adam.

    `features` has a row per candidate. Without a positive in `y_true`, the network outputs 0.
    """
    feature_count = features.shape[1]
    hidden_weights = rng.normal(0, feature_count**-0.5, (feature_count + 1, _HIDDEN_UNITS))
    network = Reranker(hidden_weights.astype(np.float32), np.zeros(_HIDDEN_UNITS, np.float32))
    if not y_true.any():
        return network
    means = features.mean(axis=0, dtype=np.float64)
    scales = np.maximum(features.std(axis=0, dtype=np.float64), 0.05)
    inputs = _append_ones(((features - means) / scales).astype(np.float32))
    step_count = max(_EPOCHS * len(inputs) // _BATCH_SIZE, 200)
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in network]
    for step in range(1, step_count + 1):
        batch = rng.integers(len(inputs), size=_BATCH_SIZE)
        gradients = _compute_gradients(network, inputs[batch], features[batch, 0], y_true[batch])
        rate = _LEARNING_RATE * (1 - step / step_count) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weights, gradient, (mean, variance) in zip(network, gradients, moments, strict=True):
            gradient += _PENALTY / len(inputs) * weights
            mean += 0.1 * (gradient - mean)
            variance += 0.01 * (gradient**2 - variance)
            weights -= rate * mean / (np.sqrt(variance) + 1e-8)
    # Fold the standardization into the weights.
    network.hidden_weights[:-1] /= scales[:, None]
    network.hidden_weights[-1] -= means @ network.hidden_weights[:-1]
    return network


def _compute_gradients(
    network: Reranker, inputs: np.ndarray, initial_logits: np.ndarray, y_true: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients of the mean log loss with respect to the fields of `network`."""
    hidden = np.maximum(inputs @ network.hidden_weights, 0)
    logits = initial_logits + hidden @ network.output_weights
    errors = ((1 + np.tanh(logits / 2)) / 2 - y_true) / len(inputs)
    hidden_errors = errors[:, None] * network.output_weights * (hidden > 0)
    return inputs.T @ hidden_errors, errors @ hidden


def _append_ones(features: np.ndarray) -> np.ndarray:
    return np.hstack((features, np.ones((len(features), 1), np.float32)))
