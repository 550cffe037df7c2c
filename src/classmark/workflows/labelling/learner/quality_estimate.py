"""Estimate the quality on the unlabelled rows, from the random sample among the labelled ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from classmark.models.predictions import DecisionRule, Predictions
from classmark.models.semi_supervised.pool_regression import PoolRegression
from classmark.training.evaluation.significance import compute_wilson_upper_bound
from classmark.training.thresholds import select_label_threshold
from classmark.workflows.labelling.learner.pool_model import PoolModel

_MIN_RANDOM_ROWS = 5
_SAMPLE_ROWS = 2000
_MIN_CURVE_LABELS, _MAX_CURVE_POINTS = 10, 10
_VARIANCE_PSEUDO_ROWS = 20
# The final model adds self-training and an n-gram member, which gain most where labels still do.
_FINAL_MODEL_GAIN_RATIO = 1 / 3
_MAX_PLATEAU_GAIN, _MIN_PLATEAU_LABELS, _MIN_PLATEAU_LABELS_PER_CLASS = 0.01, 100, 10


def estimate_quality(model: PoolModel | None) -> dict[str, Any]:
    """Return the result of `ActiveLearner.estimate_quality` for `model`, with no `ok_share`."""
    random_count = int(model.random_mask.sum()) if model else 0
    quality = dict.fromkeys(("accuracy", "accuracy_interval", "ok_share", "recent_gain"))
    quality |= {"random_rows": random_count, "curve": [], "has_plateaued": False}
    if not model or random_count < _MIN_RANDOM_ROWS or len(model.class_labels) < 2:
        return quality
    evaluator, label_count = _Evaluator(model), len(model.y_true)
    held_out, unlabelled = evaluator.predict_rows(model.regression)
    accuracy, interval = evaluator.estimate_accuracy(held_out, unlabelled)
    curve, gain = [{"labels": label_count, "accuracy": accuracy}], None
    for step in range(1, _MAX_CURVE_POINTS):
        if (count := round(label_count / 2 ** (step / 2))) < _MIN_CURVE_LABELS:
            break
        earlier = evaluator.predict_rows(model.fit_prefix(count, model.regression.settings))
        earlier_accuracy, _ = evaluator.estimate_accuracy(*earlier)
        curve.insert(0, {"labels": count, "accuracy": earlier_accuracy})
        if step == 2:  # half of the labels
            gain = max(_estimate_gain(earlier[1], unlabelled), 0.0)
    interval[1] = min(interval[1] + _FINAL_MODEL_GAIN_RATIO * (gain or 0), 1)
    # With few labels per class, the model underrates what it has yet to learn.
    min_count = max(_MIN_PLATEAU_LABELS, _MIN_PLATEAU_LABELS_PER_CLASS * len(model.class_labels))
    is_flat = gain is not None and gain < _MAX_PLATEAU_GAIN
    return quality | {
        "accuracy": accuracy,
        "accuracy_interval": interval,
        "curve": curve,
        "recent_gain": gain,
        "has_plateaued": is_flat and label_count >= min_count,
    }


def estimate_accuracy(
    is_correct: np.ndarray, confidence: np.ndarray, mean_confidence: float
) -> tuple[float, list[float]]:
    """Return the difference estimator of the accuracy, and its 95% interval.

    The sample only corrects `mean_confidence`, so the estimate is unbiased for any calibration,
    and has less variance than the sample's accuracy if confidence predicts correctness.

    Args:
        is_correct: Whether the held-out prediction of each random row is correct.
        confidence: The confidence of each of those predictions.
        mean_confidence: The mean confidence over the rows to describe.
    """
    residuals, count = is_correct - confidence, len(is_correct)
    accuracy = float(np.clip(mean_confidence + residuals.mean(), 0, 1))
    # The variance relative to a plain proportion's is shrunk toward 1, as few errors say little.
    smoothed = (is_correct.sum() + 1) / (count + 2)
    variance_ratio = residuals.var(ddof=1) / (smoothed * (1 - smoothed))
    weight = count / (count + _VARIANCE_PSEUDO_ROWS) * (is_correct.var() > 0)
    effective_count = count / (weight * variance_ratio + 1 - weight)
    counts = np.array([1 - accuracy, accuracy]) * effective_count
    error_bound, upper_bound = compute_wilson_upper_bound(counts, effective_count, 0.975).tolist()
    return accuracy, [min(1 - error_bound, accuracy), max(upper_bound, accuracy)]


def _estimate_gain(earlier: Predictions, current: Predictions) -> float:
    """Return the accuracy that `current` expects to have over the labels of `earlier`.

    Unlike the difference on the random rows, this has almost no sampling noise.
    """
    probabilities, mask = current.probabilities, earlier.predicted_mask
    if not current.rule.multi_label:
        return float(current.confidence.mean() - probabilities[mask].mean())
    now, before = (
        np.where(labels, probabilities, 1 - probabilities).prod(axis=1).mean()
        for labels in (current.predicted_mask, mask)
    )
    return float(now - before)


class _Evaluator:
    """Predicts the random rows and a fixed sample of the unlabelled rows of `model`."""

    def __init__(self, model: PoolModel) -> None:
        self._model, self._y_true = model, model.y_true[model.random_mask]
        all_rows = np.arange(len(model.indexed.pool))  # in random order
        unlabelled_rows = np.setdiff1d(all_rows, model.positions)
        self._sample = (unlabelled_rows if len(unlabelled_rows) else all_rows)[:_SAMPLE_ROWS]
        self._is_complete = not len(unlabelled_rows)
        self._rule = DecisionRule(model.multi_label, requires_label=model.requires_label)
        if model.multi_label:
            held_out, _ = self.predict_rows(model.regression)
            threshold = select_label_threshold(held_out.probabilities, self._y_true)
            self._rule = replace(self._rule, label_threshold=threshold)

    def predict_rows(self, regression: PoolRegression) -> tuple[Predictions, Predictions]:
        """Return the held-out predictions of the random rows, and those of the unlabelled rows."""
        positions, mask = self._model.positions, self._model.random_mask
        count = len(regression.held_out_scores)
        later_scores = regression.compute_scores(positions[count:][mask[count:]])
        held_out = np.vstack((regression.held_out_scores[mask[:count]], later_scores))
        unlabelled = held_out if self._is_complete else regression.compute_scores(self._sample)
        return self._build_predictions(held_out), self._build_predictions(unlabelled)

    def estimate_accuracy(
        self, held_out: Predictions, unlabelled: Predictions
    ) -> tuple[float, list[float]]:
        """Return the estimate and its interval, from the results of `predict_rows`.

        A row that revealed its class is predicted by that class's name. Without the row, a query
        may or may not have found the class, so the interval covers both cases.
        """
        is_correct = held_out.get_correct_mask(self._y_true)
        is_novel = self._model.novel_mask[self._model.random_mask]
        confidences = held_out.confidence, float(unlabelled.confidence.mean())
        (low, (lower_bound, _)), (high, (_, upper_bound)) = (
            estimate_accuracy(mask, *confidences) for mask in (is_correct & ~is_novel, is_correct)
        )
        return (low + high) / 2, [lower_bound, upper_bound]

    def _build_predictions(self, logits: np.ndarray) -> Predictions:
        no_rows = np.zeros(len(logits), bool)
        return Predictions(np.arange(logits.shape[1]), self._rule, logits, no_rows, no_rows)
