"""Select and read the metadata columns: the features and the history column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from classmark.core.data.schema import Schema
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.tables.column_selection import extract_texts, find_column, require_column
from classmark.io.tables.read_options import ColumnOptions
from classmark.io.tables.table import Table


def add_metadata_columns(schema: Schema, table: Table, options: ColumnOptions) -> Schema:
    """Return `schema` with the metadata columns of `options`, under their names in `table`."""
    features = dict.fromkeys(require_column(table, name, "--feature") for name in options.features)
    history = require_column(table, options.history, "--history") if options.history else None
    for name in schema.label_columns:
        if name in (*features, history):
            raise DataError(f"Column {name!r} is the label, so it cannot be a feature.")
    return replace(schema, feature_columns=tuple(features), history_column=history)


def read_metadata_cells(
    tables: Sequence[Table], options: ColumnOptions, schema: Schema
) -> dict[str, np.ndarray]:
    """Return the metadata columns of `tables` as strings, keyed by their names in `schema`.

    `options` gives the names of any columns that were renamed after training.
    """
    names = options.apply_schema(schema).metadata_columns
    for table in tables:
        _validate_columns_exist(table, names)
    cells = {}
    for schema_name, name in zip(schema.metadata_columns, names, strict=True):
        columns = (extract_texts(table, [require_column(table, name, "")]) for table in tables)
        cells[schema_name] = pl.concat(columns).to_numpy()
    return cells


def _validate_columns_exist(table: Table, names: Sequence[str]) -> None:
    if not (missing := [name for name in dict.fromkeys(names) if not find_column(table, name)]):
        return
    cause = f"The model needs {format_names(missing)} besides the text"
    if table.text_column or table.files:
        raise DataError(f"{cause}. Pass a table with those columns, not only texts or documents.")
    raise DataError(
        f"{table.source} has only the columns {format_names(table.frame.columns, 50)}. {cause}. "
        "Add the missing columns, even with empty cells, or give the new name of a renamed column."
    )
