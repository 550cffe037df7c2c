"""Read reviewers from a sheet with one row per reviewer, or one row per reviewer's paper."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.core.text.sanitization import sanitize_text
from classmark.io.formats.registry import read_table
from classmark.io.tables.column_names import normalize_column_name, normalize_name
from classmark.io.tables.column_selection import build_text_frame, find_column
from classmark.io.tables.read_options import ColumnOptions, ReadOptions, SourceOptions
from classmark.io.tables.table import Table

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet")
_MAX_ROWS, _MAX_NAME_LENGTH, _MAX_PAPERS, _MAX_TEXT_LENGTH = 20_000, 200, 100, 3000
_COLUMN_PATTERNS = {  # matched against the output of `normalize_column_name`
    "name": r"(full|reviewer)?names?|reviewers?",
    "first": r"(first|given|fore)name",
    "last": r"(last|sur|family)name",
    "email": r"email(address)?",
    "interests": r".*(interest|expertise|keyword|area|specialt|topic).*",
    "papers": r"(past|recent|selected)?(papers|publications|works?)",
    "title": r"(paper|publication)(title)?\d*",
    "abstract": r"abstract",
}
# Common column names, which identify the header row.
_HEADER_HINTS = ("name", "reviewer", "last name", "email", "interests", "papers")


@dataclass
class Reviewer:
    """A reviewer's identity and profile."""

    name: str
    email: str = ""
    interests: str = ""
    papers: list[str] = field(default_factory=list)

    @classmethod
    def from_row(cls, row: Any) -> Self:
        """Return the reviewer stored in `row` of the `reviewers` table."""
        return cls(row.name, row.email, row.interests, row.papers.split("\n") if row.papers else [])

    @property
    def key(self) -> str:
        """The unique key: two people can share a name or an address, but not both."""
        return normalize_name(f"{self.name} {self.email}")

    @property
    def texts(self) -> list[str]:
        """The interests, if any, then the papers."""
        return [*filter(None, [self.interests]), *self.papers]


class ReviewerSheet(NamedTuple):
    """The result of parsing a sheet."""

    reviewers: list[Reviewer]
    unused_columns: list[str]

    def format_summary(self) -> str:
        """Return the import message for editors."""
        summary = f"Imported {format_count(len(self.reviewers), 'reviewer')}."
        if self.unused_columns:
            summary += f" These columns were not used: {format_names(self.unused_columns)}."
        return summary


def read_reviewer_sheet(
    path: Path, display_name: str, encoding: str | None = None
) -> ReviewerSheet:
    """Return the reviewers in the file `path`, which error messages call `display_name`.

    `encoding` is detected if it is None.
    """
    column_options = ColumnOptions(trained_text=_HEADER_HINTS)
    try:
        table = read_table(path, ReadOptions(column_options, SourceOptions(encoding=encoding)))
    except DataError as error:
        raise DataError(str(error).replace(str(path), display_name)) from None
    table = replace(table, source=display_name)
    if len(table.frame) > _MAX_ROWS:
        raise DataError(f"{display_name} has over {_MAX_ROWS:,} rows, which is the limit.")
    columns_by_role = _match_columns(table)
    used_columns = [name for names in columns_by_role.values() for name in names]
    by_key: dict[str, Reviewer] = {}
    by_name: dict[str, Reviewer] = {}
    for row_index, cells in enumerate(build_text_frame(table, used_columns).iter_rows(named=True)):
        row = {
            role: list(filter(None, (sanitize_text(cells[name]).strip() for name in names)))
            for role, names in columns_by_role.items()
        }
        if not any(row.values()):
            continue
        name = " ".join(" ".join(row["name"][:1] or row["first"] + row["last"]).split())
        email = next((cell for cell in row["email"] if "@" in cell), "")
        if not any(map(str.isalnum, name)) or max(len(name), len(email)) > _MAX_NAME_LENGTH:
            location = table.format_row_location(row_index)
            raise DataError(f"{location} needs a name, of up to {_MAX_NAME_LENGTH} characters.")
        reviewer, name_key = Reviewer(name, email), normalize_name(name)
        # A row without an address continues the previous reviewer with that name.
        if email or name_key not in by_name:
            by_name[name_key] = by_key.setdefault(reviewer.key, reviewer)
        _extend_profile(by_name[name_key], row)
    if not by_key:
        raise DataError(f"{display_name} has no reviewers in it.")
    unused_columns = [name for name in table.frame.columns if name not in used_columns]
    return ReviewerSheet(list(by_key.values()), unused_columns)


def _extend_profile(reviewer: Reviewer, row: dict[str, list[str]]) -> None:
    """Append the interests and papers in `row` that `reviewer` does not have yet."""
    interests = [cell for cell in row["interests"] if cell not in reviewer.interests]
    all_interests = "; ".join(filter(None, [reviewer.interests, *interests]))
    reviewer.interests = all_interests[:_MAX_TEXT_LENGTH]
    papers = [title for cell in row["papers"] for title in re.split(r"[\n;|]", cell)]
    papers += [". ".join(row["title"][:1] + row["abstract"]), *row["title"][1:]]
    papers = [" ".join(paper.split())[:_MAX_TEXT_LENGTH] for paper in papers]
    reviewer.papers = list(dict.fromkeys([*reviewer.papers, *filter(None, papers)]))[:_MAX_PAPERS]


def _match_columns(table: Table) -> dict[str, list[str]]:
    """Return the names of `table`'s columns for each role in `_COLUMN_PATTERNS`."""
    names = table.frame.columns
    columns = {
        role: [name for name in names if re.fullmatch(pattern, normalize_column_name(name))]
        for role, pattern in _COLUMN_PATTERNS.items()
    }
    # Without an abstract column, a column "title" contains honorifics such as Dr and Prof.
    if columns["abstract"] and not columns["title"] and (title := find_column(table, "title")):
        columns["title"] = [title]
    if not columns["name"] and not columns["last"]:
        raise DataError(f"{table.source} needs a column 'name', but has {format_names(names)}.")
    return columns
