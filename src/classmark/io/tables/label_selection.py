"""Select the label columns of a table."""

import logging
import re
import shlex
from collections.abc import Collection, Sequence

import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.tables import column_content, column_names, label_cells
from classmark.io.tables.column_content import sample_cells
from classmark.io.tables.column_names import filter_names, is_output_name
from classmark.io.tables.column_selection import (
    build_column_error,
    find_column,
    list_candidates,
    list_repeated_columns,
    require_column,
)
from classmark.io.tables.label_columns import is_flag_column
from classmark.io.tables.label_parsing import normalize_label
from classmark.io.tables.read_options import ColumnOptions
from classmark.io.tables.table import Table

NO_LABELS_HINT = (
    "To start without labels, run `classmark label`, or name the classes with `train --classes`."
)
_ITEM_END_PATTERN = re.compile(r"[|;,\n]|(?<=\S)>(?!\S)")  # the latter ends a `<URI>`

log = logging.getLogger(__name__)


def select_label_columns(table: Table, options: ColumnOptions) -> list[str]:
    """Return the names of the label columns of `table`, without their repeats.

    The precedence is `options.labels`, `options.trained_labels`, standard names, then the
    only categorical column.
    """
    names, trained_names = options.labels, options.trained_labels
    if not names and any(find_column(table, x) and not is_output_name(x) for x in trained_names):
        names = trained_names
    if names:
        return list(dict.fromkeys(require_column(table, name, "--label") for name in names))
    candidates = _list_label_candidates(table, options)
    names = tuple(_find_standard_columns(table, candidates) or _find_categories(table, candidates))
    if set(names) <= set(table.descriptive_columns):
        raise _build_no_labels_error(table, candidates)
    if len(names) > 1:
        raise _build_ambiguity_error(table, names)
    return list(names)


def select_optional_label_columns(
    table: Table, options: ColumnOptions, class_names: Collection[str]
) -> list[str]:
    """Return the label columns of a `table` that may have none.

    An unlabelled export has other categorical columns, so a column is inferred only if it has
    `class_names`. Without those, it must be called `label`, or have a standard name and blanks.
    """
    if options.labels:
        return select_label_columns(table, options)
    candidates = _list_label_candidates(table, options)
    standard_names = _find_standard_columns(table, candidates)
    if keys := set(map(normalize_label, class_names)):
        names = [name for name in standard_names if _compute_class_fraction(table, name, keys)]
        # Numbers match by chance, as in a column of priorities.
        if not names and not all(key.isdecimal() for key in keys):
            names = [x for x in candidates if _compute_class_fraction(table, x, keys) >= 0.9]
    else:
        names = filter_names(standard_names, column_names.LABEL_NAME_GROUPS[0]) or [
            name for name in standard_names if len(_list_cells(table, name)) < len(table.frame)
        ]
    if len(names) > 1:
        raise _build_ambiguity_error(table, names)
    for name in () if names else standard_names:
        if len(_list_cells(table, name)):
            message = "%s: column %r is not used as labels, unless --label names it."
            log.warning(message, table.source, name)
    return names


def _list_cells(table: Table, name: str) -> pl.Series:
    """Return the non-blank cells of the column `name`."""
    cells = column_content.format_text_column(table.frame[name]).str.strip_chars()
    return cells.filter(cells != "")


def _compute_class_fraction(table: Table, name: str, keys: set[str]) -> float:
    """Return the fraction of the non-blank cells of `name` that are `keys`, or lists of them."""
    cells = column_content.sample_column(_list_cells(table, name)).str.head(300).to_list()
    first_items = (_ITEM_END_PATTERN.split(cell, maxsplit=1)[0].strip("[]<'\" ") for cell in cells)
    pairs = zip(cells, first_items, strict=True)
    return sum(not keys.isdisjoint(map(normalize_label, x)) for x in pairs) / max(len(cells), 1)


def _list_label_candidates(table: Table, options: ColumnOptions) -> list[str]:
    text_columns = {find_column(table, name) for name in (*options.text, *options.trained_text)}
    return [name for name in list_candidates(table, options) if name not in text_columns]


def _find_standard_columns(table: Table, candidates: Sequence[str]) -> list[str]:
    for name_group in column_names.LABEL_NAME_GROUPS:
        names = filter_names(candidates, name_group)
        subjects = filter_names(names, column_names.SUBJECT_NAMES)
        names = [x for x in names if x not in subjects or _is_label_subject(table, x, candidates)]
        if names and names == subjects:
            return [*names, *_find_subject_alternatives(table, names[0], candidates)]
        if names:
            return names
    nested_names = [x for x in table.derived_columns if not x.startswith("predictions.")]
    for name_group in column_names.LABEL_NAME_GROUPS:
        names = [x for x in nested_names if column_names.get_leaf_key(x) in name_group]
        if names := [x for x in names if x in candidates and _is_category_column(table, x)]:
            return names
    return []


def _is_label_subject(table: Table, name: str, candidates: Sequence[str]) -> bool:
    """Return whether the column `name` has subject classes rather than e-mail subject lines."""
    cells = sample_cells(table.frame[name])
    if column_content.is_free_text(cells):
        return False
    is_class_table = len(candidates) == 2 and not filter_names(candidates, ("body", "message"))
    return is_class_table or _is_category_column(table, name)


def _find_subject_alternatives(table: Table, name: str, candidates: Sequence[str]) -> list[str]:
    """Return the columns that are as likely to be the label as the subject column `name`."""
    others = [other for other in candidates if other != name]
    if not column_content.has_long_tail(sample_cells(table.frame[name])):
        others = filter_names(others, column_names.QUEUE_NAMES)
    return [
        x for x in _find_categories(table, others) if x not in list_repeated_columns(table, name)
    ]


def _find_categories(table: Table, candidates: Sequence[str]) -> list[str]:
    """Return the `candidates` with short values that repeat, preferring whole cells to lists."""
    names = [name for name in candidates if not _is_named_as_text(table, name)]
    names = [name for name in names if _is_category_column(table, name)]
    names = [
        x for x in names if column_content.is_categorical(sample_cells(table.frame[x]))
    ] or names
    dependents = {x for name in names for x in list_repeated_columns(table, name)[1:]}
    dependents |= {x for x in table.derived_columns if x.rpartition(".")[0] in names}
    return [name for name in names if name not in dependents]


def _is_named_as_text(table: Table, name: str) -> bool:
    key = column_names.get_leaf_key(name)
    if key == "note":  # in French and German, it is a grade
        return sample_cells(table.frame[name]).str.contains(r"\p{L}").any()
    return key in column_names.TEXT_NAMES + column_names.NOTE_NAMES + column_names.SUBJECT_NAMES


def _is_category_column(table: Table, name: str) -> bool:
    """Return whether the cells of `name`, or the items of its lists, repeat and are not dates."""
    column = table.frame[name]
    if column.dtype.is_temporal() or column_names.is_date_name(name):
        return False
    if column.dtype == pl.Object or column.dtype.is_nested():
        values = column_content.sample_column(column).to_list()
    else:
        decoded = label_cells.decode_cells(set(cells := sample_cells(column).to_list()))
        values = [decoded.get(cell, cell) for cell in cells]
    labels = pl.Series(label_cells.extract_labels(values) or [], dtype=pl.String)
    return column_content.is_categorical(labels) and not column_content.contains_dates(labels)


def _build_no_labels_error(table: Table, candidates: Sequence[str]) -> DataError:
    """Return the error, with the option for the only categorical column, such as a year."""
    message = str(build_column_error(table, "no labels found", "--label"))
    names = [x for x in candidates if column_content.is_categorical(sample_cells(table.frame[x]))]
    if len(names) == 1:
        message += f" If {names[0]!r} is the label, add --label {shlex.quote(names[0])}."
    return DataError(f"{message} {NO_LABELS_HINT}")


def _build_ambiguity_error(table: Table, names: Sequence[str]) -> DataError:
    error = build_column_error(table, f"any of {format_names(names)} could be the label", "--label")
    rows = {name: [(cell,) for cell in sample_cells(table.frame[name])] for name in names}
    flag_names = [name for name in names if rows[name] and is_flag_column(rows[name])]
    if len(flag_names) < 2:
        return error
    arguments = " ".join(f"--label {shlex.quote(name)}" for name in flag_names[:20])
    return DataError(f"{error} If each column is one class, name them all: {arguments}")
