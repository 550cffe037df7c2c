"""Checks for duplicate texts. `group_ids` has one ID per row, equal among duplicates."""

from collections.abc import Iterator

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.formatting import format_count
from classmark.workflows.auditing.findings import Finding


def find_duplicate_rows(
    dataset: Dataset, fingerprints: np.ndarray, group_ids: np.ndarray
) -> Iterator[Finding]:
    """Yield findings for the rows of `dataset` with equal `fingerprints`, or only `group_ids`."""
    _, text_ids = np.unique(fingerprints, return_inverse=True)
    order = np.argsort(text_ids, kind="stable")
    rows = order[np.bincount(text_ids)[text_ids[order]] > 1]
    text_count = format_count(len(set(text_ids[rows])), "text")
    template = f"{{}} share {text_count}, which therefore count for more."
    yield from _report_rows(dataset, rows, "duplicate", template)
    rows = _select_mixed_groups(group_ids, fingerprints)
    template = "{} have nearly the same text as another row."
    yield from _report_rows(dataset, rows, "near_duplicate", template)


def find_conflicts(dataset: Dataset, group_ids: np.ndarray) -> Iterator[Finding]:
    """Yield a finding for the rows of `dataset` with equal `group_ids` but different labels."""
    labels = dataset.targets.indicators
    # A sum of random 64-bit keys identifies a set of classes.
    class_keys = np.random.default_rng(0).integers(2**64, size=labels.class_count, dtype=np.uint64)
    set_keys = np.zeros(len(labels), np.uint64)
    np.add.at(set_keys, labels.row_indices, class_keys[labels.indices])
    rows = _select_mixed_groups(group_ids, set_keys)
    template = "{} share a text but not its label. Make them agree."
    return _report_rows(dataset, rows, "conflict", template)


def find_file_overlap(
    dataset: Dataset, group_ids: np.ndarray, file_indices: np.ndarray
) -> Iterator[Finding]:
    """Yield a finding for the rows of `dataset` whose `group_ids` occur in an earlier file.

    `file_indices` has the file index of each source row.
    """
    row_files = file_indices[dataset.source_indices]
    first_files = np.full(group_ids.max() + 1, row_files.max())
    np.minimum.at(first_files, group_ids, row_files)
    rows = np.flatnonzero(row_files > first_files[group_ids])
    template = (
        "The text of {} is, or nearly is, in an earlier file. If they are test rows, they make a "
        "model look better than it is."
    )
    return _report_rows(dataset, rows, "overlap", template)


def _report_rows(dataset: Dataset, rows: np.ndarray, kind: str, template: str) -> Iterator[Finding]:
    """Yield a finding unless `rows` is empty. The row count fills the field in `template`."""
    if len(rows):
        message = template.format(format_count(len(rows), "row"))
        yield Finding(kind, message, rows=dataset.source_indices[rows].tolist())


def _select_mixed_groups(group_ids: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the row indices, sorted by group, of the groups with more than one of `values`."""
    order = np.lexsort((values, group_ids))
    group_ids, values = group_ids[order], values[order]
    is_new_value = (group_ids[1:] == group_ids[:-1]) & (values[1:] != values[:-1])
    return order[np.isin(group_ids, group_ids[1:][is_new_value])]
