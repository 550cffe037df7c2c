"""The database schema. A change here needs a migration; see docs/development.md.

A column's first argument is its stored name; `key`, where present, is its name in Python.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Boolean, Column, DateTime, Float, Integer, LargeBinary, Table, Text

_MAX_ROW_ID = 2**31 - 1

metadata = sql.MetaData()


def get_utc_now() -> datetime:
    """Return the current time as a naive UTC value, like every timestamp in the database."""
    return datetime.now(UTC).replace(tzinfo=None)


def match_id(table: Table, row_id: int) -> sql.ColumnElement[bool]:
    """Return the condition `table.id == row_id`; false if `row_id` would overflow the column."""
    return table.c.id == row_id if 0 < row_id <= _MAX_ROW_ID else sql.false()


def _define_required(name: str, column_type: Any = Text, **options: Any) -> Column[Any]:
    """Return a NOT NULL column."""
    return Column(name, column_type, nullable=False, **options)


def _define_id_table(name: str, *items: Any) -> Table:
    """Return a table with an integer primary key whose values are never reused."""
    id_column = Column("id", Integer, primary_key=True)
    return Table(name, metadata, id_column, *items, sqlite_autoincrement=True)


def _define_reference(name: str, target: str) -> Column[Any]:
    """Return a primary key column, `{name}_id` in Python, that references the table `target`."""
    foreign_key = sql.ForeignKey(f"{target}.id", ondelete="CASCADE")
    return Column(name, foreign_key, key=f"{name}_id", primary_key=True)


papers = _define_id_table(
    "papers",
    _define_required("state"),  # catalogue, open, decided or withdrawn
    _define_required("received", DateTime, key="received_at"),
    _define_required("title"),
    _define_required("authors"),
    _define_required("contact"),
    _define_required("title_key", index=True),
    Column("file", Text),
    Column("file_name", Text),
    Column("file_digest", Text, index=True),
    Column("draft", Text, key="draft_digest", unique=True),  # makes submitting idempotent
    Column("authors_topic", Text),
    Column("predicted", Text),
    Column("confidence", Float),
    Column("status", Text),
    Column("sureness", Float, key="review_priority"),  # the inbox lists the lowest value first
    Column("version", Integer, key="version_id"),
    Column("topic", Text),
    Column("decided", DateTime, key="decided_at"),
    Column("decided_by", Text),
    _define_required("corrected", Boolean, key="is_corrected", default=False),
    sql.Index("inbox", "state", "review_priority", "id"),
    sql.Index("newest", "state", "id"),
)
# Large values are separate from `papers`, so that list queries read less data.
contents = Table(
    "contents",
    metadata,
    _define_reference("paper", "papers"),
    _define_required("search", key="search_text"),
    _define_required("keywords"),
    _define_required("abstract"),
    _define_required("vector", LargeBinary),
    _define_required("text"),  # the model's input
)
drafts = Table(
    "drafts",
    metadata,
    Column("digest", Text, primary_key=True),
    _define_required("received", DateTime, key="received_at"),
    _define_required("file"),
    _define_required("file_name"),
    _define_required("file_digest"),
    _define_required("text"),
)
topics = Table("topics", metadata, Column("key", Text, primary_key=True), _define_required("name"))
reviewers = _define_id_table(
    "reviewers",
    _define_required("key", unique=True),
    _define_required("name"),
    _define_required("email"),
    _define_required("interests"),
    _define_required("papers"),  # one per line
    _define_required("vector", LargeBinary),
)
assignments = Table(
    "assignments",
    metadata,
    _define_reference("paper", "papers"),
    _define_reference("reviewer", "reviewers"),
)
versions = _define_id_table(
    "versions",
    _define_required("created", DateTime, key="created_at"),  # when its training set was read
    _define_required("digest"),
    _define_required("rows", Integer, key="row_count"),
    _define_required("held_out", Integer, key="holdout_count"),
    Column("accuracy", Float),
    Column("old_accuracy", Float),
    _define_required("accepted", Boolean, key="is_accepted"),
    Column("file", Text),  # null if the version was rejected or has expired
)
# Contains exactly one row.
progress = Table(
    "progress",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _define_required("active", Integer, key="active_version_id"),
    _define_required("scored_by", Integer, key="scored_version_id"),
    _define_required("checked", DateTime, key="checked_at"),
    _define_required("outcome"),
    Column("requested", DateTime, key="requested_at"),
    _define_required("reviewers_revision", Integer),
)
users = Table(
    "users", metadata, Column("name", Text, primary_key=True), _define_required("password_hash")
)
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    _define_required("user", sql.ForeignKey("users.name", ondelete="CASCADE"), key="user_name"),
    _define_required("expires", DateTime, key="expires_at"),
)
tokens = Table(
    "tokens", metadata, Column("digest", Text, primary_key=True), _define_required("name")
)
attempts = _define_id_table(
    "attempts",
    _define_required("key", index=True),
    _define_required("expires", DateTime, key="expires_at"),
)
