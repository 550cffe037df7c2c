"""JSON Lines output."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from classmark.io.tables.table import Table, format_cell


def write_json_lines(tables: Iterable[Table], stream: BinaryIO) -> None:
    """Write each row of `tables` to `stream` as one JSON object."""
    for table in tables:
        if not {pl.Object, pl.Binary} & {dtype.base_type() for dtype in table.frame.dtypes}:
            table.frame.write_ndjson(stream)
            continue
        for row in table.frame.iter_rows(named=True):
            stream.write(json.dumps(row, ensure_ascii=False, default=format_cell).encode() + b"\n")
