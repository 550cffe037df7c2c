"""Identify the column that `predict --fill` wrote, and the corrections typed into it."""

import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.io.tables.column_names import FILLED_COLUMN, is_output_name
from classmark.io.tables.column_selection import find_column
from classmark.io.tables.label_parsing import normalize_number, unescape_label
from classmark.io.tables.table import Table, format_column


def find_filled_column(table: Table) -> str | None:
    """Return the column of `table` that equals `FILLED_COLUMN` in most marked rows, or None."""
    if not (marker_name := find_column(table, FILLED_COLUMN)):
        return None
    markers = format_column(table.frame[marker_name])
    is_marked = markers != ""
    match_counts = {
        column.name: ((format_column(column) == markers) & is_marked).sum()
        for column in table.frame
        if not is_output_name(column.name) or column.name == "status"
    }
    name = max(match_counts, key=match_counts.__getitem__, default=None)
    return name if name and 2 * match_counts[name] > is_marked.sum() else None


def find_different_cells(first: pl.Series, second: pl.Series) -> list[int]:
    """Return the indices at which `first` is not blank and is another label than `second`."""
    indices = ((first.str.strip_chars() != "") & (first != second)).arg_true()
    cells = zip(indices, first.gather(indices), second.gather(indices), strict=True)
    return [i for i, x, y in cells if _normalize_cell(x) != _normalize_cell(y)]


def match_markers(cells: pl.Series, markers: pl.Series) -> pl.Series:
    """Return whether each of `cells` still has the prediction that `markers` recorded for it."""
    return (markers.str.strip_chars() != "").scatter(find_different_cells(markers, cells), False)


def _normalize_cell(cell: str) -> str:
    """Undo what saving may change in one column only: escapes, "1.0" and a Boolean's case."""
    text = normalize_number(unescape_label(cell))
    return text.lower() if text.lower() in ("true", "false") else text


def validate_no_unused_corrections(table: Table, label_name: str) -> None:
    """Raise `DataError` if the filled column has a person's labels that `label_name` lacks."""
    if (name := find_filled_column(table)) is None or name == label_name:
        return
    cells, labels, markers = (
        format_column(table.frame[find_column(table, x) or x])
        for x in (name, label_name, FILLED_COLUMN)
    )
    if rows := {*find_different_cells(cells, markers)} & {*find_different_cells(cells, labels)}:
        raise DataError(
            f"Columns {name!r} and {label_name!r} have different labels in "
            f"{format_count(len(rows), 'row')}, first in {table.format_row_location(min(rows))}. "
            "Name the one with your corrections with --label."
        )
