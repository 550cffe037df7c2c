"""How high the true classes are ranked. The metrics at a rank have Annif's definitions."""

from typing import Any

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.models.predictions import Predictions

RANKS = (1, 3, 5, 10)
F1_RANK = 5
_MIN_SUGGESTED_PROBABILITY = 1e-30  # above that of padding and of unseen classes


def compute_ranking_metrics(predictions: Predictions, y_true: Indicators) -> dict[str, Any]:
    """Return MRR, nDCG and the metrics at each of `RANKS`, as means over the rows with a label."""
    rows = np.flatnonzero(y_true.row_counts)
    order, probabilities = (x[rows] for x in predictions.rank_classes(y_true.class_count))
    hits, true_counts = y_true.contains(rows[:, None], order), y_true.row_counts[rows]
    is_suggested = probabilities > _MIN_SUGGESTED_PROBABILITY
    if predictions.candidates is not None:  # the other classes have no rank
        hits &= is_suggested
    metrics = {
        "mrr": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
        "ndcg": _compute_ndcg(hits, true_counts),
    }
    for rank in RANKS:
        top_hits = hits[:, :rank] & is_suggested[:, :rank]
        hit_counts, suggested_counts = top_hits.sum(axis=1), is_suggested[:, :rank].sum(axis=1)
        metrics[f"precision_at_{rank}"] = hit_counts / suggested_counts.clip(1)
        metrics[f"recall_at_{rank}"] = hit_counts / true_counts
        metrics[f"ndcg_at_{rank}"] = _compute_ndcg(top_hits, true_counts.clip(max=rank))
        if rank == F1_RANK:
            metrics[f"f1_at_{rank}"] = 2 * hit_counts / (suggested_counts + true_counts)
    return {name: compute_mean(values) for name, values in metrics.items()}


def select_top_classes(predictions: Predictions, rank: int) -> Indicators:
    """Return each row's classes up to `rank`, except those that the model does not suggest."""
    order, probabilities = predictions.rank_classes(rank)
    rows, columns = np.nonzero(probabilities > _MIN_SUGGESTED_PROBABILITY)
    return Indicators.from_pairs(rows, order[rows, columns], predictions.predicted.shape)


def compute_mean(values: Any) -> float | None:
    """Return the mean of `values`, or None if there are none."""
    return float(np.mean(values)) if np.size(values) else None


def _compute_ndcg(hits: np.ndarray, ideal_counts: np.ndarray) -> np.ndarray:
    """Return each row's gain from `hits`, relative to a ranking with `ideal_counts` hits first."""
    discounts = 1 / np.log2(np.arange(max(hits.shape[1], ideal_counts.max(initial=0))) + 2)
    return hits @ discounts[: hits.shape[1]] / discounts.cumsum()[ideal_counts - 1]
