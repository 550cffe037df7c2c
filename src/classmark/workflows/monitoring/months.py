"""Group a stream of date cells by month. Their format is known only after the last cell."""

import logging

import numpy as np
import polars as pl

from classmark.io.tables.date_parsing import parse_dates
from classmark.io.tables.table import format_column

_TIME_SUFFIX_PATTERN = r"(?i)[ T]+\d{1,2}:\d\d.*$"
_DAY_AND_MONTH_PATTERN = r"^(\d{1,2})\D+(\d{1,2})\D"

log = logging.getLogger(__name__)


class DateIndex:
    """A group ID for each distinct day, as it is spelled."""

    def __init__(self) -> None:
        self._group_ids: dict[str, int] = {}
        self._column_name = ""

    def assign_groups(self, cells: pl.Series) -> np.ndarray:
        """Return the group ID of each of `cells`; raise `DataError` if they are not dates."""
        cells = cells.dt.date().cast(pl.String) if cells.dtype in (pl.Date, pl.Datetime) else cells
        days = format_column(cells).str.strip_chars().str.replace(_TIME_SUFFIX_PATTERN, "")
        self._column_name, distinct_days = cells.name, days.unique(maintain_order=True)
        parse_dates(distinct_days.filter(distinct_days != "").tail(1))  # fail before the job ends
        ids = [self._group_ids.setdefault(day, len(self._group_ids)) for day in distinct_days]
        return (
            days.replace_strict(distinct_days, ids, return_dtype=pl.Int64)
            .to_numpy()
            .astype(np.intp)
        )

    def group_by_month(self) -> dict[str | None, np.ndarray]:
        """Return the group IDs of each month (YYYY-MM) in order, then of None for no date."""
        days = pl.Series(self._column_name, list(self._group_ids), pl.String)
        months = parse_dates(days).astype("datetime64[M]").astype(str)
        fields = days.filter(days != "").str.extract_groups(_DAY_AND_MONTH_PATTERN).struct.unnest()
        first, second = (field.cast(pl.Int8).fill_null(99) for field in fields)
        if ((first <= 12) & (second <= 12)).all() and (first != second).any():
            log.warning(
                "Dates in column %r are read with the day first. If the month comes first, use "
                "the format 2024-12-31.",
                self._column_name,
            )
        return {
            None if month == "NaT" else month: np.flatnonzero(months == month)
            for month in np.unique(months).tolist()
        }
