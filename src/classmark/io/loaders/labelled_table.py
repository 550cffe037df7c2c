"""Read the texts and labels of one table."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from classmark.core.data.schema import Schema
from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.io.loaders import document_columns
from classmark.io.tables import column_selection
from classmark.io.tables.column_names import TextRole, get_text_role, is_output_name
from classmark.io.tables.column_selection import ColumnError, find_column
from classmark.io.tables.label_columns import LabelFormat, ParsedLabels, read_labels
from classmark.io.tables.label_selection import (
    NO_LABELS_HINT,
    select_label_columns,
    select_optional_label_columns,
)
from classmark.io.tables.level_columns import read_level_labels
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import Table, format_column

log = logging.getLogger(__name__)


class LabelledTable(NamedTuple):
    """One input with its texts and labels."""

    table: Table
    texts: pl.DataFrame
    labels: ParsedLabels
    schema: Schema
    labels_are_predictions: bool


def read_labelled_table(
    table: Table,
    options: ReadOptions,
    label_format: LabelFormat,
    first_input: LabelledTable | None,
    labels_are_optional: bool = False,
) -> LabelledTable:
    """Select the columns of `table`, and return its texts and labels.

    Args:
        table: The rows of one input.
        options: The columns to use, and how to read documents.
        label_format: How label cells are parsed.
        first_input: The first input, unless `table` is. With an ID column, a later input needs no
            text: it gets the missing columns of `first_input`, with blank cells.
        labels_are_optional: Accept a table without a label column.
    """
    if table.frame.is_empty():
        raise DataError(f"{table.source} has a header but no rows.")
    if labels_are_optional:
        names = select_optional_label_columns(table, options.columns, label_format.class_names)
    elif table.files and "label" not in table.frame.columns:
        cause = f"{table.source} has no labels. Put the files in one subfolder per class."
        raise DataError(f"{cause} {NO_LABELS_HINT}")
    else:
        names = select_label_columns(table, options.columns)
    if not names:
        texts, file_schema = _read_texts(table, options, Schema())
        labels = ParsedLabels([None] * len(texts), False)
        return LabelledTable(table, texts, labels, file_schema, False)
    label_schema = Schema(
        label_column=names[0],
        other_label_columns=tuple(names[1:]),
        label_levels=options.columns.label_levels,
    )
    read_columns = read_level_labels if label_schema.label_levels else read_labels
    if first_input and options.columns.id_column and not _has_text(table, options, names):
        message = "%s: labels from %s, for the texts with the same %r in other inputs."
        log.info(message, table.source, format_names(names), options.columns.id_column)
        texts, file_schema = first_input.texts.clear(len(table.frame)).fill_null(""), label_schema
        labels = read_columns(table, names, label_format)
        table = _add_blank_columns(table, first_input.table.frame.columns)
    else:
        texts, file_schema = _read_texts(table, options, label_schema)
        labels = read_columns(table, names, label_format)
    label_cells = format_column(table.frame[names[0]])
    if file_schema is not label_schema and not file_schema.whole_documents:
        for row_index in _find_non_data_rows(texts.to_series(), label_cells):
            location = table.format_row_location(row_index)
            log.info("%s is a repeated header or a total, so it has no label.", location)
            labels.rows[row_index] = None
    return LabelledTable(
        table, texts, labels, file_schema, _is_unchecked_output(table, label_cells)
    )


def _has_text(table: Table, options: ReadOptions, label_columns: Sequence[str]) -> bool:
    """Return whether `table` has the texts of earlier inputs; a note on a fix is not a text."""
    columns = options.columns
    try:
        if table.files or document_columns.find_path_column(table, columns):
            return True
        names = column_selection.select_text_columns(table, columns, label_columns)
    except ColumnError:
        return False
    trained_columns = {find_column(table, name) for name in (*columns.text, *columns.trained_text)}
    return any(name in trained_columns or get_text_role(name) != TextRole.NOTE for name in names)


def _add_blank_columns(table: Table, names: Sequence[str]) -> Table:
    columns = [pl.lit("").alias(name) for name in names if not find_column(table, name)]
    return replace(table, frame=table.frame.with_columns(columns))


def _read_texts(table: Table, options: ReadOptions, schema: Schema) -> tuple[pl.DataFrame, Schema]:
    """Return the texts of `table` or of its documents, and `schema` with their origin."""
    label_origin = format_names(schema.label_columns)
    if table.files:
        label_origin = "the subject files" if table.derived_columns else "the subfolders"
    label_clause = f"label from {label_origin}" if schema.label_columns else "no labels"
    path_column = document_columns.find_path_column(table, options.columns)
    if files := document_columns.list_document_paths(table, path_column):
        file_count = format_count(len(files), "file")
        log.info("%s: text from %s; %s.", table.source, file_count, label_clause)
        result = document_columns.read_document_texts(files, options.source, options.execution)
        return result.texts.to_frame(), replace(schema, whole_documents=True)
    names = column_selection.select_text_columns(table, options.columns, schema.label_columns)
    for name in schema.label_columns:
        if name in names:
            raise DataError(f"Column {name!r} cannot be both the text and the label.")
    log.info("%s: text from %s; %s.", table.source, format_names(names), label_clause)
    schema = replace(schema, text_columns=() if table.text_column else tuple(names))
    return column_selection.build_text_frame(table, names), schema


def _find_non_data_rows(texts: pl.Series, labels: pl.Series) -> list[int]:
    """Return the indices of repeated header rows, and of a final row with a total."""
    indices = ((texts == texts.name) & (labels == labels.name)).arg_true().to_list()
    is_count = labels[-1].isdecimal() and (labels == labels[-1]).sum() == 1
    if is_count and texts[-1].strip(" :").lower() in ("", "total", "grand total", "sum", "count"):
        indices.append(len(texts) - 1)
    return indices


def _is_unchecked_output(table: Table, labels: pl.Series) -> bool:
    """Return whether `labels` is `predict`'s output, with under half its cells cleared."""
    prefix, name, _ = labels.name.casefold().replace("ok_path", "predicted").partition("predicted")
    if not (name and is_output_name(labels.name) and find_column(table, f"{prefix}confidence")):
        return False
    if is_unchecked := 2 * (labels != "").sum() > len(labels):
        log.warning(
            "%s: column %r holds classmark's own predictions, so it cannot measure accuracy. "
            "Put the labels that you checked in a column of your own.",
            table.source,
            labels.name,
        )
    return is_unchecked
