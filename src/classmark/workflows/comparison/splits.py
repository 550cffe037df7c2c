"""Split rows so that no text, near-duplicate or group is in both the training and test rows."""

import logging
from typing import NamedTuple

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.errors import DataError, UsageError
from classmark.core.formatting import format_count
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.features.duplicates import find_duplicate_groups, find_near_duplicates, merge_groups
from classmark.training.folds import assign_folds
from classmark.training.recipe import Recipe
from classmark.workflows.sources import LabelledData

_DEFAULT_FOLD_COUNT = 5

log = logging.getLogger(__name__)


class Split(NamedTuple):
    """The indices of the training rows and of the test rows."""

    train: np.ndarray
    test: np.ndarray


def select_splits(
    data: LabelledData, fold_count: int | None, recipe: Recipe
) -> tuple[list[Split], str]:
    """Return the splits of `data` and their description, using `recipe`'s seed and threads.

    They are its test set if it has one, or else `fold_count` folds, in time order if it has dates.
    """
    (dataset, schema, test_start), threads = data, resolve_thread_count(recipe.threads)
    if test_start is not None:
        has_split_dates = dataset.dates is not None and not schema.history_column
        if fold_count or dataset.groups is not None or has_split_dates:
            raise UsageError("A test set cannot be combined with folds, dates or groups.")
        return [_build_test_split(dataset, test_start, threads)], "the given test set"
    fold_count = _DEFAULT_FOLD_COUNT if fold_count is None else fold_count
    if not isinstance(fold_count, int | np.integer) or fold_count < 2:
        raise UsageError(f"`folds` must be an integer of at least 2, got {fold_count!r}.")
    if dataset.dates is None:
        splits = build_cross_validation_splits(dataset, fold_count, recipe.seed, threads)
        return splits, f"{fold_count} folds"
    splits = build_time_splits(dataset, dataset.dates, fold_count, threads)
    return splits, f"{format_count(len(splits), 'step')} in time order"


def build_cross_validation_splits(
    dataset: Dataset, fold_count: int, seed: int, threads: int
) -> list[Split]:
    """Return `fold_count` stratified, grouped splits of `dataset`, shuffled with `seed`."""
    group_ids = _compute_split_groups(dataset, fold_count, threads)
    fold_ids = assign_folds(group_ids, dataset.targets, fold_count, seed)
    test_masks = (fold_ids == fold for fold in range(fold_count))
    return [Split(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in test_masks]


def build_time_splits(
    dataset: Dataset, dates: np.ndarray, fold_count: int, threads: int
) -> list[Split]:
    """Return expanding-window splits of `dataset`, over `fold_count + 1` periods of `dates`.

    A row whose duplicate or group occurs in an earlier period is not tested.
    """
    group_ids, sorted_dates = _compute_split_groups(dataset, fold_count, threads), np.sort(dates)
    starts = np.unique(sorted_dates[np.arange(1, fold_count + 1) * len(dates) // (fold_count + 1)])
    period_ids = np.searchsorted(starts[starts > sorted_dates[0]], dates, side="right")
    splits = []
    for period in range(1, period_ids.max() + 1):
        is_new = ~np.isin(group_ids, group_ids[period_ids < period])
        if len(test_rows := np.flatnonzero((period_ids == period) & is_new)):
            splits.append(Split(np.flatnonzero(period_ids < period), test_rows))
    if not splits:
        raise DataError("No test rows: after the first day, no row has a new text and group.")
    return splits


def _build_test_split(dataset: Dataset, test_start: int, threads: int) -> Split:
    test_mask = dataset.source_indices >= test_start
    if not test_mask.any():
        raise DataError("No row of the test set has both a text and a label.")
    group_ids = find_near_duplicates(dataset.documents, threads)
    if overlap_count := int(np.isin(group_ids[test_mask], group_ids[~test_mask]).sum()):
        log.warning("Test rows that repeat or nearly repeat a training text: %d.", overlap_count)
    return Split(np.flatnonzero(~test_mask), np.flatnonzero(test_mask))


def _compute_split_groups(dataset: Dataset, fold_count: int, threads: int) -> np.ndarray:
    """Return a group ID per row, merging near-duplicates with `dataset.groups`."""
    group_ids = find_duplicate_groups(dataset.documents, dataset.targets, threads)
    if dataset.groups is not None:
        group_ids = merge_groups(group_ids, dataset.groups)
    if (group_count := int(group_ids.max()) + 1) < fold_count:
        raise DataError(
            f"Merging duplicates and --group values leaves {format_count(group_count, 'group')}: "
            f"too few for {fold_count} folds. Add rows or reduce --folds."
        )
    return group_ids
