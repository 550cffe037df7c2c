"""Resolve rows that share an ID: the last label wins."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from classmark.io.tables.label_parsing import RowLabels


class ResolvedRows(NamedTuple):
    """The result of `resolve_duplicate_ids`, with an item per input row."""

    labels: list[RowLabels]
    """None for each replaced row."""
    replaced_mask: np.ndarray


def resolve_duplicate_ids(
    ids: Sequence[Hashable | None], labels: Sequence[RowLabels], has_text: Sequence[bool]
) -> ResolvedRows:
    """Keep one row per ID, and mark the others as replaced.

    The last labelled row is kept, so a later blank label erases nothing. If that row has no text,
    as in a file of only IDs and labels, its label moves to the last row of the ID that has one.

    Args:
        ids: Each row's ID. A row whose ID is None is always kept.
        labels: Each row's labels.
        has_text: Whether each row has a text.
    """
    indices_by_id: dict[Hashable, list[int]] = defaultdict(list)
    for index, row_id in enumerate(ids):
        if row_id is not None:
            indices_by_id[row_id].append(index)
    result = ResolvedRows(list(labels), np.zeros(len(labels), bool))
    for indices in (indices for indices in indices_by_id.values() if len(indices) > 1):
        label_index = next((i for i in reversed(indices) if labels[i] is not None), indices[-1])
        kept_index = next((i for i in (label_index, *indices[::-1]) if has_text[i]), label_index)
        for index in indices:
            result.labels[index] = labels[label_index] if index == kept_index else None
            result.replaced_mask[index] = index != kept_index
    return result
