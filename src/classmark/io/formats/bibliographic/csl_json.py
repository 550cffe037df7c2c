"""CSL JSON, the citation format of Zotero and Pandoc."""

import json
import re
from collections.abc import Iterator
from typing import Any

from classmark.core.errors import DataError
from classmark.core.text.sanitization import sanitize_text
from classmark.io.formats.bibliographic.records import Record, read_records
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

_COLUMN_FIELDS = {
    "title": ("title",),
    "abstract": ("abstract",),
    "keywords": ("keyword", "keywords"),
    "authors": ("author",),
    "year": ("issued",),
    "journal": ("container-title",),
    "volume": ("volume",),
    "issue": ("issue",),
    "pages": ("page",),
    "doi": ("DOI",),
    "url": ("URL",),
    "issn": ("ISSN",),
    "publisher": ("publisher",),
    "language": ("language",),
    "record_type": ("type",),
}
_LIST_START_PATTERN = re.compile(r"\s*\[\s*\{")
_TYPE_PATTERN = re.compile(r'"type"\s*:\s*"')
# Keys and values that ordinary JSON with a `type` and a `title` does not have.
_CSL_PATTERN = re.compile(
    r'"(date-parts|container-title)"\s*:|"type"\s*:\s*"(article-journal|paper-conference)"'
    r'|"author"\s*:\s*\[\s*\{\s*"(family|given|literal)"'
)
_FAMILY_NAME_KEYS = ("dropping-particle", "non-dropping-particle", "family")


def is_csl_json(source: InputSource) -> bool:
    """Return whether `source` is a JSON list of items with a `type` and other CSL variables."""
    prefix = read_prefix(source)
    if not (start := _LIST_START_PATTERN.match(prefix)) or not _CSL_PATTERN.search(prefix):
        return False
    try:
        return "type" in json.JSONDecoder().raw_decode(prefix, start.end() - 1)[0]
    except (ValueError, RecursionError):  # the first item is longer than the prefix
        return bool(_TYPE_PATTERN.search(prefix))


def read_csl_json(source: InputSource) -> Iterator[Table]:
    """Yield the items of `source` in batches."""
    return read_records(source, _parse_records, _COLUMN_FIELDS)


def _parse_records(stream: RecordStream) -> Iterator[Record]:
    import ijson

    try:
        for item in ijson.items(stream, "item", multiple_values=True):
            if not isinstance(item, dict):
                location = f"{stream.source_name} record {stream.record_count + 1}"
                raise DataError(f"{location} is not a JSON object.")
            yield [
                (name, sanitize_text(text))
                for name, value in item.items()
                for text in _format_values(name, value)
            ]
    except (ijson.JSONError, ValueError, RecursionError) as error:
        if isinstance(error, DataError):
            raise
        location = f"{stream.source_name} record {stream.record_count + 1}"
        raise DataError(f"{location} is not valid JSON: {str(error).splitlines()[0]}") from None


def _format_values(name: str, value: Any) -> list[str]:
    if name == "keyword" and isinstance(value, str):
        return [keyword.strip() for keyword in value.split(";" if ";" in value else ",")]
    return list(map(_format_value, value if isinstance(value, list) else [value]))


def _format_value(value: Any) -> str:
    """Return a name as "Family, Given", a date as "2020-05-01", and other objects as JSON."""
    match value:
        case None:
            return ""
        case {"date-parts": [[*parts], *_]} if parts and parts[0]:
            return "-".join(str(part).zfill(2) for part in parts if part)
        case {"literal": str(text)} | {"raw": str(text)}:
            return text
        case {"family": _} | {"given": _}:
            family = " ".join(str(value[key]) for key in _FAMILY_NAME_KEYS if value.get(key))
            return ", ".join(map(str, filter(None, (family, *map(value.get, ("given", "suffix"))))))
        case dict() | list() | bool():
            return json.dumps(value, ensure_ascii=False, default=float)
    return str(value).strip()
