"""Fit the metadata transformer, the metadata head and each family of a recipe."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.schema import Schema
from classmark.core.data.targets import Targets
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.errors import DataError, UnavailableError
from classmark.core.formatting import format_names
from classmark.models.exclusion_reasons import ExclusionReason
from classmark.models.families import metadata_head
from classmark.models.families.base import FitContext, FitResult
from classmark.models.families.registry import get_family, get_family_spec
from classmark.training.folds import reassign_folds
from classmark.training.recipe import EFFORTS, METADATA, Effort, Recipe
from classmark.training.thresholds import MIN_HELD_OUT_ROWS

if TYPE_CHECKING:
    from classmark.features.metadata.transformer import MetadataTransformer

# Fractions of the remaining time; the rest is for later components, calibration and saving.
_FAMILY_TIME_FRACTION, _METADATA_TIME_FRACTION = 0.8, 0.4
_MAX_REPEATED_ROWS, _FOLD_REPEATS = 1000, 3
_MIN_SECONDS_TO_REPEAT = 5
_MAX_UNSEEN_SHARE = 0.03

log = logging.getLogger(__name__)


class FittedComponents(NamedTuple):
    """Everything that is fitted before ensemble selection."""

    fits: dict[str, FitResult]
    exclusions: dict[str, str]
    """The reason for each family of the recipe that is not in `fits`."""
    settings: dict[str, Any]
    metadata: "MetadataTransformer | None"
    head: FitResult | None


def fit_components(
    dataset: Dataset, masked_texts: TextBuffer, schema: Schema, recipe: Recipe, context: FitContext
) -> FittedComponents:
    """Fit the components of `recipe` on `dataset`, within `context.deadline`.

    The families read `masked_texts`, which have no rare identifiers, instead of the original texts.
    """

    def allocate_time(fraction: float) -> FitContext:
        return replace(context, deadline=context.deadline.allocate_fraction(fraction))

    settings, documents, targets = recipe.build_settings(), dataset.documents, dataset.targets
    has_labels = np.count_nonzero(targets.class_counts) >= 2
    metadata = head = None
    if (with_need := settings[METADATA].need) or schema.metadata_columns:
        if not has_labels:
            raise DataError("Features can be learned only from labelled rows of 2 classes or more.")
        from classmark.features.metadata.transformer import fit_metadata

        metadata, documents = fit_metadata(
            dataset, schema, with_need, context.seed, context.threads
        )
        if not all(get_family_spec(name).reads_features for name in recipe.families):
            head = metadata_head.fit(documents, targets, allocate_time(_METADATA_TIME_FRACTION))

    documents = replace(documents, texts=masked_texts)
    fits: dict[str, FitResult] = {}
    exclusions: dict[str, str] = {}
    effort = Effort((), 0) if recipe.family else EFFORTS[recipe.effort]
    for name in recipe.families:
        reads_unlabelled = get_family_spec(name).reads_unlabelled
        requires_holdout = name in effort.conditional_families
        if not (has_labels or reads_unlabelled) or (
            requires_holdout and len(context.holdout_split[1]) < MIN_HELD_OUT_ROWS
        ):
            exclusions[name] = ExclusionReason.TOO_FEW_ROWS
            continue
        try:
            family_context = allocate_time(_FAMILY_TIME_FRACTION)
            fit_family = partial(get_family(name).fit, documents, targets, settings[name])
            fits[name] = fit_family(family_context)
            is_repeated = name in effort.repeated_families and len(dataset) <= _MAX_REPEATED_ROWS
            if is_repeated and not (reads_unlabelled and context.unlabelled):  # it uses no folds
                fits[name] = _average_over_folds(fits[name], fit_family, targets, family_context)
        except UnavailableError as error:
            if not fits:
                raise DataError(f"Cannot train the {name} family: {error}.") from None
            log.warning("Going on without the %s: %s.", name, error)
            exclusions[name] = error.reason
        else:
            if not np.isfinite(fits[name].held_out_scores.values).all():
                raise DataError(f"The {name} family diverged. Try its default settings.")
    if not fits:
        raise DataError(
            f"Training {format_names(recipe.families)} needs texts of 2 classes or more."
        )
    for name, fit in fits.items():
        if fit.pool and _needs_names(fit.pool.class_shares, targets, len(fit.held_out_rows)):
            exclusions |= {other: ExclusionReason.FEW_LABELS for other in fits if other != name}
            return FittedComponents({name: fit}, exclusions, settings, metadata, head)
    return FittedComponents(fits, exclusions, settings, metadata, head)


def _needs_names(class_shares: np.ndarray, targets: Targets, held_out_count: int) -> bool:
    """Return whether to exclude the families that vote against every class without rows."""
    unseen_share = class_shares[targets.class_counts == 0].sum()
    return unseen_share > _MAX_UNSEEN_SHARE or held_out_count < MIN_HELD_OUT_ROWS


def _average_over_folds(
    fit: FitResult,
    fit_family: Callable[[FitContext], FitResult],
    targets: Targets,
    context: FitContext,
) -> FitResult:
    """Average the held-out scores of `fit` with those of other fold assignments.

    On small data this makes the calibration and the thresholds depend less on the seed.
    """
    values = [fit.held_out_scores.values]
    for repeat in range(1, _FOLD_REPEATS):
        if (
            not len(fit.held_out_rows)
            or context.deadline.remaining_seconds < _MIN_SECONDS_TO_REPEAT
        ):
            break
        other = fit_family(reassign_folds(context, targets, repeat))
        if np.array_equal(other.held_out_rows, fit.held_out_rows):
            values.append(other.held_out_scores.values)
    return fit._replace(
        held_out_scores=fit.held_out_scores._replace(values=np.mean(values, axis=0))
    )
