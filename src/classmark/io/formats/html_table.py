"""HTML tables that web applications export under a workbook's suffix."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.io.formats.html_rows import parse_rows
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.header_detection import HEADER_SEARCH_ROWS, Header
from classmark.io.tables.table import Table, build_frame

_ROWS_PER_BATCH = 2000
_SIGNATURE_PATTERN = re.compile(r"(?i)\s*(?=<).*?<(html|table)\b", re.DOTALL)

log = logging.getLogger(__name__)


def is_html_table(source: InputSource) -> bool:
    """Return whether `source` is HTML with a workbook's suffix; other HTML is a document."""
    has_workbook_suffix = source.suffix in (".xls", ".xlsx")
    return has_workbook_suffix and bool(_SIGNATURE_PATTERN.match(read_prefix(source)))


def read_html_table(source: InputSource) -> Iterator[Table]:
    """Yield the rows of the table that has the header, and of later tables of the same width."""
    rows = parse_rows(RecordStream(source))
    if not (first_rows := list(islice(rows, HEADER_SEARCH_ROWS))):
        raise DataError(f"{source.name} is HTML without a table. Save it as .xlsx or .csv.")
    header = Header([row.cells for row in first_rows], source.name, source.requested_names)
    start = header.first_data_index
    table_index, header_cells = first_rows[max(start - 1, 0)]
    batch: list[list[str | None]] = []
    row_numbers: list[int] = []
    skipped_count = 0

    def build_table(is_last: bool) -> Table:
        columns = [column[1:] for column in zip_longest(header_cells, *batch)]
        table = header.build_table(build_frame([""] * len(columns), columns), np.array(row_numbers))
        return replace(table, is_from_spreadsheet=True, schema_may_change=not is_last)

    for row_number, row in enumerate(chain(first_rows[start:], rows), start + 1):
        if row.table_index != table_index and len(row.cells) != len(header_cells):
            skipped_count += 1
            continue
        if len(batch) == _ROWS_PER_BATCH:
            yield build_table(is_last=False)
            batch, row_numbers = [], []
        batch.append(row.cells)
        row_numbers.append(row_number)
    if skipped_count:
        log.info("%s: skipped %s of other tables.", source.name, format_count(skipped_count, "row"))
    yield build_table(is_last=True)
