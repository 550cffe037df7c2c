"""Find, hash and overwrite identifiers: numbers, codes, e-mail addresses and URLs.

A run is a sequence of letters, digits and ASCII punctuation. It is an identifier if it contains a
digit, or if it is an address: it has "://", "@" before a letter or digit, or a dot inside a name.
`data` and `offsets` come from a `TextBuffer`, and `types` and `triggers` from `build_tables`.
"""

from functools import cache

import numpy as np
from numpy import uint32, uint64

from classmark.core.kernels import tokenization
from classmark.core.kernels.compiler import Array, Int, compile_inline, compile_kernel
from classmark.core.kernels.tokenization import HASH_MULTIPLIER, decode_character, mix_bits

ROW, START, END, HOST_START, HOST_END = range(5)
"""The columns of a `spans` array. All but `ROW` are byte offsets; only an address has a host."""
DELETED_BYTE = 0xFF  # never occurs in UTF-8

_BOUNDARY, _PUNCTUATION, _MARK, _LETTER, _DIGIT = range(5)
_AT, _DOT, _COLON, _SLASH, _QUESTION_MARK = (ord(x) << 3 | _PUNCTUATION for x in "@.:/?")
_ZERO, _LOWERCASE_A, _UPPERCASE_A = map(ord, "0aA")
_MAX_GAP_BYTES = 3  # between the digit groups of one number, as in "(555) 010 - 4477"
_IS_VISIBLE = np.arange(256) > 0x20
_FOLDED_BYTES = np.frombuffer(bytes(range(256)).lower(), np.uint8).astype(uint64) * _IS_VISIBLE
_BYTE_MULTIPLIERS = np.where(_IS_VISIBLE, HASH_MULTIPLIER, uint64(1))


@cache
def build_tables() -> tuple[Array, Array]:
    """Return `types` and `triggers`.

    `types` has each code point's folded value and, in the lowest 3 bits, its type. `triggers` is
    true for the first two bytes of each character that can make a run an identifier.
    """
    table = tokenization.CHARACTER_TABLE
    units = table[: tokenization.CODE_POINT_COUNT + 1].copy()
    expanding = np.flatnonzero(units & 7 == tokenization.EXPANDS)
    units[expanding] = table[(units[expanding] >> 3) + 1]
    values = units >> 3
    types_by_category = [_BOUNDARY, _LETTER, _PUNCTUATION, _BOUNDARY, _MARK, _MARK]
    types = np.array(types_by_category, uint32)[units & 7]
    types[(types == _PUNCTUATION) & (values > 0x7F)] = _BOUNDARY
    letters = np.flatnonzero((types == _LETTER) & (values < tokenization.CODE_POINT_COUNT))
    types[letters[np.char.isdecimal(values[letters].view("U1"))]] = _DIGIT
    types |= values << 3

    triggers = np.zeros((256, 256), bool)
    is_digit = types & 7 == _DIGIT
    for code_point in np.flatnonzero(is_digit | np.isin(types, (_AT, _DOT, _COLON))).tolist():
        if code_point > 0x7F:
            triggers[tuple(chr(code_point).encode()[:2])] = True
        else:  # punctuation before white space is inside no address
            triggers[code_point, 0 if is_digit[code_point] else 0x21 :] = True
    return types, triggers.ravel()


@compile_inline
def _parse_run(data: Array, offset: Int, types: Array, span: Array) -> tuple[Int, Int]:
    """Write the run at `offset` to `span`, without the punctuation at its ends.

    Returns:
        The offset after the run's boundary; and a bit mask of the run's types, or 0 if the run is
        not an identifier.
    """
    start = end = host_start = host_end = -1
    type_mask, is_address = 0, False
    previous = second_previous = third_previous = np.int64(_BOUNDARY)
    entry, next_offset = decode_character(data, offset, types)
    while entry & 7 != _BOUNDARY:
        if entry & 7 >= _LETTER:
            if start < 0:
                start = host_start = offset
            end, type_mask = next_offset, type_mask | 1 << (entry & 7)
            is_suffix = entry & 7 == _LETTER and previous & 7 == _LETTER and second_previous == _DOT
            if previous == _AT or (is_suffix and third_previous & 7 >= _MARK):
                is_address = True
        elif entry & 7 == _MARK:
            end = next_offset
        elif entry == _SLASH and previous == _SLASH and second_previous == _COLON:
            is_address, host_start, host_end = True, next_offset, -1
        elif host_end < 0 <= start and entry == _AT:
            host_start = next_offset
        elif host_end < 0 <= start and entry in (_SLASH, _QUESTION_MARK):
            host_end = offset
        third_previous, second_previous, previous = second_previous, previous, entry
        offset = next_offset
        entry, next_offset = decode_character(data, offset, types)
    if start < 0 or not (is_address or type_mask >> _DIGIT):
        return next_offset, 0
    host_end = end if host_end < 0 else min(host_end, end)
    span[START], span[END], span[HOST_END] = start, end, host_end
    span[HOST_START] = min(host_start, host_end) if is_address else host_end
    return next_offset, type_mask


@compile_kernel
def find_spans(data: Array, offsets: Array, types: Array, triggers: Array, spans: Array) -> Int:
    """Write the identifiers of each text to `spans`, in order, and return their count."""
    count = 0
    for row in range(len(offsets) - 1):
        parsed_end = offset = offsets[row]
        text_end, number_end = offsets[row + 1] - 1, -1 - _MAX_GAP_BYTES
        while offset < text_end:
            index = uint64(offset)
            if not triggers[uint64(data[index]) << uint64(8) | uint64(data[index + uint64(1)])]:
                offset += 1
                continue
            run_start = offset
            while run_start > parsed_end and data[run_start - 1] > 0x20:
                run_start -= 1
            while run_start <= offset:
                run_start, type_mask = _parse_run(data, run_start, types, spans[count])
                if not type_mask:
                    continue
                is_number, end = type_mask == 1 << _DIGIT, spans[count, END]
                if is_number and spans[count, START] - number_end <= _MAX_GAP_BYTES:
                    spans[count - 1, END] = end
                else:
                    spans[count, ROW] = row
                    count += 1
                if is_number:
                    number_end = end
            parsed_end = offset = run_start
    return count


@compile_inline
def _hash_range(data: Array, offset: Int, end: Int, types: Array) -> tuple[Int, Int]:
    """Return the hash and the count of the folded letters and digits in `data[offset:end]`."""
    key, length = uint64(0), 0
    while offset < end:
        entry, offset = decode_character(data, offset, types)
        if entry & 7 >= _LETTER:
            key, length = (key + uint64(entry)) * HASH_MULTIPLIER, length + 1
    return mix_bits(key), length


@compile_kernel
def hash_ranges(
    data: Array, starts: Array, ends: Array, types: Array, keys: Array, lengths: Array
) -> None:
    """Write the hash and the count of the letters and digits of each range of `data`."""
    for index in range(len(starts)):
        keys[index], lengths[index] = _hash_range(data, starts[index], ends[index], types)


@compile_kernel
def randomize_spans(
    data: Array, spans: Array, row_seeds: Array, types: Array, retained_keys: Array, output: Array
) -> None:
    """In `output`, a copy of `data`, replace the letters and digits of `spans` with random ones.

    Hosts are retained, and so are words whose hashes are in `retained_keys`. A replacement depends
    only on its type, its case and the sum of its offset and its entry of `row_seeds`. It takes one
    byte; the others become `DELETED_BYTE`.
    """
    for span in spans:
        offset = span[START]
        while offset < span[END]:
            word_end = offset
            entry, next_offset = decode_character(data, offset, types)
            while entry & 7 >= _MARK:
                word_end = next_offset
                entry, next_offset = decode_character(data, word_end, types)
            is_retained = span[HOST_START] <= offset < span[HOST_END]
            word_key = _hash_range(data, offset, word_end, types)[0]
            for key in retained_keys:
                is_retained |= key == word_key
            while offset < word_end and not is_retained:
                entry, character_end = decode_character(data, offset, types)
                for index in range(offset, character_end):
                    output[index] = DELETED_BYTE
                seed = uint64(offset) + row_seeds[span[ROW]]
                random_bits = mix_bits(mix_bits(seed * HASH_MULTIPLIER))
                random_value = np.int64(random_bits >> uint64(32))
                if entry & 7 == _DIGIT:
                    output[offset] = _ZERO + random_value % 10
                elif entry & 7 == _LETTER:
                    first_letter = _UPPERCASE_A if data[offset] < _LOWERCASE_A else _LOWERCASE_A
                    output[offset] = first_letter + random_value % 26
                offset = character_end
            offset = next_offset


@compile_kernel
def hash_outside_spans(data: Array, offsets: Array, spans: Array, fingerprints: Array) -> None:
    """Set `fingerprints`, for each row that has `spans`, to a hash of its bytes outside them.

    The hash ignores only ASCII case and spacing; folding Unicode would slow training measurably.
    """
    index = 0
    while index < len(spans):
        row, fingerprint = spans[index, ROW], uint64(0)
        start, has_span = offsets[row], True
        while has_span:
            has_span = index < len(spans) and spans[index, ROW] == row
            for offset in range(start, spans[index, START] if has_span else offsets[row + 1]):
                byte = data[uint64(offset)]  # branchless: white space multiplies by 1 and adds 0
                fingerprint = fingerprint * _BYTE_MULTIPLIERS[byte] + _FOLDED_BYTES[byte]
            if has_span:
                start, index = spans[index, END], index + 1
        fingerprints[row] = mix_bits(fingerprint)
