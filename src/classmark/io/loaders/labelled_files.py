"""Load labelled rows from files, for training or evaluation."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.schema import Schema
from classmark.core.errors import DataError, UsageError
from classmark.core.formatting import format_count, format_names
from classmark.io.formats.registry import read_table
from classmark.io.loaders.class_matching import ClassMatcher
from classmark.io.loaders.labelled_table import LabelledTable, read_labelled_table
from classmark.io.loaders.row_replacement import resolve_duplicate_ids
from classmark.io.tables import column_selection, feature_columns, label_columns, label_parsing
from classmark.io.tables.column_names import is_output_name
from classmark.io.tables.column_selection import find_column, join_text_columns, require_column
from classmark.io.tables.date_parsing import parse_dates
from classmark.io.tables.filled_column import validate_no_unused_corrections
from classmark.io.tables.label_selection import NO_LABELS_HINT
from classmark.io.tables.read_options import ColumnOptions, ReadOptions, SourceOptions, to_names
from classmark.io.tables.table import Table, format_cell, format_column

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledInput:
    """The rows of `tables`, concatenated in order, with their texts and labels."""

    texts: pl.DataFrame
    labels: list[Any]
    """Per row: a label, a list of labels, or None if it is unlabelled."""
    schema: Schema
    tables: Sequence[Table]
    metadata_cells: Mapping[str, np.ndarray]
    labels_are_predictions: bool
    replaced_mask: np.ndarray | None = None
    """True for each row that is skipped because another row has the same ID."""

    def validate_has_labels(self) -> None:
        """Raise `DataError` if no row has a label."""
        if all(label is None for label in self.labels):
            names = format_names(self.schema.label_columns)
            source = self.tables[0].source
            raise DataError(f"{source}: no labels found in {names}. {NO_LABELS_HINT}")

    def to_dataset(self, group: str | None = None, date: str | None = None) -> Dataset:
        """Return a `Dataset`, with groups and dates from the columns `group` and `date`."""
        groups = None
        if group:
            groups = self.get_column(group, "--group").str.strip_chars().str.to_lowercase()
        dates = parse_dates(self.get_column(date, "--date")) if date else None
        documents = Documents.from_texts(join_text_columns(self.texts), self.metadata_cells)
        dataset = Dataset.from_labelled_documents(
            documents, self.labels, groups, dates, self.replaced_mask
        )
        return replace(dataset, labels_are_predictions=self.labels_are_predictions)

    def get_column(self, name: str, option_name: str) -> pl.Series:
        """Return the column `name` of all tables as strings. An error suggests `option_name`."""
        return _concatenate_column(self.tables, name, option_name)

    def list_other_columns(self) -> list[str]:
        """Return the columns common to all tables, except text, label and `predict` output."""
        first_table, used_names = (
            self.tables[0],
            [*self.texts.columns, *self.tables[0].derived_columns],
        )
        for name in self.schema.label_columns:
            used_names += column_selection.list_repeated_columns(first_table, name)
        names = [name for name in first_table.frame.columns if name not in used_names]
        names = [name for name in names if not is_output_name(name)]
        for table in self.tables:
            names = [name for name in names if find_column(table, name) and not table.files]
        return names

    def format_row_location(self, row_index: int) -> str:
        """Return the file and row number of the row at `row_index`, for messages."""
        for table in self.tables:
            if row_index < len(table.frame):
                break
            row_index -= len(table.frame)
        return table.format_row_location(row_index)


def read(
    *paths: str | os.PathLike[str],
    text: str | Sequence[str] = (),
    label: str | Sequence[str] | None = None,
    multi_label: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    exact_labels: bool = False,
    features: str | Sequence[str] = (),
    id: str | None = None,
    levels: str | Sequence[str] = (),
) -> tuple[pl.DataFrame, list[Any]]:
    """Read labelled files as `classmark train` does.

    Column names match in any letter case and spacing. The selected columns, and any merged
    labels, are reported to the logger `classmark`.

    Args:
        *paths: One or more inputs, whose rows are concatenated in order: CSV, TSV, XLSX, XLS,
            ODS, Parquet, JSON, JSON Lines, ARFF or fastText files, directories with one
            subdirectory of documents per class, or "-" for standard input.
        text: The text column or columns, or one column of document paths. By default, all
            columns with standard names such as `title` and `abstract`, or else the only column
            of prose.
        label: The label column. By default, the one with a standard name such as `label` or
            `category`, or else the only column of short values that repeat. Several columns give
            several labels per row: their values, or their names if they contain 0 and 1.
        multi_label: The separator between several labels in a cell, such as "|". Lists need
            none, even if they are written into a cell.
        sheet: A workbook's sheet, by name or by 1-based number as a string. By default, the
            sheet that contains the table.
        encoding: The encoding of text files. By default, it is detected.
        exact_labels: Keep each label as written. By default, labels that differ only in case,
            spacing or a final full stop are merged, spreadsheet errors such as `#N/A` count as
            no label, and a column that seems to contain IDs or unsplit lists is rejected.
        features: Other columns to return with the text, such as features, authors or dates.
        id: A column of row IDs. Only one row per ID is returned, with the last label given to it.
        levels: In place of `label`, the columns of a hierarchy from the top level down. Each
            label is then a path, such as "Physics > Optics".

    Returns:
        A Polars frame of strings, with the text columns and then `features`, and a list with one
        item per row: a string, a list of strings for multi-label data, or None if the row is
        unlabelled. Both can be passed to `Classifier.fit`.

    Raises:
        DataError: If an input is unreadable, malformed or empty, or if a column or sheet is
            missing or ambiguous.
        UsageError: If `paths` is empty or `encoding` is unknown.

    Example:
        >>> texts, labels = classmark.read("papers.xlsx", label="topic")
        >>> model = classmark.Classifier().fit(texts, labels)
    """
    columns = ColumnOptions(
        to_names(text),
        to_names(label),
        to_names(features),
        None,
        multi_label,
        exact_labels,
        id_column=id,
    ).with_levels(levels)
    options = ReadOptions(columns, SourceOptions(sheet, encoding))
    result = read_labelled_files([Path(path) for path in paths], options)
    metadata = result.metadata_cells.items()
    series = (pl.Series(name, cells.tolist(), pl.String) for name, cells in metadata)
    texts = result.texts.with_columns(series)
    if result.replaced_mask is None:
        return texts, result.labels
    indices = np.flatnonzero(~result.replaced_mask)
    return texts[indices], [result.labels[index] for index in indices]


def read_labelled_files(
    paths: Sequence[Path],
    options: ReadOptions,
    schema: Schema | None = None,
    classes: Sequence[Any] = (),
    test_file_count: int = 0,
    labels_are_optional: bool = False,
    matcher: ClassMatcher | None = None,
) -> LabelledInput:
    """Return the concatenated rows of the inputs at `paths`.

    Args:
        paths: Files or directories.
        options: The columns to use, and how to read the files.
        schema: A trained model's schema. If None, the first file determines the columns.
        classes: The known classes, to which labels are matched.
        test_file_count: The number of test files at the end of `paths`. Their rows replace no
            training rows.
        labels_are_optional: Accept inputs without a label column.
        matcher: Replaces the names of classes with their IDs.
    """
    columns, class_names = options.columns, list(map(format_cell, classes))
    separator = columns.label_separator or (schema.label_separator if schema else None)
    aliases = [*class_names, *(matcher.list_aliases() if matcher else ())]
    label_format = label_columns.LabelFormat(separator, columns.exact_labels, aliases)
    infers_label = not (columns.labels or schema)
    files: list[LabelledTable] = []
    for path in paths:
        file_options = options.apply_schema(schema) if schema else options
        table = read_table(path, file_options)
        first_file = files[0] if files else None
        file = read_labelled_table(
            table, file_options, label_format, first_file, labels_are_optional
        )
        files.append(file)
        if infers_label and (label_name := file.schema.label_column) in table.frame.columns:
            validate_no_unused_corrections(table, str(label_name))
        if infers_label and "predicted" in table.frame.columns:
            message = "Column 'predicted' is not trained on. Put corrections in %r."
            log.info(message, file.schema.label_column or "label")
        schema = schema or feature_columns.add_metadata_columns(file.schema, table, columns)
    if not files or schema is None:
        raise UsageError("Specify at least one file or directory to read.")
    tables, texts = [file.table for file in files], _concatenate_texts([x.texts for x in files])
    rows, replaced_mask = [row for file in files for row in file.labels.rows], None
    if columns.id_column:
        ids = _read_ids(tables, columns.id_column, test_file_count)
        has_text = join_text_columns(texts).str.contains(r"\S").to_list()
        rows, replaced_mask = resolve_duplicate_ids(ids, rows, has_text)
        unmatched_ids = [
            key[0]
            for key, row, is_present in zip(ids, rows, has_text, strict=True)
            if key and row is not None and not is_present
        ]
        if unmatched_ids:
            message = "Check: no row with a text has the %r of %s, such as %s."
            label_count = format_count(len(unmatched_ids), "labelled row")
            log.warning(message, columns.id_column, label_count, format_names(unmatched_ids[:3]))
    rows = matcher.match_rows(rows) if matcher else rows
    is_multi_label = any(file.labels.is_multi_label for file in files)
    if not columns.exact_labels:
        label_column = schema.label_column or ""
        if is_multi_label:
            _validate_single_label_files(files, aliases, label_column)
        rows = label_parsing.canonicalize_labels(rows, label_column, classes, is_multi_label)
    labels = [None if row is None else list(row) if is_multi_label else row[0] for row in rows]
    cells = feature_columns.read_metadata_cells(tables, columns, schema)
    schema = replace(schema, label_separator=separator)
    are_predictions = any(file.labels_are_predictions for file in files)
    return LabelledInput(texts, labels, schema, tables, cells, are_predictions, replaced_mask)


def _validate_single_label_files(
    files: Sequence[LabelledTable], class_names: Sequence[str], column_name: str
) -> None:
    """Reject unsplit lists, such as `a|b` in a CSV file of fixes to a JSON file with lists."""
    labels: dict[bool, set[str]] = {False: set(), True: set(class_names)}
    for rows, is_multi_label in (file.labels for file in files):
        labels[is_multi_label].update(label for row in set(rows) for label in row or ())
    label_parsing.validate_labels_are_not_lists(labels[False], labels[True], column_name)


def _concatenate_column(tables: Sequence[Table], name: str, option_name: str) -> pl.Series:
    columns = (table.frame[require_column(table, name, option_name)] for table in tables)
    return pl.concat(format_column(column).alias(name) for column in columns)


def _read_ids(
    tables: Sequence[Table], name: str, test_file_count: int
) -> list[tuple[str, bool] | None]:
    """Return a key per row from the column `name`: None if it is blank, and distinct for tests."""
    test_start = sum(len(table.frame) for table in tables[: len(tables) - test_file_count])
    cells = _concatenate_column(tables, name, "--id").str.strip_chars().to_list()
    keys = map(label_parsing.normalize_number, cells)
    return [(key, index >= test_start) if key else None for index, key in enumerate(keys)]


def _concatenate_texts(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Stack `frames` under the first one's column names, or as one `text` if widths differ."""
    if len({frame.width for frame in frames}) > 1:
        frames = [join_text_columns(frame).to_frame("text") for frame in frames]
    return pl.concat(pl.DataFrame(frame.get_columns(), frames[0].columns) for frame in frames)
