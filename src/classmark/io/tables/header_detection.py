"""Detect the header row among the rows of a CSV file or a sheet."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.io.tables.column_names import score_header_row
from classmark.io.tables.column_profile import ColumnProfile, is_code
from classmark.io.tables.survey_headers import parse_header_rows
from classmark.io.tables.table import Table, deduplicate_names, format_cell, format_column

Row = Sequence[Any]
HEADER_SEARCH_ROWS = 100
_MIN_PROSE_WORDS = 4
_URI_LIST_REGEX = re.compile(r"<\w+:[^\s<>]+>( +<\w+:[^\s<>]+>)*\s*")
# Marks a long column name, such as a survey question, as opposed to a text.
_PROMPT_REGEX = re.compile(
    r"(?i)[?:*]\s*$|^\W*(what|which|how|why|please|describe|tell|explain|q\d+)\b"
    r"|\b(your|text|description|comments?|reason|summary|feedback|answer|response)\b"
)
_GENERIC_NAME_REGEX = re.compile(r"(?i)\b(id|name|type|kind|code|group|team|queue|department)\b")

log = logging.getLogger(__name__)


def count_filled_cells(row: Row) -> int:
    """Return the number of non-blank cells in `row`."""
    return sum(bool(format_cell(cell).strip()) for cell in row)


def strip_trailing_blank_rows(rows: list[Row]) -> list[Row]:
    """Return `rows` up to the last one that has a non-blank cell."""
    row_count = len(rows)
    while row_count and not count_filled_cells(rows[row_count - 1]):
        row_count -= 1
    return rows[:row_count]


def find_header(rows: Sequence[Row], requested_names: Sequence[str]) -> tuple[int, int]:
    """Return the index and header score of the table's first row in `rows`, below any titles.

    `requested_names` are the column names that the caller expects.
    """
    rows = rows[:HEADER_SEARCH_ROWS]
    widths = [count_filled_cells(row) for row in rows]
    scores = [score_header_row(row, requested_names) for row in rows]
    if not (nonzero_widths := sorted(filter(None, widths))):
        return 0, 0
    median_width = nonzero_widths[len(nonzero_widths) // 2]
    start = next(index for index, width in enumerate(widths) if 2 * width > median_width)
    if parse_header_rows(rows)[1] > 1 and scores[1] < max(2, scores[0] + 1):
        return 0, max(scores[0], 2)
    best_index = scores.index(best_score := max(scores))
    # One standard name is weak evidence: "Review" may be a label, and "Summary" a title.
    is_single_column = median_width == 1 and widths[best_index] == 1
    is_header = best_score >= 2 or (best_score and is_single_column and best_index < 5)
    if is_header and not _is_inside_table(rows, best_index):
        return best_index, best_score
    next_index = next((index for index in range(start + 1, len(rows)) if widths[index]), None)
    if next_index is not None and not scores[start] and _is_title(rows, start, next_index):
        start = next_index
    return start, scores[start]


class Header:
    """The column names of the input `source`, detected in its first `rows` by `find_header`."""

    def __init__(self, rows: Sequence[Row], source: str, requested_names: Sequence[str]) -> None:
        if not rows:
            raise DataError(f"{source} is empty.")
        start, score = find_header(rows, requested_names)
        if title_count := sum(bool(count_filled_cells(row)) for row in rows[:start]):
            titles = format_count(title_count, "title row")
            log.info("%s: skipped %s above the table.", source, titles)
        names, row_count = parse_header_rows(rows[start:HEADER_SEARCH_ROWS])
        if row_count > 1:
            extra_rows = format_count(row_count - 1, "extra header row")
            log.info("%s: skipped %s of a survey export.", source, extra_rows)
        elif len(names) == 2 and _URI_LIST_REGEX.fullmatch(names[1]):  # an Annif corpus
            names, row_count = ["text", "label"], 0
        elif score < 2 and _starts_with_data(rows[start : start + 5000], score):
            log.info("%s has no header row, so its columns are column_1, column_2, ...", source)
            names, row_count = [], 0
        self.names_index = start if row_count else None
        """The index of the row that has the names, if there is one."""
        self.first_data_index = start + row_count
        self.names = names
        """The name of each column, which may be blank; empty if there is no header row."""
        self._source, self._names = source, dict(enumerate(names))
        self.column_indices: list[int] = []
        """The index in the input of each column that `build_table` has returned."""

    def build_table(self, frame: pl.DataFrame, row_numbers: np.ndarray) -> Table:
        """Return the batch `frame` as a table with these column names and `row_numbers`.

        An unnamed column is omitted until a batch has a non-blank cell in it.
        """
        for index, column in enumerate(frame):
            is_new, name = index not in self.column_indices, self._names.get(index, "")
            if is_new and (name.strip() or format_column(column).str.contains(r"\S").any()):
                self.column_indices.append(index)
        names = deduplicate_names(self._names.get(index, "") for index in self.column_indices)
        frame = pl.DataFrame([frame.to_series(index) for index in self.column_indices], names)
        return Table(frame, self._source, row_numbers)


def _is_inside_table(rows: Sequence[Row], index: int) -> bool:
    """Return whether rows above `index` resemble those below, so that it is not the header."""
    if not index:
        return False
    profiles = [ColumnProfile(rows[index + 1 :], column) for column in range(len(rows[index]))]
    for profile, cell in zip(profiles, rows[index], strict=True):
        if profile.is_coded and len(profile.texts) > 1 and not is_code(cell):
            return False

    def resembles_data(row: Row) -> bool:
        is_full = 2 * count_filled_cells(row) > len(profiles)
        has_recurring_cell = 2 * index > len(rows) and _is_data_row(row, rows)  # few rows are below
        return is_full and (has_recurring_cell or any(map(ColumnProfile.matches, profiles, row)))

    # One row is not enough: a line of metadata may have a date or a class name.
    return resembles_data(rows[index - 1]) and sum(map(resembles_data, rows[:index])) > 1


def _starts_with_data(rows: Sequence[Row], header_score: int) -> bool:
    """Return whether the first of `rows`, with `header_score`, resembles the others."""
    if _is_data_row(rows[0], rows[1:]):
        return True
    names = list(map(format_cell, rows[0]))
    if header_score or names == list(map(str, range(len(names)))):  # pandas' default names
        return False
    profiles = [ColumnProfile(rows[1:HEADER_SEARCH_ROWS], index) for index in range(len(names))]
    columns = list(zip(names, profiles, strict=True))
    if coded_columns := [(name, profile) for name, profile in columns if profile.is_coded]:
        if not all(is_code(name) for name, _ in coded_columns):
            return False
        if all(profile.matches(name) for name, profile in coded_columns):
            return True
    has_generic_name = any(_GENERIC_NAME_REGEX.search(name) for name in names if len(name) < 20)
    return not has_generic_name and any(_is_prose(name, profile.texts) for name, profile in columns)


def _is_prose(cell: str, column_texts: list[str]) -> bool:
    """Return whether `cell` is a phrase of about the length of `column_texts`, and no prompt."""
    if not column_texts or len(cell.split()) < _MIN_PROSE_WORDS:
        return False
    lengths = sorted(map(len, column_texts))
    is_prompt = len(cell) < 200 and _PROMPT_REGEX.search(cell)
    return not is_prompt and lengths[len(lengths) // 4] / 2 <= len(cell) <= 2 * lengths[-1]


def _is_title(rows: Sequence[Row], index: int, next_index: int) -> bool:
    """Return whether row `index` has a date or a gap below, and row `next_index` has names."""
    has_year = any(format_cell(cell)[:4].isdecimal() for cell in rows[index])
    names = filter(None, map(format_cell, rows[next_index]))
    are_names = all(len(name.split()) <= 3 and name[0].isalpha() for name in names)
    has_data = any(_is_data_row(rows[i], rows[next_index + 1 :]) for i in (index, next_index))
    return (has_year or next_index > index + 1) and are_names and not has_data


def _is_data_row(row: Row, later_rows: Sequence[Row]) -> bool:
    """Return whether a cell of `row` recurs in its column, as labels do and column names do not."""
    return any(
        later_cell == cell and format_cell(later_cell).strip()
        for later_row in later_rows
        if later_row != row
        for cell, later_cell in zip(row, later_row, strict=False)
    )
