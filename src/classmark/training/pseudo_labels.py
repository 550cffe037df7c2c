"""Let a family that needs labels train with few or none, on a zero-shot model's predictions."""

import logging
from dataclasses import replace

import numpy as np

from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.indicators import Indicators
from classmark.core.data.schema import Schema
from classmark.core.formatting import format_names
from classmark.core.runtime.deadline import Deadline
from classmark.training.pipeline import train_model
from classmark.training.recipe import Recipe
from classmark.training.routing import returns_candidates, route_recipe
from classmark.training.thresholds import MIN_HELD_OUT_ROWS
from classmark.training.training_texts import reads_unlabelled

_TEACHER_TIME_FRACTION = 0.4

log = logging.getLogger(__name__)


def add_pseudo_labels(dataset: Dataset, recipe: Recipe, deadline: Deadline) -> Dataset:
    """Return `dataset`, with predicted labels if `recipe` has too few labels to learn from."""
    targets, unlabelled = dataset.targets, dataset.unlabelled
    if not (targets.label_index and unlabelled) or reads_unlabelled(recipe):
        return dataset
    if len(targets.classes) > MAX_DENSE_CLASSES:  # too many for the zero-shot model
        return dataset
    if len(dataset) >= MIN_HELD_OUT_ROWS and np.count_nonzero(targets.class_counts) >= 2:
        if returns_candidates(route_recipe(recipe, dataset, Schema())):  # it reads the names
            return dataset
        message = (
            "Check: %s learns from the labelled rows only. The default model also reads names."
        )
        log.warning(message, format_names(recipe.families))
        return dataset
    dataset, teacher_recipe = dataset.with_cache(), Recipe(seed=recipe.seed, threads=recipe.threads)
    teacher_deadline = deadline.allocate_fraction(_TEACHER_TIME_FRACTION)
    teacher = train_model(dataset, teacher_recipe, teacher_deadline, Schema()).model
    documents = Documents.concatenate([dataset.documents, unlabelled])
    documents = documents.take(np.arange(len(dataset) + teacher.training["unlabelled_rows"]))
    cached = replace(documents, cache=dataset.documents.cache)
    matrix = teacher.predict(cached, recipe.threads).predicted_mask
    matrix[: len(dataset)] = targets.matrix
    indicators = Indicators.from_matrix(matrix)
    targets = replace(targets, indicators=indicators, labelled_mask=np.ones(len(matrix), bool))
    return Dataset(documents, targets, np.arange(len(matrix)), {}, labels_are_predictions=True)
