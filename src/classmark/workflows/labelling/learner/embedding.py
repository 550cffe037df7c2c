"""Embed the rows of a labelling loop a few at a time."""

import time
from functools import cached_property

import numpy as np

from classmark.core.data.documents import Documents
from classmark.features.encoders.base import BATCH_SIZE
from classmark.features.encoders.cached_encoder import CachedEncoder, load_cached_encoder
from classmark.features.identifiers import mask_identifiers

_FIRST_BATCH_SIZE = 16


class RowEmbedder:
    """The vectors of `documents`, computed on demand as training computes them."""

    def __init__(self, documents: Documents, threads: int) -> None:
        self._documents, self.threads = documents, threads
        self._slots = np.full(len(documents), -1)  # each row's index in `_vectors`
        self._rows = np.empty(len(documents), np.intp)
        self._vectors = np.empty((0, 0, 0), np.float16)
        self._rows_per_second = 0.0
        self.count = 0
        """The number of embedded rows."""

    @cached_property
    def _encoder(self) -> CachedEncoder:
        return load_cached_encoder(self._documents)

    @cached_property
    def masked_documents(self) -> Documents:
        """The documents as they are embedded, with rare identifiers masked."""
        return mask_identifiers(self._documents, self.threads)

    def encode(self, texts: list[str]) -> np.ndarray:
        """Return the vectors of `texts`, of shape (text, layer, dimension)."""
        return self._encoder.encode(texts, self.threads)

    def get_texts(self, rows: np.ndarray) -> list[str]:
        """Return the texts of `rows` in `masked_documents`."""
        return self.masked_documents.texts.take(rows).to_strings()

    def is_embedded(self, rows: np.ndarray) -> np.ndarray:
        """Return for each of `rows` whether it has a vector."""
        return self._slots[rows] >= 0

    def get_vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return the float32 vectors of the embedded `rows`."""
        return self._vectors[self._slots[rows]].astype(np.float32)

    def get_all_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return all vectors so far in float16, without a copy, and the row of each."""
        return self._vectors[: self.count], self._rows[: self.count]

    def embed_rows(self, rows: np.ndarray, max_seconds: float = np.inf) -> None:
        """Embed `rows` in order for about `max_seconds`, and at least one batch of them."""
        rows = rows[~self.is_embedded(rows)]
        rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
        deadline = time.perf_counter() + max_seconds
        while len(rows):
            start_time = time.perf_counter()
            affordable_count = self._rows_per_second * min(deadline - start_time, 3600) / 2
            size = int(np.clip(affordable_count, _FIRST_BATCH_SIZE, BATCH_SIZE))
            batch, rows = rows[:size], rows[size:]
            self._store_vectors(batch, self.encode(self.get_texts(batch)))
            self._rows_per_second = len(batch) / max(time.perf_counter() - start_time, 1e-6)
            if time.perf_counter() >= deadline:
                break

    def _store_vectors(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        if not self.count:  # the operating system commits a page only when it is written
            self._vectors = np.empty((len(self._slots), *vectors.shape[1:]), np.float16)
        slots = np.arange(self.count, self.count + len(rows))
        self._vectors[slots], self._rows[slots], self._slots[rows] = vectors, rows, slots
        self.count += len(rows)
