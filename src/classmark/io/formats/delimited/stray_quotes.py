"""Tell a multi-line cell from several rows that lie between two literal quotes."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from classmark.io.tables.column_profile import ColumnProfile
from classmark.io.tables.header_detection import Row

# A file with this many multi-line cells was quoted by a CSV writer, so checking can stop.
_MAX_VERIFIED_ROWS = 1000


class StrayQuoteDetector:
    """Checks lines against `sample_rows`, the first data rows of a file split at `delimiter`."""

    def __init__(self, delimiter: str, column_count: int, sample_rows: Sequence[Row]) -> None:
        self._column_count, self._sample_rows = column_count, sample_rows
        escaped = re.escape(delimiter)
        cell_pattern = rf'"((?:[^"]|"")*+)"(?={escaped})|([^{escaped}]*+)'
        self._cell_regex = re.compile(f"(?:{cell_pattern}){escaped}")
        self._delimiter = delimiter
        self._verified_line_numbers: set[int] = set()

    @property
    def is_active(self) -> bool:
        """Whether multi-line rows still need to be checked."""
        return self._column_count > 1 and len(self._verified_line_numbers) < _MAX_VERIFIED_ROWS

    def split_line(self, line: str) -> Row:
        """Return the cells of `line`; a quote is literal unless it encloses a whole cell."""
        cells = self._cell_regex.findall(line.rstrip("\r\n") + self._delimiter)
        return tuple(quoted.replace('""', '"') or plain for quoted, plain in cells)

    def is_complete_row(self, line: str) -> bool:
        """Return whether `line` has every column, and a value that resembles its column's."""
        cells = self.split_line(line)
        return len(cells) == self._column_count and any(self._match_cells(cells))

    def are_merged_rows(self, lines: Sequence[str], line_number: int) -> bool:
        """Return whether `lines`, one row by standard quoting at `line_number`, are several rows.

        Each must have every column, and in some column most must have a known label or a number.
        """
        if not self.is_active:
            return False
        rows = []
        for line in filter(str.strip, lines):
            rows.append(self.split_line(line))
            if len(rows[-1]) != self._column_count:
                break
        else:
            match_counts = map(sum, zip(*map(self._match_cells, rows), strict=True))
            if max(match_counts, default=0) >= max(2, len(rows) / 2):
                return True
        self._verified_line_numbers.add(line_number)
        return False

    def _match_cells(self, row: Row) -> list[bool]:
        """Return whether each cell resembles its column, and is not part of a text like "1,200"."""
        matches = list(map(ColumnProfile.matches, self._profiles, row))
        for index, (left, right) in enumerate(pairwise(row) if self._delimiter == "," else ()):
            is_number = left[-1:].isdecimal() and right[:1].isdecimal()
            if (is_number or right.startswith(" ")) and matches[index] != matches[index + 1]:
                matches[index] = matches[index + 1] = False
        return matches

    @cached_property
    def _profiles(self) -> list[ColumnProfile]:
        return [ColumnProfile(self._sample_rows, index) for index in range(self._column_count)]
