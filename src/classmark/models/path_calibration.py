"""Share evidence between the classes under one ancestor.

Classes are scored one against the rest, so siblings compete. Their summed probability is then too
low when a text clearly belongs to their parent but to no child in particular.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from classmark.core.log_loss import compute_probabilities

_MAX_LEVELS = 3  # each has two weights
_MIN_PROBABILITY = 1e-30


def build_path_terms(logits: np.ndarray, path_nodes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the arrays whose weighted sum replaces the single-label `logits`.

    They are `logits`, then for each upper level of `path_nodes`, the log probability of the class's
    ancestor and the scaled sum of the centred logits under that ancestor.
    """
    yield logits
    probabilities = compute_probabilities(logits, False)
    centered = logits - logits.mean(axis=1, keepdims=True)
    for nodes in path_nodes.T[:-1][:_MAX_LEVELS]:
        nodes = np.where(nodes >= 0, nodes, np.arange(len(nodes)))  # a shorter path is alone
        _, groups, sizes = np.unique(nodes, return_inverse=True, return_counts=True)
        order, starts = np.argsort(groups, kind="stable"), sizes.cumsum() - sizes
        totals = np.add.reduceat(probabilities[:, order], starts, axis=1)
        yield np.log(totals.clip(_MIN_PROBABILITY))[:, groups]
        sums = np.add.reduceat(centered[:, order], starts, axis=1)
        yield (sums / np.sqrt(sizes, dtype=np.float32))[:, groups]


def calibrate_paths(
    logits: np.ndarray, path_nodes: np.ndarray, weights: Sequence[float]
) -> np.ndarray:
    """Return the sum of `build_path_terms(logits, path_nodes)` under `weights`."""
    result = np.zeros_like(logits)
    for weight, term in zip(weights, build_path_terms(logits, path_nodes), strict=True):
        result += weight * term
    return result
