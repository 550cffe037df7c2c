"""Fit a model's decision rule on its held-out rows, and summarize the resulting quality."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.indicators import Indicators
from classmark.models.candidate_columns import gather_labels
from classmark.models.error_limits import ErrorLimits
from classmark.models.families.base import FitContext
from classmark.models.held_out_sample import HeldOutSample, SelectionBias
from classmark.models.model import Model
from classmark.models.predictions import Predictions
from classmark.models.rule_derivation import apply_error_limits, select_sample_threshold
from classmark.training.evaluation.core_metrics import summarize_held_out
from classmark.training.selection_bias import MIN_UNLABELLED_ROWS, detect_selection_bias
from classmark.training.thresholds import select_label_threshold

_SUGGESTED_MAX_ERRORS = (0.01, 0.02, 0.03, 0.05, 0.06, 0.08, 0.1, 0.15, 0.2, 0.25)
_MIN_USEFUL_OK_FRACTION = 0.2
_MAX_UNLABELLED_ROWS = 1000  # enough to detect selection bias
_MIN_EXPECTED_ERRORS = 10  # with fewer, the threshold relies mostly on the calibration
_ACCURACY_HALF_WIDTH = 0.05  # that the suggested random sample achieves, at 95%
_ROWS_PER_SECOND = 20  # a lower bound for scoring the unlabelled sample within a deadline
# The estimates that describe only the labelled rows if those are a biased sample.
_POPULATION_ESTIMATES = [
    "accuracy",
    "accuracy_interval",
    "macro_f1",
    "micro_f1",
    "ece",
    "ok_share",
    "ok_error",
    "ok_error_bound",
]


def fit_decision_rule(
    model: Model, sample: HeldOutSample, dataset: Dataset, limits: ErrorLimits, context: FitContext
) -> Model:
    """Return `model` with the held-out `sample`, thresholds that meet `limits`, and its quality."""
    predictions = sample.to_predictions(model.classes, model.rule)
    if model.rule.multi_label:
        threshold = _fit_label_threshold(predictions, sample.indicators)
        model = replace(model, rule=replace(model.rule, label_threshold=threshold))
        predictions = replace(predictions, rule=model.rule)
    unlabelled = dataset.unlabelled if dataset.random_mask is None else None
    if unlabelled and len(unlabelled) >= MIN_UNLABELLED_ROWS:
        unlabelled = unlabelled.take(np.arange(min(len(unlabelled), _MAX_UNLABELLED_ROWS)))
        max_rows = max(_ROWS_PER_SECOND * context.deadline.remaining_seconds, MIN_UNLABELLED_ROWS)
        scored = unlabelled.take(np.arange(int(min(len(unlabelled), max_rows))))
        confidences = predictions.confidence, model.predict(scored, context.threads).confidence
        texts = dataset.documents.texts, unlabelled.texts
        bias = detect_selection_bias(texts, confidences, context.threads)
        sample = replace(sample, selection_bias=bias)
    return update_quality(apply_error_limits(replace(model, held_out=sample), limits))


def _fit_label_threshold(predictions: Predictions, labels: Indicators) -> float:
    columns = slice(None if predictions.candidates is None else -1)
    y_true = gather_labels(labels, predictions.candidates)[:, columns]
    missed_count = len(labels.indices) - np.count_nonzero(y_true)
    probabilities = predictions.column_probabilities[:, columns]
    return select_label_threshold(probabilities, y_true, int(missed_count))


def update_quality(model: Model) -> Model:
    """Return `model` with the quality that its current rule has on its held-out sample."""
    if (sample := model.held_out) is None:
        return model
    predictions = sample.to_predictions(model.classes, model.rule)
    max_error = model.training["recipe"]["max_error"]
    quality = model.training["quality"] | summarize_held_out(predictions, sample.indicators)
    quality.pop("workable", None)
    quality["has_margin"] = len(sample.indicators) * max_error >= _MIN_EXPECTED_ERRORS
    quality["selection_bias"] = sample.selection_bias.value
    if sample.selection_bias != SelectionBias.NONE:
        # The input's accuracy may be well below that of the labelled rows.
        variance = (error := min(1.15 - quality["accuracy"], 0.5)) * (1 - error)
        row_count = 50 * math.ceil(variance * (1.96 / _ACCURACY_HALF_WIDTH) ** 2 / 50)
        quality |= {"random_rows_needed": row_count} | dict.fromkeys(_POPULATION_ESTIMATES)
    elif not quality["ok_share"]:
        quality["workable"] = _suggest_max_error(model, sample, predictions)
    return replace(model, training={**model.training, "quality": quality})


def _suggest_max_error(model: Model, sample: HeldOutSample, predictions: Predictions) -> Any:
    """Return the lowest higher `max_error` that leaves a useful fraction of rows `ok`, or None."""
    for max_error in _SUGGESTED_MAX_ERRORS:
        threshold = select_sample_threshold(predictions, sample, max_error)
        ok_fraction = np.mean(predictions.confidence >= threshold)
        is_higher = max_error > model.training["recipe"]["max_error"]
        if is_higher and ok_fraction >= _MIN_USEFUL_OK_FRACTION:
            return {"max_error": max_error, "ok_share": float(ok_fraction)}
    return None
