"""A pool of labelled and unlabelled rows, with the features that semi-supervised models share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from classmark.core.data.text_buffer import TextBuffer
from classmark.models.semi_supervised.neighbor_graph import (
    build_graph,
    find_neighbors,
    propagate_values,
)
from classmark.models.semi_supervised.term_features import compute_tfidf

MAX_POOL_ROWS = 20_000
"""The largest pool that callers should build; the neighbour search is quadratic in the rows."""

_NEIGHBOR_COUNT = 15
_PROPAGATION_WEIGHT = 0.7
_VECTOR_TOLERANCE = 0.2


@dataclass(frozen=True, eq=False)
class Pool:
    """One or more texts and their encoder vectors. Each property is computed once, on first use.

    Duplicate texts count once in every statistic, and have equal features.
    """

    texts: Sequence[str]
    vectors: np.ndarray
    """The output of an `Encoder`, of shape (row, layer, dimension)."""
    threads: int = 1

    def __len__(self) -> int:
        return len(self.vectors)

    @cached_property
    def distinct_rows(self) -> np.ndarray:
        """The index of the first row with each text and vector, ignoring case and spacing."""
        return np.unique(self._first_rows)

    @cached_property
    def distinct_ids(self) -> np.ndarray:
        """For each row, the index of its text in `distinct_rows`."""
        return np.searchsorted(self.distinct_rows, self._first_rows)

    @cached_property
    def centered(self) -> np.ndarray:
        """The layer 0 vectors minus their mean, as float32 unit vectors."""
        vectors = self.vectors[self.distinct_rows, 0].astype(np.float32)
        return normalize_rows(vectors - vectors.mean(axis=0))[self.distinct_ids]

    @cached_property
    def neighbors(self) -> np.ndarray:
        """The indices of each row's nearest other texts, nearest first; fewer in a tiny pool."""
        return self.distinct_rows[self.distinct_neighbors[self.distinct_ids]]

    @cached_property
    def distinct_neighbors(self) -> np.ndarray:
        """`neighbors` of the `distinct_rows`, as indices into them."""
        return find_neighbors(self.centered[self.distinct_rows], _NEIGHBOR_COUNT, self.threads)

    @cached_property
    def smoothed(self) -> np.ndarray:
        """`centered` propagated over the neighbour graph, as unit vectors."""
        graph, vectors = build_graph(self.distinct_neighbors), self.centered[self.distinct_rows]
        smoothed = propagate_values(graph, vectors, _PROPAGATION_WEIGHT)
        return normalize_rows(smoothed)[self.distinct_ids]

    @cached_property
    def tfidf(self) -> sparse.csr_array:
        """The TF-IDF of the terms that texts share, with an L2 norm of 1, or 0 without any."""
        texts = self._text_buffer.take(self.distinct_rows)
        return compute_tfidf(texts, self.threads)[self.distinct_ids]

    @cached_property
    def _text_buffer(self) -> TextBuffer:
        return TextBuffer.from_texts(self.texts)

    @cached_property
    def _first_rows(self) -> np.ndarray:
        fingerprints = self._text_buffer.compute_fingerprints(self.threads)
        _, first_rows, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
        first_rows, vectors = first_rows[inverse], self.vectors[:, 0]
        # The encoder may have read other columns besides the text.
        is_equal = np.linalg.norm(vectors - vectors[first_rows], axis=1) < _VECTOR_TOLERANCE
        return np.where(is_equal, first_rows, np.arange(len(self)))


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` scaled to an L2 norm of 1; zero rows stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
