"""EndNote XML, which Zotero and Mendeley also export."""

import re
from collections.abc import Iterator
from typing import Any

from classmark.io.formats.bibliographic.records import Record, read_records
from classmark.io.formats.bibliographic.xml_elements import get_text, iterate_elements, strip_prolog
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

_COLUMN_FIELDS = {
    "title": ("title",),
    "abstract": ("abstract",),
    "keywords": ("keywords",),
    "authors": ("authors",),
    "year": ("year", "pub-dates"),
    "journal": ("secondary-title", "full-title"),
    "volume": ("volume",),
    "issue": ("number", "issue"),
    "pages": ("pages",),
    "doi": ("electronic-resource-num",),
    "url": ("related-urls", "web-urls"),
    "issn": ("isbn",),
    "publisher": ("publisher",),
    "language": ("language",),
    "record_type": ("ref-type",),
}
_LIST_ITEM_TAGS = {"author", "keyword", "url", "date", "key"}
_SIGNATURE_PATTERN = re.compile(r"<xml\b[^>]*>\s*<records\b|<records>\s*<record>(?s:.*)<ref-type")


def is_endnote(source: InputSource) -> bool:
    """Return whether `source` starts with EndNote's root elements."""
    return bool(_SIGNATURE_PATTERN.match(strip_prolog(read_prefix(source))))


def read_endnote(source: InputSource) -> Iterator[Table]:
    """Yield the records of `source` in batches."""
    return read_records(source, _parse_records, _COLUMN_FIELDS)


def _parse_records(stream: RecordStream) -> Iterator[Record]:
    return (list(_iterate_fields(record)) for record in iterate_elements(stream, ["record"]))


def _iterate_fields(parent: Any) -> Iterator[tuple[str, str]]:
    """Yield the leaves under `parent`. A list item has its parent's name; `style` is inline."""
    for element in parent.iterchildren("*"):
        if element.tag == "ref-type":
            yield element.tag, element.get("name") or get_text(element)
        elif element.tag in ("title", "abstract") or all(
            child.tag == "style" for child in element.iterchildren("*")
        ):
            yield parent.tag if element.tag in _LIST_ITEM_TAGS else element.tag, get_text(element)
        else:
            yield from _iterate_fields(element)
