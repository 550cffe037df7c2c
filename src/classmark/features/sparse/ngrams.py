"""Build the weighted sparse n-gram rows of training texts."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from classmark.core.data.documents import Documents
from classmark.core.kernels import ngram_scoring, term_hashing
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.features.sparse.term_counts import TermCounts, compute_offsets, count_terms


class SparseRows(NamedTuple):
    """A CSR matrix with explicit row ends, so that there may be unused capacity between rows."""

    starts: np.ndarray
    ends: np.ndarray
    columns: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class NgramFeatures:
    """The feature matrix of the training texts, and the per-column values that scoring needs."""

    rows: SparseRows
    novelty: np.ndarray
    """The fraction of each row's squared norm from terms that no other text contains."""
    keys: np.ndarray
    """The term key of each column, by descending document frequency."""
    min_document_frequency: np.ndarray
    """For each column, the number of training rows that must contain it for it to get a weight."""
    term_expansion: sparse.csr_array
    """The values that each column's term adds to a row: its own and its character n-grams'."""
    squared_norms: np.ndarray
    unknown_word_squared_norm: float
    unknown_char_ngram_squared_norm: float


def build_ngram_features(
    documents: Documents,
    distinct_mask: np.ndarray,
    representative_mask: np.ndarray,
    bigram_weight: float,
    char_ngram_weight: float,
    max_terms: int,
    threads: int,
) -> NgramFeatures:
    """Return the TF-IDF rows of `documents` over words, bigrams and character n-grams.

    Args:
        documents: The training texts.
        distinct_mask: The rows that count towards document frequency, without exact duplicates.
        representative_mask: The rows that count towards novelty, without near-duplicates.
        bigram_weight: The weight of a bigram, relative to a word.
        char_ngram_weight: The weight of a character n-gram, relative to a word.
        max_terms: The maximum column count; the most frequent terms are selected.
        threads: The number of threads.
    """
    terms = count_terms(documents.texts, threads)
    term_count, term_types = len(terms.keys), (terms.keys & 3).astype(np.uint8)
    document_frequency, group_frequency = map_in_threads(
        partial(_compute_document_frequency, terms), (distinct_mask, representative_mask), threads
    )
    # Most bigrams occur once; including those would triple the model size for no gain in accuracy.
    min_frequency = (term_types == term_hashing.BIGRAM) + np.uint8(1)
    feature_ids = np.flatnonzero(document_frequency >= min_frequency)
    order = np.lexsort((terms.keys[feature_ids], -document_frequency[feature_ids]))
    feature_ids = feature_ids[order[:max_terms]]

    text_count = int(distinct_mask.sum())
    idf = np.sqrt(np.log((1 + text_count) / np.arange(1, text_count + 2)) + 1).astype(np.float32)
    type_weights = np.array([0, 1, bigram_weight, char_ngram_weight], np.float32)
    weights = type_weights[term_types] * idf[document_frequency.clip(0, text_count)]
    term_columns = np.full(term_count, -1, np.int32)
    term_columns[feature_ids] = np.arange(len(feature_ids))
    weights[(term_columns < 0) & (term_types == term_hashing.BIGRAM)] = 0

    def add_char_ngram_values(values: np.ndarray) -> np.ndarray:
        ngram_sums = np.bincount(terms.word_ids, values[terms.char_ngram_ids], term_count)
        return (values + ngram_sums).astype(np.float32)

    squared_norms = add_char_ngram_values(weights**2)
    is_novel = (group_frequency <= 1) | (term_columns < 0)
    novel_squared_norms = add_char_ngram_values(weights**2 * is_novel)
    has_column = term_columns[terms.char_ngram_ids] >= 0
    source_ids = np.concatenate((feature_ids, terms.word_ids[has_column])).astype(np.int32)
    target_ids = np.concatenate((feature_ids, terms.char_ngram_ids[has_column]))
    entries = weights[target_ids], (source_ids, term_columns[target_ids])
    expansion = sparse.csr_array(entries, (term_count, len(feature_ids)))

    rows, novelty = _expand_rows(terms, expansion, squared_norms, novel_squared_norms, threads)
    oov_squared_norm = float(idf[1]) ** 2
    return NgramFeatures(
        rows, novelty, terms.keys[feature_ids], min_frequency[feature_ids], expansion[feature_ids],
        squared_norms[feature_ids], oov_squared_norm, oov_squared_norm * char_ngram_weight**2,
    )  # fmt: skip


def _compute_document_frequency(terms: TermCounts, row_mask: np.ndarray) -> np.ndarray:
    """Count the rows in `row_mask` with each term; a character n-gram counts once per word."""
    row_counts = np.zeros(len(terms.keys), np.int32)
    ngram_scoring.count_documents(terms.row_offsets, terms.term_ids, row_mask, row_counts)
    ngram_counts = np.bincount(terms.char_ngram_ids, row_counts[terms.word_ids], len(terms.keys))
    return row_counts + ngram_counts.astype(np.int32)


def _expand_rows(
    terms: TermCounts,
    expansion: sparse.csr_array,
    squared_norms: np.ndarray,
    novel_squared_norms: np.ndarray,
    threads: int,
) -> tuple[SparseRows, np.ndarray]:
    """Return the normalized feature rows of `terms`, and the novelty of each row."""
    row_count = len(terms.row_offsets) - 1
    sizes, novelty = np.empty(row_count, np.int64), np.empty(row_count, np.float32)
    chunk_size = -(-row_count // threads)
    chunks = [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]

    def measure_chunk(rows: slice) -> None:
        offsets = terms.row_offsets[rows.start :]
        ngram_scoring.compute_row_capacities(offsets, terms.term_ids, expansion.indptr, sizes[rows])

    map_in_threads(measure_chunk, chunks, threads)
    starts, ends = compute_offsets(sizes), np.empty_like(sizes)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)

    def expand_chunk(rows: slice) -> None:
        column_positions = np.full(expansion.shape[1], -1)
        ngram_scoring.expand_rows(
            terms.row_offsets[rows.start : rows.stop + 1], terms.term_ids, terms.counts,
            expansion.indptr, expansion.indices, expansion.data, squared_norms, novel_squared_norms,
            column_positions, starts[rows], ends[rows], columns, values, novelty[rows],
        )  # fmt: skip

    map_in_threads(expand_chunk, chunks, threads)
    return SparseRows(starts[:-1], ends, columns, values), novelty
