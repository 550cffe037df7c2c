"""CSV and TSV files, with delimiter and header detection."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from classmark.io.formats.delimited.tolerant_parser import ParsedRows, TolerantParser, has_width
from classmark.io.formats.input_source import InputSource
from classmark.io.tables.header_detection import HEADER_SEARCH_ROWS, Header, Row, find_header
from classmark.io.tables.table import Table

_DELIMITERS = ",\t;|"
_EXCEL_HINT_PATTERN = re.compile(r'"?sep=(.)"?(?=[\r\n])', re.IGNORECASE)
_MAX_HEADER_SEARCH_LENGTH = 10_000_000


def read_delimited(source: InputSource) -> Iterator[Table]:
    """Yield the rows of `source` as one table of strings per chunk."""
    csv.field_size_limit(2**31 - 1)
    parser, first_rows = _detect_dialect(source)
    header = Header(first_rows.rows, source.name, source.requested_names)
    chunks, start, row_count = source.chunks, header.first_data_index, 0
    parsed = parser.build_frame(first_rows.drop_rows(start))
    # Rows are numbered as in a spreadsheet, which shows no `sep=` line and no line break in a cell.
    hidden_line_count = sum(first_rows.line_counts[:start]) - start
    hidden_line_count += bool(_EXCEL_HINT_PATTERN.match(source.head))
    while True:
        row_count += len(parsed.frame)
        hidden_counts = np.cumsum(np.concatenate(([hidden_line_count], parsed.line_counts - 1)))
        row_numbers = chunks.line_number + parsed.line_indices - hidden_counts[:-1]
        hidden_line_count = int(hidden_counts[-1])
        table = header.build_table(parsed.frame, row_numbers)
        yield replace(
            table,
            is_from_spreadsheet=not chunks.is_plain_utf8,
            expected_row_count=chunks.estimate_row_count(row_count, parsed.byte_count),
            schema_may_change=not chunks.is_last and table.frame.width < parsed.frame.width,
        )
        if chunks.is_last:
            return
        chunks.advance(parsed.byte_count)
        parsed = parser.parse_chunk()


def has_header(source: InputSource) -> bool:
    """Return whether the first row of `source` is a header of several columns."""
    text, names = source.chunks.chunk.decode(), source.requested_names
    samples = (_sample_rows(text, delimiter)[:1] for delimiter in _DELIMITERS)
    return any(find_header(rows, names)[1] >= 2 and len(rows[0]) > 1 for rows in samples)


def _sample_rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text[:2_000_000], newline=""), delimiter=delimiter)
    return list(islice(filter(None, reader), HEADER_SEARCH_ROWS))


def _score_delimiter(text: str, delimiter: str, names: Sequence[str]) -> tuple[float, ...]:
    """Return a sort key for `delimiter`: its header score, then the uniformity of row widths."""
    if not (rows := _sample_rows(text, delimiter)):
        return 0, False, 0, 0
    start, header_score = find_header(rows, names)
    width = len(rows[start])
    uniformity = sum(has_width(row, width) for row in rows[start:]) / (len(rows) - start)
    return header_score, width > 1 and uniformity > 0.5, uniformity, width


def _detect_dialect(source: InputSource) -> tuple[TolerantParser, ParsedRows]:
    """Return a parser and the first rows, extending the chunk until it must contain the header."""
    chunks, names = source.chunks, source.requested_names
    while True:
        text, delimiters = chunks.chunk.decode(), _DELIMITERS
        if hint := _EXCEL_HINT_PATTERN.match(text):
            delimiters, text = hint[1], text[hint.end() :]
        delimiter = max(delimiters, key=lambda candidate: _score_delimiter(text, candidate, names))
        rows = _sample_rows(text, delimiter)
        header_row, *sample_rows = rows[find_header(rows, names)[0] :] or [[]]
        parser = TolerantParser(chunks, delimiter, header_row, sample_rows)
        parsed = parser.parse_rows(skip_line_count=bool(hint))
        min_row_count = HEADER_SEARCH_ROWS if len(text) < _MAX_HEADER_SEARCH_LENGTH else 1
        if chunks.is_last or len(parsed.rows) > min_row_count:
            return parser, parsed
        chunks.advance(0)
