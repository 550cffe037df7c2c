"""Texts in one UTF-8 buffer, the form that the kernels read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from classmark.core.data.sequences import is_missing, to_list
from classmark.core.errors import DataError
from classmark.core.kernels import tokenization
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.core.text.markup import strip_markup
from classmark.core.text.utf8_buffer import is_polars_text, join_utf8

# Below the minimum, waking a thread costs more than it saves; above the maximum, the kernels'
# buffers exceed the CPU cache.
_MIN_CHUNK_BYTES, _MAX_CHUNK_BYTES = 30_000, 500_000


@dataclass(eq=False)
class TextBuffer:
    """Texts without markup, in Arrow's layout: one byte array, and offsets into it.

    Each text ends in a NUL, so a whole batch is joined, cleaned and split in single calls.
    """

    data: np.ndarray
    offsets: np.ndarray
    _fingerprints: np.ndarray | None = None

    @classmethod
    def from_texts(cls, texts: Any) -> Self:
        """Build from a sequence of strings, or a NumPy, pandas, Polars or Arrow column."""
        if not is_polars_text(texts):
            texts = to_list(texts, "texts")
        try:
            buffer = cls._from_bytes(strip_markup(join_utf8(texts)))
            if len(buffer) == len(texts):
                return buffer
        except TypeError:
            pass  # some items are missing or are not strings
        return cls._from_bytes(strip_markup(join_utf8(list(map(_coerce_text, texts)))))

    @classmethod
    def _from_bytes(cls, content: bytes) -> Self:
        data = np.frombuffer(content, np.uint8)
        return cls(data, np.concatenate(([0], np.flatnonzero(data == 0) + 1)))

    @classmethod
    def concatenate(cls, buffers: Sequence[Self]) -> Self:
        """Return the texts of all `buffers`, in order."""
        return cls._from_bytes(b"".join(buffer.data.data for buffer in buffers))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def to_strings(self) -> list[str]:
        """Decode every text."""
        return str(self.data.data, "utf-8").split("\0")[:-1]

    def take(self, rows: np.ndarray) -> Self:
        """Copy the texts at the indices `rows`."""
        starts, ends = self.offsets[rows], self.offsets[rows + 1]
        starts_run = starts != np.append(-1, ends[:-1])  # adjacent texts are copied as one slice
        runs = zip(starts[starts_run].tolist(), ends[np.roll(starts_run, -1)].tolist(), strict=True)
        view = self.data.data
        return self._from_bytes(b"".join([view[start:end] for start, end in runs]))

    def sample_strings(self) -> list[str]:
        """Return a seeded random sample, large enough for language detection."""
        return self.take(np.random.default_rng(0).permutation(len(self))[:200]).to_strings()

    def split_chunks(self, threads: int) -> list[slice]:
        """Return row slices of about equal byte size, to distribute over `threads` threads."""
        size = len(self.data)
        chunk_count = min(
            size // _MIN_CHUNK_BYTES, threads * math.ceil(size / (_MAX_CHUNK_BYTES * threads))
        )
        if chunk_count <= 1:
            return [slice(0, len(self))]
        boundaries = np.searchsorted(self.offsets, np.arange(chunk_count + 1) * size // chunk_count)
        return [slice(start, end) for start, end in pairwise(boundaries.tolist()) if start < end]

    def get_offsets(self, rows: slice) -> np.ndarray:
        """Return the start offset of each text in `rows`, and the end offset of the last."""
        return self.offsets[rows.start : rows.stop + 1]

    @cached_property
    def empty_mask(self) -> np.ndarray:
        """True for each text that contains only white space."""
        mask = np.empty(len(self), np.bool_)
        tokenization.compute_empty_mask(self.data, self.offsets, tokenization.CHARACTER_TABLE, mask)
        return mask

    def compute_fingerprints(self, threads: int) -> np.ndarray:
        """Return a 64-bit hash per text that ignores case, spacing and Unicode form."""
        if self._fingerprints is None:
            fingerprints = np.empty(len(self), np.uint64)

            def hash_chunk(rows: slice) -> None:
                offsets = self.get_offsets(rows)
                buffers = tokenization.allocate_token_buffers(offsets)
                tokenization.compute_fingerprints(self.data, offsets, *buffers, fingerprints[rows])

            map_in_threads(hash_chunk, self.split_chunks(threads), threads)
            self._fingerprints = fingerprints
        return self._fingerprints


def _coerce_text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\0", " ")
    if not hasattr(value, "__len__") and is_missing(value):
        return ""
    if isinstance(value, int | float | np.number):
        return str(value)
    raise DataError(f"Expected each text to be a string, got {type(value).__name__}.")
