"""Read each row's labels from the label columns of a table."""

import logging
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple

import polars as pl

from classmark.core.data import targets
from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.io.tables import label_cells
from classmark.io.tables.column_names import FILLED_COLUMN
from classmark.io.tables.column_selection import find_column, list_repeated_columns
from classmark.io.tables.filled_column import match_markers
from classmark.io.tables.label_parsing import (
    RowLabels,
    normalize_number,
    validate_labels_are_not_lists,
)
from classmark.io.tables.table import Table, format_cell, format_column

_TRUE_FLAGS = frozenset(("1", "true", "yes", "y", "x", "✓", "✔"))
_FALSE_FLAGS = frozenset(("0", "false", "no", "n"))
_MAX_RUN_PROBABILITY = 0.001
_MIN_INDEPENDENT_ROWS = 10
_MAX_DISTINCT_CELLS = 1.25 * targets.MAX_CLASSES  # some may be spelling variants

log = logging.getLogger(__name__)


class LabelFormat(NamedTuple):
    """How label cells are parsed."""

    separator: str | None = None
    is_exact: bool = False
    """Strings are not decoded as lists, and every empty list means that no class applies."""
    class_names: Collection[str] = ()
    """A trained model's classes. A cell that equals one is never decoded as a list."""


class ParsedLabels(NamedTuple):
    """The labels of each row of a table."""

    rows: list[RowLabels]
    is_multi_label: bool


def read_labels(table: Table, names: Sequence[str], label_format: LabelFormat) -> ParsedLabels:
    """Return the labels in the columns `names` of `table`, and in any repeats of those columns.

    Several `names` that contain only flags, such as 0 and 1, are one class each.
    """
    all_names = [repeat for name in names for repeat in list_repeated_columns(table, name)]
    columns = [_parse_column(table, name, label_format) for name in dict.fromkeys(all_names)]
    if len(columns) == 1:
        return columns[0]
    column_rows = [column.rows for column in columns]
    if len(names) == 1 and _are_independent(column_rows):
        message = "%s: only the first of %s is the label, since they have no class in common."
        log.warning(message, table.source, format_names(all_names))
        return columns[0]
    if len(names) == len(columns) and all(map(is_flag_column, column_rows)):
        column_rows = list(map(_convert_flags, names, column_rows))
    elif len(names) == len(columns) and not label_format.is_exact:
        _validate_flags_are_not_mixed(names, column_rows, label_format.class_names)
    return ParsedLabels(list(map(_merge_cells, zip(*column_rows, strict=True))), True)


def is_flag_column(rows: Sequence[RowLabels]) -> bool:
    """Return whether every label in `rows` is a flag such as 1, 0, yes or no."""
    return all(map(_is_flag, _collect_labels(rows)))


def _collect_labels(rows: Sequence[RowLabels]) -> set[str]:
    return {label for row in set(rows) for label in row or ()}


def _is_flag(label: str) -> bool:
    return _normalize_flag(label) in _TRUE_FLAGS | _FALSE_FLAGS


def _are_independent(column_rows: Sequence[Sequence[RowLabels]]) -> bool:
    """Return whether repeated columns are full and disjoint, as a name and its code are."""
    is_full = all(len(rows) >= _MIN_INDEPENDENT_ROWS and all(rows) for rows in column_rows)
    first_labels, *other_labels = map(_collect_labels, column_rows)
    return is_full and len(first_labels) > 1 and all(map(first_labels.isdisjoint, other_labels))


def _validate_flags_are_not_mixed(
    names: Sequence[str], column_rows: Sequence[Sequence[RowLabels]], class_names: Collection[str]
) -> None:
    """Reject a column of flags beside one with other values: 0 and 1 would become classes."""
    labels = dict(zip(names, map(_collect_labels, column_rows), strict=True))
    values = {name: sorted(x for x in labels[name] if not _is_flag(x)) for name in names}
    flag_names = [x for x in names if not values[x] and labels[x].difference(class_names)]
    if flag_names:
        name = next(name for name in names if values[name])
        raise DataError(
            f"Column {flag_names[0]!r} has flags such as 1 and 0, but {name!r} has "
            f"{format_names(values[name][:3])}. For one class per column, replace those values "
            "with flags. To make a class of each value, add --exact-labels."
        )


def _normalize_flag(label: str) -> str:
    return normalize_number(label.strip().lower())


def _convert_flags(class_name: str, rows: Sequence[RowLabels]) -> list[RowLabels]:
    true_rows = {row for row in set(rows) if row and _normalize_flag(row[0]) in _TRUE_FLAGS}
    return [row and ((class_name,) if row in true_rows else ()) for row in rows]


def _merge_cells(cells: Sequence[RowLabels]) -> RowLabels:
    if all(cell is None for cell in cells):
        return None
    return tuple(dict.fromkeys(label for cell in cells for label in cell or ()))


def _parse_column(table: Table, name: str, label_format: LabelFormat) -> ParsedLabels:
    column = table.frame[name]
    values, indices = _decode_column(column, label_format)
    has_lists = any(isinstance(value, list | dict) for value in values)
    if is_multi_hot := has_lists and targets.is_multi_hot(values):
        log.info("Column %r has lists of 0 and 1: each index, from 0, is a class.", name)
        values = [value and [index for index, flag in enumerate(value) if flag] for value in values]
    separator = label_format.separator
    if not (separator or label_format.is_exact) and (format_separator := table.label_separator):
        cells = {value for value in values if isinstance(value, str) and format_separator in value}
        separator = format_separator if cells.difference(label_format.class_names) else None
    parsed_values = [_parse_value(value, name, separator) for value in values]
    rows = [parsed_values[index] for index in indices]
    _clear_filled_cells(table, column, rows)
    if has_lists and not (label_format.separator or label_format.is_exact):
        is_list = [isinstance(values[index], list | dict) for index in indices]
        _validate_cells_are_split(rows, is_list, label_format.class_names, name)
    if has_lists and not is_multi_hot and not label_format.is_exact:
        _clear_trailing_empty_lists(rows, table.source)
    # A string such as "['a']" is multi-label only if some row does not have exactly one label.
    has_native_lists = has_lists and _is_nested(column) and list in set(map(type, values))
    is_multi_label = has_native_lists or is_multi_hot or bool(separator)
    is_multi_label |= has_lists and any(row is not None and len(row) != 1 for row in rows)
    return ParsedLabels(rows, is_multi_label)


def _validate_cells_are_split(
    rows: Sequence[RowLabels], is_list: Sequence[bool], class_names: Collection[str], name: str
) -> None:
    """Reject a cell such as `a|b` in the column `name`, where the `is_list` rows have lists."""
    classes = _collect_labels(list(compress(rows, is_list))).union(class_names)
    labels = _collect_labels(rows) - classes
    # Beside lists, "|" separates labels even if none of them occurs alone.
    classes.update(part for label in labels if "|" in label for part in label.split("|"))
    validate_labels_are_not_lists(labels, classes, name)


def _is_nested(column: pl.Series) -> bool:
    return column.dtype == pl.Object or column.dtype.is_nested()


def _decode_column(column: pl.Series, label_format: LabelFormat) -> tuple[list[Any], Sequence[int]]:
    """Return the decoded values of `column` (None if blank), and each row's index in them."""
    if _is_nested(column):
        return column.to_list(), range(len(column))
    distinct_cells = (cells := format_column(column)).unique(maintain_order=True).to_list()
    decoded = {}
    if not label_format.is_exact and cells.str.contains(r"[\]})>]\s*$").any():
        class_names = set(label_format.class_names)
        decoded = label_cells.decode_cells([x for x in distinct_cells if x not in class_names])
    if not (label_format.separator or decoded) and len(distinct_cells) > _MAX_DISTINCT_CELLS:
        raise targets.build_class_limit_error(distinct_cells)  # too many even after merging
    values = [decoded.get(cell, cell if cell.strip() else None) for cell in distinct_cells]
    indices = {cell: index for index, cell in enumerate(distinct_cells)}
    return values, list(map(indices.__getitem__, cells.to_list()))


def _parse_value(value: Any, column_name: str, separator: str | None) -> RowLabels:
    if isinstance(value, list | dict):
        if (labels := label_cells.extract_labels(value)) is None:
            raise DataError(
                f"Column {column_name!r} has objects such as {format_names([format_cell(value)])}, "
                "not labels. Specify another column, or a dotted path in JSON, with --label."
            )
        return tuple(labels)
    text = format_cell(value)
    parts = map(str.strip, text.split(separator)) if separator else [text]
    return tuple(part for part in parts if part.strip()) or None


def _clear_filled_cells(table: Table, column: pl.Series, rows: list[RowLabels]) -> None:
    """Set to None each of `rows` whose cell in `column` was written by `predict --fill`."""
    if not (marker_name := find_column(table, FILLED_COLUMN)):
        return
    is_filled = match_markers(format_column(column), format_column(table.frame[marker_name]))
    for index in is_filled.arg_true():
        rows[index] = None
    if filled_count := int(is_filled.sum()):
        message = "%s: no label in %s where %r still equals %r, which `predict --fill` wrote."
        log.info(message, table.source, format_count(filled_count, "row"), column.name, marker_name)


def _clear_trailing_empty_lists(rows: list[RowLabels], source: str) -> None:
    """Set a final run of empty `rows` to None, unless earlier rows are as often empty.

    Annotation tools export an empty list for each row that has not been annotated yet.
    """
    start = len(rows)
    while start and not rows[start - 1]:
        start -= 1
    run_length, earlier_rows = rows[start:].count(()), [x for x in rows[:start] if x is not None]
    empty_rate = earlier_rows.count(()) / max(len(earlier_rows), 1)
    if run_length and empty_rate**run_length < _MAX_RUN_PROBABILITY:
        rows[start:] = [None] * (len(rows) - start)
        message = (
            "%s ends in %s with an empty list, counted as having no label. "
            "With --exact-labels, an empty list means that no class applies."
        )
        log.info(message, source, format_count(run_length, "row"))
