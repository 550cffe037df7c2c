"""Fold UTF-8 text into units, and split the units into hashed tokens.

A unit is one case-folded, compatibility-normalized character with its combining marks: 29 bits of
value and 3 bits of category. A token is a run of letters, a symbol, or one unit of an unspaced
script.

Kernels that read texts take `data` and `offsets` from a `TextBuffer`, followed by `table`, `units`,
`token_hashes` and `token_starts` from `allocate_token_buffers`.
"""

from pathlib import Path

import numpy as np
from numpy import uint32, uint64

from classmark.core.kernels.compiler import Array, Int, compile_inline, compile_kernel

# These must match scripts/build_character_table.py.
SPACE, LETTER, SYMBOL, UNSPACED, MARK, IGNORED, EXPANDS = range(7)
CODE_POINT_COUNT = 0x32400
_TABLE_PATH = Path(__file__).with_name("characters.npz")
CHARACTER_TABLE = np.cumsum(np.load(_TABLE_PATH)["steps"], dtype=uint32)

_LOWERCASE_I = ord("i") << 3 | LETTER
_DOT_ABOVE = int(CHARACTER_TABLE[0x307])
HASH_MULTIPLIER = uint64(0x9E3779B97F4A7C15)


def allocate_token_buffers(offsets: Array) -> tuple[Array, ...]:
    """Return `table`, `units`, `token_hashes` and `token_starts` for the longest of `offsets`."""
    size = int((offsets[1:] - offsets[:-1]).max(initial=0)) + 2
    return CHARACTER_TABLE, np.empty(size, uint32), np.empty(size, uint64), np.empty(size, uint32)


@compile_inline
def mix_bits(value: Int) -> Int:
    """Return a 64-bit hash of `value`."""
    value = (value ^ (value >> uint64(32))) * HASH_MULTIPLIER
    return value ^ (value >> uint64(29))


@compile_inline
def decode_character(data: Array, offset: Int, table: Array) -> tuple[Int, Int]:
    """Return the `table` entry of the character at `offset`, and the offset of the next one."""
    lead_byte = np.int64(data[uint64(offset)])
    if lead_byte < 0x80:
        return np.int64(table[uint64(lead_byte)]), offset + 1
    code_point = (lead_byte & 0x1F) << 6 | data[uint64(offset + 1)] & 0x3F
    if lead_byte < 0xE0:
        return np.int64(table[uint64(code_point)]), offset + 2
    code_point = (code_point & 0x3FF) << 6 | data[uint64(offset + 2)] & 0x3F
    if lead_byte < 0xF0:
        return np.int64(table[uint64(code_point)]), offset + 3
    code_point = (code_point & 0x7FFF) << 6 | data[uint64(offset + 3)] & 0x3F
    return np.int64(table[uint64(min(code_point, CODE_POINT_COUNT))]), offset + 4


@compile_inline
def _append_entry(units: Array, unit_count: Int, entry: Int) -> Int:
    """Append `entry` to `units`, or add a mark to the last unit; return the new `unit_count`."""
    category = entry & 7
    if category < MARK:
        units[uint64(unit_count)] = entry
        return unit_count + 1
    base_unit = units[unit_count - 1] if unit_count else SPACE
    is_lowercase_dotted_i = base_unit == _LOWERCASE_I and entry == _DOT_ABOVE
    if category == MARK and base_unit != SPACE and not is_lowercase_dotted_i:
        units[unit_count - 1] += entry - MARK
    return unit_count


@compile_inline
def fold_text(data: Array, offset: Int, end: Int, table: Array, units: Array) -> Int:
    """Write the units of `data[offset:end]` to `units`, and return their count.

    The text's NUL terminator becomes a final `SPACE`.
    """
    unit_count = 0
    while offset < end:
        entry, offset = decode_character(data, offset, table)
        if entry & 7 < MARK:
            units[uint64(unit_count)] = entry
            unit_count += 1
        elif entry & 7 == EXPANDS:
            expansion_start = (entry >> 3) + 1
            for index in range(expansion_start, expansion_start + table[expansion_start - 1]):
                unit_count = _append_entry(units, unit_count, np.int64(table[index]))
        else:
            unit_count = _append_entry(units, unit_count, entry)
    return unit_count


@compile_inline
def split_tokens(units: Array, unit_count: Int, token_hashes: Array, token_starts: Array) -> Int:
    """Write each token's hash and its start index in `units`, and return the token count."""
    # Branchless, because a branch at a word boundary is often mispredicted.
    token_count = token_hash = previous_is_letter = uint64(0)
    for index in range(unit_count):
        unit = uint64(units[uint64(index)])
        is_letter = uint64(unit & uint64(7) == uint64(LETTER))
        is_continuation = is_letter & previous_is_letter
        is_token = uint64(unit != uint64(SPACE))
        token_starts[token_count] = index
        token_count += is_token ^ is_continuation
        token_hash = ((token_hash & (uint64(0) - is_continuation)) + unit) * HASH_MULTIPLIER
        # A space writes to the unused element after the last token.
        token_hashes[token_count - is_token] = token_hash
        previous_is_letter = is_letter
    return np.int64(token_count)


@compile_kernel
def compute_empty_mask(data: Array, offsets: Array, table: Array, empty_mask: Array) -> None:
    """Set `empty_mask` to whether each text has no tokens."""
    for row in range(len(empty_mask)):
        offset, category = offsets[row], SPACE
        while offset < offsets[row + 1] and category in (SPACE, MARK, IGNORED):
            entry, offset = decode_character(data, offset, table)
            category = entry & 7
        empty_mask[row] = category == SPACE


@compile_kernel
def compute_fingerprints(
    data: Array,
    offsets: Array,
    table: Array,
    units: Array,
    token_hashes: Array,
    token_starts: Array,
    fingerprints: Array,
) -> None:
    """Write a 64-bit hash of each text's token sequence to `fingerprints`."""
    for row in range(len(fingerprints)):
        unit_count = fold_text(data, offsets[row], offsets[row + 1], table, units)
        fingerprint = uint64(0)
        for token in range(split_tokens(units, unit_count, token_hashes, token_starts)):
            fingerprint = mix_bits(fingerprint + token_hashes[token])
        fingerprints[row] = fingerprint
