"""Stream the rows to classify from files and strings, in batches."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from classmark.core.data.schema import Schema
from classmark.core.formatting import format_names
from classmark.core.runtime.progress import ProgressReporter
from classmark.core.text.sanitization import sanitize_text
from classmark.io.formats.registry import read_batches
from classmark.io.loaders.document_columns import find_path_column, list_document_paths
from classmark.io.tables.column_selection import extract_texts, select_text_columns
from classmark.io.tables.feature_columns import read_metadata_cells
from classmark.io.tables.read_options import ColumnOptions, ReadOptions
from classmark.io.tables.schema_unification import SchemaUnifier
from classmark.io.tables.spool import Spool
from classmark.io.tables.table import Table, build_frame

log = logging.getLogger(__name__)


class InputRows(NamedTuple):
    """The model's input for one batch."""

    texts: pl.Series
    files: Sequence[Path | None] | None
    """If set, `texts` are empty and must be read from these documents."""
    metadata_cells: dict[str, np.ndarray]
    """The metadata columns."""
    has_documents: bool
    """Whether any input of the job references documents."""

    def take(self, rows: slice) -> "InputRows":
        """Return the slice `rows` of this batch."""
        cells = {name: column[rows] for name, column in self.metadata_cells.items()}
        files = self.files and self.files[rows]
        return InputRows(self.texts[rows], files, cells, self.has_documents)


class InputBatch(NamedTuple):
    """A batch's original columns, and the model's input."""

    table: Table
    """Has the columns of all inputs. For document files, it has an empty `title` column."""
    rows: InputRows


class _ColumnSelection(NamedTuple):
    """The location of one input's texts, selected from its first batch."""

    text_columns: Sequence[str] = ()
    path_column: str | None = None


def read_input_batches(
    paths: Sequence[Path],
    strings: Sequence[str],
    options: ReadOptions,
    schema: Schema,
    scratch_directory: Path | None = None,
    needs_row_count: bool = False,
) -> Iterator[InputBatch]:
    """Yield the rows of all inputs in order, in batches with the same columns.

    Args:
        paths: Files or directories.
        strings: Literal texts, which follow the files.
        options: The columns to use, and how to read the files.
        schema: The trained model's schema.
        scratch_directory: Where batches are spooled, unless the first one has the final columns.
        needs_row_count: Always spool, so that `Table.expected_rows` is exact from the first batch.
    """
    options = options.apply_schema(schema)

    def build_rows(table: Table, selection: _ColumnSelection, has_documents: bool) -> InputRows:
        files = list_document_paths(table, selection.path_column)
        files = files and [file and file.absolute() for file in files]  # a worker's cwd may differ
        names, row_count = selection.text_columns, len(table.frame)
        texts = extract_texts(table, names) if names else pl.repeat("", row_count, eager=True)
        cells = read_metadata_cells([table], options.columns, schema)
        return InputRows(texts, files, cells, has_documents)

    batches = _read_tables(paths, strings, options, schema)
    first_table, selection = next(batches)
    batches = chain([(first_table, selection)], batches)
    is_single_input = len(paths) + bool(strings) == 1
    if is_single_input and not first_table.schema_may_change and not needs_row_count:
        for table, selection in batches:
            rows = build_rows(table, selection, not selection.text_columns)
            yield InputBatch(_drop_derived_columns(table), rows)
        return
    with closing(Spool[_ColumnSelection](scratch_directory)) as spool:
        unifier, row_count, has_documents = SchemaUnifier(), 0, False
        with ProgressReporter("rows scanned") as progress:
            for table, selection in batches:
                unifier.add_frame(_drop_derived_columns(table).frame)
                spool.add_table(table, selection)
                row_count += len(table.frame)
                has_documents |= not selection.text_columns
                progress.total = table.expected_row_count if len(paths) == 1 else None
                progress.advance(len(table.frame))
        for table, selection in spool.read_tables():
            rows, output = build_rows(table, selection, has_documents), _drop_derived_columns(table)
            frame = unifier.conform_frame(output.frame)
            yield InputBatch(replace(output, frame=frame, expected_row_count=row_count), rows)


def _drop_derived_columns(table: Table) -> Table:
    return replace(table, frame=table.frame.drop(table.derived_columns), derived_columns=())


def _read_tables(
    paths: Sequence[Path], strings: Sequence[str], options: ReadOptions, schema: Schema
) -> Iterator[tuple[Table, _ColumnSelection]]:
    inputs: list[Iterable[Table]] = [
        read_batches(path, options, text_is_document=True) for path in paths
    ]
    if strings:
        frame = build_frame(["text"], [list(map(sanitize_text, strings))])
        inputs.append([Table(frame, "-s", text_column="text")])
    for tables in inputs:
        selection = None
        for table in tables:
            selection = selection or _select_columns(table, options.columns, schema)
            if table.files:
                table = replace(table, frame=table.frame.with_columns(title=pl.lit("")))
            yield table, selection


def _select_columns(table: Table, options: ColumnOptions, schema: Schema) -> _ColumnSelection:
    read_metadata_cells([table.take(slice(0))], options, schema)  # fail early if one is missing
    if (path_column := find_path_column(table, options)) or table.files:
        return _ColumnSelection(path_column=path_column)
    names = select_text_columns(table, options, schema.label_columns)
    if not (table.text_column or options.text or options.trained_text):
        log.info("%s: text from %s.", table.source, format_names(names))
    return _ColumnSelection(names)
