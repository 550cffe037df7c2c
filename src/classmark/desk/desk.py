"""An open desk: its directory, its database and its active model."""

import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql
from filelock import BaseFileLock, FileLock

from classmark.core.errors import DataError, UsageError
from classmark.desk.embeddings import TextEmbedder
from classmark.desk.settings import SETTINGS_FILE_NAME, DeskSettings
from classmark.desk.storage.database import Database, resolve_database_url
from classmark.desk.storage.tables import metadata, progress, versions
from classmark.models.predictor import Predictor


class NotFoundError(DataError):
    """The requested paper, reviewer, version or account does not exist."""


class ActiveModel(NamedTuple):
    """The model version that currently serves predictions."""

    version_id: int
    predictor: Predictor


class Desk:
    """Opens the desk in `directory` and migrates its database, which `require_empty` checks."""

    def __init__(self, directory: Path, require_empty: bool = False) -> None:
        self.directory, self.settings = directory.resolve(), DeskSettings.load(directory)
        self.files_directory = self.directory / "files"
        self.models_directory = self.directory / "models"
        self.database = Database(resolve_database_url(self.settings.database_url, self.directory))
        self.database.apply_migrations(require_empty)
        self._model: ActiveModel | None = None
        self._model_lock = threading.Lock()

    def create_lock(self, name: str) -> BaseFileLock:
        """Return the inter-process lock `name`, which the OS releases if its holder is killed."""
        return FileLock(self.directory / f"{name}.lock")

    def get_progress(self) -> Any:
        """Return the row of the `progress` table; raise `DataError` if there is none."""
        if row := self.database.fetch_first(sql.select(progress)):
            return row
        raise DataError(f"The database of {self.directory} is empty. Restore a backup of the desk.")

    def get_active_model(self) -> ActiveModel:
        """Return the active version. A caller keeps its predictor if another one is activated."""
        is_active = versions.c.id == progress.c.active_version_id
        query = sql.select(versions.c.id, versions.c.file).where(is_active)
        version_id, file_name = self.database.fetch_first(query)
        with self._model_lock:
            if not self._model or self._model.version_id != version_id:
                self._model = ActiveModel(version_id, Predictor(self.models_directory / file_name))
            return self._model

    @cached_property
    def embedder(self) -> TextEmbedder:
        """The desk's text embedder, loaded on first use."""
        return TextEmbedder.load(self.directory)


@contextmanager
def stage_new_desk(directory: Path, settings: DeskSettings) -> Iterator[Desk]:
    """Yield an empty desk with `settings`, and move it to `directory` if the block succeeds."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UsageError(f"{directory} exists already. Specify a new or empty directory.")
    directory = directory.resolve()
    staging_directory = directory.with_name(f".{directory.name}-{secrets.token_hex(4)}.part")
    staging_directory.mkdir(0o700, parents=True)
    try:
        settings.save(staging_directory)
        desk = Desk(staging_directory, require_empty=True)
        try:
            desk.files_directory.mkdir()
            desk.models_directory.mkdir()
            yield desk
        except BaseException:
            with desk.database.begin_write() as connection:  # restore the empty database
                metadata.drop_all(connection)
                connection.exec_driver_sql("DROP TABLE alembic_version")
            raise
        finally:
            desk.database.engine.dispose()
        if directory.exists():  # it may be a mount point or the working directory
            directory.chmod(0o700)
            paths = staging_directory.iterdir()
            for path in sorted(paths, key=lambda path: path.name == SETTINGS_FILE_NAME):
                shutil.move(path, directory)
        else:
            staging_directory.rename(directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
