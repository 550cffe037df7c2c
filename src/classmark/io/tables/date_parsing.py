"""Parse a column of dates in any unambiguous format."""

import numpy as np
import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_names

_DATE_FORMATS = (
    "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y",
    "%Y%m%d",
)  # fmt: skip
_TIME_PATTERN = r"(?i)[ T]+(\d{1,2}:\d\d(?::\d\d)?)(?:\.\d+)?\s*([AP]M)?\s*(Z|[+-]\d\d:?\d\d)?$"


def parse_dates(cells: pl.Series) -> np.ndarray:
    """Return the strings `cells` as `datetime64[D]`, without times. An empty cell becomes NaT."""
    texts = (
        cells.str.strip_chars()
        .str.replace(_TIME_PATTERN, "")
        .str.replace_all(r"[\s,./年月]+", "-")
        .str.strip_suffix("日")
        .str.replace(r"^(\d{4})$", "${1}-01")
        .str.replace(r"^(\d{4}-\d\d?)$", "${1}-01")
        .replace("", None)
    )
    candidates = [texts.str.to_date(date_format, strict=False) for date_format in _DATE_FORMATS]
    candidates = [dates.set(dates.dt.year() < 1000, None) for dates in candidates]
    matches = [dates for dates in candidates if dates.null_count() == texts.null_count()]
    if not matches:
        is_invalid = min(candidates, key=pl.Series.null_count).is_null() & texts.is_not_null()
        examples = format_names(cells.filter(is_invalid).unique(maintain_order=True), 3)
        raise DataError(
            f"Column {cells.name!r} has {examples}, which is not a date in the same format as the "
            "other rows. Use the format 2024-12-31."
        )
    if any(not dates.rank().equals(matches[0].rank()) for dates in matches):
        raise DataError(
            f"Dates in column {cells.name!r} are ambiguous: the day or the month could come first. "
            "Use the format 2024-12-31."
        )
    return matches[0].to_numpy()
