"""Classify a column by a sample of its cells: categories, prose or dates."""

import polars as pl

from classmark.io.tables.table import format_column

SAMPLE_ROW_COUNT = 5000
_MIN_CONSTANT_ROWS = 4
_PROSE_PATTERN = r"\p{L}\S*\s+\S*\p{L}|[\p{Han}\p{Thai}\p{Hiragana}\p{Katakana}]{3}"
_WORD_PATTERN = r"[\p{Han}\p{Thai}\p{Hiragana}\p{Katakana}]{1,3}|\S*\p{L}\S*"
_MONTH_PATTERN = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE_PATTERN = "(?i)" + "|".join(
    (
        r"^(19|20)\d\d([-/.年]\s?\d|[- ]?[QW]\d|(\d{4})?(\.0)?$)",  # 2024-01, 2024Q1, 20240131
        r"^(\d\d?[-/.]\s?|Q[1-4][- ])+(19|20)\d\d\b",  # 31.1.2024, 01/2024, Q1 2024
        r"^\d\d?[-/]\d\d?[-/]\d\d\b|^\d\d\.\d\d\.\d\d\b",  # 1/31/24
        r"^\d\d?:\d\d\b",
        rf"^(\w+,? )?(\d\d?\w*[-/. ]+)?{_MONTH_PATTERN}([-/., ]+\d|$)",  # Mon, 31 Jan 2024
        r"^1\d{9}(\d{3})?$",  # Unix time
        r"^4\d{4}(\.\d+)?$",  # a spreadsheet's serial date
    )
)


def format_text_column(column: pl.Series) -> pl.Series:
    """Return `column` as strings; the items of a list of strings are joined by commas."""
    return format_column(column.list.join(", ") if column.dtype == pl.List(pl.String) else column)


def sample_column(column: pl.Series) -> pl.Series:
    """Return up to `SAMPLE_ROW_COUNT` evenly spaced non-null cells of `column`."""
    cells = column.drop_nulls()
    return cells.gather_every(len(cells) // SAMPLE_ROW_COUNT + 1)


def sample_cells(column: pl.Series) -> pl.Series:
    """Return the non-blank cells of `sample_column(column)` as stripped strings."""
    texts = format_text_column(sample_column(column)).str.strip_chars()
    return texts.filter(texts != "")


def is_categorical(cells: pl.Series) -> bool:
    """Return whether the strings `cells` are short values that repeat."""
    has_long_cell = cells.str.len_chars().gt(100).any()
    return 2 <= cells.str.to_lowercase().n_unique() <= len(cells) / 2 and not has_long_cell


def is_prose(cells: pl.Series) -> bool:
    """Return whether most of the strings `cells` have several words and are not categories."""
    is_short = cells.str.len_bytes().sum() < 25 * len(cells)
    prose_count = cells.str.contains(_PROSE_PATTERN).sum()
    is_constant = len(cells) >= _MIN_CONSTANT_ROWS and cells.n_unique() == 1
    is_repetitive = is_short and (is_constant or is_categorical(cells))
    is_text = prose_count > len(cells) / 2 and not is_repetitive
    return is_text and not contains_dates(cells)


def contains_dates(cells: pl.Series) -> bool:
    """Return whether most of the strings `cells` are dates, years, months or times."""
    is_date = cells.str.contains(_DATE_PATTERN) & cells.str.len_chars().le(40)
    return is_date.sum() > 0.8 * len(cells)


def has_long_tail(cells: pl.Series) -> bool:
    """Return whether over a tenth of the strings `cells`, and at least 3, occur only once."""
    return cells.str.to_lowercase().is_unique().sum() > max(2, len(cells) / 10)


def is_free_text(cells: pl.Series) -> bool:
    """Return whether `cells` have a long tail of sentences, as e-mail subject lines do."""
    unique_cells = cells.filter(cells.str.to_lowercase().is_unique())
    word_count = unique_cells.str.count_matches(_WORD_PATTERN).sum()
    return has_long_tail(cells) and word_count >= 3.5 * len(unique_cells)


def contains_objects(column: pl.Series) -> bool:
    """Return whether `column` has JSON objects or structs, alone or in lists."""
    if column.dtype != pl.Object and not column.dtype.is_nested():
        return False
    rows = (cell if isinstance(cell, list) else [cell] for cell in sample_column(column).to_list())
    return any(isinstance(item, dict) for row in rows for item in row)
