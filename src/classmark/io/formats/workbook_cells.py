"""Read the cell values of a workbook's sheets, with their row and column indices."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, MergedCellsNotSupported

from classmark.core.errors import DataError
from classmark.io.formats.ods_merges import read_vertical_merges
from classmark.io.formats.workbook_compaction import PaddedCell, SheetCompactor
from classmark.io.formats.workbook_package import CellRange, Package
from classmark.io.formats.workbook_padding import format_padded_number

MAX_BLANK_ROW_RUN = 100


class SheetCells(NamedTuple):
    """A sheet's values, without leading or trailing blank rows or long runs of them."""

    rows: list[list[Any]]
    row_indices: list[int]
    """The 0-based index in the sheet of each row."""
    column_indices: Sequence[int]
    """The 0-based index in the sheet of each column, ascending."""


class CellReader:
    """Reads the workbook `content`, named `source` in messages. `package` is set for XLSX."""

    def __init__(self, content: bytes, package: Package | None, source: str) -> None:
        self.workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self._compactor = SheetCompactor(package, source) if package else None
        self._inspect_sheet = cache(self._compactor.inspect_sheet) if self._compactor else None
        self._read_ods_merges = cache(lambda: read_vertical_merges(content))
        self._source = source

    def read_sheet(self, name: str, row_limit: int | None = None) -> SheetCells:
        """Return the cells of the sheet `name`: all, or at least the first `row_limit` rows."""
        row_indices: Sequence[int]
        column_indices: Sequence[int]
        padded_cells = self._inspect_sheet(name) if self._inspect_sheet else []
        if self._compactor and padded_cells is None:
            compact_sheet = self._compactor.compact_sheet(name, row_limit)
            content, row_indices, indices, merges, padded_cells = compact_sheet
            self._validate_cell_count(len(row_indices) * len(indices))
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            cells = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
            order = sorted(range(len(cells[0]) if cells else 0), key=indices.__getitem__)
            column_indices = [indices[index] for index in order]
            if order != sorted(order):
                cells = [[row[index] for index in order] for row in cells]
        else:
            sheet, merges = self._load_sheet(name)
            cells = sheet.to_python(nrows=row_limit, preserve_errors=True, empty_as_none=True)
            top, left = sheet.start or (0, 0)
            row_indices = range(top, top + len(cells))
            column_indices = range(left, left + sheet.width)
        rows = {
            index: [cell if type(cell) is str else _convert_cell(cell) for cell in row]
            for index, row in zip(row_indices, cells, strict=False)
            if any(map(is_filled, row))
        }
        _format_padded_cells(rows, column_indices, padded_cells or [])
        row_indices = _include_blank_rows(sorted(rows))
        self._validate_cell_count(len(row_indices) * len(column_indices))
        all_rows = [rows.get(index) or [None] * len(column_indices) for index in row_indices]
        sheet_cells = SheetCells(all_rows, row_indices, column_indices)
        _fill_merged_cells(sheet_cells, merges)
        return sheet_cells

    def _load_sheet(self, name: str) -> tuple[CalamineSheet, list[CellRange]]:
        """Return the sheet `name` and its merged ranges."""
        try:
            sheet = self.workbook.get_sheet_by_name(name, load_merged_cells=True)
        except MergedCellsNotSupported:  # ODS
            sheet = self.workbook.get_sheet_by_name(name, load_merged_cells=False)
            return sheet, self._read_ods_merges().get(name, [])
        return sheet, [CellRange(*start, *end) for start, end in sheet.merged_cell_ranges]

    def _validate_cell_count(self, cell_count: int) -> None:
        if self._compactor and cell_count > self._compactor.max_cell_count:
            raise DataError(
                f"{self._source} spans too many cells. Delete any cell far outside the table."
            )


def is_filled(cell: Any) -> bool:
    """Return whether `cell` is neither missing nor only white space."""
    return cell is not None and (type(cell) is not str or bool(cell.strip()))


def _convert_cell(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)  # a workbook stores every number as a float
    return cell.value if isinstance(cell, CellError) else cell


def _format_padded_cells(
    rows: dict[int, list[Any]], column_indices: Sequence[int], padded_cells: list[PaddedCell]
) -> None:
    """Replace each non-negative integer of `padded_cells` in `rows` with the text that it shows."""
    offsets = {index: offset for offset, index in enumerate(column_indices)}
    for row_index, column_index, tokens in padded_cells:
        if (row := rows.get(row_index)) and (offset := offsets.get(column_index)) is not None:
            value = row[offset]
            if type(value) is int and value >= 0:
                row[offset] = format_padded_number(value, tokens)


def _include_blank_rows(indices: list[int]) -> list[int]:
    """Return the ascending `indices` with each gap of up to `MAX_BLANK_ROW_RUN` filled."""
    all_indices = indices[:1]
    for previous, index in pairwise(indices):
        is_short_gap = index - previous - 1 <= MAX_BLANK_ROW_RUN
        all_indices += range(previous + 1 if is_short_gap else index, index + 1)
    return all_indices


def _fill_merged_cells(cells: SheetCells, merged_ranges: list[CellRange]) -> None:
    """Copy the value of each vertically merged cell to all of its rows."""
    rows, row_indices, column_indices = cells
    offsets = {index: offset for offset, index in enumerate(column_indices)}
    for top, left, bottom, _ in merged_ranges:
        start, end = bisect_left(row_indices, top), bisect_right(row_indices, bottom)
        if left in offsets and start < end and row_indices[start] == top:
            for row in rows[start + 1 : end]:
                row[offsets[left]] = rows[start][offsets[left]]
