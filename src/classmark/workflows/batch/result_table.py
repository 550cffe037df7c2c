"""Add result columns to the input's columns, replacing those of an earlier round."""

from dataclasses import replace

import polars as pl

from classmark.io.tables.column_names import FILLED_COLUMN, OUTPUT_PREFIX, is_output_name
from classmark.io.tables.table import Table


def append_results(
    table: Table, results: pl.DataFrame, markers: pl.Series | None, ignore_case: bool
) -> Table:
    """Return `table` with `results` as its last columns.

    If a result name is taken, all get `OUTPUT_PREFIX`. Earlier results with that prefix are
    replaced, or cleared if `results` lacks them. Unprefixed ones stay: they may have edits.

    Args:
        table: The input rows.
        results: The result columns.
        markers: The new `FILLED_COLUMN`, if a column was filled.
        ignore_case: Whether names that differ only in letter case collide, as in an Excel table.
    """
    get_key = str.casefold if ignore_case else str
    names = {get_key(name): name for name in table.frame.columns}
    old_names = [name for key, name in names.items() if _is_prefixed_result(key)]
    has_collision = any(get_key(name) in names for name in results.columns)
    prefix = OUTPUT_PREFIX if old_names or has_collision else ""
    new_names = {x: names.get(get_key(prefix + x), prefix + x) for x in results.columns}
    # Cleared, not dropped: a dropped column would keep its old values in a copy of the workbook.
    stale_names = [name for name in old_names if name not in new_names.values()]
    columns = [
        *results.rename(new_names),
        *(pl.Series(name, dtype=pl.String).clear(len(results)) for name in stale_names),
        *([] if markers is None else [markers]),
    ]
    written_names = [column.name for column in columns]
    return replace(
        table,
        frame=table.frame.drop(set(written_names) & set(table.frame.columns)).hstack(columns),
        status_column=new_names["status"],
        written_columns=[*table.written_columns, *written_names],
    )


def _is_prefixed_result(name: str) -> bool:
    return name.startswith(OUTPUT_PREFIX) and name != FILLED_COLUMN and is_output_name(name)
