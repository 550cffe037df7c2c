"""Terminal output. User text is never interpreted as markup or as terminal control codes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from classmark.workflows.reports.summaries import Section, render_terminal_lines

_CONTROL_PATTERN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_MAX_CELL_WIDTH = 60


def strip_control_characters(text: str) -> str:
    """Return `text` with every control character except newline replaced by a space."""
    return _CONTROL_PATTERN.sub(" ", text)


def print_json(value: Any) -> None:
    """Print `value` as indented JSON."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_lines(lines: Iterable[str]) -> None:
    """Print `lines` without control characters."""
    print(strip_control_characters("\n".join(lines)))


def print_summary(summary: Iterable[Section]) -> None:
    """Print the sections of `summary`, with their headings in the first column."""
    print_lines(render_terminal_lines(summary))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print `rows` under the column names in `header`, truncating long cells."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def build_cell(text: str) -> Text:
        cell = Text(" ".join(strip_control_characters(text[: 4 * _MAX_CELL_WIDTH]).split()))
        cell.truncate(_MAX_CELL_WIDTH, overflow="ellipsis")
        return cell

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(build_cell(name), overflow="fold")
    for row in rows:
        table.add_row(*map(build_cell, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
