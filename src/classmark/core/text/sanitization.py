"""Make arbitrary strings safe to encode and store."""

from typing import Any


def sanitize_text(value: Any) -> Any:
    """Replace lone surrogates and NULs if `value` is a string; return other values unchanged."""
    if not isinstance(value, str):
        return value
    return value.encode(errors="replace").decode().replace("\0", " ")
