"""Label counts per author. A training row's counts never include its own label."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.errors import DataError
from classmark.features.duplicates import find_near_duplicates, merge_groups
from classmark.features.metadata.column_parsing import normalize_cells
from classmark.features.metadata.feature_types import HistoryFeature

_FOLD_COUNT = 10
_MAX_MATRIX_SIZE = 200_000_000  # rows times classes


@dataclass(frozen=True)
class AuthorHistory:
    """The label counts of each author over all training rows, used at prediction time."""

    column_name: str
    classes: tuple[str, ...]
    author_keys: np.ndarray
    """Sorted hashes of the authors' names."""
    counts: np.ndarray
    """One row per author and one column per class."""

    def transform(self, cells: np.ndarray) -> HistoryFeature:
        """Return the counts of each author in `cells`; zeros for an unknown or missing name."""
        keys = _hash_authors(cells)
        indices = np.searchsorted(self.author_keys, keys).clip(max=len(self.author_keys) - 1)
        is_known = (self.author_keys[indices] == keys) & (keys != 0)
        return HistoryFeature(self.counts[indices] * is_known[:, None], self.classes)


@dataclass(frozen=True)
class _LabelCounter:
    """Computes each training row's counts from other folds, or from earlier dates."""

    author_ids: np.ndarray
    labels: np.ndarray
    partition_ids: np.ndarray
    """Each row's fold, or the rank of its date if `has_dates`."""
    has_dates: bool

    def count_labels(self, masked_rows: np.ndarray) -> np.ndarray:
        """Return the label counts for every row, excluding the labels of `masked_rows`."""
        labels = self.labels.copy()
        labels[masked_rows] = False
        author_offsets = self.author_ids * (len(labels) + _FOLD_COUNT)
        # A group is the rows of one author in one partition.
        group_keys, group_ids = np.unique(author_offsets + self.partition_ids, return_inverse=True)
        group_counts = _sum_by_group(group_ids, labels)
        if self.has_dates:
            prefix_sums = group_counts.cumsum(axis=0, dtype=np.int32) - group_counts
            return prefix_sums[group_ids] - prefix_sums[np.searchsorted(group_keys, author_offsets)]
        counts = _sum_by_group(self.author_ids, labels)[self.author_ids] - group_counts[group_ids]
        counts[masked_rows] += group_counts[group_ids[masked_rows]]  # all folds, as for new rows
        return counts


@dataclass(frozen=True)
class _TrainingHistoryFeature(HistoryFeature):
    counter: _LabelCounter
    source_rows: np.ndarray
    """Each row's index in `counter`."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, counts=self.counts[rows], source_rows=self.source_rows[rows])

    def mask_labels(self, rows: np.ndarray) -> Self:
        """Recount without the labels of `rows`, which would leak via the authors' other rows."""
        counts = self.counter.count_labels(self.source_rows[rows])
        return replace(self, counts=counts[self.source_rows])


def fit_history(
    dataset: Dataset, column_name: str, seed: int, threads: int
) -> tuple[AuthorHistory, HistoryFeature]:
    """Count the labels of `dataset` for each author in the column `column_name`.

    Returns:
        The full counts, for new rows; and each training row's counts, from earlier dates if
        `dataset` has dates, and otherwise from the other folds, which `seed` determines.
    """
    if len(dataset) * len(dataset.targets.classes) > _MAX_MATRIX_SIZE:
        raise DataError(f"--history supports at most {_MAX_MATRIX_SIZE:,} rows times classes.")
    keys = _hash_authors(dataset.documents.cells[column_name])
    author_keys, author_ids = np.unique(keys, return_inverse=True)
    labels = dataset.targets.matrix & (keys != 0)[:, None]
    if dataset.dates is None:
        # Folds are not stratified, or changing a row's label could change its counts.
        groups = find_near_duplicates(dataset.documents, threads)
        groups = groups if dataset.groups is None else merge_groups(groups, dataset.groups)
        partitions = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLD_COUNT
    else:
        partitions = np.unique(dataset.dates, return_inverse=True)[1]
    counter = _LabelCounter(author_ids, labels, partitions, dataset.dates is not None)
    classes, rows = tuple(map(str, dataset.targets.classes.tolist())), np.arange(len(dataset))
    history = AuthorHistory(column_name, classes, author_keys, _sum_by_group(author_ids, labels))
    return history, _TrainingHistoryFeature(counter.count_labels(rows[:0]), classes, counter, rows)


def _hash_authors(cells: np.ndarray) -> np.ndarray:
    """Return a key per name that ignores case and spacing; 0 for a missing name."""
    names = TextBuffer.from_texts(normalize_cells(cells))
    return np.where(names.empty_mask, np.uint64(0), names.compute_fingerprints(1))


def _sum_by_group(group_ids: np.ndarray, labels: np.ndarray) -> np.ndarray:
    totals = np.zeros((group_ids.max() + 1, labels.shape[1]), np.int32)
    rows, columns = np.nonzero(labels)
    np.add.at(totals, (group_ids[rows], columns), 1)
    return totals
