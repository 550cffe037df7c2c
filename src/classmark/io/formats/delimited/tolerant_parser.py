"""Split CSV chunks into rows, tolerating literal quotes, short rows and blank lines."""

import csv
import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from classmark.core.errors import DataError
from classmark.io.formats.chunked_stream import ChunkedStream
from classmark.io.formats.delimited.polars_parser import ParsedFrame, parse_well_formed_chunk
from classmark.io.formats.delimited.stray_quotes import StrayQuoteDetector
from classmark.io.tables.header_detection import Row, count_filled_cells, strip_trailing_blank_rows

log = logging.getLogger(__name__)


class ParsedRows(NamedTuple):
    """Like `ParsedFrame`, but with `rows` that may differ in width."""

    rows: list[Row]
    line_indices: list[int]
    line_counts: list[int]
    byte_count: int

    def drop_rows(self, row_count: int) -> "ParsedRows":
        """Return these rows without the first `row_count`."""
        rows, line_indices, line_counts, byte_count = self
        kept = slice(row_count, None)
        return ParsedRows(rows[kept], line_indices[kept], line_counts[kept], byte_count)


def has_width(row: Row, width: int) -> bool:
    """Return whether `row` has `width` cells, or one more after a trailing delimiter."""
    return len(row) == width or (len(row) == width + 1 and not row[-1])


class TolerantParser:
    """Parses the current chunk of `chunks`, given the file's `delimiter` and `header` row.

    `sample_rows` are the first rows below the header.
    """

    def __init__(
        self, chunks: ChunkedStream, delimiter: str, header: Row, sample_rows: Sequence[Row]
    ) -> None:
        self._chunks, self._delimiter = chunks, delimiter
        self._header, self._width = header, len(header)
        self._skips_spaces = self._width > 1 and all(name.startswith(" ") for name in header[1:])
        self._uses_quoting = True
        """False once quotes have been detected to be literal characters."""
        self._stray_quotes = StrayQuoteDetector(delimiter, self._width, sample_rows)
        self._has_reported_stray_quote = False

    def parse_chunk(self) -> ParsedFrame:
        """Return the complete rows at the start of the chunk, using Polars if possible."""
        chunk = self._chunks.chunk
        if not self._skips_spaces and (self._uses_quoting or b'"' not in chunk):
            result = parse_well_formed_chunk(chunk, self._delimiter, self._width)
            if result and not self._has_merged_rows(*result):
                parsed, _ = result
                if parsed.byte_count == len(chunk) or not self._chunks.is_last:
                    return parsed
        return self.build_frame(self.parse_rows())

    def parse_rows(self, skip_line_count: int = 0) -> ParsedRows:
        """Return the complete rows after `skip_line_count` lines, using the `csv` module.

        Trailing blank rows are left for the next chunk, since the table may have ended.
        """
        lines = self._chunks.split_complete_lines()
        texts = [""] * skip_line_count + [line.decode() for line in lines[skip_line_count:]]
        rows, starts = self._split_rows(texts)
        rows = strip_trailing_blank_rows(rows)
        line_counts = [1] * len(rows)
        for index in np.flatnonzero(np.diff(starts[: len(rows) + 1]) > 1):
            text = ",".join(rows[index])  # the gap may also be due to blank lines
            line_counts[index] += text.count("\n") + text.count("\r") - text.count("\r\n")
        byte_count = sum(map(len, lines[: starts[len(rows)]]))
        return ParsedRows(rows, starts[: len(rows)], line_counts, byte_count)

    def build_frame(self, parsed: ParsedRows) -> ParsedFrame:
        """Return `parsed` as a frame. Short rows are padded; a long one raises `DataError`."""
        rows, line_indices, line_counts, byte_count = parsed
        if self._width == 1:  # the delimiter is then part of the text
            rows = [[self._delimiter.join(row)] for row in rows]
        for row, line_index in zip(rows, line_indices, strict=True):
            if len(row) > self._width and count_filled_cells(row[self._width :]):
                raise DataError(
                    f"{self._format_location(line_index)} has {len(row)} cells, but the header has "
                    f'{self._width}. Put "double quotes" around a cell with {self._delimiter!r}.'
                )
        columns = islice(zip_longest(self._header, *rows, fillvalue=""), self._width)
        frame = pl.DataFrame([pl.Series(cells[1:], dtype=pl.String) for cells in columns])
        indices, counts = np.array(line_indices, np.int64), np.array(line_counts, np.int64)
        return ParsedFrame(frame, indices, counts, byte_count)

    def _has_merged_rows(self, parsed: ParsedFrame, line_offsets: np.ndarray) -> bool:
        for index in np.flatnonzero(parsed.line_counts > 1):
            if not self._stray_quotes.is_active:
                break
            start = int(parsed.line_indices[index])
            offsets = line_offsets[start : start + parsed.line_counts[index] + 1]
            lines = [self._chunks.chunk[begin:end].decode() for begin, end in pairwise(offsets)]
            if self._stray_quotes.are_merged_rows(lines, self._chunks.line_number + start):
                return True
        return False

    def _split_rows(self, lines: list[str]) -> tuple[list[Row], list[int]]:
        """Return the complete rows, and the line index of each and then of the remainder."""
        if not self._uses_quoting and (unquoted := self._split_unquoted(lines)):
            return unquoted
        rows, starts, is_malformed = self._split_quoted(lines)
        may_have_merged_rows = self._delimiter == "\t" and len(rows) < starts[-1]
        has_unclosed_quote = self._width > 1 and starts[-1] < len(lines) and self._chunks.is_full
        if is_malformed or may_have_merged_rows or has_unclosed_quote:
            unquoted = self._split_unquoted(lines)
            if unquoted and (is_malformed or len(unquoted[0]) > len(rows)):
                self._uses_quoting = False
                return unquoted
        if is_malformed:
            raise DataError(
                f"{self._format_location(starts[-1])} has a double quote that is not closed, or "
                "text after a closing quote. Inside a quoted cell, write a quote twice: "
                '"a ""quoted"" word".'
            )
        return rows, starts

    def _split_quoted(self, lines: list[str]) -> tuple[list[Row], list[int], bool]:
        """Like `_split_rows`, with standard quoting. The last value is whether parsing failed."""
        rows: list[Row] = []
        starts: list[int] = []
        next_start = 0
        for row, end in self._generate_rows(lines):
            if row is None:
                return rows, [*starts, next_start], True
            # A blank line is a row only in a single-column table.
            if self._width == 1 or len(row) > 1 or count_filled_cells(row):
                rows.append(tuple(row))  # unlike a list, the garbage collector untracks it
                starts.append(next_start)
            next_start = end
        return rows, [*starts, next_start], False

    def _generate_rows(self, lines: list[str]) -> Iterator[tuple[Row | None, int]]:
        """Yield each complete row, or None for a malformed one, and the next row's line index."""
        start, stray_quotes = 0, self._stray_quotes
        while start < len(lines):
            # An extra line distinguishes a syntax error from a cell that spans two chunks.
            offset, remaining_lines = start, map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(
                chain(remaining_lines, [""]),
                delimiter=self._delimiter,
                skipinitialspace=self._skips_spaces,
                strict=True,
            )
            try:
                for row in reader:
                    if (end := offset + reader.line_num) > len(lines):
                        return
                    if end > start + 1 and stray_quotes.are_merged_rows(
                        lines[start:end], self._chunks.line_number + start
                    ):
                        break
                    yield row, (start := end)
            except csv.Error:
                if not self._chunks.is_last and offset + reader.line_num > len(lines):
                    return
                if self._width == 1 or not stray_quotes.is_complete_row(lines[start]):
                    yield None, start
                    return
                end = start + 1
            self._report_stray_quote(start)
            for index in range(start, end):
                yield stray_quotes.split_line(lines[index]), index + 1
            start = end

    def _report_stray_quote(self, line_index: int) -> None:
        if not self._has_reported_stray_quote:
            self._has_reported_stray_quote = True
            location = self._format_location(line_index)
            log.info("%s has an unpaired double quote, which is read as text.", location)

    def _split_unquoted(self, lines: list[str]) -> tuple[list[Row], list[int]] | None:
        """Like `_split_rows`, with literal quotes. None unless each line is a full-width row."""
        starts = [index for index, line in enumerate(lines) if line.strip()]
        rows: list[Row] = [lines[index].rstrip("\r\n").split(self._delimiter) for index in starts]
        is_first_chunk = self._chunks.is_first
        if is_first_chunk and self._header not in rows:
            return None
        table_rows = rows[rows.index(self._header) :] if is_first_chunk else rows
        is_regular = table_rows and all(has_width(row, self._width) for row in table_rows)
        return (rows, [*starts, len(lines)]) if is_regular else None

    def _format_location(self, line_index: int) -> str:
        return f"{self._chunks.name} line {self._chunks.line_number + line_index}"
