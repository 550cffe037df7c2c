"""Connect to SQLite or PostgreSQL, run queries, and apply migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from classmark.core.errors import DataError, UsageError
from classmark.core.runtime.extras import require_extra

_WRITE_LOCK_ID = 0x636C6173  # key of the PostgreSQL advisory lock that serializes writers


class Database:
    """A connection pool for the SQLite or PostgreSQL database at `url`."""

    def __init__(self, url: sql.URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # The parameters of a failed statement would put authors' texts in the log.
        options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 40}
        if self.is_sqlite:
            self.engine = sql.create_engine(url, connect_args={"timeout": 60}, **options)
            sql.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            require_extra("postgres", "PostgreSQL")
            self.engine = sql.create_engine(url, pool_pre_ping=True, **options)

    @contextmanager
    def begin_snapshot(self) -> Iterator[sql.Connection]:
        """Yield a connection whose reads all see one consistent snapshot."""
        with self.engine.connect() as connection:
            isolation = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else isolation)
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[sql.Connection]:
        """Yield a connection in an exclusive write transaction: its reads hold until the commit."""
        with self.engine.begin() as connection:
            lock_statement = f"SELECT pg_advisory_xact_lock({_WRITE_LOCK_ID})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else lock_statement)
            yield connection

    def fetch_all(self, query: sql.Executable) -> list[Any]:
        """Return all rows of `query`."""
        with self.engine.connect() as connection:
            return list(connection.execute(query))

    def fetch_first(self, query: sql.Executable) -> Any:
        """Return the first row of `query`, or None."""
        with self.engine.connect() as connection:
            return connection.execute(query).first()

    def fetch_scalar(self, query: sql.Executable) -> Any:
        """Return the first value in the first row of `query`, or None."""
        row = self.fetch_first(query)
        return row and row[0]

    def execute(self, statement: sql.Executable) -> int:
        """Run `statement` in its own write transaction; return the affected row count."""
        with self.begin_write() as connection:
            return connection.execute(statement).rowcount

    def apply_migrations(self, require_empty: bool = False) -> None:
        """Upgrade to the latest revision. With `require_empty`, existing tables are an error."""
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        try:
            with self.begin_write() as connection:
                if require_empty and sql.inspect(connection).get_table_names():
                    raise DataError("The database contains tables. A desk needs an empty one.")
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError:
            raise DataError("This desk requires a newer classmark. Upgrade to open it.") from None
        except sql.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise DataError(f"Cannot open the desk's database: {cause}.") from None


def resolve_database_url(raw_url: str | None, directory: Path) -> sql.URL:
    """Parse the PostgreSQL URL `raw_url`; if it is None, return a SQLite URL in `directory`."""
    if not raw_url:
        return sql.URL.create("sqlite", database=str(directory / "desk.sqlite"))
    if not raw_url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise UsageError("The database URL must be postgresql://USER:PASSWORD@HOST/NAME.")
    try:
        return sql.make_url(raw_url).set(drivername="postgresql+psycopg")
    except ValueError:
        raise UsageError("The port in the database URL must be an integer.") from None


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `Database` begins transactions, not the driver
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
