"""All metrics of a set of predictions, in time and memory that are linear in their candidates."""

from typing import Any

import numpy as np
from scipy import sparse

from classmark.core.data.indicators import Indicators
from classmark.models.predictions import Predictions
from classmark.training.evaluation import core_metrics, ranking_metrics

_MIN_PROBABILITY = 1e-15  # bounds the loss of a decision; an unseen class has probability 0


def compute_all_metrics(predictions: Predictions, y_true: Indicators) -> dict[str, float | None]:
    """Return each metric by name; one that is undefined, such as AUC with one class, is None."""
    y_pred, probabilities = predictions.predicted, predictions.to_sparse()[0]
    metrics = core_metrics.compute_core_metrics(predictions, y_true)
    metrics["error_rate"] = 1 - metrics["accuracy"]
    by_class, micro = (
        core_metrics.compute_precision_recall_f1(y_pred, y_true, x) for x in (0, None)
    )
    is_present = y_pred.class_counts + y_true.class_counts > 0
    for index, name in enumerate(("precision", "recall")):
        metrics[f"macro_{name}"] = ranking_metrics.compute_mean(by_class[index][is_present])
        metrics[f"micro_{name}"] = float(micro[index])
    true_values = predictions.get_probabilities(y_true.row_indices, y_true.indices)
    metrics |= _compute_curve_areas(probabilities.tocsc(), y_true, true_values)
    metrics["log_loss"] = _compute_mean_log_loss(predictions, probabilities, y_true, true_values)
    absolute_error = probabilities.sum() + (1 - 2 * true_values).sum()
    metrics["mae"] = max(float(absolute_error), 0) / (len(y_true) * y_true.class_count)
    metrics["mcc"] = _compute_mcc(y_pred, y_true, predictions.rule.multi_label)
    return metrics | ranking_metrics.compute_ranking_metrics(predictions, y_true)


def compute_class_metrics(predictions: Predictions, y_true: Indicators) -> list[dict[str, Any]]:
    """Return a record per class with its row count, precision, recall, F1 and loss rate."""
    by_class = core_metrics.compute_precision_recall_f1(predictions.predicted, y_true, 0)
    scores = (*by_class, core_metrics.compute_loss_rates(predictions, y_true))
    columns = (column.tolist() for column in (predictions.classes, y_true.class_counts, *scores))
    keys = ("class", "rows", "precision", "recall", "f1", "loss_rate")
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def compute_confusion_matrix(predictions: Predictions, y_true: Indicators) -> sparse.csr_array:
    """Return the counts of true classes (rows) by predicted classes. Single-label only."""
    cells = y_true.first_indices, predictions.top_indices
    return sparse.csr_array((np.ones(len(y_true), int), cells), (y_true.class_count,) * 2)


def _compute_curve_areas(
    probabilities: sparse.csc_array, y_true: Indicators, true_values: np.ndarray
) -> dict[str, float | None]:
    """Return the means of ROC AUC and average precision over classes; unstored scores tie at 0.

    `true_values` has the probability of each of `y_true.indices`.
    """
    row_count, counts = len(y_true), y_true.class_counts
    positives_by_class = true_values[np.lexsort((true_values, y_true.indices))]
    ends, areas, precisions = counts.cumsum(), [], []
    for column in np.flatnonzero((counts > 0) & (counts < row_count)):
        count, (start, end) = counts[column], probabilities.indptr[column : column + 2]
        positives = positives_by_class[ends[column] - count : ends[column]]
        scores, zero_count = np.sort(probabilities.data[start:end]), row_count - (end - start)
        lower_counts = scores.searchsorted(positives) + zero_count * (positives > 0)
        ranks = (lower_counts + 1 + scores.searchsorted(positives, "right") + zero_count) / 2
        areas.append((ranks.mean() - (count + 1) / 2) / (row_count - count))
        hit_counts = count - positives.searchsorted(positives)
        precisions.append((hit_counts / (row_count - lower_counts)).mean())
    means = map(ranking_metrics.compute_mean, (areas, precisions))
    return dict(zip(("auc", "average_precision"), means, strict=True))


def _compute_mean_log_loss(
    predictions: Predictions,
    probabilities: sparse.csr_array,
    y_true: Indicators,
    true_values: np.ndarray,
) -> float:
    def sum_losses(values: np.ndarray) -> float:
        return float(-np.log(values.clip(_MIN_PROBABILITY)).sum())

    likelihoods = true_values
    if predictions.candidates is not None:  # the other classes share the last column equally
        other_counts = (y_true.class_count - np.diff(probabilities.indptr)).clip(1)
        other_values = predictions.column_probabilities[:, -1] / other_counts
        likelihoods = np.where(true_values > 0, true_values, other_values[y_true.row_indices])
    if not predictions.rule.multi_label:
        return sum_losses(likelihoods) / len(y_true)
    # Each row and class is one binary decision.
    negative_loss = sum_losses(1 - probabilities.data) - sum_losses(1 - true_values)
    return (sum_losses(likelihoods) + negative_loss) / (len(y_true) * y_true.class_count)


def _compute_mcc(y_pred: Indicators, y_true: Indicators, multi_label: bool) -> float | None:
    total, correct = float(len(y_true)), float(len(y_pred.intersect(y_true).indices))
    actual, predicted = y_true.class_counts.astype(float), y_pred.class_counts.astype(float)
    if multi_label:  # each row and class is one binary decision
        total *= y_true.class_count
        correct = total - actual.sum() - predicted.sum() + 2 * correct
        actual, predicted = (np.array([x.sum(), total - x.sum()]) for x in (actual, predicted))
    if actual.max() == total:
        return None
    variances = (actual @ (total - actual)) * (predicted @ (total - predicted))
    return float((correct * total - actual @ predicted) / np.sqrt(variances)) if variances else 0.0
