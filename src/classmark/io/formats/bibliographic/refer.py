"""EndNote's tagged text (`.enw`), an extension of the refer format."""

import re
from collections.abc import Iterator

from classmark.io.formats.bibliographic import records
from classmark.io.formats.bibliographic.tagged_lines import parse_tagged_lines
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

_COLUMN_FIELDS = {
    "title": ("%T",),
    "abstract": ("%X",),
    "keywords": ("%K",),
    "authors": ("%A",),
    "year": ("%D",),
    "journal": ("%J", "%B"),
    "volume": ("%V",),
    "issue": ("%N",),
    "pages": ("%P",),
    "doi": ("%R",),
    "url": ("%U",),
    "issn": ("%@",),
    "publisher": ("%I",),
    "language": ("%G",),
    "record_type": ("%0",),
    "label": ("%F",),
}
_TAG_PATTERN = re.compile(r"(%\S)(?:\s|$)")
_SIGNATURE_PATTERN = re.compile(r"\s*%0 .*\n+%\S ")


def is_refer(source: InputSource) -> bool:
    """Return whether `source` starts with the type tag `%0` and another tagged line."""
    return bool(_SIGNATURE_PATTERN.match(read_prefix(source)))


def read_refer(source: InputSource) -> Iterator[Table]:
    """Yield the records of `source` in batches."""
    return records.read_records(
        source,
        lambda stream: parse_tagged_lines(stream.iterate_lines(), _TAG_PATTERN, "%0", ("%K", "%U")),
        _COLUMN_FIELDS,
    )
