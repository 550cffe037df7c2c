"""Word keys of texts, and MinHash signatures for near-duplicate detection.

The parameters from `data` to `token_starts` are described in `tokenization`.
"""

import numpy as np
from numpy import uint32, uint64

from classmark.core.kernels import tokenization
from classmark.core.kernels.compiler import Array, Int, compile_kernel
from classmark.core.kernels.tokenization import HASH_MULTIPLIER, fold_text, mix_bits, split_tokens

SIGNATURE_LENGTH = 64
_CUBES = (np.arange(SIGNATURE_LENGTH, dtype=uint64) + 1) ** 3
_ODD_MULTIPLIERS = (_CUBES * HASH_MULTIPLIER >> uint64(32)).astype(uint32) | uint32(1)


@compile_kernel
def list_word_keys(
    data: Array,
    offsets: Array,
    table: Array,
    units: Array,
    token_hashes: Array,
    token_starts: Array,
    keys: Array,
    word_counts: Array,
) -> Int:
    """Write the key of every token except symbols to `keys`, and return the number of keys.

    A key equals the fingerprint of that word alone. `word_counts` receives the count per text.
    """
    key_count = 0
    for row in range(len(word_counts)):
        unit_count = fold_text(data, offsets[row], offsets[row + 1], table, units)
        row_start = key_count
        for token in range(split_tokens(units, unit_count, token_hashes, token_starts)):
            keys[key_count] = mix_bits(token_hashes[token])
            key_count += units[token_starts[token]] & 7 != tokenization.SYMBOL
        word_counts[row] = key_count - row_start
    return key_count


@compile_kernel
def compute_signatures(
    data: Array,
    offsets: Array,
    table: Array,
    units: Array,
    token_hashes: Array,
    token_starts: Array,
    signatures: Array,
) -> None:
    """Write the MinHash of each text's tokens and bigrams to its row of `signatures`.

    The fraction of equal elements in two signatures estimates the texts' Jaccard similarity.
    """
    for row in range(len(signatures)):
        signature, previous_key = signatures[row], uint64(0)
        for index in range(SIGNATURE_LENGTH):
            signature[index] = 0xFFFFFFFF
        unit_count = fold_text(data, offsets[row], offsets[row + 1], table, units)
        for token in range(split_tokens(units, unit_count, token_hashes, token_starts)):
            word_key = mix_bits(token_hashes[token])
            bigram_key = mix_bits(previous_key * HASH_MULTIPLIER + word_key)
            for key in (uint32(word_key), uint32(bigram_key)):
                for index in range(SIGNATURE_LENGTH):
                    signature[index] = min(signature[index], uint32(key * _ODD_MULTIPLIERS[index]))
            previous_key = word_key


@compile_kernel
def count_matches(signatures: Array, left_rows: Array, right_rows: Array, counts: Array) -> None:
    """Write to `counts` how many elements of `signatures` are equal in each pair of rows."""
    for pair in range(len(counts)):
        left, right, match_count = signatures[left_rows[pair]], signatures[right_rows[pair]], 0
        for index in range(SIGNATURE_LENGTH):
            match_count += left[index] == right[index]
        counts[pair] = match_count
