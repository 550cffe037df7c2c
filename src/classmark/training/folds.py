"""Assign the folds that are held out to calibrate and measure a model."""

from dataclasses import replace

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.targets import Targets
from classmark.features.duplicates import find_duplicate_groups, merge_groups
from classmark.models.families.base import FOLD_COUNT, FitContext

_SEED_STRIDE = 1_000_003  # so that the repeats of nearby seeds differ


def assign_folds(group_ids: np.ndarray, targets: Targets, fold_count: int, seed: int) -> np.ndarray:
    """Return a fold ID per row, stratified by class and group size, keeping groups together."""
    sizes, group_classes = np.bincount(group_ids), np.empty(group_ids.max() + 1, np.intp)
    group_classes[group_ids] = targets.class_indices
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, group_classes))
    fold_ids = np.empty(len(sizes), np.int32)
    fold_ids[order] = np.arange(len(sizes)) % fold_count
    return fold_ids[group_ids]


def build_fit_context(
    dataset: Dataset,
    seed: int,
    threads: int,
    held_out_count: int,
    holds_out_singletons: bool = False,
) -> FitContext:
    """Return a context with the fewest folds that hold out `held_out_count` distinct rows.

    Each fold costs one more fit. Near-duplicates and each of `dataset.groups` stay in one fold.
    `holds_out_singletons` includes the classes with one text. A large scheme has so many that
    the held-out rows would otherwise be easier than new ones.
    """
    if not len(dataset):
        no_rows = np.zeros(0, np.intp)
        return FitContext(seed, threads, no_rows, no_rows, no_rows.astype(bool), no_rows)
    targets, fingerprints = dataset.targets, dataset.documents.compute_row_fingerprints(threads)
    _, first_rows, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    group_ids = duplicate_ids = find_duplicate_groups(dataset.documents, targets, threads)
    if dataset.groups is not None:
        group_ids = merge_groups(duplicate_ids, dataset.groups)
    fold_count = max(FOLD_COUNT, len(first_rows) // held_out_count)
    fold_ids = assign_folds(group_ids, targets, fold_count, seed)
    fold_ids[fold_ids >= max(round(held_out_count * fold_count / len(first_rows)), 1)] = -1
    # Holding out a class's only text would remove the class, unless the user has described it.
    if not (targets.multi_label or holds_out_singletons) and targets.label_index is None:
        class_indices = targets.class_indices[first_rows]
        singleton_rows = first_rows[np.bincount(class_indices)[class_indices] == 1]
        fold_ids[np.isin(group_ids, group_ids[singleton_rows])] = -1
    if fold_ids.min() == fold_ids.max():  # a single group cannot be split
        fold_ids[:] = -1
    representative_mask = np.zeros(len(dataset), bool)
    representative_mask[np.unique(duplicate_ids, return_index=True)[1]] = True
    return FitContext(seed, threads, fold_ids, first_rows[inverse], representative_mask, group_ids)


def reassign_folds(context: FitContext, targets: Targets, repeat: int) -> FitContext:
    """Return `context` with the same held-out rows in the folds of another `repeat`."""
    seed = context.seed + _SEED_STRIDE * repeat
    fold_ids = assign_folds(context.group_ids, targets, max(context.fold_count, 2), seed)
    return replace(context, fold_ids=np.where(context.fold_ids < 0, context.fold_ids, fold_ids))
