"""The word and vector features of the screening model, in memory that is linear in the rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels import ngram_scoring
from classmark.features.sparse.term_counts import TermCounts, compute_offsets, count_terms
from classmark.models.semi_supervised.pool import normalize_rows

_MAX_TERMS = 500_000
_BLOCK_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class WordFeatures:
    """The sublinear TF-IDF of the words and bigrams that at least two distinct texts contain."""

    matrix: sparse.csr_array
    """A row per text, with an L2 norm of 1, or empty."""
    keys: np.ndarray
    """The term key of each column."""
    idf: np.ndarray
    frequencies: np.ndarray
    """The fraction of distinct texts that contain each column's term."""

    def transform_phrase(self, phrase: str) -> sparse.csr_array:
        """Return the features of `phrase`, as a matrix of one row."""
        phrase_keys = count_terms(TextBuffer.from_texts([phrase]), 1).keys
        values = normalize_rows(self.idf * np.isin(self.keys, phrase_keys))
        return sparse.csr_array(values[None])


def build_word_features(texts: TextBuffer, distinct_mask: np.ndarray, threads: int) -> WordFeatures:
    """Return the features of `texts`; only rows in `distinct_mask` count towards frequencies."""
    terms = count_terms(texts, threads)
    row_counts = np.zeros(len(terms.keys), np.int32)
    ngram_scoring.count_documents(terms.row_offsets, terms.term_ids, distinct_mask, row_counts)
    term_ids = np.flatnonzero(row_counts >= 2)
    term_ids = term_ids[np.lexsort((terms.keys[term_ids], -row_counts[term_ids]))[:_MAX_TERMS]]
    frequencies = (row_counts[term_ids] / distinct_mask.sum()).astype(np.float32)
    idf = 1 - np.log(frequencies)
    return WordFeatures(_weight_terms(terms, term_ids, idf), terms.keys[term_ids], idf, frequencies)


def _weight_terms(terms: TermCounts, term_ids: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    """Return the TF-IDF matrix of the terms `term_ids`, built in blocks to limit peak memory."""
    term_columns = np.full(len(terms.keys), -1, np.int32)
    term_columns[term_ids] = np.arange(len(term_ids))
    row_count, entry_count = len(terms.row_offsets) - 1, 0
    columns = np.empty(np.count_nonzero((term_columns >= 0)[terms.term_ids]), np.int32)
    values, row_sizes = np.empty(len(columns), np.float32), np.empty(row_count, np.int64)
    for start in range(0, row_count, _BLOCK_ROWS):
        offsets = terms.row_offsets[start : start + _BLOCK_ROWS + 1]
        source = slice(offsets[0], offsets[-1])
        block_columns = term_columns[terms.term_ids[source]]
        is_kept = block_columns >= 0
        rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))[is_kept]
        target = slice(entry_count, entry_count + len(rows))
        columns[target] = block_columns[is_kept]
        weights = 1 + np.log(terms.counts[source][is_kept], dtype=np.float32)
        weights *= idf[columns[target]]
        values[target] = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
        row_sizes[start : start + _BLOCK_ROWS] = np.bincount(rows, minlength=len(offsets) - 1)
        entry_count = target.stop
    # With 64-bit offsets, SciPy would copy the columns to 64 bits too.
    row_offsets = compute_offsets(row_sizes).astype(sparse.get_index_dtype(maxval=entry_count))
    return sparse.csr_array((values, columns, row_offsets), (row_count, len(term_ids)))


class VectorFeatures:
    """The centred unit vectors of the rows embedded so far, computed on demand without a copy.

    Args:
        vectors: The encoder's vectors, of shape (row, layer, dimension); layer 0 is used.
        rows: The row index of each of `vectors`.
        row_count: The number of rows, embedded or not.
    """

    def __init__(self, vectors: np.ndarray, rows: np.ndarray, row_count: int) -> None:
        self.rows = rows
        self._vectors = vectors[:, 0]
        self._positions = np.full(row_count, -1)
        self._positions[rows] = np.arange(len(rows))
        sample = self._vectors[:: len(rows) // (2 * _BLOCK_ROWS) + 1]
        self._mean = sample.mean(axis=0, dtype=np.float32)

    def center(self, vectors: np.ndarray) -> np.ndarray:
        """Return the layer 0 `vectors` minus the mean, as unit vectors."""
        return normalize_rows(vectors.astype(np.float32, copy=False) - self._mean)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return the features of `rows`, with zeros for those that are not embedded."""
        positions = self._positions[rows]
        return self.center(self._vectors[positions]) * (positions >= 0)[:, None]

    def score(self, weights: np.ndarray) -> np.ndarray:
        """Return the dot product of `weights` and the features of each of `self.rows`."""
        starts = range(0, len(self.rows), _BLOCK_ROWS)
        blocks = (self._vectors[start : start + _BLOCK_ROWS] for start in starts)
        return np.concatenate([self.center(block) @ weights for block in blocks])
