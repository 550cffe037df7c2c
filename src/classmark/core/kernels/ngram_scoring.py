"""Convert term counts to weighted sparse rows for training, and score texts with trained weights.

A term's squared norm is its squared weight, plus for a word those of its character n-grams. A
text's vector is divided by the square root of its terms' total squared norm, so a word and its
character n-grams can share one row of the trained weights.

`row_offsets`, `term_ids` and `counts` are a CSR matrix of texts by terms. The `expansion_*` arrays
are a CSR matrix from each term to its feature columns: the term and its character n-grams.
"""

import numpy as np
from numpy import float32, uint64

from classmark.core.kernels import term_hashing
from classmark.core.kernels.compiler import Array, Int, compile_inline, compile_kernel
from classmark.core.kernels.hash_table import find_id, get_initial_slot
from classmark.core.kernels.simd import LANE_COUNT, broadcast, load, prefetch, store
from classmark.core.kernels.term_hashing import SUBLINEAR_TF, WORD, count_terms, hash_char_ngrams
from classmark.core.kernels.tokenization import allocate_token_buffers, fold_text, split_tokens

_EPSILON = float32(1e-12)
_PREFETCH_THRESHOLD = 500_000  # with more terms, the per-term arrays exceed the CPU cache


@compile_kernel
def count_documents(row_offsets: Array, term_ids: Array, row_mask: Array, output: Array) -> None:
    """Add to `output` each term's document frequency among the rows in `row_mask`."""
    for row in range(len(row_mask)):
        for index in range(row_offsets[row], row_offsets[row + 1]):
            output[term_ids[index]] += row_mask[row]


@compile_kernel
def compute_row_capacities(
    row_offsets: Array, term_ids: Array, expansion_offsets: Array, capacities: Array
) -> None:
    """Write to `capacities` the number of columns that each row expands to, duplicates included."""
    for row in range(len(capacities)):
        capacity = 0
        for index in range(row_offsets[row], row_offsets[row + 1]):
            capacity += expansion_offsets[term_ids[index] + 1] - expansion_offsets[term_ids[index]]
        capacities[row] = capacity


@compile_kernel
def expand_rows(
    row_offsets: Array,
    term_ids: Array,
    counts: Array,
    expansion_offsets: Array,
    expansion_columns: Array,
    expansion_values: Array,
    squared_norms: Array,
    novel_squared_norms: Array,
    column_positions: Array,
    starts: Array,
    ends: Array,
    columns: Array,
    values: Array,
    novelty: Array,
) -> None:
    """Expand each row's terms into normalized feature columns, summing duplicate columns.

    Each row is written to `columns` and `values` from its offset in `starts`, and its end offset
    to `ends`. `novelty` receives the ratio of its `novel_squared_norms` to its `squared_norms`.
    `column_positions` is a scratch array with one element per column, initialized to -1.
    """
    for row in range(len(ends)):
        start = end = starts[row]
        squared_norm, novel_squared_norm = _EPSILON, float32(0)
        if len(squared_norms) > _PREFETCH_THRESHOLD:
            for index in range(row_offsets[row + 1], row_offsets[min(row + 2, len(ends))]):
                prefetch(expansion_offsets, term_ids[index])
                prefetch(squared_norms, term_ids[index])
                prefetch(novel_squared_norms, term_ids[index])
            for index in range(row_offsets[row], row_offsets[row + 1]):
                prefetch(expansion_columns, expansion_offsets[uint64(term_ids[index])])
                prefetch(expansion_values, expansion_offsets[uint64(term_ids[index])])
        for index in range(row_offsets[row], row_offsets[row + 1]):
            term_id, frequency = uint64(term_ids[index]), SUBLINEAR_TF[counts[index]]
            squared_norm += frequency * frequency * squared_norms[term_id]
            novel_squared_norm += frequency * frequency * novel_squared_norms[term_id]
            for entry in range(expansion_offsets[term_id], expansion_offsets[term_id + uint64(1)]):
                column = uint64(expansion_columns[entry])
                if column_positions[column] < start:
                    column_positions[column], columns[end], values[end] = end, column, 0
                    end += 1
                values[column_positions[column]] += frequency * expansion_values[entry]
        scale = float32(1) / np.sqrt(squared_norm)
        for index in range(start, end):
            values[index] *= scale
        ends[row], novelty[row] = end, novel_squared_norm / squared_norm


def allocate_scoring_buffers(offsets: Array) -> tuple[Array, ...]:
    """Return the arguments of `score_texts` from `table` to `frequencies`, sized for `offsets`."""
    token_buffers = allocate_token_buffers(offsets)
    capacity = len(token_buffers[1])
    count_buffers = term_hashing.allocate_count_buffers(capacity)
    ngram_keys = np.empty(term_hashing.MAX_CHAR_NGRAMS, uint64)
    # A token yields a word and a bigram, or a bigram and fewer character n-grams than its units.
    term_ids, frequencies = np.empty(2 * capacity, np.int32), np.empty(2 * capacity, float32)
    return *token_buffers, *count_buffers, ngram_keys, term_ids, frequencies


@compile_inline
def _append_term(
    term_id: Int, frequency: float32, term_ids: Array, frequencies: Array, length: Int
) -> Int:
    """Append a term unless `term_id` is -1, without a branch, and return the new `length`."""
    term_ids[uint64(length)], frequencies[uint64(length)] = term_id, frequency
    return length + (term_id >= 0)


@compile_kernel
def score_texts(
    data: Array,
    offsets: Array,
    table: Array,
    units: Array,
    token_hashes: Array,
    token_starts: Array,
    slots: Array,
    keys: Array,
    counts: Array,
    term_starts: Array,
    ngram_keys: Array,
    term_ids: Array,
    frequencies: Array,
    vocabulary: Array,
    weights: Array,
    squared_norms: Array,
    bias: Array,
    quantization_step: float32,
    oov_word_squared_norm: float32,
    oov_ngram_squared_norm: float32,
    scores: Array,
    novelty: Array,
) -> None:
    """Write the class scores and the novelty of each text in `data` and `offsets`.

    The parameters from `table` to `frequencies` come from `allocate_scoring_buffers`.

    Args:
        vocabulary: A `hash_table` from term keys to rows of `weights` and `squared_norms`.
        weights: Integers for each term and class, in units of `quantization_step`.
        bias: For each class, padded to a multiple of `LANE_COUNT` like `weights` and `scores`.
        oov_word_squared_norm: The squared norm of an out-of-vocabulary (OOV) word.
        oov_ngram_squared_norm: The squared norm of an OOV character n-gram.
        scores: Output for each text and class.
        novelty: Output for each text: the OOV fraction of its squared norm.
    """
    block_count = len(bias) // LANE_COUNT
    for row in range(len(novelty)):
        unit_count = fold_text(data, offsets[row], offsets[row + 1], table, units)
        token_count = split_tokens(units, unit_count, token_hashes, token_starts)
        end = count_terms(token_hashes, token_starts, token_count, slots, keys, counts, term_starts)
        for index in range(1, end):
            prefetch(vocabulary, get_initial_slot(vocabulary, keys[index]))
        length, oov_squared_norm = 0, float32(0)
        for index in range(1, end):
            term_id, frequency = find_id(vocabulary, keys[index]), SUBLINEAR_TF[counts[index]]
            prefetch(weights, max(term_id, 0) * len(bias))
            prefetch(squared_norms, max(term_id, 0))
            length = _append_term(term_id, frequency, term_ids, frequencies, length)
            if max(term_id + 1, np.int64(keys[index] & uint64(3)) ^ WORD) == 0:  # an OOV word
                ngram_count, start = hash_char_ngrams(units, term_starts[index], ngram_keys), length
                for ngram_index in range(ngram_count):
                    ngram_id = find_id(vocabulary, ngram_keys[ngram_index])
                    length = _append_term(ngram_id, frequency, term_ids, frequencies, length)
                oov_ngram_count = float32(ngram_count - (length - start))
                word_squared_norm = oov_word_squared_norm + oov_ngram_count * oov_ngram_squared_norm
                oov_squared_norm += frequency * frequency * word_squared_norm
        squared_norm = _EPSILON + oov_squared_norm
        for index in range(length):
            squared_frequency = frequencies[index] * frequencies[index]
            squared_norm += squared_frequency * squared_norms[uint64(term_ids[index])]
        scale = broadcast(quantization_step / np.sqrt(squared_norm))
        for block in range(block_count):
            total = broadcast(0)
            for index in range(length):
                term_weights = load(weights, term_ids[index] * block_count + block)
                total = total + broadcast(frequencies[index]) * term_weights
            store(scores, row * block_count + block, total * scale + load(bias, block))
        novelty[row] = oov_squared_norm / squared_norm
