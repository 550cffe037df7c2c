"""A bounded random sample of a stream of rows, which does not depend on its chunk boundaries."""

from collections.abc import Callable

import numpy as np

Columns = dict[str, np.ndarray]


class RowSample:
    """The `max_rows` rows with the lowest hashes of their index, and the lowest of each group."""

    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows
        self.columns: Columns = {}
        """`row_index`, `group_id` and the added columns, in ascending order of hash."""

    def add_rows(
        self,
        row_indices: np.ndarray,
        group_ids: np.ndarray,
        read_columns: Callable[[np.ndarray], Columns],
    ) -> None:
        """Offer rows. `read_columns` gets the offsets in `row_indices` of those that are kept."""
        previous = self.columns or {"row_index": row_indices[:0], "group_id": group_ids[:0]}
        previous_count = len(previous["row_index"])
        order = _hash_indices(np.concatenate((previous["row_index"], row_indices))).argsort()
        keep_mask = np.arange(len(order)) < self._max_rows
        sorted_ids = np.concatenate((previous["group_id"], group_ids))[order]
        keep_mask[np.unique(sorted_ids, return_index=True)[1]] = True
        is_new = (order := order[keep_mask]) >= previous_count
        offsets = order[is_new] - previous_count
        added = {"row_index": row_indices[offsets], "group_id": group_ids[offsets]}
        order[is_new] = previous_count + np.arange(len(offsets))
        self.columns = {
            name: np.concatenate((previous.get(name, values[:0]), values))[order]
            for name, values in (added | read_columns(offsets)).items()
        }

    def select_groups(self, group_ids: np.ndarray | None) -> np.ndarray:
        """Return the mask of the sampled rows in `group_ids`; None selects every group."""
        sampled_ids = self.columns.get("group_id", np.empty(0, np.intp))
        return np.isin(sampled_ids, sampled_ids if group_ids is None else group_ids)


def _hash_indices(indices: np.ndarray) -> np.ndarray:
    """Apply the SplitMix64 finalizer, a bijection, so that no two rows tie."""
    hashes = indices.astype(np.uint64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes = (hashes ^ hashes >> np.uint64(shift)) * np.uint64(multiplier)
    return hashes
