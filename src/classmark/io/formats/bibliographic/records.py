"""Convert the records of any bibliographic format to tables with common columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from classmark.core.errors import DataError
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.manuscripts.format_detection import DOCUMENT_SUFFIXES
from classmark.io.tables.column_names import normalize_column_name
from classmark.io.tables.table import Table, build_frame

Record = list[tuple[str, str]]
"""A record's field names and values in file order. A name repeats for each of its values."""
ColumnFields = Mapping[str, Sequence[str]]
"""Per common column, the fields that can supply it, in descending priority."""

COMMON_COLUMNS = (
    "title", "abstract", "keywords", "authors", "year", "journal", "volume", "issue", "pages",
    "doi", "url", "issn", "publisher", "language", "record_type",
)  # fmt: skip
LIST_SEPARATOR = ";"
MAX_FIELD_NAMES = 1000
_ROWS_PER_BATCH, _BYTES_PER_BATCH = 2000, 4_000_000
_MAX_PREAMBLE_LINES, _MAX_PREAMBLE_LENGTH = 6, 600
_YEAR_PATTERN = re.compile(r"(?<!\d)[12]\d{3}")


@dataclass(frozen=True)
class RisTable(Table):
    """A table read from RIS, whose records the RIS writer reproduces."""

    records: Mapping[int, Record] = field(default_factory=dict)
    """The original records by row number."""


def is_export_preamble(text: str, source: InputSource) -> bool:
    """Return whether `text`, which precedes the first record of `source`, can be an export banner.

    Otherwise `source` is a document that quotes a record, or a table with a record in a cell.
    """
    lines = [line for line in map(str.strip, text.split("\n")) if line and line[0] != "%"]
    if not lines or source.suffix in (".ris", ".bib", ".nbib"):
        return True
    is_document = source.suffix in DOCUMENT_SUFFIXES and source.suffix != ".txt"
    is_short = len(lines) <= _MAX_PREAMBLE_LINES and sum(map(len, lines)) <= _MAX_PREAMBLE_LENGTH
    return is_short and not is_document and text.count('"') % 2 == 0


def read_records(
    source: InputSource,
    parse_records: Callable[[RecordStream], Iterable[Record]],
    column_fields: ColumnFields,
    derive_fields: Callable[[Record], Record] = list,
    is_ris: bool = False,
) -> Iterator[Table]:
    """Yield the records of `source` in batches, as tables of strings.

    Args:
        source: The input. A field in its `requested_names` stays a column under its own name.
        parse_records: The format's parser.
        column_fields: The fields that become common columns. Every other field keeps its name.
        derive_fields: Returns a record with fields that are computed from its others.
        is_ris: Yield `RisTable`s.
    """
    stream, builder = RecordStream(source), _TableBuilder(source, column_fields)
    records: dict[int, Record] = {}
    byte_count = 0

    def build_table(is_last: bool) -> Table:
        columns = builder.build_columns(map(derive_fields, records.values()))
        table = Table(
            build_frame(columns, columns.values()),
            source.name,
            list(records),
            expected_row_count=stream.record_count if is_last else None,
            schema_may_change=not is_last,
            label_separator=LIST_SEPARATOR,
            descriptive_columns=COMMON_COLUMNS,
        )
        return RisTable(**vars(table), records=records) if is_ris else table

    for record in parse_records(stream):
        if len(records) == _ROWS_PER_BATCH or byte_count > _BYTES_PER_BATCH:
            yield build_table(is_last=False)
            records, byte_count = {}, 0
        byte_count += stream.end_record()
        records[stream.record_count] = [(name, value) for name, value in record if value]
    if not records:
        raise DataError(f"{source.name} has no records.")
    yield build_table(is_last=True)


class _TableBuilder:
    """Maps fields to columns. A column stays in every batch after the first that has it."""

    def __init__(self, source: InputSource, column_fields: ColumnFields) -> None:
        self._source_name = source.name
        requested_keys = set(map(normalize_column_name, source.requested_names))
        field_keys = requested_keys - set(map(normalize_column_name, column_fields))
        self._column_fields = {
            column: [name for name in names if normalize_column_name(name) not in field_keys]
            for column, names in column_fields.items()
        }
        # A model that was trained with keywords can read an export in which no record has any.
        names = (name for name in COMMON_COLUMNS if normalize_column_name(name) in requested_keys)
        self._names = dict.fromkeys(("title", "abstract", *names))

    def build_columns(self, records: Iterable[Record]) -> dict[str, list[str | None]]:
        rows = []
        for record in records:
            rows.append(row := self._build_row(record))
            self._names.update(dict.fromkeys(row))
            if len(self._names) > MAX_FIELD_NAMES:
                limit = f"{MAX_FIELD_NAMES:,} different fields"
                raise DataError(f"{self._source_name} has over {limit}, the limit.")
        common_names = [name for name in COMMON_COLUMNS if name in self._names]
        names = dict.fromkeys(common_names) | self._names
        return {name: [row.get(name) for row in rows] for name in names}

    def _build_row(self, record: Record) -> dict[str, str]:
        values: dict[str, list[str]] = {}
        for name, value in record:
            values.setdefault(name, []).append(value)
        row = {}
        for column, names in self._column_fields.items():
            if (source_field := next((name for name in names if name in values), None)) is None:
                continue
            if column == "year" and (year := _YEAR_PATTERN.search(values[source_field][0])):
                row[column] = year[0]
                if values[source_field] == [year[0]]:  # a full date is also kept
                    del values[source_field]
            else:
                separator = " " if column in ("title", "abstract") else f"{LIST_SEPARATOR} "
                row[column] = separator.join(values.pop(source_field))
        for name, items in values.items():
            row[f"original_{name}" if name in row else name] = f"{LIST_SEPARATOR} ".join(items)
        return row


def merge_page_fields(record: Record, first_page_name: str, last_page_name: str) -> Record:
    """Return `record` with the values of the two named fields as one field, `pages`."""
    names = first_page_name, last_page_name
    pages = "-".join(value for page in names for name, value in record if name == page)
    other_fields = [(name, value) for name, value in record if name not in names]
    return [*other_fields, ("pages", pages)] if pages else other_fields
