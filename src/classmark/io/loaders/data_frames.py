"""Load documents, dates and paths from data frames and two-dimensional arrays."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any

import numpy as np
import polars as pl

from classmark.core.data.documents import Documents
from classmark.core.data.schema import Schema
from classmark.core.data.sequences import is_missing, to_list
from classmark.core.errors import DataError
from classmark.io.tables import column_selection, feature_columns
from classmark.io.tables.date_parsing import parse_dates
from classmark.io.tables.label_columns import LabelFormat
from classmark.io.tables.level_columns import read_level_labels
from classmark.io.tables.read_options import ColumnOptions, to_names
from classmark.io.tables.table import Table, build_frame, format_cell, format_column


def read_frame(
    frame: Any, schema: Schema | None, options: ColumnOptions, labels: Any
) -> tuple[Documents, Schema]:
    """Return the documents in `frame`, and `schema` or, if it is None, a new one.

    `options` selects columns as in a file. A column equal to `labels` is never inferred as text.
    """
    table = convert_frame(frame)
    names = table.frame.columns
    if len(names) != 1 or options.text or len(options.trained_text) > 1:
        label_column = schema.label_column if schema else _find_labels(table, labels)
        names = column_selection.select_text_columns(
            table, options, (*options.labels, *to_names(label_column))
        )
    schema = schema or feature_columns.add_metadata_columns(Schema(tuple(names)), table, options)
    cells = feature_columns.read_metadata_cells([table], options, schema)
    return Documents.from_texts(column_selection.extract_texts(table, names), cells), schema


def read_frame_paths(frame: Any, names: Sequence[str]) -> list[Any]:
    """Return each row's path from the level columns `names` of `frame`, a list of them, or None."""
    table = convert_frame(frame)
    names = [column_selection.require_column(table, name, "--level") for name in names]
    rows, is_multi_label = read_level_labels(table, names, LabelFormat())
    return [row if row is None or is_multi_label else row[0] for row in rows]


def read_array(array: np.ndarray) -> Documents:
    """Return one document per row of the two-dimensional `array`, joining all its columns."""
    table = _build_table([""] * array.shape[1], array.T)
    return Documents.from_texts(column_selection.extract_texts(table, table.frame.columns))


def read_date_cells(dates: Any, frame: Any) -> pl.Series:
    """Return `dates`, a sequence or the name of a column of `frame`, as an unparsed column."""
    if isinstance(dates, str):
        table = convert_frame(frame)
        return table.frame[column_selection.require_column(table, dates, "--date")]
    cells = ["" if is_missing(date) else format_cell(date) for date in to_list(dates, "dates")]
    return pl.Series("dates", cells, pl.String)


def convert_dates(dates: Any, frame: Any) -> np.ndarray:
    """Return `read_date_cells(dates, frame)` as `datetime64[D]`."""
    return parse_dates(format_column(read_date_cells(dates, frame)))


def convert_frame(frame: Any) -> Table:
    """Return the Polars, pandas or Arrow `frame` as a `Table`."""
    if isinstance(frame, pl.DataFrame):
        return Table(frame, column_selection.DATA_FRAME_SOURCE)
    if not hasattr(frame, "columns"):
        raise DataError(f"Expected a data frame, got a {type(frame).__name__}.")
    names = list(getattr(frame, "column_names", frame.columns))
    return _build_table(map(str, names), [frame[name] for name in names])


def _build_table(names: Iterable[str], columns: Iterable[Any]) -> Table:
    cells = [
        [None if not hasattr(cell, "__len__") and is_missing(cell) else cell for cell in column]
        for column in (to_list(column, "texts") for column in columns)
    ]
    return Table(build_frame(names, cells), column_selection.DATA_FRAME_SOURCE)


def _find_labels(table: Table, labels: Any) -> str | None:
    """Return the name of the column whose first 100 cells equal those of `labels`, or None."""
    if not isinstance(labels, Sized):
        return None
    expected = list(map(format_cell, to_list(labels, "labels")[:100]))
    columns = map(format_column, table.frame.head(100))
    return next((column.name for column in columns if column.to_list() == expected), None)
