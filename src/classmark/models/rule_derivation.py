"""Derive a model's decision rule from error limits, with no retraining."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from classmark.core.data.label_index import LabelIndex
from classmark.models.class_thresholds import select_class_thresholds
from classmark.models.confidence_threshold import (
    compute_confidence_floor,
    select_conformal_confidence,
    select_min_confidence,
)
from classmark.models.error_limits import ErrorLimits
from classmark.models.held_out_sample import HeldOutSample, SelectionBias
from classmark.models.model import Model
from classmark.models.path_decisions import PathDecisions
from classmark.models.predictions import UNREACHABLE_CONFIDENCE, DecisionRule, Predictions

_MAX_CACHED_VARIANTS = 32


def override_error_limits(
    model: Model, max_error: float | None = None, recall: Mapping[Any, float] | None = None
) -> Model:
    """Return `model` with `max_error`, unless that is None, and with `recall` added to its own."""
    if max_error is None and not recall:
        return model
    recipe = model.training["recipe"]
    limits = ErrorLimits(recipe["max_error"] if max_error is None else max_error, recall or {})
    combined = {**(recipe.get("recall") or {}), **limits.name_recall(model.classes.tolist())}
    return get_model_variant(model, replace(limits, recall=combined))


def get_model_variant(model: Model, limits: ErrorLimits) -> Model:
    """Return `model` itself if it has these `limits`, or else a cached variant that does."""
    recipe, recall = model.training["recipe"], limits.name_recall(model.classes.tolist())
    if limits.max_error == recipe["max_error"] and recall == (recipe.get("recall") or {}):
        return model
    if (variant := model.variants.get(key := (limits.max_error, *recall.items()))) is None:
        if len(model.variants) >= _MAX_CACHED_VARIANTS:
            model.variants.clear()
        variant = model.variants[key] = apply_error_limits(model, limits)
    return variant


def apply_error_limits(model: Model, limits: ErrorLimits) -> Model:
    """Return `model` with thresholds that meet `limits`; the predicted labels do not change."""
    recall, sample = limits.index_recall(model.classes.tolist()), model.held_out
    rule, held_out = replace(model.rule, class_thresholds=()), None
    if sample is None:
        rule = replace(rule, min_confidence=_adjust_stored_threshold(model, limits.max_error))
    else:
        predictions = sample.to_predictions(model.classes, rule)
        rule = replace(
            rule, min_confidence=select_sample_threshold(predictions, sample, limits.max_error)
        )
        held_out = predictions.with_rule(rule), sample.indicators
    thresholds = select_class_thresholds(model.class_shares, held_out, limits.max_error, recall)
    rule = replace(rule, class_thresholds=tuple(thresholds.tolist()))
    if sample and model.label_index and model.label_index.has_parents:
        rule = _add_level_thresholds(model, model.label_index, sample, rule, limits)
    names = limits.name_recall(model.classes.tolist())
    recipe = model.training["recipe"] | {
        "max_error": float(limits.max_error),
        "recall": names or None,
    }
    return replace(model, rule=rule, training={**model.training, "recipe": recipe})


def _add_level_thresholds(
    model: Model,
    label_index: LabelIndex,
    sample: HeldOutSample,
    rule: DecisionRule,
    limits: ErrorLimits,
) -> DecisionRule:
    """Return `rule` with the thresholds under which `ok_path` meets `limits` too."""
    predictions = sample.to_predictions(model.classes, rule)
    if (recall := limits.index_recall(model.classes.tolist())) and not rule.multi_label:
        # A row may have an `ok_path` however low its own confidence is, so each one counts.
        all_ok = predictions.with_rule(replace(rule, min_confidence=0, class_thresholds=()))
        held_out = all_ok, sample.indicators
        lowered = select_class_thresholds(model.class_shares, held_out, limits.max_error, recall)
        thresholds = np.array(rule.class_thresholds)
        thresholds[list(recall)] = lowered[list(recall)]
        rule = replace(rule, class_thresholds=tuple(thresholds.tolist()))
    paths = PathDecisions(predictions.with_rule(rule), label_index)
    select_threshold = partial(_select_threshold, sample=sample, max_error=limits.max_error)
    return replace(
        rule, level_thresholds=paths.select_thresholds(sample.indicators, select_threshold)
    )


def select_sample_threshold(
    predictions: Predictions, sample: HeldOutSample, max_error: float
) -> float:
    """Return the minimum confidence that meets `max_error` on the `predictions` of `sample`."""
    in_scope = ~sample.out_of_scope_mask
    is_wrong = ~predictions.get_correct_mask(sample.indicators)
    return _select_threshold(
        predictions.confidence[in_scope], is_wrong[in_scope], sample, max_error
    )


def _select_threshold(
    confidence: np.ndarray, is_wrong: np.ndarray, sample: HeldOutSample, max_error: float
) -> float:
    if sample.selection_bias == SelectionBias.SEVERE or not len(confidence):
        return UNREACHABLE_CONFIDENCE
    rows = confidence, is_wrong
    threshold = select_min_confidence(*rows, max_error)
    if sample.unseen_share is not None:  # queried rows calibrate a model poorly
        return max(threshold, select_conformal_confidence(*rows, max_error - sample.unseen_share))
    # A biased sample does not show the mix of easy and hard rows, so each row must meet the limit.
    is_biased = sample.selection_bias == SelectionBias.MODERATE
    return max(threshold, 1 - max_error) if is_biased else threshold


def _adjust_stored_threshold(model: Model, max_error: float) -> float:
    """Without a held-out sample, a new limit is met by each row's own confidence."""
    if model.training["quality"] is None:
        return UNREACHABLE_CONFIDENCE
    threshold, stored_limit = model.rule.min_confidence, model.training["recipe"]["max_error"]
    if max_error != stored_limit:
        threshold = (max if max_error < stored_limit else min)(threshold, 1 - max_error)
    return max(threshold, compute_confidence_floor(max_error))
