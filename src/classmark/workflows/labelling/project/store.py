"""A labelling project on disk: an append-only history of events in one SQLite file."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from classmark.core.errors import DataError

DATABASE_NAME = "project.sqlite"
SCHEMA_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE texts (key TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    request_id TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL
);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class Event(NamedTuple):
    """One action. `ProjectState.apply_event` defines the kinds and their payloads."""

    id: int
    request_id: str
    kind: str
    payload: dict[str, Any]


class ProjectStore:
    """The database in `directory`, which is created if absent. Callers serialize their calls.

    SQLite's exclusive lock is held until `close`, and ends with the process if that is killed.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        path = directory / DATABASE_NAME
        with self._translate_errors():
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives its log the same mode
            self._connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
            try:
                self._initialize_database()
            except BaseException:
                self.close()
                raise

    def _initialize_database(self) -> None:
        self._connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; BEGIN EXCLUSIVE; COMMIT;"
        )
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise DataError(
                f"The project {self.directory} has schema version {version}, and this classmark "
                f"reads up to {SCHEMA_VERSION}. Upgrade classmark."
            )
        if not version:
            self._connection.executescript(_SCHEMA)

    def close(self) -> None:
        """Release the database."""
        self._connection.close()

    def read_settings(self) -> dict[str, Any]:
        """Return the stored settings by name."""
        rows = self._fetch_rows("SELECT name, value FROM settings")
        return {name: json.loads(value) for name, value in rows}

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        """Store `settings`, whose values are JSON-serializable."""
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        with self._translate_errors(), self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def read_texts(self) -> dict[str, str]:
        """Return the text of each key that was ever labelled."""
        return dict(self._fetch_rows("SELECT key, text FROM texts"))

    def read_events(self) -> list[Event]:
        """Return the history, oldest event first."""
        rows = self._fetch_rows("SELECT id, request_id, kind, payload FROM events ORDER BY id")
        return [Event(row[0], row[1], row[2], json.loads(row[3])) for row in rows]

    def append_event(self, event: Event, texts: Mapping[str, str]) -> None:
        """Store `event` with the `texts` that it labels, by key, and return once it is synced."""
        created_at = datetime.now(UTC).isoformat(timespec="milliseconds")
        row = (event.id, event.request_id, created_at, event.kind, json.dumps(event.payload))
        with self._translate_errors(), self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", texts.items())
            self._connection.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", row)

    def _fetch_rows(self, query: str) -> list[Any]:
        with self._translate_errors():
            return self._connection.execute(query).fetchall()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"Cannot create the project {self.directory}: {error.strerror}."
            raise DataError(f"{cause} Name another directory with --project.") from None
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise DataError(
                    f"The project {self.directory} is open in another process. "
                    "Use that one's page, or stop it first."
                ) from None
            raise DataError(f"Cannot use the project {self.directory}: {error}.") from None
