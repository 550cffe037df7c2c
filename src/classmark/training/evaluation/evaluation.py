"""Evaluate a model on labelled rows."""

from typing import Any

import numpy as np
from scipy import sparse

from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.data.dataset import Dataset
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.models.model import Model
from classmark.training.evaluation import breakdowns, metrics
from classmark.training.evaluation.breakdowns import TrainedClasses
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.evaluation.significance import compute_wilson_interval

_MAX_CONFUSED_PAIRS = 12


def evaluate_model(
    model: Model, dataset: Dataset, threads: int | None
) -> tuple[dict[str, Any], LabelledPredictions]:
    """Return what `classmark evaluate --json` prints for `dataset`, and the predictions."""
    dataset.validate_labels_are_checked()
    labelled = LabelledPredictions.align(dataset, model.predict(dataset.documents, threads))
    texts, threads = dataset.documents.texts, resolve_thread_count(threads)
    result: dict[str, Any] = summarize_predictions(labelled, TrainedClasses.from_model(model)) | {
        "skipped": dataset.skipped_counts,
        "unseen_labels": labelled.predictions.classes[len(model.classes) :].tolist(),
        "rows_seen_in_training": model.overlap_sketch.estimate_overlap(texts, threads),
    }
    result["metrics"]["training_accuracy"] = model.training["training_accuracy"]
    return result, labelled


def summarize_predictions(
    labelled: LabelledPredictions, trained: TrainedClasses | None = None
) -> dict[str, Any]:
    """Return the metrics of `labelled`: overall, by level, by frequency and by class.

    `trained` describes the model's classes; by default, it was trained on `labelled.dataset`.
    """
    predictions, y_true = labelled.predictions, labelled.indicators
    trained = trained or TrainedClasses.from_targets(labelled.dataset.targets)
    confusion = confused_pairs = None
    if not predictions.rule.multi_label:
        matrix = metrics.compute_confusion_matrix(predictions, y_true)
        confused_pairs = _list_confused_pairs(matrix.tocoo(), predictions.classes.tolist())
        confusion = matrix.toarray().tolist() if y_true.class_count <= MAX_DENSE_CLASSES else None
    return {
        "rows": len(y_true),
        "metrics": metrics.compute_all_metrics(predictions, y_true),
        "accuracy_interval": compute_wilson_interval(int(labelled.correct_mask.sum()), len(y_true)),
        "levels": list(breakdowns.compute_level_metrics(labelled, trained)),
        "frequencies": list(breakdowns.compute_frequency_metrics(labelled, trained)),
        "classes": _list_class_records(labelled, trained),
        "confusion": confusion,
        "confused_pairs": confused_pairs,
    }


def _list_class_records(
    labelled: LabelledPredictions, trained: TrainedClasses
) -> list[dict[str, Any]]:
    """Past `MAX_DENSE_CLASSES`, omit each class that is neither true nor predicted in any row."""
    predictions, y_true = labelled.predictions, labelled.indicators
    records = metrics.compute_class_metrics(predictions, y_true)
    if len(records) > MAX_DENSE_CLASSES:
        counts = y_true.class_counts + predictions.predicted.class_counts
        records = [records[index] for index in np.flatnonzero(counts)]
    for record in records if trained.label_index.has_names else ():
        record["name"] = trained.label_index.get_entry(record["class"]).name
    return records


def _list_confused_pairs(matrix: sparse.coo_array, classes: list[Any]) -> list[dict[str, Any]]:
    counts = matrix.data * (matrix.row != matrix.col)
    return [
        {
            "class": classes[matrix.row[x]],
            "predicted": classes[matrix.col[x]],
            "rows": int(counts[x]),
        }
        for x in np.argsort(-counts, kind="stable")[:_MAX_CONFUSED_PAIRS]
        if counts[x]
    ]
