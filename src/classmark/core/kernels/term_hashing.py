"""Hash the terms of a text (words, bigrams and character n-grams) to 64-bit keys.

The parameters from `data` to `token_starts` are described in `tokenization`.
"""

import numpy as np
from numpy import uint32, uint64

from classmark.core.kernels import tokenization
from classmark.core.kernels.compiler import Array, Int, compile_inline, compile_kernel
from classmark.core.kernels.tokenization import HASH_MULTIPLIER, LETTER, fold_text, split_tokens

WORD, BIGRAM, CHAR_NGRAM = 1, 2, 3  # term types, stored in the two lowest bits of a key
MAX_CHAR_NGRAMS = 24  # per word; a longer word yields only those of its prefix
_DIGIT_ZERO, _DIGIT_NINE = ord("0") << 3 | LETTER, ord("9") << 3 | LETTER

SUBLINEAR_TF = (1 + np.log(np.maximum(np.arange(256), 1))).astype(np.float32)
"""The weight of a term, indexed by its count in a text."""


def allocate_count_buffers(max_tokens: Int) -> tuple[Array, ...]:
    """Return the `slots` and the outputs of `count_terms`, for a text of up to `max_tokens`."""
    slot_bits = max(6, min((8 * max_tokens).bit_length(), max(16, (3 * max_tokens).bit_length())))
    return np.empty(1 << slot_bits, uint32), *allocate_term_buffers(2 * max_tokens + 2)


def allocate_term_buffers(capacity: Int) -> tuple[Array, ...]:
    """Return the `keys`, `counts` and `term_starts` arrays for `capacity` terms."""
    return np.empty(capacity, uint64), np.empty(capacity, np.uint8), np.empty(capacity, uint32)


@compile_inline
def _make_key(hash_value: Int, term_type: Int) -> Int:
    return tokenization.mix_bits(hash_value) << uint64(2) | uint64(term_type)


@compile_inline
def count_terms(
    token_hashes: Array,
    token_starts: Array,
    token_count: Int,
    slots: Array,
    keys: Array,
    counts: Array,
    term_starts: Array,
) -> Int:
    """Write each distinct word and bigram from index 1, and return the index after the last.

    The outputs are `keys`, `counts` (saturating at 255) and `term_starts` (an index in `units` of
    the term's last token). `slots` is a scratch hash table of indices into `keys`.
    """
    slot_count = 64
    while slot_count < 8 * token_count and slot_count < len(slots):
        slot_count *= 2
    for slot in range(slot_count):
        slots[slot] = 0
    mask, end = uint64(slot_count - 1), uint64(1)
    previous_key = uint64(0)  # the first word forms a bigram with the start of the text
    for token in range(token_count):
        word_key = _make_key(token_hashes[token], WORD)
        bigram_key = _make_key(previous_key * HASH_MULTIPLIER + (word_key >> uint64(1)), BIGRAM)
        for key in (word_key, bigram_key):
            slot = key >> uint64(8) & mask
            while uint64(slots[slot] != 0) & uint64(keys[slots[slot]] != key):
                slot = slot + uint64(1) & mask
            # Branchless, because a branch on `is_new` is often mispredicted.
            is_new = uint64(slots[slot] == 0)
            index = slots[slot] + is_new * end
            counts[end] = 0
            counts[index] += counts[index] < 255
            slots[slot], keys[index], term_starts[index] = index, key, token_starts[token]
            end += is_new
        previous_key = word_key
    return np.int64(end)


@compile_inline
def hash_char_ngrams(units: Array, word_start: Int, ngram_keys: Array) -> Int:
    """Write the 4-gram keys of the word at `word_start` to `ngram_keys`, and return their count.

    The boundary at each end of the word counts as one of its `units`.
    """
    first = second = third = uint64(0)
    for index in range(MAX_CHAR_NGRAMS + 2):
        unit = uint64(units[word_start + index])
        is_boundary = unit & uint64(7) != uint64(LETTER)
        if is_boundary:
            unit = uint64(0)
        elif _DIGIT_ZERO <= unit <= _DIGIT_NINE:  # a number's format matters more than its digits
            unit = uint64(_DIGIT_ZERO)
        if index >= 2:
            prefix_hash = (first * HASH_MULTIPLIER + second) * HASH_MULTIPLIER + third
            ngram_keys[index - 2] = _make_key(prefix_hash * HASH_MULTIPLIER + unit, CHAR_NGRAM)
        if is_boundary:
            return max(index - 1, 0)
        first, second, third = second, third, unit
    return MAX_CHAR_NGRAMS


@compile_kernel
def list_terms(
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
    row_ends: Array,
) -> None:
    """Concatenate the `count_terms` outputs of all texts, and write cumulative sizes to `row_ends`.

    `units` must have capacity for all texts, because `list_char_ngrams` reads it afterwards.
    """
    unit_offset = term_offset = 0
    for row in range(len(row_ends)):
        unit_count = fold_text(data, offsets[row], offsets[row + 1], table, units[unit_offset:])
        token_count = split_tokens(units[unit_offset:], unit_count, token_hashes, token_starts)
        outputs = keys[term_offset:], counts[term_offset:], term_starts[term_offset:]
        end = count_terms(token_hashes, token_starts, token_count, slots, *outputs)
        for index in range(term_offset + 1, term_offset + end):
            term_starts[index] += unit_offset
        unit_offset += unit_count
        term_offset += end - 1
        row_ends[row] = term_offset


@compile_kernel
def list_char_ngrams(units: Array, word_starts: Array, keys: Array, ngram_counts: Array) -> Int:
    """Write the character n-grams of the words at `word_starts` to `keys`; return their count.

    `ngram_counts` receives the count per word.
    """
    key_count = 0
    for index in range(len(word_starts)):
        ngram_counts[index] = hash_char_ngrams(units, word_starts[index], keys[key_count:])
        key_count += ngram_counts[index]
    return key_count
