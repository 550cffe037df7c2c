"""Inspect an XLSX sheet, and rewrite it if Calamine would read it with unbounded memory.

Calamine allocates the bounding rectangle of all cells, and copies a shared string for each use.
It ignores number formats, so the cells with zero padding are also found here.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

from lxml import etree

from classmark.core.errors import DataError
from classmark.io.formats.workbook_package import (
    CellRange,
    Element,
    Package,
    RowStream,
    format_column_letters,
    get_row_index,
    iter_cells,
    parse_column,
)
from classmark.io.formats.workbook_padding import read_padding_formats

# Limits on the text of a sheet, counting a shared string at each use.
MAX_TEXT_BYTES = 1_000_000_000
MIN_TEXT_LIMIT_BYTES, MAX_TEXT_EXPANSION = 100_000_000, 20

_SCAN_CHUNK_BYTES, _MAX_TAG_BYTES = 4_000_000, 1000
_COLUMN_LETTERS = re.compile(rb"""r=["']([A-Z]{1,3})\d""")
_ROW_NUMBER = re.compile(rb"""r=["'][A-Z]*(\d{1,9})""")
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[\s/>]")


PaddedCell = tuple[int, int, list[str]]
"""A cell's row index, column index and format tokens."""


class CompactSheet(NamedTuple):
    """A copy of a workbook in which one sheet has no empty row or column."""

    content: bytes
    row_indices: list[int]
    """The original index of each row."""
    column_indices: list[int]
    """The original index of each column; they are in order of first use."""
    merged_ranges: list[CellRange]
    """In original indices, as are `padded_cells`."""
    padded_cells: list[PaddedCell]


class SheetCompactor:
    """Inspects and rewrites the sheets of `package`, whose name in messages is `source`."""

    def __init__(self, package: Package, source: str) -> None:
        self._package, self._source = package, source
        self._sheet_parts = package.list_sheet_parts()
        self._padding_formats = read_padding_formats(package)
        part = package.find_related_part(package.workbook_part, "sharedStrings")
        xml = package.archive.read(part) if part else b""
        offsets = [*(match.start() for match in _SHARED_STRING_START.finditer(xml)), len(xml)]
        self._string_sizes = [end - start for start, end in pairwise(offsets)]
        unpacked_bytes = sum(member.file_size for member in package.archive.infolist())
        text_limit = max(MIN_TEXT_LIMIT_BYTES, MAX_TEXT_EXPANSION * unpacked_bytes)
        self._max_text_bytes = min(text_limit, MAX_TEXT_BYTES)
        self.max_cell_count = 10_000_000 + unpacked_bytes
        """The limit on rows times columns."""

    def inspect_sheet(self, sheet_name: str) -> list[PaddedCell] | None:
        """Return the padded cells of `sheet_name`, or None if it needs `compact_sheet`.

        This is a conservative regex scan, several times as fast as parsing.
        """
        if not (part := self._sheet_parts.get(sheet_name)):
            return []
        style_ids = "|".join(self._padding_formats)
        any_padding = re.compile(rf"""s=(?<=\ss=)["'](?:{style_ids})["']""".encode())
        usual_padding = re.compile(rf'c r="([A-Z]+)(\d+)" s="({style_ids})"'.encode())
        padded_cells: list[PaddedCell] = []
        row_count, column_count, string_count = 0, 16, 0
        with self._package.archive.open(part) as file:
            for chunk in _iter_chunks(file):
                matches = usual_padding.findall(chunk) if style_ids else []
                if style_ids and len(matches) != len(any_padding.findall(chunk)):
                    return None
                for letters, number, style in matches:
                    tokens = self._padding_formats[style.decode()]
                    padded_cells.append((int(number) - 1, parse_column(letters.decode()), tokens))
                row_count = max([row_count, *map(int, set(_ROW_NUMBER.findall(chunk)))])
                for letters in set(_COLUMN_LETTERS.findall(chunk)):
                    column_count = max(column_count, parse_column(letters.decode()) + 1)
                string_count += chunk.count(b'"s"') + chunk.count(b"'s'")
            is_sparse = row_count * column_count > 1_000_000 + file.tell() // 4
        max_text_bytes = string_count * max(self._string_sizes, default=0)
        return None if is_sparse or max_text_bytes > self._max_text_bytes else padded_cells

    def compact_sheet(self, sheet_name: str, row_limit: int | None) -> CompactSheet:
        """Return a copy with the first `row_limit` (or all) non-empty rows of `sheet_name`.

        Raises `DataError` if the sheet has too much text.
        """
        archive, sheet_part = self._package.archive, self._sheet_parts[sheet_name]
        row_indices: list[int] = []
        column_letters: dict[int, str] = {}
        padded_cells: list[PaddedCell] = []
        merged_ranges, text_bytes = [], 0
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy, archive.open(sheet_part) as file:
            for name in set(archive.namelist()) - set(self._sheet_parts.values()):
                if name.lower().endswith((".xml", ".rels")):
                    copy.writestr(name, archive.read(name))
            with copy.open(sheet_part, "w", force_zip64=True) as output:
                output.write(b"<worksheet><sheetData>")
                for batch in (stream := RowStream(file)).iter_batches():
                    for row in list(batch):
                        if row_limit is None or len(row_indices) < row_limit:
                            padded_cells += self._list_padded_cells(row)
                            text_bytes += self._compact_row(row, row_indices, column_letters)
                        else:
                            batch.remove(row)
                    self._validate_text_size(text_bytes)
                    batch.tag = "rows"  # Calamine ignores the wrapper, which declares namespaces
                    output.write(etree.tostring(batch, encoding="utf-8"))
                    if len(row_indices) == row_limit:
                        break
                else:
                    merged_ranges = list_merged_ranges(stream.root)
                output.write(b"</sheetData></worksheet>")
        content, column_indices = buffer.getvalue(), list(column_letters)
        return CompactSheet(content, row_indices, column_indices, merged_ranges, padded_cells)

    def _list_padded_cells(self, row: Element) -> list[PaddedCell]:
        return [
            (get_row_index(row), index, tokens)
            for index, cell in (iter_cells(row) if self._padding_formats else ())
            if (tokens := self._padding_formats.get(cell.get("s")))
        ]

    def _compact_row(self, row: Element, row_indices: list[int], letters: dict[int, str]) -> int:
        """Renumber the cells of `row`, and return the size of its shared strings.

        The original indices are added to `row_indices` and to the keys of `letters`.
        """
        row_number, text_bytes, is_empty = str(len(row_indices) + 1), 0, True
        for index, cell in list(iter_cells(row)):
            if not len(cell):
                row.remove(cell)
                continue
            if index not in letters:
                letters[index] = format_column_letters(len(letters))
            cell.set("r", letters[index] + row_number)
            is_empty = False
            if cell.get("t") == "s" and (string_id := cell[-1].text):
                text_bytes += self._string_sizes[int(string_id)]
        if is_empty:
            row.getparent().remove(row)
        else:
            row_indices.append(get_row_index(row))
            row.set("r", row_number)
        return text_bytes

    def _validate_text_size(self, text_bytes: int) -> None:
        if text_bytes > self._max_text_bytes:
            raise DataError(
                f"{self._source} repeats long texts that expand to more than "
                f"{self._max_text_bytes // 1_000_000:,} MB. Save it as CSV or Parquet."
            )


def _iter_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the XML in `file` in chunks that do not split a tag."""
    remainder = b""
    while content := file.read(_SCAN_CHUNK_BYTES):
        chunk = remainder + content
        end = chunk.rfind(b"<", -_MAX_TAG_BYTES)
        chunk, remainder = (chunk, b"") if end < 0 else (chunk[:end], chunk[end:])
        yield chunk


def list_merged_ranges(sheet: Element) -> list[CellRange]:
    """Return the merged ranges of the worksheet element `sheet`."""
    references = (merge.get("ref", "") for merge in sheet.iterfind("{*}mergeCells/{*}mergeCell"))
    return list(filter(None, map(CellRange.parse_reference, references)))
