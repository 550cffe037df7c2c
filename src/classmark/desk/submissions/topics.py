"""The desk's topics. Names that differ only in case or white space are the same topic."""

import sqlalchemy as sql

from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.errors import DataError
from classmark.core.text.sanitization import sanitize_text
from classmark.desk.desk import Desk
from classmark.desk.storage.tables import topics
from classmark.io.tables.column_names import normalize_name

_MAX_NAME_LENGTH = 200


def list_topics(desk: Desk) -> list[str]:
    """Return the names of `desk`'s topics, sorted by their normalized form."""
    return [row.name for row in sorted(desk.database.fetch_all(topics.select()))]


def get_or_create_topic(connection: sql.Connection, name: str) -> str:
    """Return the stored spelling of the topic `name`, inserting it on `connection` if it is new."""
    name = " ".join(sanitize_text(name).split())
    if not (key := normalize_name(name)) or len(name) > _MAX_NAME_LENGTH:
        raise DataError(f"A topic's name has 1 to {_MAX_NAME_LENGTH} characters.")
    if stored_name := connection.scalar(sql.select(topics.c.name).where(topics.c.key == key)):
        return stored_name
    if (
        connection.scalar(sql.select(sql.func.count()).select_from(topics)) or 0
    ) >= MAX_DENSE_CLASSES:
        raise DataError(f"A desk has at most {MAX_DENSE_CLASSES:,} topics.")
    connection.execute(topics.insert().values(key=key, name=name))
    return name
