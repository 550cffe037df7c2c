"""Select the label threshold on held-out rows."""

import numpy as np

MIN_HELD_OUT_ROWS = 20


def select_label_threshold(
    probabilities: np.ndarray, y_true: np.ndarray, missed_count: int = 0
) -> float:
    """Return the multi-label probability threshold with the best micro F1.

    `missed_count` is the number of true labels that have no column in `y_true`.
    """
    candidates = np.arange(0.1, 0.61, 0.02)
    predicted_counts, correct_counts = (
        np.histogram(values, [*candidates, np.inf])[0][::-1].cumsum()[::-1]
        for values in (probabilities, probabilities[y_true])
    )
    f1 = 2 * correct_counts / np.maximum(predicted_counts + y_true.sum() + missed_count, 1)
    return float(min(candidates[f1 == f1.max()], key=lambda candidate: abs(candidate - 0.5)))
