"""The metrics that are cheap enough for every training run; they need no scikit-learn."""

from typing import Any

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.models.predictions import Predictions
from classmark.training.evaluation.significance import compute_wilson_interval

_CALIBRATION_BINS = 15


def compute_precision_recall_f1(
    y_pred: np.ndarray | Indicators, y_true: np.ndarray | Indicators, axis: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scores of two indicator matrices: per class for `axis=0`, micro for None."""
    y_pred, y_true = Indicators.from_matrix(y_pred), Indicators.from_matrix(y_true)
    correct, predicted, actual = (
        len(x.indices) if axis is None else x.class_counts
        for x in (y_pred.intersect(y_true), y_pred, y_true)
    )
    return (
        np.asarray(correct / np.maximum(predicted, 1)),
        np.asarray(correct / np.maximum(actual, 1)),
        np.asarray(2 * correct / np.maximum(predicted + actual, 1)),
    )


def compute_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error of `confidence`, over bins of equal width."""
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(confidence))


def compute_core_metrics(
    predictions: Predictions, y_true: np.ndarray | Indicators
) -> dict[str, Any]:
    """Return accuracy, F1, calibration error, and the fraction and error rate of `ok` rows."""
    y_pred, y_true = predictions.predicted, Indicators.from_matrix(y_true)
    is_correct, is_ok = predictions.get_correct_mask(y_true), predictions.ok_mask
    is_present = y_pred.class_counts + y_true.class_counts > 0
    class_f1 = compute_precision_recall_f1(y_pred, y_true, 0)[2][is_present]
    return {
        "accuracy": float(is_correct.mean()),
        "macro_f1": float(class_f1.sum() / max(len(class_f1), 1)),
        "micro_f1": float(compute_precision_recall_f1(y_pred, y_true, None)[2]),
        "ece": compute_calibration_error(predictions.confidence, is_correct),
        "ok_share": float(is_ok.mean()),
        "commonest_share": float(y_true.class_counts.max() / len(y_true)),
        "ok_error": float(1 - is_correct[is_ok].mean()) if is_ok.any() else None,
    }


def compute_loss_rates(predictions: Predictions, y_true: np.ndarray | Indicators) -> np.ndarray:
    """Return the fraction of each class's rows that are `ok` without that label."""
    y_true = Indicators.from_matrix(y_true)
    lost_classes = y_true.indices[predictions.get_lost_mask(y_true)]
    return np.bincount(lost_classes, minlength=y_true.class_count) / y_true.class_counts.clip(1)


def summarize_held_out(predictions: Predictions, y_true: np.ndarray | Indicators) -> dict[str, Any]:
    """Return the core metrics with intervals and class coverage, as a model stores them."""
    y_true = Indicators.from_matrix(y_true)
    is_correct, is_present = predictions.get_correct_mask(y_true), y_true.class_counts > 0
    ok_errors = ~is_correct[predictions.ok_mask]
    bound = compute_wilson_interval(ok_errors.sum(), len(ok_errors))[1] if len(ok_errors) else None
    is_recalled = predictions.predicted.intersect(y_true).class_counts > 0
    return {
        "rows": len(y_true),
        "accuracy_interval": compute_wilson_interval(int(is_correct.sum()), len(y_true)),
        **compute_core_metrics(predictions, y_true),
        "ok_error_bound": bound,
        "class_loss_rates": compute_loss_rates(predictions, y_true).tolist(),
        "classes_held_out": int(is_present.sum()),
        "classes_never_found": np.flatnonzero(is_present & ~is_recalled).tolist(),
    }
