"""Choose between the families that score every class and the one that scores a shortlist."""

from dataclasses import replace

import numpy as np

from classmark.core.data.class_limits import MAX_DENSE_CLASSES, validate_dense_class_count
from classmark.core.data.dataset import Dataset
from classmark.core.data.schema import Schema
from classmark.core.errors import UsageError
from classmark.core.formatting import format_names
from classmark.models.families.registry import get_family_spec
from classmark.training.recipe import METADATA, Recipe

SHORTLIST_FAMILY = "shortlist"
MIN_SHORTLIST_CLASSES = 500


def route_recipe(recipe: Recipe, dataset: Dataset, schema: Schema) -> Recipe:
    """Return `recipe`, with the shortlist family in place of an effort's for a large scheme.

    Raises `UsageError` if `recipe` or `schema` needs a dense model of too many classes.
    """
    class_count = len(dataset.targets.classes)
    uses_features = bool(schema.metadata_columns or recipe.build_settings()[METADATA].need)
    if returns_candidates(recipe):
        if uses_features:
            raise UsageError(f"The {recipe.family} family reads only text. Remove the features.")
        return recipe
    if requirement := _find_dense_requirement(recipe, dataset, uses_features):
        validate_dense_class_count(class_count, requirement)
        return recipe
    # Where it fits, the encoder is worth its cost: the shortlist reads only words.
    is_dense = class_count < MIN_SHORTLIST_CLASSES or recipe.effort != "fast"
    if is_dense and class_count <= MAX_DENSE_CLASSES:
        return recipe
    return replace(recipe, family=SHORTLIST_FAMILY)


def returns_candidates(recipe: Recipe) -> bool:
    """Return whether `recipe` trains a family whose scores have `candidates`."""
    return any(get_family_spec(name).returns_candidates for name in recipe.families)


def _find_dense_requirement(recipe: Recipe, dataset: Dataset, uses_features: bool) -> str | None:
    """Return a description of what rules out the shortlist family, if anything does."""
    if recipe.family:
        return f"The {recipe.family} family"
    if uses_features:
        return "A model with features besides the text"
    if recipe.settings:
        return f"A model with the setting {format_names(recipe.settings)}"
    if np.count_nonzero(dataset.targets.class_counts) < 2:
        return "Training without labelled rows of at least 2 classes"
    return None
