"""Fast path: parse a CSV chunk with Polars where the result is certain to match `csv`'s."""

from typing import NamedTuple

import numpy as np
import polars as pl

from classmark.io.formats.chunked_stream import compute_line_end_mask
from classmark.io.tables.table import find_nonletter_cells

_QUOTE, _LF, _CR = b'"\n\r'


class ParsedFrame(NamedTuple):
    """The complete rows at the start of a chunk, as string columns."""

    frame: pl.DataFrame
    line_indices: np.ndarray
    """The 0-based line of the chunk on which each row starts."""
    line_counts: np.ndarray
    """The number of lines in each row."""
    byte_count: int
    """The size of the rows in the chunk."""


def parse_well_formed_chunk(
    chunk: bytes, delimiter: str, column_count: int
) -> tuple[ParsedFrame, np.ndarray] | None:
    """Return the complete rows at the start of `chunk`, and the byte offset of each line.

    Returns None if there is a misplaced quote, a blank row, or a row that `delimiter` splits into
    over `column_count` cells.
    """
    if not delimiter.isascii() or not chunk.endswith(b"\n"):
        return None
    data = np.frombuffer(chunk, np.uint8)
    offsets = np.flatnonzero(compute_line_end_mask(chunk) | (data == _QUOTE))
    quotes, line_ends = offsets[data[offsets] == _QUOTE], offsets[data[offsets] != _QUOTE]
    # An escaped quote closes a cell and reopens it. Offset -1 wraps around to the final LF.
    adjacent_bytes = np.concatenate((data[quotes[::2] - 1], data[quotes[1::2] + 1]))
    if not np.isin(adjacent_bytes, (ord(delimiter), _QUOTE, _LF, _CR)).all():
        return None
    row_end_lines = np.flatnonzero(np.searchsorted(quotes, line_ends) % 2 == 0)
    if not len(row_end_lines) or (data[line_ends[row_end_lines]] != _LF).any():
        return None  # Polars does not end a row at a lone CR
    if delimiter == "\t" and row_end_lines[-1] >= len(row_end_lines):
        return None  # in TSV, a multi-line cell may be several rows between two literal quotes
    byte_count = int(line_ends[row_end_lines[-1]]) + 1
    names = [f"c{index}" for index in range(column_count)]
    content = delimiter.join(names).encode() + b"\n" + memoryview(chunk)[:byte_count]
    schema = dict.fromkeys(names, pl.String)
    try:
        frame = pl.read_csv(content, separator=delimiter, schema=schema, empty_string_is_null=False)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != len(row_end_lines) or _has_blank_row(frame):
        return None
    line_counts = np.diff(row_end_lines, prepend=-1)
    parsed = ParsedFrame(frame, row_end_lines + 1 - line_counts, line_counts, byte_count)
    return parsed, np.concatenate(([0], line_ends + 1))


def _has_blank_row(frame: pl.DataFrame) -> bool:
    for name in frame.columns:
        if not len(indices := find_nonletter_cells(frame[name])):
            return False
        frame = frame[indices.filter(frame[name].gather(indices).str.strip_chars() == "")]
    return not frame.is_empty()
