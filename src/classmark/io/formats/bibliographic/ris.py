"""RIS, as exported by reference managers and most literature databases."""

import re
from collections.abc import Iterator

from classmark.io.formats.bibliographic import records
from classmark.io.formats.bibliographic.tagged_lines import parse_tagged_lines
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

COLUMN_FIELDS: records.ColumnFields = {
    "title": ("TI", "T1", "CT", "BT"),
    "abstract": ("AB", "N2"),
    "keywords": ("KW",),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1", "DA"),
    "journal": ("T2", "JF", "JO", "JA"),
    "volume": ("VL",),
    "issue": ("IS",),
    "pages": ("pages",),
    "doi": ("DO",),
    "url": ("UR",),
    "issn": ("SN",),
    "publisher": ("PB",),
    "language": ("LA",),
    "record_type": ("TY",),
    "label": ("LB",),
    "classmark_label": ("XL",),
}
"""The first field of each column is the tag that the RIS writer uses."""

_TYPE_PATTERN = re.compile(r"(?m)^ *TY( {1,2})-")
_FIELD_PATTERN = re.compile(r"(?m)^ *(TI|T1|AB|N2|AU|A1|PY|Y1|ER) {1,2}-")
_ANY_TAG_PATTERN = re.compile(r"(?m)^ *[A-Z][A-Z0-9] {1,2}-")


def is_ris(source: InputSource) -> bool:
    """Return whether `source` starts with tagged lines that include the RIS type and a field."""
    prefix = read_prefix(source)
    has_record = _TYPE_PATTERN.search(prefix) and _FIELD_PATTERN.search(prefix)
    first_tag = has_record and _ANY_TAG_PATTERN.search(prefix)
    return bool(first_tag and records.is_export_preamble(prefix[: first_tag.start()], source))


def read_ris(source: InputSource) -> Iterator[Table]:
    """Yield the records of `source` in batches."""
    # One space before the hyphen marks a tag only in files whose type tag has one.
    type_tag = _TYPE_PATTERN.search(read_prefix(source))
    space_count = "1,2" if type_tag and type_tag[1] == " " else "2"
    # A word processor may have substituted no-break spaces and dashes.
    pattern = re.compile(rf"\s*([A-Z][A-Z0-9])\s{{{space_count}}}[-–—]")
    return records.read_records(
        source,
        lambda stream: parse_tagged_lines(stream.iterate_lines(), pattern, "TY", ("KW", "UR")),
        COLUMN_FIELDS,
        lambda record: records.merge_page_fields(record, "SP", "EP"),
        is_ris=True,
    )
