"""Give several frames the same columns and dtypes, without coercing any cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from classmark.io.tables.table import Table, build_frame


def build_exact_frame(columns: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    """Return `build_frame` of `columns`, with `Object` where it would turn 1 into 1.0."""
    frame = build_frame(columns, columns.values())
    for column, cells in zip(frame.get_columns(), columns.values(), strict=True):
        if column.dtype.is_float() and int in map(type, cells):
            frame = frame.with_columns(pl.Series(column.name, cells, pl.Object))
    return frame


class SchemaUnifier:
    """Computes a common schema. Call `add_frame` on every frame before `conform_frame` on any."""

    def __init__(self) -> None:
        self._bounds: dict[str, dict[pl.DataType, list[Any]]] = {}
        """Per column and dtype, the minimum and maximum of each numeric frame."""
        self._null_column_dtypes: dict[str, pl.DataType] = {}

    def add_frame(self, frame: pl.DataFrame) -> None:
        """Include the columns and dtypes of `frame` in the common schema."""
        for column in frame:
            bounds_by_dtype = self._bounds.setdefault(column.name, {})
            if column.count():
                bounds = [column.min(), column.max()] if _is_numeric(column.dtype) else []
                bounds_by_dtype.setdefault(column.dtype, []).extend(bounds)
            else:
                self._null_column_dtypes[column.name] = column.dtype

    def conform_frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return `frame` in the common schema, with nulls in the columns that it lacks."""
        columns = []
        for name, dtype in self._schema.items():
            column = frame.get_column(name, default=None)
            if column is None or column.dtype != dtype:
                cells = [None] * len(frame) if column is None else column.to_list()
                column = pl.Series(name, cells, dtype)
            columns.append(column)
        return pl.DataFrame(columns)

    @cached_property
    def _schema(self) -> dict[str, pl.DataType]:
        return {name: self._find_common_dtype(name) for name in self._bounds}

    def _find_common_dtype(self, name: str) -> pl.DataType:
        bounds_by_dtype = self._bounds[name]
        if len(bounds_by_dtype) <= 1:
            return next(iter(bounds_by_dtype or [self._null_column_dtypes[name]]))
        if all(map(_is_numeric, bounds_by_dtype)):
            return build_exact_frame({name: list(chain(*bounds_by_dtype.values()))}).dtypes[0]
        return pl.Object()


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Return `tables`, the batches of one input, as one table."""
    if len(tables) == 1:
        return tables[0]
    unifier = SchemaUnifier()
    for table in tables:
        unifier.add_frame(table.frame)
    frame = pl.concat(unifier.conform_frame(table.frame) for table in tables)
    if derived_names := tables[-1].derived_columns:  # last, whichever batch introduced them
        names = [name for name in frame.columns if name not in derived_names]
        frame = frame[[*names, *derived_names]]
    row_numbers = np.concatenate([table.source_row_numbers for table in tables])
    files = [file for table in tables for file in table.files or ()] or None
    return replace(tables[-1], frame=frame, row_numbers=row_numbers, files=files)


def _is_numeric(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype.is_float()
