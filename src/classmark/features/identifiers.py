"""Replace the rare identifiers of training texts, so that no family can store them.

An identifier is a number, a code, an e-mail address or a URL. Its replacement is random and has the
same format. A fixed placeholder would be a frequent word, so held-out texts would seem more
familiar than new texts do, and new texts would be `out_of_scope` too often.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels import identifiers
from classmark.core.kernels.identifiers import END, HOST_END, HOST_START, ROW, START
from classmark.core.runtime.thread_pool import map_in_threads

MIN_GROUP_COUNT = 5
"""A value is not rare if this many groups of near-duplicates contain it."""
MIN_ROW_COUNT = 30
"""Nor is it rare in this many rows: all rows from one template can be near-duplicates."""
_MIN_LENGTH = 3  # in letters and digits; "42" or "3D" identifies nothing
_RETAINED_WORDS = ["http", "https", "www", "com", "org", "net"]


@dataclass(frozen=True)
class IdentifierSpans:
    """The identifiers of `texts`."""

    texts: TextBuffer
    spans: np.ndarray
    """A row per identifier, with the columns that `kernels.identifiers` defines."""
    keys: np.ndarray
    """A hash of each identifier that ignores case and punctuation."""
    threads: int

    @classmethod
    def find(cls, texts: TextBuffer, threads: int) -> Self:
        """Return the identifiers of `texts`, searching on `threads` threads."""
        tables = identifiers.build_tables()

        def search_chunk(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            offsets = texts.get_offsets(rows)
            spans = np.empty(((offsets[-1] - offsets[0]) // 2 + 1, HOST_END + 1), np.int64)
            spans = spans[: identifiers.find_spans(texts.data, offsets, *tables, spans)]
            spans[:, ROW] += rows.start
            keys, lengths = _hash_ranges(texts, spans[:, START], spans[:, END])
            return spans[lengths >= _MIN_LENGTH], keys[lengths >= _MIN_LENGTH]

        chunk_results = map_in_threads(search_chunk, texts.split_chunks(threads), threads)
        spans, keys = map(np.concatenate, zip(*chunk_results, strict=True))
        return cls(texts, spans, keys, threads)

    def replace_rare(self, group_ids: np.ndarray) -> TextBuffer:
        """Return `texts` with random characters in each rare identifier, except a frequent host.

        `group_ids` has an ID per text, shared by near-duplicates.
        """
        texts, spans = self.texts, self.spans.copy()
        if not (rare_mask := compute_rare_mask(self.keys, spans[:, ROW], group_ids)).any():
            return texts
        addresses = np.flatnonzero(spans[:, HOST_START] < spans[:, HOST_END])
        host_keys, _ = _hash_ranges(texts, spans[addresses, HOST_START], spans[addresses, HOST_END])
        rare_hosts = addresses[compute_rare_mask(host_keys, spans[addresses, ROW], group_ids)]
        spans[rare_hosts, HOST_END] = spans[rare_hosts, HOST_START]

        words = TextBuffer.from_texts(_RETAINED_WORDS)
        retained_keys, _ = _hash_ranges(words, words.offsets[:-1], words.offsets[1:])
        data, types = texts.data.copy(), identifiers.build_tables()[0]
        seeds = self._compute_row_seeds()
        identifiers.randomize_spans(texts.data, spans[rare_mask], seeds, types, retained_keys, data)
        deleted_offsets = np.flatnonzero(data == identifiers.DELETED_BYTE)
        content = data.tobytes().replace(bytes([identifiers.DELETED_BYTE]), b"")
        offsets = texts.offsets - np.searchsorted(deleted_offsets, texts.offsets)
        return TextBuffer(np.frombuffer(content, np.uint8), offsets)

    def _compute_row_seeds(self) -> np.ndarray:
        """Return seeds under which a text is masked alike in any batch, so that caches hit.

        Texts that differ only in their identifiers are numbered, so that their masks differ.
        """
        seeds = self.remaining_text_hashes.copy()
        rows = self.spans[np.diff(self.spans[:, ROW], prepend=-1) > 0, ROW]
        rows = rows[np.argsort(seeds[rows], kind="stable")]
        ranks = np.arange(len(rows)) - np.searchsorted(seeds[rows], seeds[rows])
        seeds[rows] += ranks.astype(np.uint64) << np.uint64(32)
        return seeds - self.texts.offsets[:-1].astype(np.uint64)

    @cached_property
    def remaining_text_hashes(self) -> np.ndarray:
        """Each text's fingerprint without its identifiers."""
        texts, span_rows, threads = self.texts, self.spans[:, ROW].copy(), self.threads
        fingerprints = texts.compute_fingerprints(threads).copy()

        def hash_chunk(rows: slice) -> None:
            spans = self.spans[slice(*np.searchsorted(span_rows, (rows.start, rows.stop)))]
            identifiers.hash_outside_spans(texts.data, texts.offsets, spans, fingerprints)

        if len(span_rows):
            map_in_threads(hash_chunk, texts.split_chunks(threads), threads)
        return fingerprints


def mask_identifiers(documents: Documents, threads: int) -> Documents:
    """Return `documents` with their rare identifiers replaced, as the families train on them."""
    from classmark.features.duplicates import find_near_duplicates  # imports SciPy

    spans = IdentifierSpans.find(documents.texts, threads)
    return replace(documents, texts=spans.replace_rare(find_near_duplicates(documents, threads)))


def compute_rare_mask(values: np.ndarray, rows: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    """Return which of `values` occur in too few rows for a model to store them.

    Args:
        values: A value or a hash per occurrence.
        rows: The row index of each occurrence.
        group_ids: An ID per row, shared by near-duplicates and below the row count.
    """
    value_ids = np.unique(values, return_inverse=True)[1]

    def count_distinct(owner_ids: np.ndarray) -> np.ndarray:
        pairs = np.sort(value_ids * len(group_ids) + owner_ids)
        return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // len(group_ids))

    has_few_groups = count_distinct(group_ids[rows]) < MIN_GROUP_COUNT
    return (has_few_groups & (count_distinct(rows) < MIN_ROW_COUNT))[value_ids]


def _hash_ranges(
    texts: TextBuffer, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash and the count of the letters and digits in each byte range of `texts`."""
    keys, lengths = np.empty(len(starts), np.uint64), np.empty(len(starts), np.int64)
    types = identifiers.build_tables()[0]
    identifiers.hash_ranges(texts.data, starts.copy(), ends.copy(), types, keys, lengths)
    return keys, lengths
