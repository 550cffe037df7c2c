"""Web of Science exports: plain text with tags, and tab-delimited with tags as the header."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

from classmark.core.errors import DataError
from classmark.io.formats.bibliographic import records
from classmark.io.formats.bibliographic.records import Record
from classmark.io.formats.bibliographic.tagged_lines import parse_tagged_lines
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

_COLUMN_FIELDS = {
    "title": ("TI",),
    "abstract": ("AB",),
    "keywords": ("DE",),
    "authors": ("AF", "AU"),
    "year": ("PY",),
    "journal": ("SO",),
    "volume": ("VL",),
    "issue": ("IS",),
    "pages": ("pages",),
    "doi": ("DI",),
    "issn": ("SN",),
    "publisher": ("PU",),
    "language": ("LA",),
    "record_type": ("PT",),
    "keywords_plus": ("ID",),  # the tag would be mistaken for a row identifier
}
_LIST_TAGS = {"AU", "AF", "BA", "BF", "BE", "CA", "GP", "C1", "CR"}
_TAG_PATTERN = re.compile(r"(?!FN|VR|EF)([A-Z][A-Z0-9])(?: |$)")  # those three frame the file
_TAGGED_SIGNATURE_PATTERN = re.compile(r"\s*(FN .*\n+VR \d|PT [A-Z] *\n+[A-Z][A-Z0-9] )")


def is_tagged(source: InputSource) -> bool:
    """Return whether `source` starts with the plain-text export's file header or first record."""
    return bool(_TAGGED_SIGNATURE_PATTERN.match(read_prefix(source)))


def read_tagged(source: InputSource) -> Iterator[Table]:
    """Yield the records of the plain-text export `source` in batches."""
    return records.read_records(source, _parse_tagged, _COLUMN_FIELDS, _merge_pages)


def is_tab_delimited(source: InputSource) -> bool:
    """Return whether `source` starts with a header of the export's tags, separated by tabs."""
    lines = read_prefix(source).split("\n")
    index = next((index for index, line in enumerate(lines) if _is_header(line)), None)
    return index is not None and records.is_export_preamble("\n".join(lines[:index]), source)


def read_tab_delimited(source: InputSource) -> Iterator[Table]:
    """Yield the records of the tab-delimited export `source` in batches."""
    return records.read_records(source, _parse_tab_delimited, _COLUMN_FIELDS, _merge_pages)


def _parse_tagged(stream: RecordStream) -> Iterator[Record]:
    return parse_tagged_lines(stream.iterate_lines(), _TAG_PATTERN, "PT", _LIST_TAGS)


def _is_header(line: str) -> bool:
    names = set(line.replace('"', "").split("\t"))
    return "TI" in names and len(names & {"PT", "AU", "SO", "AB", "PY", "UT"}) >= 3


def _parse_tab_delimited(stream: RecordStream) -> Iterator[Record]:
    names: list[str] = []
    lines = enumerate(stream.iterate_lines(), 1)
    for line_number, line in lines:
        if _is_header(line):  # concatenated exports repeat it
            names = line.replace('"', "").rstrip().split("\t")
        elif names and line.strip():
            parts, has_open_quote = [line], line.count('"') % 2
            if line.count("\t") < len(names) - 1:  # a quoted cell may continue on the next line
                while has_open_quote and (next_line := next(lines, None)):
                    parts.append(next_line[1])
                    has_open_quote ^= next_line[1].count('"') % 2
            location = f"{stream.source_name} line {line_number}"
            if not (cells := _split_cells(parts, len(names))):
                raise DataError(f"{location} has an unclosed double quote.")
            if any(cells[len(names) :]):
                raise DataError(f"{location} has more values than the {len(names)} columns.")
            yield list(zip(names, cells, strict=False))


def _split_cells(lines: list[str], column_count: int) -> list[str]:
    """Return the cells of the row in `lines`, or [] if several lines are not one valid row.

    The export has no quoting, but a spreadsheet that saves it again quotes whole cells.
    """
    text = "\n".join(lines)
    with suppress(csv.Error):
        if (
            '"' in text
            and len(cells := next(csv.reader([text], "excel-tab", strict=True))) >= column_count
        ):
            return list(map(str.strip, cells))
    return list(map(str.strip, text.split("\t"))) if len(lines) == 1 else []


def _merge_pages(record: Record) -> Record:
    return records.merge_page_fields(record, "BP", "EP")
