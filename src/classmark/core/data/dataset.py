"""The rows that a model can be trained or evaluated on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.label_index import LabelIndex
from classmark.core.data.result_cache import ResultCache
from classmark.core.data.sequences import is_missing, to_list
from classmark.core.data.targets import Targets
from classmark.core.errors import DataError
from classmark.core.formatting import format_count

_MAX_UNLABELLED_ROWS = 20_000


@dataclass(frozen=True)
class Dataset:
    """Documents with their targets."""

    documents: Documents
    targets: Targets
    source_indices: np.ndarray
    """Each row's index among all input rows, skipped ones included."""
    skipped_counts: Mapping[str, int]
    """The number of skipped input rows, by reason."""
    groups: np.ndarray | None = None
    """Rows with the same group ID stay on one side of every split."""
    dates: np.ndarray | None = None
    unlabelled: Documents | None = None
    """A random sample, in random order, of the input rows with a text and no label."""
    labels_are_predictions: bool = False
    """The labels are classmark's own unchecked output, so they cannot measure accuracy."""
    random_mask: np.ndarray | None = None
    """The rows that are a uniform sample of the input, if the others are known not to be."""

    @classmethod
    def from_labelled_documents(
        cls,
        documents: Documents,
        labels: Any,
        groups: Any = None,
        dates: np.ndarray | None = None,
        replaced_mask: np.ndarray | None = None,
    ) -> Self:
        """Build from the `documents` that have both a text and one of `labels`.

        `replaced_mask` marks the rows to skip because another row has the same ID.
        """
        targets, row_count = Targets.from_labels(labels), len(documents)
        group_ids = None if groups is None else _encode_groups(groups)
        for name, values in (("label", targets), ("group", group_ids), ("date", dates)):
            if values is not None and len(values) != row_count:
                raise DataError(
                    f"Expected a {name} for each of {row_count:,} texts, got {len(values):,}."
                )
        has_text, has_label = ~documents.texts.empty_mask, targets.labelled_mask
        skip_masks = {
            "no label": has_text & ~has_label,
            "no text": has_label & ~has_text,
            "blank": ~has_text & ~has_label,
        }
        is_usable = has_text & has_label
        if replaced_mask is not None:
            skip_masks = {reason: mask & ~replaced_mask for reason, mask in skip_masks.items()}
            skip_masks["replaced"], is_usable = replaced_mask, is_usable & ~replaced_mask
        skipped = {reason: int(mask.sum()) for reason, mask in skip_masks.items() if mask.any()}
        usable_rows = np.flatnonzero(is_usable)
        if dates is not None and len(undated := usable_rows[np.isnat(dates[usable_rows])]):
            raise DataError(
                f"{format_count(len(undated), 'labelled row')} had no date; "
                f"the first is row {undated[0] + 1} below the header. Fill in the dates."
            )
        dataset = cls(documents, targets, np.arange(row_count), skipped, group_ids, dates)
        if not skipped:
            return dataset
        rows = np.random.default_rng(0).permutation(np.flatnonzero(skip_masks["no label"]))
        unlabelled = documents.take(rows[:_MAX_UNLABELLED_ROWS])
        return replace(dataset.take(usable_rows), unlabelled=unlabelled)

    def validate_labels_are_checked(self) -> None:
        """Raise `DataError` if the labels cannot measure accuracy."""
        if self.labels_are_predictions:
            raise DataError(
                "Agreement with classmark's own predictions is not accuracy. "
                "Name a column of checked labels with --label."
            )

    def __len__(self) -> int:
        return len(self.source_indices)

    def take(self, rows: np.ndarray) -> Self:
        """Return the dataset at the indices `rows`, without the unlabelled sample."""
        return replace(
            self,
            documents=self.documents.take(rows),
            targets=self.targets.take(rows),
            source_indices=self.source_indices[rows],
            groups=None if self.groups is None else self.groups[rows],
            dates=None if self.dates is None else self.dates[rows],
            unlabelled=None,
            random_mask=None if self.random_mask is None else self.random_mask[rows],
        )

    def with_classes(self, label_index: LabelIndex, multi_label: bool = False) -> Self:
        """Return the dataset with the classes of `label_index`; see `Targets.add_classes`.

        `multi_label` allows several labels per row, even if no labelled row has a list.
        """
        targets = self.targets.add_classes(label_index)
        multi_label |= targets.multi_label
        return replace(self, targets=replace(targets, multi_label=multi_label))

    def with_cache(self) -> Self:
        """Return the dataset with a `ResultCache`, keeping any that it has."""
        cache = self.documents.cache or ResultCache()
        return replace(self, documents=replace(self.documents, cache=cache))

    def sample(self, max_bytes: int) -> Self:
        """Return a seeded random sample with about `max_bytes` of text at most."""
        step = len(self.documents.texts.data) // max_bytes + 1
        shuffled_rows = np.random.default_rng(0).permutation(len(self))
        return self if step == 1 else self.take(np.sort(shuffled_rows[::step]))


def _encode_groups(groups: Any) -> np.ndarray:
    """Return a group ID per row; a row with a missing value gets a unique ID."""
    group_ids: dict[Any, int] = {}
    keys = (object() if is_missing(key) or key == "" else key for key in to_list(groups, "groups"))
    return np.array([group_ids.setdefault(key, len(group_ids)) for key in keys], np.intp)
