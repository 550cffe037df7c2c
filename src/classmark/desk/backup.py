"""Copy a consistent snapshot of a desk to a new directory and database."""

import shutil
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sql

from classmark.core.runtime.atomic_write import write_atomically
from classmark.desk.desk import Desk, stage_new_desk
from classmark.desk.embeddings import EMBEDDER_FILE_NAME
from classmark.desk.storage import tables

_TRANSIENT_TABLES = (tables.drafts, tables.sessions, tables.attempts)
_BATCH_SIZE = 500


def copy_desk(source: Desk, directory: Path, database_url: str | None = None) -> None:
    """Copy `source` to `directory`. Without `database_url`, the copy is self-contained (SQLite)."""
    settings = replace(source.settings, database_url=database_url)
    with stage_new_desk(directory, settings) as target, source.create_lock("files"):
        with source.database.begin_snapshot() as reader, target.database.begin_write() as writer:
            for table in tables.metadata.sorted_tables:
                if table not in _TRANSIENT_TABLES:
                    _copy_table(table, reader, writer)
        paths = [target.directory / EMBEDDER_FILE_NAME]
        paths += _list_referenced_files(target, tables.papers, target.files_directory)
        paths += _list_referenced_files(target, tables.versions, target.models_directory)
        for path in paths:
            source_path = source.directory / path.relative_to(target.directory)
            with source_path.open("rb") as source_file, write_atomically(path) as target_file:
                shutil.copyfileobj(source_file, target_file)


def _list_referenced_files(desk: Desk, table: sql.Table, directory: Path) -> list[Path]:
    query = sql.select(table.c.file).where(table.c.file.is_not(None))
    return [directory / row.file for row in desk.database.fetch_all(query)]


def _copy_table(table: sql.Table, reader: sql.Connection, writer: sql.Connection) -> None:
    # A result row is labelled with the stored column names, but an insert takes the keys.
    keys = table.c.keys()
    rows = reader.execute(sql.select(table).execution_options(yield_per=_BATCH_SIZE))
    for batch in rows.partitions():
        writer.execute(sql.insert(table), [dict(zip(keys, row, strict=True)) for row in batch])
    if table.kwargs.get("sqlite_autoincrement") and (last_id := _get_last_id(table.name, reader)):
        _set_last_id(table.name, last_id, writer)  # or a deleted row's ID could be reused


def _get_last_id(table_name: str, reader: sql.Connection) -> int | None:
    if reader.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        return reader.exec_driver_sql(query, (table_name,)).scalar()
    return reader.exec_driver_sql(f"SELECT last_value FROM {table_name}_id_seq").scalar()


def _set_last_id(table_name: str, last_id: int, writer: sql.Connection) -> None:
    if writer.dialect.name == "sqlite":
        writer.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table_name,))
        writer.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table_name, last_id))
    else:
        writer.execute(sql.select(sql.func.setval(f"{table_name}_id_seq", last_id)))
