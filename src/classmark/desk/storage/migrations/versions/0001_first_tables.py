"""The initial schema. It shares no code with `tables.py`, which later revisions change."""

from typing import Any

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Create the tables and indexes."""
    _create_id_table(
        "attempts", *_define_required("key", index=True), *_define_required("expires", sql.DateTime)
    )
    op.create_table(
        "drafts",
        *_define_required("digest", primary_key=True),
        *_define_required("received", sql.DateTime),
        *_define_required("file file_name file_digest text"),
    )
    _create_id_table(
        "papers",
        *_define_required("state"),
        *_define_required("received", sql.DateTime),
        *_define_required("title authors contact"),
        *_define_required("title_key", index=True),
        sql.Column("file", sql.Text),
        sql.Column("file_name", sql.Text),
        sql.Column("file_digest", sql.Text, index=True),
        sql.Column("draft", sql.Text, unique=True),
        sql.Column("authors_topic", sql.Text),
        sql.Column("predicted", sql.Text),
        sql.Column("confidence", sql.Float),
        sql.Column("status", sql.Text),
        sql.Column("sureness", sql.Float),
        sql.Column("version", sql.Integer),
        sql.Column("topic", sql.Text),
        sql.Column("decided", sql.DateTime),
        sql.Column("decided_by", sql.Text),
        *_define_required("corrected", sql.Boolean),
    )
    op.create_index("inbox", "papers", ["state", "sureness", "id"])
    op.create_index("newest", "papers", ["state", "id"])
    op.create_table(
        "progress",
        sql.Column("id", sql.Integer, primary_key=True, autoincrement=False),
        *_define_required("active scored_by", sql.Integer),
        *_define_required("checked", sql.DateTime),
        *_define_required("outcome"),
        sql.Column("requested", sql.DateTime),
        *_define_required("reviewers_revision", sql.Integer),
    )
    _create_id_table(
        "reviewers",
        *_define_required("key", unique=True),
        *_define_required("name email interests papers"),
        *_define_required("vector", sql.LargeBinary),
    )
    op.create_table("tokens", *_define_required("digest name"), sql.PrimaryKeyConstraint("digest"))
    op.create_table("topics", *_define_required("key name"), sql.PrimaryKeyConstraint("key"))
    op.create_table(
        "users", *_define_required("name password_hash"), sql.PrimaryKeyConstraint("name")
    )
    _create_id_table(
        "versions",
        *_define_required("created", sql.DateTime),
        *_define_required("digest"),
        *_define_required("rows held_out", sql.Integer),
        sql.Column("accuracy", sql.Float),
        sql.Column("old_accuracy", sql.Float),
        *_define_required("accepted", sql.Boolean),
        sql.Column("file", sql.Text),
    )
    op.create_table("assignments", _define_reference("paper"), _define_reference("reviewer"))
    op.create_table(
        "contents",
        _define_reference("paper"),
        *_define_required("search keywords abstract"),
        *_define_required("vector", sql.LargeBinary),
        *_define_required("text"),
    )
    op.create_table(
        "sessions",
        *_define_required("digest", primary_key=True),
        *_define_required("user"),
        *_define_required("expires", sql.DateTime),
        sql.ForeignKeyConstraint(["user"], ["users.name"], ondelete="CASCADE"),
    )


def _define_required(names: str, column_type: Any = sql.Text, **options: Any) -> list[Any]:
    """Return a NOT NULL column for each of the space-separated `names`."""
    return [sql.Column(name, column_type, nullable=False, **options) for name in names.split()]


def _define_reference(name: str) -> sql.Column[int]:
    """Return a primary key column that references the table named by the plural of `name`."""
    foreign_key = sql.ForeignKey(f"{name}s.id", ondelete="CASCADE")
    return sql.Column(name, sql.Integer, foreign_key, primary_key=True)


def _create_id_table(name: str, *columns: Any) -> None:
    id_column = sql.Column("id", sql.Integer, primary_key=True)
    op.create_table(name, id_column, *columns, sqlite_autoincrement=True)
