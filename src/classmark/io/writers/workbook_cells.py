"""Encode values as the XML of worksheet cells. Text is never encoded as a formula."""

import math
import re
from datetime import date, datetime, time, timedelta
from typing import Any

from classmark.core.errors import DataError
from classmark.io.tables.table import format_cell

EXCEL_MAX_COLUMNS = 16_384
EXCEL_MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
PROBABILITY_FORMAT = "0.000"
DATE_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_NON_XML = r"\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
_NON_XML_CHARACTER = re.compile(f"[{_NON_XML}]")
_INSIDE_LITERAL_ESCAPE = re.compile(f"(?<=_)(?=[xX][0-9A-Fa-f]{{1,4}}[_{_NON_XML}])")


class CellTooLongError(DataError):
    """A text in the row at `location` exceeds `EXCEL_MAX_CELL_LENGTH`."""

    def __init__(self, location: str = "The header row") -> None:
        super().__init__(
            f"{location} has a cell longer than Excel's limit of {EXCEL_MAX_CELL_LENGTH:,} "
            "characters, where an emoji counts as two. Write .csv, .parquet or .jsonl."
        )


def encode_cell(reference: str, value: Any, style: str | None = None) -> str:
    """Return the `c` element at `reference` with `value` and the style index `style`.

    Raises:
        CellTooLongError: If `value` is a text that Excel would truncate.
    """
    start = f'<c r="{reference}" s="{style}"' if style else f'<c r="{reference}"'
    if type(value) is not str:
        if isinstance(value, bool):
            return f'{start} t="b"><v>{value:d}</v></c>'
        if _is_excel_number(value):
            return f"{start}><v>{value}</v></c>"
        if is_excel_date(value):
            return f"{start}><v>{_compute_serial_date(value)}</v></c>"
        value = format_cell(value)
    return f'{start} t="inlineStr"><is>{_encode_text(value)}</is></c>' if value else f"{start}/>"


def is_excel_date(value: Any) -> bool:
    """Return whether `value` is a date, time or duration that Excel can store as a number."""
    if type(value) not in DATE_FORMATS:
        return False
    return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900


def _is_excel_number(value: Any) -> bool:
    """Excel stores 15 significant digits, so a longer integer, such as an ID, must be text."""
    if isinstance(value, int):
        return abs(value) < 10**15
    return type(value) is float and math.isfinite(value)


def _compute_serial_date(value: date | time | timedelta) -> float:
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    elif isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        # Excel counts a 29 February 1900, which did not exist.
        value = moment - datetime(1899, 12, 30 if moment >= datetime(1900, 3, 1) else 31)
    return value / timedelta(days=1)


def _encode_text(text: str) -> str:
    may_exceed_limit = 2 * len(text) > EXCEL_MAX_CELL_LENGTH
    if may_exceed_limit and len(text.encode("utf-16-le", "replace")) > 2 * EXCEL_MAX_CELL_LENGTH:
        raise CellTooLongError
    # Readers decode `_x0041_` as "A", and not all of them decode the escape for its underscore.
    # None decodes across two runs of rich text.
    if "_" in text and len(runs := _INSIDE_LITERAL_ESCAPE.split(text)) > 1:
        return "".join(f"<r>{_encode_run(run)}</r>" for run in runs)
    return _encode_run(text)


def _encode_run(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    if not text.isprintable():
        text = _NON_XML_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        text = text.replace("\r", "&#13;")
    return f'<t xml:space="preserve">{text}</t>'
