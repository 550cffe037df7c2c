"""Dispatch a stream of tables to the writer for the output path's suffix."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from classmark.core.errors import UsageError
from classmark.core.runtime.atomic_write import validate_destination
from classmark.core.runtime.output_files import write_output
from classmark.io.tables.table import Table
from classmark.io.writers import delimited, json_lines, parquet, ris, workbook

WRITERS: dict[str, Callable[[Iterable[Table], BinaryIO], None]] = {
    ".csv": delimited.write_csv_file,
    ".xlsx": workbook.write_workbook,
    ".parquet": parquet.write_parquet,
    ".jsonl": json_lines.write_json_lines,
    ".ris": ris.write_ris,
}


def validate_output_path(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `UsageError` if `path` has no writer, is not writable, or is one of `input_paths`."""
    if path.suffix.lower() not in WRITERS:
        raise UsageError(f"Cannot tell the format of {path}. Use a suffix: {', '.join(WRITERS)}.")
    validate_destination(path, input_paths)


def has_row_limit(path: Path | None) -> bool:
    """Return whether the format of `path` limits the row count."""
    return path is not None and WRITERS[path.suffix.lower()] is workbook.write_workbook


def write_tables(tables: Iterable[Table], path: Path, scratch_directory: Path) -> None:
    """Write `tables` to `path` atomically, through a temporary file in `scratch_directory`.

    There must be at least one table, and all must have the same columns.
    """
    with write_output(path, scratch_directory) as stream:
        WRITERS[path.suffix.lower()](_trigger_writeback(tables, stream), stream)


def _trigger_writeback(tables: Iterable[Table], stream: BinaryIO) -> Iterator[Table]:
    """Yield `tables`, starting disk writeback of `stream` after each to shorten the final sync."""
    for table in tables:
        yield table
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
