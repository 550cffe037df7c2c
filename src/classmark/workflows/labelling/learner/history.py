"""The labels and skips of a labelling loop, and the random sample among them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from classmark.core.data.text_buffer import TextBuffer


class LabelHistory:
    """Labels in the order of their arrival, over a seeded permutation of the distinct texts.

    The random sample is the answered prefix of that permutation. So it needs no state of its own,
    and no choice of other rows can bias it.
    """

    def __init__(self, texts: TextBuffer, seed: int, threads: int) -> None:
        self._texts, self._seed, self._threads = texts, seed, threads
        self.labels: dict[int, Any] = {}
        """By row index. A correction keeps its row's position."""
        self.queried_rows: set[int] = set()
        """The labelled rows that a query chose, rather than the user."""
        self.skipped_rows: set[int] = set()

    @cached_property
    def first_occurrences(self) -> np.ndarray:
        """For each row, the index of the first row with the same text."""
        fingerprints = self._texts.compute_fingerprints(self._threads)
        _, first_rows, text_ids = np.unique(fingerprints, return_index=True, return_inverse=True)
        return first_rows[text_ids]

    @cached_property
    def order(self) -> np.ndarray:
        """The first row of each non-empty text, in random order.

        A seeded hash of the text orders them, so adding or removing rows keeps the random sample.
        """
        keys = self._texts.compute_fingerprints(self._threads)
        for word in np.random.SeedSequence(self._seed).generate_state(3, np.uint64):
            keys = (keys ^ keys >> np.uint64(32)) * (word | np.uint64(1))
        rows = np.argsort(keys, kind="stable")
        return rows[(self.first_occurrences[rows] == rows) & ~self._texts.empty_mask[rows]]

    def set_label(self, row: int, label: Any, was_queried: bool) -> None:
        """Record `label` for `row`, or remove its label if that is None. Either clears a skip."""
        self.skipped_rows.discard(row)
        if label is None:
            self.labels.pop(row, None)
            self.queried_rows.discard(row)
            return
        if was_queried and row not in self.labels:
            self.queried_rows.add(row)
        self.labels[row] = label

    def get_labelled_rows(self) -> np.ndarray:
        """Return the labelled rows that have a text, in the order of their labels."""
        rows = np.fromiter(self.labels, np.intp)
        return rows[~self._texts.empty_mask[rows]]

    def build_text_mask(self, rows: Iterable[int]) -> np.ndarray:
        """Return for each row whether it has the text of one of `rows`."""
        mask = np.zeros(len(self._texts), bool)
        mask[self.first_occurrences[np.fromiter(rows, np.intp)]] = True
        return mask[self.first_occurrences]

    def find_open_rows(self, excluded_rows: Iterable[int] = ()) -> np.ndarray:
        """Return the rows of `order` whose text is not labelled, skipped or in `excluded_rows`."""
        is_closed = self.build_text_mask([*self.labels, *self.skipped_rows, *excluded_rows])
        return self.order[~is_closed[self.order]]

    def find_random_rows(self, pending_rows: Iterable[int] = ()) -> np.ndarray:
        """Return the random sample, as if `pending_rows` were queried and labelled too."""
        pending_rows = [row for row in pending_rows if row not in self.labels]
        is_open = ~self.build_text_mask([*self.labels, *self.skipped_rows, *pending_rows])
        prefix = self.order[: np.append(is_open[self.order], True).argmax()]
        rows = np.array([*sorted(self.queried_rows), *pending_rows], np.intp)
        texts, indices = np.unique(self.first_occurrences[rows], return_index=True)
        return rows[indices[np.isin(texts, prefix)]]

    def build_group_ids(self, rows: np.ndarray) -> np.ndarray:
        """Return an ID for each of the labelled `rows`; rows with one ID are held out together.

        Duplicates share an ID. So do a random row and the rows that the user chose right after it,
        such as its similar rows, which would otherwise reveal its label.
        """
        from classmark.features.duplicates import merge_groups

        was_queried = np.isin(rows, list(self.queried_rows))
        positions = np.arange(len(rows))
        last_queried = np.maximum.accumulate(np.where(was_queried, positions, 0))
        follows_random_row = np.isin(rows[last_queried], self.find_random_rows())
        run_ids = np.where(follows_random_row, last_queried, positions)
        return merge_groups(run_ids, self.first_occurrences[rows])
