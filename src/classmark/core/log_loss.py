"""Probabilities and log loss from logits, for one label or several per row."""

import numpy as np


def compute_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    """Return the sigmoid of `logits` if `multi_label`, else the softmax of each row."""
    if multi_label:
        return 1 / (1 + np.exp(-logits.clip(-80, 80)))
    exponentials = logits - logits.max(axis=1, keepdims=True)
    np.exp(exponentials, out=exponentials)
    exponentials /= exponentials.sum(axis=1, keepdims=True)
    return exponentials


def compute_log_loss(
    logits: np.ndarray, y_true: np.ndarray, multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's log loss against the hard or soft `y_true`, and the probabilities."""
    probabilities = compute_probabilities(logits, multi_label)
    if multi_label:
        larger = np.maximum(probabilities, 1 - probabilities)
        log_normalizers = (np.maximum(logits, 0) - np.log(larger)).sum(axis=1)
    else:
        top_cells = np.arange(len(logits)), logits.argmax(axis=1)
        log_normalizers = logits[top_cells] - np.log(probabilities[top_cells])
    return log_normalizers - np.einsum("ij,ij->i", logits, y_true), probabilities
