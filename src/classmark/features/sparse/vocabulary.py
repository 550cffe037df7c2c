"""Sparse TF-IDF vectors over a fixed vocabulary, with more weight for the start of a text."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from classmark.core.kernels import hash_table, ngram_scoring, shortlist
from classmark.core.kernels.term_hashing import BIGRAM, CHAR_NGRAM, WORD
from classmark.core.kernels.tokenization import HASH_MULTIPLIER
from classmark.features.sparse.csr import CsrMatrix
from classmark.features.sparse.term_counts import TermCounts

_STEM = 0  # the term type that `term_hashing` leaves unused
_STEM_NGRAMS = 3  # a stem is a word's first 5 characters
_TYPE_WEIGHTS = {_STEM: 0.7, WORD: 1.0, BIGRAM: 0.7, CHAR_NGRAM: 1.0}
_MAX_ROW_ENTRIES = 1000
# By the number of preceding terms, because a text usually starts with its title. A smooth decay
# would let the stored weights reveal the word order of a class's only row.
_LEAD_WEIGHTS = np.repeat(np.array([2.2, 1.5, 1], np.float32), [24, 40, 1])


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The hashed terms that have a column, and their IDF weights."""

    keys: np.ndarray
    weights: np.ndarray

    @cached_property
    def _slots(self) -> np.ndarray:
        return hash_table.build_table(self.keys.copy(), 2 * len(self.keys))

    @cached_property
    def _padded_weights(self) -> np.ndarray:
        """`weights` as float32, followed by a 0 for the column -1."""
        return np.append(self.weights, 0).astype(np.float32)

    def _find_columns(self, keys: np.ndarray) -> np.ndarray:
        columns = np.empty(len(keys), np.int32)
        hash_table.find_ids(self._slots, keys, columns)
        return columns

    def _build_expansion(self, term_ids: np.ndarray, columns: np.ndarray, size: int) -> CsrMatrix:
        """Return a matrix of `size` rows that maps each of `term_ids` to its weighted column."""
        term_ids, columns = term_ids[columns >= 0], columns[columns >= 0]
        weights = self._padded_weights[columns]
        return CsrMatrix.from_entries(term_ids, columns, weights, (size, len(self.keys)))

    def vectorize_terms(self, counts: TermCounts, threads: int) -> CsrMatrix:
        """Return the normalized vectors of words, stems and bigrams of the texts in `counts`."""
        word_ids, stem_keys = _hash_stems(counts)
        term_ids = np.concatenate((np.arange(len(counts.keys)), word_ids))
        columns = self._find_columns(np.concatenate((counts.keys, stem_keys)))
        expansion = self._build_expansion(term_ids, columns, len(counts.keys))
        return (
            _weight_counts(counts).multiply(expansion, _MAX_ROW_ENTRIES, threads).normalize_rows()
        )

    def vectorize_char_ngrams(self, counts: TermCounts) -> CsrMatrix:
        """Return the normalized vectors of character n-grams of the texts in `counts`."""
        columns = self._find_columns(counts.keys[counts.char_ngram_ids])
        expansion = self._build_expansion(counts.word_ids, columns, len(counts.keys))
        return _weight_counts(counts).multiply(expansion, _MAX_ROW_ENTRIES).normalize_rows()

    def compute_novelty(self, counts: TermCounts) -> np.ndarray:
        """Return the out-of-vocabulary fraction of the squared word weights of each text."""
        columns, matrix = self._find_columns(counts.keys), _weight_counts(counts)
        weights = np.where(columns < 0, self._max_weight, self._padded_weights[columns])
        squares = (matrix.values * (weights * (counts.keys & 3 == WORD))[matrix.columns]) ** 2
        unknown_sums = matrix.reduce_rows(np.add, squares * (columns < 0)[matrix.columns])
        return unknown_sums / np.maximum(matrix.reduce_rows(np.add, squares), 1e-12)

    @cached_property
    def _max_weight(self) -> np.float32:
        return np.float32(self.weights.max(initial=1))


def build_vocabulary(counts: TermCounts, max_terms: int, max_char_ngrams: int) -> Vocabulary:
    """Return the most frequent terms of `counts`. A bigram must occur in two texts.

    `max_terms` limits the words, stems and bigrams. `max_char_ngrams` is a separate limit, because
    character n-grams are more frequent than their words and would displace them.
    """
    text_count, term_count = len(counts.row_offsets) - 1, len(counts.keys)
    frequencies = np.zeros(term_count, np.int32)
    row_mask = np.ones(text_count, bool)
    ngram_scoring.count_documents(counts.row_offsets, counts.term_ids, row_mask, frequencies)
    word_ids, stem_keys = _hash_stems(counts)
    stem_keys, stem_ids = np.unique(stem_keys, return_inverse=True)
    # The frequency of a stem or a character n-gram is the sum over the words that contain it.
    stem_frequencies = np.bincount(stem_ids, frequencies[word_ids], len(stem_keys))
    ngram_frequencies = np.bincount(counts.char_ngram_ids, frequencies[counts.word_ids], term_count)
    keys = np.concatenate((counts.keys, stem_keys))
    totals = np.concatenate((frequencies + ngram_frequencies, stem_frequencies))
    ids = np.flatnonzero(totals > (keys & 3 == BIGRAM))
    ids = ids[np.lexsort((keys[ids], keys[ids] & 3 == BIGRAM, -totals[ids]))]
    is_ngram = keys[ids] & 3 == CHAR_NGRAM
    ids = np.concatenate((ids[~is_ngram][:max_terms], ids[is_ngram][:max_char_ngrams]))
    idf = np.log((text_count + 1) / np.minimum(totals[ids], text_count))
    type_weights = np.array([_TYPE_WEIGHTS[term_type] for term_type in range(4)])
    return Vocabulary(keys[ids], (idf * type_weights[keys[ids] & 3]).astype(np.float16))


def _hash_stems(counts: TermCounts) -> tuple[np.ndarray, np.ndarray]:
    """Return the IDs of the words in `counts` that have character n-grams, and their stem keys."""
    starts = np.flatnonzero(np.diff(counts.word_ids, prepend=-1))
    last_indices = np.append(starts[1:], len(counts.word_ids))[: len(starts)] - 1
    hashes = np.zeros(len(starts), np.uint64)
    for index in range(_STEM_NGRAMS):
        ngram_ids = counts.char_ngram_ids[np.minimum(starts + index, last_indices)]
        hashes = (hashes + (counts.keys[ngram_ids] >> 2)) * HASH_MULTIPLIER
    return counts.word_ids[starts], hashes << 2 | _STEM


def _weight_counts(counts: TermCounts) -> CsrMatrix:
    """Return texts by term IDs, weighted by count and by the order of first occurrence."""
    values = np.empty(len(counts.counts), np.float32)
    shortlist.weight_counts(counts.row_offsets, counts.counts, _LEAD_WEIGHTS, values)
    return CsrMatrix(counts.row_offsets, counts.term_ids, values, len(counts.keys))
