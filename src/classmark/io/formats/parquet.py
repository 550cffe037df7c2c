"""Parquet files."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from classmark.core.errors import DataError
from classmark.core.runtime.temporary_directories import create_temporary_directory
from classmark.io.formats import chunked_stream
from classmark.io.formats.input_source import InputSource
from classmark.io.tables.table import Table

_SIGNATURE = b"PAR1\x15"  # the magic number, and the first byte of the first page header
_FIRST_BATCH_ROWS = 1000


def is_parquet(source: InputSource) -> bool:
    """Return whether `source` has the Parquet suffix or signature."""
    return source.suffix == ".parquet" or source.first_bytes.startswith(_SIGNATURE)


def read_parquet(source: InputSource) -> Iterator[Table]:
    """Yield the rows of `source` in batches. A pipe is copied to disk: the index is at its end."""
    if not source.is_stdin and source.path.is_file():
        yield from _scan_file(source.path, source.name)
        return
    with create_temporary_directory() as directory:
        with (path := directory / "input.parquet").open("wb") as file:
            file.write(source.first_bytes)
            shutil.copyfileobj(source.stream, file)
        yield from _scan_file(path, source.name)


def _scan_file(path: Path, source_name: str) -> Iterator[Table]:
    try:
        rows = pl.scan_parquet(path.absolute(), glob=False)
        row_count = rows.select(pl.len()).collect().item()
        frame = rows.head(_FIRST_BATCH_ROWS).collect()
        yield _derive_struct_columns(Table(frame, source_name, expected_row_count=row_count))
        if row_count == (offset := len(frame)):
            return
        batch_size = int(chunked_stream.CHUNK_BYTES * offset / max(frame.estimated_size(), offset))
        for frame in rows.slice(offset).collect_batches(chunk_size=max(batch_size, 1)):
            row_numbers = range(offset + 1, (offset := offset + len(frame)) + 1)
            table = Table(frame, source_name, row_numbers, expected_row_count=row_count)
            yield _derive_struct_columns(table)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise DataError(f"{source_name} is damaged, or is not a Parquet file.") from None


def _derive_struct_columns(table: Table) -> Table:
    """Return `table` with a column such as `data.text` for each field of a struct column."""
    structs = (column for column in table.frame if column.dtype == pl.Struct)
    fields = {field.name: field for column in structs for field in _flatten_struct(column)}
    names = [name for name in fields if name not in table.frame.columns]
    frame = table.frame.hstack([fields[name] for name in names])
    return replace(table, frame=frame, derived_columns=names)


def _flatten_struct(column: pl.Series) -> Iterator[pl.Series]:
    if column.dtype != pl.Struct:
        yield column
        return
    for field in column.struct.unnest():
        yield from _flatten_struct(field.alias(f"{column.name}.{field.name}"))
