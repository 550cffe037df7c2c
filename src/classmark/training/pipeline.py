"""The training pipeline: folds, component fits, ensemble selection, then thresholds."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.data.dataset import Dataset
from classmark.core.data.hierarchy import build_model_index
from classmark.core.data.schema import Schema
from classmark.core.data.targets import Targets
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.core.runtime.deadline import Deadline
from classmark.core.runtime.thread_pool import limit_blas_threads, resolve_thread_count
from classmark.core.version import __version__
from classmark.models.exclusion_reasons import ExclusionReason
from classmark.models.families.base import FOLD_COUNT, FitContext
from classmark.models.families.registry import get_family_spec
from classmark.models.held_out_sample import HeldOutSample
from classmark.models.model import Member, Model
from classmark.models.overlap_sketch import OverlapSketch
from classmark.models.predictions import DecisionRule
from classmark.training.calibration_fit import (
    build_candidate_calibration,
    build_default_calibration,
)
from classmark.training.component_fitting import FittedComponents, fit_components
from classmark.training.decision_fit import fit_decision_rule
from classmark.training.ensemble_selection import Ensemble, select_ensemble
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.folds import build_fit_context
from classmark.training.path_calibration_fit import fit_path_calibration
from classmark.training.recipe import EFFORTS, Recipe
from classmark.training.routing import returns_candidates, route_recipe
from classmark.training.scope_fit import fit_scope_limits
from classmark.training.thresholds import MIN_HELD_OUT_ROWS
from classmark.training.training_texts import prepare_training_texts

_MAX_ABSTRACT_BYTES = 3000
_TRAINING_ACCURACY_ROWS = 200
_MAX_HELD_OUT_SCORES = 2_000_000  # rows times classes
_SHORTLIST_HELD_OUT_LIMITS = (2000, 4000)
_MAX_SINGLETON_FRACTION = 0.9


class TrainingResult(NamedTuple):
    """A model and its held-out predictions, which are None if quality cannot be measured."""

    model: Model
    held_out: LabelledPredictions | None


def validate_class_count(targets: Targets) -> None:
    """Raise `DataError` unless at least 2 classes of `targets` have rows or are described.

    Also raises it for thousands of unlisted classes that are nearly all unique, as IDs are.
    """
    if targets.label_index is not None:
        is_described = np.array([bool(entry.phrase) for entry in targets.label_index], bool)
        if np.count_nonzero(is_described | (targets.class_counts > 0)) < 2:
            raise DataError(
                "Training needs at least 2 classes with a name in words, a description or labelled "
                f"rows; the classes are {format_names(targets.classes) or 'none'}."
            )
    elif np.count_nonzero(targets.class_counts) < 2:
        names = format_names(targets.classes[targets.class_counts > 0]) or "none"
        raise DataError(f"Training needs labelled texts of at least 2 classes; found {names}.")
    elif len(targets.classes) > MAX_DENSE_CLASSES:
        singleton_count = np.count_nonzero(targets.class_counts == 1)
        if singleton_count > _MAX_SINGLETON_FRACTION * targets.class_counts.sum():
            raise DataError(
                f"The labels have {len(targets.classes):,} different values "
                f"({format_names(targets.classes[:3].tolist())}, ...), and nearly every one is "
                "unique. Is the label column really an ID or a text? If they are classes, list "
                "them with --classes (in Python, `classes`)."
            )


def train_model(
    dataset: Dataset,
    recipe: Recipe,
    deadline: Deadline,
    schema: Schema,
    sources: Sequence[str] = (),
    hold_out_all: bool = False,
) -> TrainingResult:
    """Train a model on `dataset` within `deadline`.

    Args:
        dataset: The labelled rows.
        recipe: The families, their settings and the error limit.
        deadline: The time budget.
        schema: The columns that `dataset` was read from.
        sources: File names to record in the model.
        hold_out_all: Score every row out of fold, not only enough for calibration.
    """
    validate_class_count(targets := dataset.targets)
    if not (len(dataset) or dataset.unlabelled):
        raise DataError("Training needs texts, but every row is empty.")
    (limits := recipe.error_limits).index_recall(targets.classes.tolist())  # fail before training
    requested_recipe, recipe = recipe.describe(), route_recipe(recipe, dataset, schema)
    # With a cache, a text that is scored after training is not embedded or segmented again.
    documents = dataset.with_cache().documents.select_cells(schema.metadata_columns)
    dataset, threads = replace(dataset, documents=documents), resolve_thread_count(recipe.threads)
    is_shortlist = returns_candidates(recipe)
    held_out_count = len(dataset) if hold_out_all else _count_held_out_rows(dataset, recipe)
    context = build_fit_context(dataset, recipe.seed, threads, held_out_count, is_shortlist)
    masked_texts, unlabelled, sketch = prepare_training_texts(dataset, recipe, threads)
    context = replace(context, deadline=deadline, unlabelled=unlabelled)
    with limit_blas_threads(recipe.threads):
        components = fit_components(dataset, masked_texts, schema, recipe, context)
        lengths = np.diff(documents.texts.offsets)
        ensemble = select_ensemble(components.fits, components.head, targets, lengths)
    names = ensemble.names if ensemble else components.fits
    fits = {name: components.fits[name] for name in names}
    scope = fit_scope_limits(fits, ensemble, targets.class_counts)
    members = tuple(Member(name, fit.scorer, scope.limits[name]) for name, fit in fits.items())
    model = _assemble_model(dataset, schema, components, members, ensemble, sketch)

    masked_dataset = replace(dataset, documents=replace(documents, texts=masked_texts))
    summary = _summarize_training(model, masked_dataset, components, context)
    summary |= {"sources": list(sources), "recipe": requested_recipe, "quality": None}
    indices = _select_measuring_rows(dataset, ensemble)
    if ensemble is None or len(indices) < MIN_HELD_OUT_ROWS:
        return TrainingResult(replace(model, training=summary), None)

    summary["quality"] = {"shortcut_share": float(ensemble.early_exit_mask.mean())}
    sample = _build_held_out_sample(dataset, ensemble, scope.out_of_scope_mask, indices)
    model, sample = fit_path_calibration(replace(model, training=summary), sample)
    model = fit_decision_rule(model, sample, dataset, limits, context)
    predictions = sample.to_predictions(model.classes, model.rule)
    held_out = LabelledPredictions(dataset, ensemble.rows[indices], predictions, sample.indicators)
    return TrainingResult(model, held_out)


def _select_measuring_rows(dataset: Dataset, ensemble: Ensemble | None) -> np.ndarray:
    """Return the indices into `ensemble.rows` of the rows that can measure the model."""
    if ensemble is None or dataset.labels_are_predictions:
        return np.zeros(0, np.intp)
    if dataset.random_mask is None:
        return np.arange(len(ensemble.rows))
    return np.flatnonzero(dataset.random_mask[ensemble.rows])


def _build_held_out_sample(
    dataset: Dataset, ensemble: Ensemble, out_of_scope_mask: np.ndarray, indices: np.ndarray
) -> HeldOutSample:
    """Return the held-out rows of `ensemble` at `indices`."""
    targets, unseen_share = dataset.targets, None
    if dataset.random_mask is not None and not dataset.random_mask.all():
        unseen_share = float(np.sum(targets.class_counts == 1) / len(dataset))  # Good and Turing
    return HeldOutSample(
        ensemble.logits[indices].astype(np.float16),
        targets.indicators.take(ensemble.rows[indices]),
        out_of_scope_mask[indices],
        unseen_share=unseen_share,
        candidates=None if ensemble.candidates is None else ensemble.candidates[indices],
    )


def _count_held_out_rows(dataset: Dataset, recipe: Recipe) -> int:
    if returns_candidates(recipe):  # one fold, unless that is too few rows
        return int(np.clip(len(dataset) // FOLD_COUNT, *_SHORTLIST_HELD_OUT_LIMITS))
    max_rows = _MAX_HELD_OUT_SCORES // len(dataset.targets.classes)
    return min(EFFORTS[recipe.effort].held_out_row_count, max_rows)


def _assemble_model(
    dataset: Dataset,
    schema: Schema,
    components: FittedComponents,
    members: tuple[Member, ...],
    ensemble: Ensemble | None,
    overlap_sketch: OverlapSketch,
) -> Model:
    """Return the model, without its decision thresholds and training summary."""
    targets, head = dataset.targets, components.head
    texts = (dataset.documents or dataset.unlabelled or dataset.documents).texts
    default_calibration = build_default_calibration(len(members) + bool(head), len(targets.classes))
    if get_family_spec(members[0].family).returns_candidates:
        default_calibration = build_candidate_calibration()
    if np.median(np.diff(texts.offsets)) > _MAX_ABSTRACT_BYTES:
        schema = replace(schema, whole_documents=True)
    label_index = build_model_index(
        targets.label_index, targets.classes.tolist(), schema.label_levels
    )
    return Model(
        targets.classes,
        members,
        ensemble.calibration if ensemble else default_calibration,
        ensemble.cascade if ensemble else None,
        DecisionRule(targets.multi_label, requires_label=bool(targets.indicators.row_counts.all())),
        schema,
        {},
        overlap_sketch,
        components.metadata,
        head and head.scorer,
        label_index=label_index,
    )


def _summarize_training(
    model: Model, dataset: Dataset, components: FittedComponents, context: FitContext
) -> dict[str, Any]:
    fits = {member.family: components.fits[member.family] for member in model.members}
    rejected = {name: ExclusionReason.NO_GAIN for name in components.fits if name not in fits}
    summary: dict[str, Any] = {
        "version": __version__,
        "rows": len(dataset),
        "skipped": dataset.skipped_counts,
        "labels_are_predictions": dataset.labels_are_predictions,
        "repeats": int((~context.distinct_mask).sum()),
        "class_rows": dataset.targets.class_counts.tolist(),
        "family_rows": {name: fit.trained_row_count for name, fit in fits.items()},
        "left_out": {
            name: str(reason) for name, reason in (components.exclusions | rejected).items()
        },
        "settings": {k: fit.settings or asdict(components.settings[k]) for k, fit in fits.items()},
        "curves": {name: fit.curve for name, fit in fits.items() if fit.curve},
        "training_accuracy": _measure_training_accuracy(model, dataset, context),
    }
    for pool in filter(None, (fit.pool for fit in fits.values())):
        summary["unlabelled_rows"] = pool.unlabelled_count
        summary["class_shares"] = pool.class_shares.tolist()
        summary["labels_are_skewed"] = pool.labels_are_skewed
    return summary


def _measure_training_accuracy(model: Model, dataset: Dataset, context: FitContext) -> float | None:
    """Return the accuracy on a sample of the training rows, which reveals overfitting."""
    if context.deadline.remaining_seconds < 5 or not len(dataset):
        return None
    rows = np.random.default_rng(context.seed).permutation(len(dataset))[:_TRAINING_ACCURACY_ROWS]
    predictions = model.predict(dataset.documents.take(rows), context.threads)
    return float(predictions.get_correct_mask(dataset.targets.indicators.take(rows)).mean())
