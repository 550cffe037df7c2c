"""The extra header rows of Qualtrics and SurveyMonkey exports."""

from collections.abc import Sequence
from typing import Any

from classmark.io.tables.column_names import normalize_column_name
from classmark.io.tables.column_profile import list_column_texts
from classmark.io.tables.table import format_cell

_ANSWER_TYPES = ("Response", "Open-Ended Response")
_QUALTRICS_NAMES = {"startdate", "enddate", "responseid", "recordeddate", "ipaddress", "finished"}


def parse_header_rows(rows: Sequence[Sequence[Any]]) -> tuple[list[str], int]:
    """Return the column names of the table `rows`, and how many of its rows are header rows."""
    names, *next_rows = (list(map(format_cell, row)) for row in rows[:3])
    for row_count, row in enumerate(next_rows, 2):
        if row and row[0].startswith('{"ImportId"'):
            return names, row_count
    if next_rows and _is_question_row(names, next_rows[0]):
        return names, 2
    if next_rows and _is_answer_row(names, next_rows[0]):
        return _name_answer_columns(names, next_rows[0], rows[2:]), 2
    return names, 1


def _is_question_row(names: list[str], row: list[str]) -> bool:
    """Qualtrics' second row spells out its metadata columns, and has each question's wording."""
    keys, row_keys = ([normalize_column_name(cell) for cell in cells] for cells in (names, row))
    if keys[:1] == ["v1"]:  # the legacy format
        return row_keys[:1] == ["responseid"]
    pairs = zip(keys, row_keys, strict=False)
    return keys != row_keys and any(key == other in _QUALTRICS_NAMES for key, other in pairs)


def _is_answer_row(names: list[str], row: list[str]) -> bool:
    """SurveyMonkey's second row is blank under its metadata, and has an answer type or option."""
    if not (names and row) or row[0].strip() or not any(row):
        return False
    return normalize_column_name(names[0]) == "respondentid" or _ANSWER_TYPES[1] in row


def _name_answer_columns(
    names: list[str], options: list[str], rows: Sequence[Sequence[Any]]
) -> list[str]:
    """Name each checkbox by its question, as a repeated column, and other parts by both rows."""
    names, question = list(names), ""
    for index, (name, option) in enumerate(zip(names, options, strict=False)):
        question = name or question
        if option and option not in _ANSWER_TYPES:
            is_checkbox = set(list_column_texts(rows, index)) <= {option}
            is_checkbox &= "specify" not in option
            names[index] = question if is_checkbox else f"{question} - {option}"
    return names
