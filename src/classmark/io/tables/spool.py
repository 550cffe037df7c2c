"""Buffer tables in an anonymous temporary file, for a second pass."""

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl

from classmark.io.tables.table import Table

Tag = TypeVar("Tag")

_MAX_MEMORY_BYTES = 30_000_000


class Spool(Generic[Tag]):
    """A sequence of tagged tables that spills to a file in `directory`. The caller closes it."""

    def __init__(self, directory: Path | None) -> None:
        parent = str(directory) if directory else None
        self._file = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES, dir=parent)  # noqa: SIM115
        self._table_count = 0

    def add_table(self, table: Table, tag: Tag) -> None:
        """Append `table` with its `tag`."""
        # Polars cannot pickle an `Object` column.
        columns = {
            column.name: column.to_list() if column.dtype == pl.Object else column
            for column in table.frame
        }
        pickle.dump((columns, replace(table, frame=pl.DataFrame()), tag), self._file)
        self._table_count += 1

    def read_tables(self) -> Iterator[tuple[Table, Tag]]:
        """Yield each table with its tag, in insertion order."""
        self._file.seek(0)
        for _ in range(self._table_count):
            columns, table, tag = pickle.load(self._file)
            for name, cells in columns.items():
                columns[name] = pl.Series(cells, dtype=pl.Object) if type(cells) is list else cells
            yield replace(table, frame=pl.DataFrame(columns)), tag

    def close(self) -> None:
        """Delete the buffered tables."""
        self._file.close()
