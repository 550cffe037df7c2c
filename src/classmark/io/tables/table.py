"""`Table`, which every reader returns, and conversions between cells, columns and text."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

TEXT_DTYPES = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class SheetOrigin:
    """The location of a table in an XLSX file. Row and column indices are 0-based."""

    path: Path
    digest: bytes
    """The SHA-256 of the file when it was read."""
    sheet_name: str
    header_row: int | None
    columns: Mapping[str, int]
    """The index in the sheet of each column, by name."""
    last_column: int
    """The table's right edge; notes beyond a blank column do not count."""
    row_count: int


@dataclass(frozen=True)
class Table:
    """The rows of one input, or one batch of them, with their origin."""

    frame: pl.DataFrame
    source: str
    """The input's name in messages."""
    row_numbers: Sequence[int] | np.ndarray | None = None
    """Each row's 1-based line or row number in its file; None means 1, 2, ..."""
    text_column: str | None = None
    """Set by formats in which the user does not name the text column."""
    files: Sequence[Path] | None = None
    """Set if each row represents a document file."""
    status_column: str | None = None
    """Set on results, so that a writer can highlight the rows whose status is not `ok`."""
    written_columns: Sequence[str] = ()
    """Set on results: every column, new or existing, whose values `predict` wrote."""
    is_from_spreadsheet: bool = False
    sheet_origin: SheetOrigin | None = None
    """Set for an XLSX file, so that results can be written into a copy of it."""
    derived_columns: Sequence[str] = ()
    """Computed from nested values, such as `data.text`; selectable, but not output."""
    descriptive_columns: Sequence[str] = ()
    """Filled by the format, such as a reference's `journal`, so never inferred as the label."""
    label_separator: str | None = None
    """Separates several labels in a cell: set by formats with lists, and on multi-label results."""
    expected_row_count: int | None = None
    """The row count of the entire input; an estimate for a text file."""
    schema_may_change: bool = False
    """Later batches may have more columns or different dtypes."""

    @property
    def source_row_numbers(self) -> Sequence[int] | np.ndarray:
        """`row_numbers`, or 1, 2, ... if it is None."""
        return range(1, len(self.frame) + 1) if self.row_numbers is None else self.row_numbers

    @property
    def first_result_index(self) -> int:
        """The index of the `predicted` column, or the column count if there are no results."""
        names = self.frame.columns
        return names.index(self.status_column) - 2 if self.status_column else len(names)

    def format_row_location(self, row_index: int) -> str:
        """Return the document path, or the source and row number, of the row at `row_index`."""
        if self.files:
            return str(self.frame["file"][row_index])
        return f"{self.source} row {self.source_row_numbers[row_index]}"

    def take(self, rows: slice) -> "Table":
        """Return a table of the slice `rows`, with their row numbers and files."""
        row_numbers, files = self.source_row_numbers[rows], self.files and self.files[rows]
        return replace(self, frame=self.frame[rows], row_numbers=row_numbers, files=files)


def build_frame(names: Iterable[str], columns: Iterable[Sequence[Any]]) -> pl.DataFrame:
    """Return a frame of `columns` under `names`, with no coercion: mixed types become `Object`."""
    series = map(_build_series, columns)
    return pl.DataFrame(dict(zip(deduplicate_names(names), series, strict=True)))


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` with the 1-based column number appended to each blank or duplicate one."""
    unique_names: dict[str, None] = {}
    for column_number, name in enumerate(names, 1):
        name = name if name.strip() else f"column_{column_number}"
        while name in unique_names:
            name += f"_{column_number}"
        unique_names[name] = None
    return list(unique_names)


def _build_series(cells: Sequence[Any]) -> pl.Series:
    cell_types = set(map(type, cells)) - {type(None)}
    if cell_types <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if cell_types == {int} and all(cell is None or abs(cell) < 2**63 for cell in cells):
        return pl.Series(cells, dtype=pl.Int64)
    if len(cell_types) == 1 and cell_types <= {float, bool, date, datetime, time}:
        return pl.Series(cells)
    if cell_types == {int, float} and all(cell is None or abs(cell) < 2**53 for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    if cell_types == {list} and all(type(item) is str for cell in cells for item in cell or ()):
        return pl.Series(cells, dtype=pl.List(pl.String))
    return pl.Series(cells, dtype=pl.Object)


def format_cell(cell: Any) -> str:
    """Return `cell` as text: "" if it is missing, and an integral float without its ".0"."""
    if cell is None or cell != cell:  # data frames store a missing value as NaN
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell)


def format_column(column: pl.Series) -> pl.Series:
    """Return `column` as strings, with "" for each missing value."""
    if column.dtype.is_integer() or column.dtype in TEXT_DTYPES:
        return column.cast(pl.String).fill_null("")
    return pl.Series(column.name, map(format_cell, column.to_list()), dtype=pl.String)


def stringify_columns(
    frame: pl.DataFrame, is_supported: Callable[[pl.DataType], bool]
) -> pl.DataFrame:
    """Return `frame` with strings in each column whose dtype fails `is_supported`; nulls stay."""
    for column in frame.get_columns():
        if not is_supported(column.dtype):
            texts = [None if cell is None else format_cell(cell) for cell in column.to_list()]
            frame = frame.with_columns(pl.Series(column.name, texts, pl.String))
    return frame


def find_nonletter_cells(texts: pl.Series) -> pl.Series:
    """Return a superset of the indices of `texts` that are empty or start with a space or a sign.

    This is a prefilter: a comparison is ten times as fast as a regex match.
    """
    return ((texts < "A") | (texts >= "\x80")).arg_true()
