"""Editor accounts, sessions, API tokens and rate limits."""

from datetime import timedelta
from functools import cache

import sqlalchemy as sql
from pwdlib import PasswordHash

from classmark.core.errors import DataError
from classmark.core.runtime.secret_tokens import generate_secret, hash_secret
from classmark.core.text.sanitization import sanitize_text
from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.storage.tables import attempts, get_utc_now, sessions, tokens, users
from classmark.io.tables.column_names import normalize_name

MIN_PASSWORD_LENGTH = 10
SESSION_LIFETIME = timedelta(days=7)
_HASHER = PasswordHash.recommended()


def set_password(desk: Desk, name: str, password: str) -> None:
    """Create the editor `name` with `password`, or change the password and end their sessions."""
    if not 0 < len(name := _normalize_user_name(name)) <= 100:
        raise DataError(f"An editor's name must have 1 to 100 characters, got {len(name)}.")
    if len(password) < MIN_PASSWORD_LENGTH:
        raise DataError(f"A password must have at least {MIN_PASSWORD_LENGTH} characters.")
    password_hash = _HASHER.hash(sanitize_text(password))
    with desk.database.begin_write() as connection:
        connection.execute(users.delete().where(users.c.name == name))
        connection.execute(users.insert().values(name=name, password_hash=password_hash))


def remove_user(desk: Desk, name: str) -> None:
    """Delete the editor `name` and their sessions, or raise `NotFoundError`."""
    if not desk.database.execute(users.delete().where(users.c.name == _normalize_user_name(name))):
        raise NotFoundError(f"There is no editor {name!r}.")


def has_users(desk: Desk) -> bool:
    """Return whether `desk` has at least one editor."""
    return bool(desk.database.fetch_first(sql.select(users.c.name)))


def create_session(desk: Desk, name: str, password: str) -> str | None:
    """Return the secret of a new session, or None if `name` and `password` do not match."""
    name = _normalize_user_name(name)
    user = desk.database.fetch_first(users.select().where(users.c.name == name))
    # Always verify a hash, so that the response time does not reveal whether `name` exists.
    password_hash = user.password_hash if user else _get_dummy_hash()
    if not _HASHER.verify(sanitize_text(password), password_hash) or not user:
        return None
    secret, expires_at = generate_secret(), get_utc_now() + SESSION_LIFETIME
    row = {"digest": hash_secret(secret), "user_name": name, "expires_at": expires_at}
    desk.database.execute(sessions.insert().values(row))
    return secret


def delete_session(desk: Desk, secret: str) -> None:
    """End the session identified by `secret`, if it exists."""
    desk.database.execute(sessions.delete().where(sessions.c.digest == hash_secret(secret)))


def get_session_user(desk: Desk, secret: str) -> str | None:
    """Return the editor's name for the session `secret`, or None if it is unknown or expired."""
    is_valid = (sessions.c.digest == hash_secret(secret)) & (sessions.c.expires_at > get_utc_now())
    return desk.database.fetch_scalar(sql.select(sessions.c.user_name).where(is_valid))


def create_token(desk: Desk, name: str) -> str:
    """Return a new API token labelled `name`. Only its hash is stored."""
    token = generate_secret()
    desk.database.execute(tokens.insert().values(digest=hash_secret(token), name=name))
    return token


def revoke_tokens(desk: Desk, name: str) -> int:
    """Delete the tokens labelled `name` and return their count, or raise `NotFoundError`."""
    if not (token_count := desk.database.execute(tokens.delete().where(tokens.c.name == name))):
        raise NotFoundError(f"There is no token named {name!r}.")
    return token_count


def get_token_user(desk: Desk, token: str) -> str | None:
    """Return the user name recorded for requests with `token`, or None if it is invalid."""
    row = desk.database.fetch_first(tokens.select().where(tokens.c.digest == hash_secret(token)))
    return row and f"token {row.name}"


def record_attempt(desk: Desk, key: str, limit: int, window: timedelta) -> int | None:
    """Record an attempt for `key`, in a count that all workers share, and return its ID.

    Returns None if `key` already has `limit` attempts within `window`.
    """
    digest, now = hash_secret(key), get_utc_now()
    is_recent = (attempts.c.key == digest) & (attempts.c.expires_at > now)
    with desk.database.begin_write() as connection:
        if (connection.scalar(sql.select(sql.func.count()).where(is_recent)) or 0) >= limit:
            return None
        insert = attempts.insert().values(key=digest, expires_at=now + window)
        return connection.scalar(insert.returning(attempts.c.id))


def delete_attempt(desk: Desk, attempt_id: int) -> None:
    """Exclude the attempt `attempt_id` from its rate limit."""
    desk.database.execute(attempts.delete().where(attempts.c.id == attempt_id))


def _normalize_user_name(name: str) -> str:
    return normalize_name(sanitize_text(name))


@cache
def _get_dummy_hash() -> str:
    return _HASHER.hash(generate_secret())
