"""`predict --fill`: one column with a person's label or else the `ok` prediction.

`FILLED_COLUMN` repeats each prediction that was written. A cell that still equals it is no
person's label, so training skips it and a later round refreshes it.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from classmark.core.data.targets import is_multi_hot
from classmark.core.errors import DataError, UsageError
from classmark.io.tables.column_names import (
    FILLED_COLUMN,
    OUTPUT_PREFIX,
    is_output_name,
    normalize_column_name,
)
from classmark.io.tables.column_selection import find_column
from classmark.io.tables.filled_column import (
    find_different_cells,
    find_filled_column,
    match_markers,
)
from classmark.io.tables.label_cells import decode_cells
from classmark.io.tables.label_columns import LabelFormat, read_labels
from classmark.io.tables.level_columns import read_level_labels
from classmark.io.tables.table import TEXT_DTYPES, Table, format_cell, format_column
from classmark.models.model import Model
from classmark.models.result_columns import get_label_separator

EMPTY_LIST = "[]"
"""The cell of a row to which no class applies; a blank cell would mean no label."""
_SAMPLE_CELL_COUNT = 100
_BOOLEANS = {"true": True, "false": False}

log = logging.getLogger(__name__)


class ColumnFiller:
    """Fills the column `name` of successive chunks with the predictions of `model`."""

    def __init__(self, model: Model, name: str) -> None:
        key, label_names = normalize_column_name(name), model.schema.label_columns
        if key in ("", "predicted") or (name.startswith(OUTPUT_PREFIX) and is_output_name(name)):
            raise UsageError(f"--fill needs the name of a label column, such as `label`: {name!r}.")
        if len(label_names) > 1 and key in map(normalize_column_name, label_names):
            raise UsageError(
                f"{name!r} is one of the model's {len(label_names)} label columns. "
                "Give --fill the name of a new column, which will have all labels of a row."
            )
        self._name, self._schema = name, model.schema
        self._class_names = list(map(format_cell, model.classes.tolist()))
        self._is_multi_label = model.rule.multi_label
        self._separator = get_label_separator(model)
        self._has_conflict = False
        self._sample_lists: list[Any] = []
        """Cells of the column that are lists, whose notation the new cells follow."""

    def fill_table(self, table: Table, results: pl.DataFrame) -> tuple[Table, pl.Series]:
        """Return `table` with the column filled from `results`, and the new `FILLED_COLUMN`."""
        name = find_column(table, self._name) or self._name
        nulls = pl.Series(name, dtype=pl.String).clear(len(results))
        column = table.frame.get_column(name, default=nulls)
        marker_name = find_column(table, FILLED_COLUMN) or FILLED_COLUMN
        markers = format_column(table.frame.get_column(marker_name, default=nulls))
        cells = format_column(column)
        is_filled = match_markers(cells, markers)
        # The predictions in another filled column would become a person's labels.
        if not is_filled.any() and (other_name := find_filled_column(table)):
            raise DataError(
                f"{table.source}: an earlier --fill wrote the column {other_name!r}, not "
                f"{name!r}. Fill that one again, or delete the column {FILLED_COLUMN}."
            )
        is_writable = is_filled | (cells.str.strip_chars() == "")
        self._sample_lists = self._sample_lists or _sample_lists(column.filter(~is_writable))

        labels = self._read_person_labels(table, name)
        self._warn_about_conflicts(table, name, labels.zip_with(~is_writable, nulls), cells)
        labels = labels.zip_with(is_writable, nulls)
        predictions = format_column(results["predicted"]).replace("", None)
        is_predicted = is_writable & labels.is_null() & (results["status"] == "ok")
        texts = predictions.zip_with(is_predicted, labels).alias(name)
        column = self._write_cells(column, is_filled | texts.is_not_null(), texts)
        markers = format_column(column).zip_with(is_predicted & texts.is_not_null(), nulls)
        frame = table.frame.with_columns(column)
        return replace(table, frame=frame, written_columns=[name]), markers.alias(marker_name)

    def write_labels(self, table: Table, mask: pl.Series, labels: pl.Series) -> Table:
        """Return `table` with a person's `labels` in the column where `mask` is set.

        `labels` are strings as in `predicted`; null clears a cell. A multi-label model's cells
        are written as lists, which training reads with no separator option. The rows' cells in
        `FILLED_COLUMN` are cleared, so that training reads a confirmed prediction as a label.
        """
        name = find_column(table, self._name) or self._name
        column = table.frame.get_column(name, default=labels.clear(len(labels)).alias(name))
        default_lists = [self._class_names] if self._is_multi_label else []
        self._sample_lists = self._sample_lists or _sample_lists(column) or default_lists
        columns = [self._write_cells(column, mask, labels.alias(name))]
        if marker_name := find_column(table, FILLED_COLUMN):
            markers = format_column(table.frame[marker_name]).replace("", None)
            columns.append(markers.zip_with(~mask, markers.clear(len(mask))))
        names = [column.name for column in columns]
        return replace(table, frame=table.frame.with_columns(columns), written_columns=names)

    def _warn_about_conflicts(
        self, table: Table, name: str, labels: pl.Series, cells: pl.Series
    ) -> None:
        """Log the first row whose kept cell in `cells` differs from its own label in `labels`."""
        if not self._has_conflict and (rows := find_different_cells(labels.fill_null(""), cells)):
            self._has_conflict = True
            log.warning(
                "%s: %r keeps %r, but the row is labelled %r. To use that label, clear the cell. "
                "Later rows may differ too.",
                table.format_row_location(rows[0]),
                name,
                cells[rows[0]],
                labels[rows[0]],
            )

    def _read_person_labels(self, table: Table, fill_name: str) -> pl.Series:
        """Return each row's labels in the model's label columns other than `fill_name`, or null."""
        matches = (find_column(table, name) for name in self._schema.label_columns)
        names = [x for x in matches if x and x != fill_name and not x.endswith("predicted")]
        if not names or table.files:  # a directory's `label` column contains any subdirectory name
            return pl.repeat(None, len(table.frame), dtype=pl.String, eager=True)
        if self._is_multi_label or self._schema.label_levels:
            label_format = LabelFormat(self._schema.label_separator, class_names=self._class_names)
            read_columns = read_level_labels if self._schema.label_levels else read_labels
            rows = read_columns(replace(table, frame=table.frame[names]), names, label_format).rows
            labels = pl.Series([self._separator.join(row or ()) for row in rows], dtype=pl.String)
        else:
            labels = format_column(table.frame[names[0]]).str.strip_chars()
        return labels.replace("", None)

    def _write_cells(self, column: pl.Series, mask: pl.Series, texts: pl.Series) -> pl.Series:
        """Return `column` with `texts` where `mask` is set, in the type and notation of its cells.

        The resulting dtype depends only on that of `column`, so it is the same in every chunk.
        """
        if column.dtype in (*TEXT_DTYPES, pl.Null):
            column = column.cast(pl.String)
            if not self._sample_lists or not self._is_multi_label:
                return texts.zip_with(mask, column)
        dtype, convert = self._build_converter(column.dtype)
        values = {text: convert(text) for text in texts.drop_nulls().unique()}
        cells = column.to_list()
        for index, text in zip(mask.arg_true(), texts.filter(mask), strict=True):
            cells[index] = values.get(text)
        return pl.Series(column.name, cells, dtype)

    def _build_converter(self, dtype: pl.DataType) -> tuple[pl.DataType, Callable[[str], Any]]:
        """Return the output dtype for a column of `dtype`, and a function from text to a cell."""
        is_list = isinstance(dtype, pl.List | pl.Array)
        item_dtype = dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype
        classes = _cast_names(self._class_names, item_dtype)
        if dtype != pl.String and (classes is None or (self._is_multi_label and not is_list)):
            dtype, classes = pl.Object(), None
        elif is_list:
            dtype = pl.List(item_dtype)

        def convert_label(label: str) -> Any:
            return label if classes is None or item_dtype == pl.String else classes.get(label)

        def convert_list(text: str) -> Any:
            labels = self._split_labels(text)
            items = list(map(convert_label, labels))
            if is_multi_hot(self._sample_lists) and all(map(str.isdecimal, self._class_names)):
                width = len(self._sample_lists[0])
                items = [int(str(index) in labels) for index in range(width)]
            return format_cell(items) if dtype == pl.String else items

        return dtype, convert_list if is_list or self._sample_lists else convert_label

    def _split_labels(self, text: str) -> list[str]:
        if not self._is_multi_label or text in self._class_names:
            return [text]
        return [] if text == EMPTY_LIST else text.split(self._separator)


def _sample_lists(column: pl.Series) -> list[Any]:
    """Return the lists and dicts among the first cells of `column`, decoding strings."""
    cells = column.head(_SAMPLE_CELL_COUNT).to_list()
    lists = [cell for cell in cells if isinstance(cell, list | dict)]
    return lists or list(decode_cells({x: None for x in cells if isinstance(x, str)}).values())


def _cast_names(names: list[str], dtype: Any) -> dict[str, Any] | None:
    """Return each of `names` as a value of `dtype`, or None if one cannot be represented."""
    if dtype == pl.Boolean:
        values = [_BOOLEANS.get(name.lower()) for name in names]
    elif dtype == pl.String or dtype.is_numeric():
        values = pl.Series(names).cast(dtype, strict=False).to_list()
    else:
        return None
    return None if None in values else dict(zip(names, values, strict=True))
