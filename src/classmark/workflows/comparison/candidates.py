"""The candidates of a comparison: recipes from a grid, and their inputs in an ablation."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from classmark.core.data.schema import Schema
from classmark.core.errors import UsageError
from classmark.core.formatting import format_names
from classmark.training.recipe import METADATA, Recipe, get_setting_fields, validate_setting_names

_DEFAULT_EFFORTS = ("fast", "balanced")
_DEFAULT_FAMILIES = ("mlp", "svm", "tree", "nb", "knn")
_MAX_CANDIDATES = 500


class Candidate(NamedTuple):
    """A recipe, and the schema of the metadata columns that it is trained on."""

    recipe: Recipe
    schema: Schema = Schema()
    ablation_name: str = ""

    @property
    def name(self) -> str:
        """The display name, such as `mlp units=8: text alone`."""
        settings = (f"{key}={value}" for key, value in self.recipe.settings.items())
        name = " ".join([self.recipe.family or self.recipe.effort, *settings])
        return f"{name}: {self.ablation_name}" if self.ablation_name else name


def build_recipes(
    families: Sequence[str],
    efforts: Sequence[str],
    settings: Mapping[str, Any],
    grid: Mapping[str, Any],
    seed: int,
    threads: int | None,
) -> list[Recipe]:
    """Return a recipe for each of `efforts` and `families`, and each combination of `grid` values.

    A key of `settings` or `grid` is dropped from the recipes that it would not affect, and is an
    error if it affects none. All recipes get `seed` and `threads`.
    """
    if not families and not efforts:
        families, efforts = _DEFAULT_FAMILIES, _DEFAULT_EFFORTS
    bases = [Recipe(effort, seed=seed, threads=threads) for effort in dict.fromkeys(efforts)]
    bases += [Recipe(family=name, seed=seed, threads=threads) for name in dict.fromkeys(families)]
    family_names = dict.fromkeys(name for base in bases for name in base.families)
    validate_setting_names([*settings, *grid], list(family_names))
    if shared_keys := settings.keys() & grid.keys():
        raise UsageError(f"{format_names(shared_keys)} is in both --set and --grid. Remove one.")
    choices = {key: [value] for key, value in settings.items()}
    for key, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Sized) or not len(values):
            raise UsageError(f"Grid key {key!r} needs a list of values, got {values!r}.")
        choices[key] = list(dict.fromkeys(grid[key]))
    recipes: list[Recipe] = []
    errors: dict[str, str] = {}
    combination_count = 0
    for base in bases:
        valid_keys = {key for name in base.components for key in get_setting_fields(name)}
        keys = [key for key in choices if key in valid_keys]
        for combination in product(*(choices[key] for key in keys)):
            if (combination_count := combination_count + 1) > _MAX_CANDIDATES:
                raise UsageError(f"The grid exceeds the limit of {_MAX_CANDIDATES} models.")
            raw_settings = dict(zip(keys, combination, strict=True))
            errors |= (inapplicable := base.find_inapplicable_settings(raw_settings))
            applicable = {key: raw_settings[key] for key in keys if key not in inapplicable}
            if (recipe := replace(base, settings=applicable)) not in recipes:
                recipes.append(recipe)
    for key, message in errors.items():
        if not any(key in recipe.settings for recipe in recipes):
            raise UsageError(message)
    return recipes


def build_candidates(recipes: Sequence[Recipe], schema: Schema, ablate: bool) -> list[Candidate]:
    """Return a candidate per recipe with `schema`, or with `ablate` its distinct ablations."""
    if not ablate:
        return [Candidate(recipe, schema) for recipe in recipes]
    ablations = [_build_ablations(recipe, schema) for recipe in recipes]
    if all(len(variants) == 1 for variants in ablations):
        raise UsageError("--ablate needs an input besides the text. Name a --feature or --history.")
    candidates = {candidate.name: candidate for variants in ablations for candidate in variants}
    if len(candidates) > _MAX_CANDIDATES:
        raise UsageError(f"The ablation exceeds the limit of {_MAX_CANDIDATES} models.")
    return list(candidates.values())


def _build_ablations(recipe: Recipe, schema: Schema) -> list[Candidate]:
    """Return candidates for the text alone, with each feature of `schema`, and with all of them."""
    metadata_keys = get_setting_fields(METADATA)
    settings = {key: value for key, value in recipe.settings.items() if key not in metadata_keys}
    text_recipe = replace(recipe, settings=settings)
    variants = [
        Candidate(text_recipe, Schema(feature_columns=(name,)), f"text + {name}")
        for name in schema.feature_columns
    ]
    if column := schema.history_column:
        history_schema = Schema(history_column=column)
        variants.append(Candidate(text_recipe, history_schema, f"text + history of {column}"))
    if recipe.build_settings()[METADATA].need:
        variants.append(Candidate(recipe, Schema(), "text + model-labelled need"))
    if len(variants) > 1:
        variants.append(Candidate(recipe, schema, "text + all"))
    return [Candidate(text_recipe, Schema(), "text alone"), *variants]
