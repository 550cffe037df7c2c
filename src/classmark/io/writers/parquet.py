"""Parquet output."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from classmark.io.tables.table import Table, stringify_columns

_PARTITION_BYTES = 20_000_000


def write_parquet(tables: Iterable[Table], file: BinaryIO) -> None:
    """Write `tables` to `file` through temporary IPC files, as Polars cannot append to Parquet."""
    with tempfile.TemporaryDirectory(dir=Path(file.name).parent) as directory:
        paths: list[Path] = []
        is_numeric: dict[str, bool] = {}
        for frames in _partition_tables(tables, is_numeric):
            paths.append(Path(directory, str(len(paths))))
            pl.concat(frames, rechunk=True).write_ipc(paths[-1], compression="lz4")
        rows = pl.scan_ipc(paths, glob=False, hive_partitioning=False)
        rows.cast({name: pl.Float64 for name in is_numeric if is_numeric[name]}).sink_parquet(file)


def _is_exact_float(cell: object) -> bool:
    return cell is None or type(cell) is float or (type(cell) is int and abs(cell) < 2**53)


def _partition_tables(
    tables: Iterable[Table], is_numeric: dict[str, bool]
) -> Iterator[list[pl.DataFrame]]:
    """Yield the frames of `tables`, without `Object` columns, in groups of `_PARTITION_BYTES`.

    `is_numeric` is updated with whether each `Object` column has only had numbers.
    """
    frames, byte_count = [], 0.0
    for table in tables:
        for column in table.frame:
            if column.dtype == pl.Object and is_numeric.get(column.name, True):
                is_numeric[column.name] = all(map(_is_exact_float, column.to_list()))
        frames.append(stringify_columns(table.frame, lambda dtype: dtype != pl.Object))
        if (byte_count := byte_count + frames[-1].estimated_size()) > _PARTITION_BYTES:
            yield frames
            frames, byte_count = [], 0
    if frames:
        yield frames
