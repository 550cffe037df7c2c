"""Parse the rows of HTML tables incrementally."""

import codecs
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from classmark.core.errors import DataError
from classmark.io.formats.record_stream import RecordStream

MAX_COLUMNS = 1000
_READ_BYTES = 65_536
_LINE_BREAK_TAGS = {"br", "p", "div", "li", "tr"}


class HtmlRow(NamedTuple):
    """The cells of one row, with None for an empty cell, and the index of its table."""

    table_index: int
    cells: list[str | None]


def parse_rows(stream: RecordStream) -> Iterator[HtmlRow]:
    """Yield the non-empty rows of all tables in `stream`."""
    collector, decoder = _RowCollector(stream), codecs.getincrementaldecoder("utf-8")()
    while content := stream.read(_READ_BYTES):
        collector.feed(decoder.decode(content))
        yield from collector.pop_rows()
    collector.close()
    collector.end_row()
    yield from collector.pop_rows()


class _RowCollector(HTMLParser):
    """Collects table rows without building a tree. A table inside a cell is that cell's text."""

    def __init__(self, stream: RecordStream) -> None:
        super().__init__()
        self._stream = stream
        self._rows: list[HtmlRow] = []
        self._cells: list[str | None] = []
        self._text_parts: list[str] | None = None
        """The text of the open cell."""
        self._spans = (1, 1)
        self._merged_cells: dict[int, tuple[int, str | None]] = {}
        """Per column index, the remaining row count and the text of a cell with `rowspan`."""
        self._table_index = self._nesting_depth = 0
        self._has_wide_row = self._is_hidden = False

    def pop_rows(self) -> list[HtmlRow]:
        rows, self._rows = self._rows, []
        return rows

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_hidden = tag in ("script", "style")
        if tag == "table":
            if self._text_parts is not None and (self._has_wide_row or self._cells):
                self._nesting_depth += 1
            else:  # a top-level table, or one inside a single-column layout table
                self.end_row()
                self._table_index += 1
                self._merged_cells.clear()
        elif tag == "tr" and not self._nesting_depth:
            self.end_row()
        elif tag in ("td", "th") and not self._nesting_depth:
            self._end_cell()
            attributes = dict(attrs)
            self._text_parts = []
            self._spans = _parse_span(attributes, "colspan"), _parse_span(attributes, "rowspan")
        elif self._text_parts is not None and tag in (*_LINE_BREAK_TAGS, "td", "th"):
            self._text_parts.append("\n" if tag in _LINE_BREAK_TAGS else " ")

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        if self._nesting_depth:
            self._nesting_depth -= tag == "table"
        elif tag in ("td", "th"):
            self._end_cell()
        elif tag in ("tr", "table"):
            self.end_row()
        if self._text_parts is not None and tag in ("p", "div", "table"):
            self._text_parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self._text_parts is not None and not self._is_hidden:
            self._text_parts.append(data.replace("\n", " "))

    def end_row(self) -> None:
        self._end_cell()
        if self._cells:
            self._append_merged_cells()
            self._has_wide_row |= len(self._cells) > 1
            if any(self._cells):
                self._rows.append(HtmlRow(self._table_index, self._cells))
            self._cells = []
            self._stream.end_record()

    def _end_cell(self) -> None:
        if self._text_parts is None:
            return
        lines = (" ".join(line.split()) for line in "".join(self._text_parts).split("\n"))
        text, self._text_parts = "\n".join(filter(None, lines)) or None, None
        self._append_merged_cells()
        column_span, row_span = self._spans
        if len(self._cells) + column_span > MAX_COLUMNS:
            name = self._stream.source_name
            raise DataError(f"{name} has a row of over {MAX_COLUMNS:,} cells, the limit.")
        for cell in (text, *[None] * (column_span - 1)):
            if row_span > 1:
                self._merged_cells[len(self._cells)] = row_span - 1, cell
            self._cells.append(cell)

    def _append_merged_cells(self) -> None:
        while merged_cell := self._merged_cells.pop(len(self._cells), None):
            row_count, text = merged_cell
            if row_count > 1:
                self._merged_cells[len(self._cells)] = row_count - 1, text
            self._stream.add_record_bytes(len(text or ""))
            self._cells.append(text)


def _parse_span(attributes: dict[str, str | None], name: str) -> int:
    digits = re.match(r"\s*([1-9][0-9]{0,6})", attributes.get(name) or "")
    return int(digits[1]) if digits else 1
