"""Summarize the values of a column, to test whether another cell could belong to it."""

import re
from collections.abc import Sequence
from typing import Any

from classmark.io.tables.table import format_cell

_MIN_CATEGORICAL_ROWS = 10
_MAX_CODE_LENGTH = 40


def list_column_texts(rows: Sequence[Sequence[Any]], index: int) -> list[str]:
    """Return the non-blank cells at `index` of `rows` as text."""
    texts = (format_cell(row[index]) for row in rows if index < len(row))
    return [text for text in texts if text.strip()]


class ColumnProfile:
    """The values in column `index` of `rows`."""

    def __init__(self, rows: Sequence[Sequence[Any]], index: int) -> None:
        self.texts = list_column_texts(rows, index)
        self._values = set(self.texts)
        is_categorical = len(self.texts) >= max(_MIN_CATEGORICAL_ROWS, 2 * len(self._values))
        self._shapes = set() if is_categorical else set(map(_mask_digits, self._values)) - {None}
        self.is_coded = bool(self.texts) and all(map(_mask_digits, self._values))
        """Whether every value is a number, a date or an ID."""

    def matches(self, cell: Any) -> bool:
        """Return whether `cell` is a value of the column, or differs from an ID only in digits."""
        text = format_cell(cell)
        return text in self._values or _mask_digits(text) in self._shapes


def is_code(cell: Any) -> bool:
    """Return whether `cell` is a number, a date or an ID."""
    return _mask_digits(format_cell(cell)) is not None


def _mask_digits(text: str) -> str | None:
    """Return a number, date or ID with "0" for each run of digits; None for other `text`."""
    if len(text) > _MAX_CODE_LENGTH or re.search(r"^\s|[^\W\d]\s", text):
        return None
    shape, count = re.subn(r"\d+", "0", text)
    return shape if count else None
