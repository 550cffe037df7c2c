"""Prepare the texts that the families read: labelled and unlabelled, without rare identifiers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.text_buffer import TextBuffer
from classmark.features.duplicates import find_near_duplicates
from classmark.features.identifiers import IdentifierSpans
from classmark.models.families.base import UnlabelledTexts
from classmark.models.families.registry import get_family_spec
from classmark.models.overlap_sketch import OverlapSketch
from classmark.training.recipe import Recipe

MAX_POOL_LABELS = 3000
"""With more labelled rows, the pool model costs much and adds little."""


class TrainingTexts(NamedTuple):
    """The result of `prepare_training_texts`."""

    labelled: TextBuffer
    unlabelled: UnlabelledTexts | None
    """None unless the model learns from unlabelled texts."""
    overlap_sketch: OverlapSketch


def reads_unlabelled(recipe: Recipe) -> bool:
    """Return whether a family of `recipe` learns from class names and unlabelled texts."""
    return any(get_family_spec(name).reads_unlabelled for name in recipe.families)


def prepare_training_texts(dataset: Dataset, recipe: Recipe, threads: int) -> TrainingTexts:
    """Mask the texts of `dataset`, with its unlabelled ones if `recipe` learns from them.

    It does so only if the user listed the classes, since the texts must belong to one of them.
    """
    documents, row_count = dataset.documents, len(dataset)
    uses_pool = dataset.targets.label_index and row_count <= MAX_POOL_LABELS
    if uses_pool and dataset.unlabelled and reads_unlabelled(recipe):
        texts = TextBuffer.concatenate([documents.texts, dataset.unlabelled.texts])
        documents = replace(documents, texts=texts, cells={})
    identifiers = IdentifierSpans.find(documents.texts, threads)
    masked = identifiers.replace_rare(group_ids := find_near_duplicates(documents, threads))
    sketch = OverlapSketch.from_fingerprints(identifiers.remaining_text_hashes[:row_count])
    if len(masked) == row_count:
        return TrainingTexts(masked, None, sketch)
    rows = _find_first_rows(identifiers.remaining_text_hashes)
    rows = rows[rows >= row_count]
    unlabelled = UnlabelledTexts(masked.take(rows), np.isin(rows, _find_first_rows(group_ids)))
    return TrainingTexts(masked.take(np.arange(row_count)), unlabelled, sketch)


def _find_first_rows(keys: np.ndarray) -> np.ndarray:
    return np.sort(np.unique(keys, return_index=True)[1])
