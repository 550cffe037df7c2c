"""Stream the record elements of an XML export, without entity expansion or network access."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from classmark.core.errors import DataError
from classmark.io.formats.record_stream import RecordStream

_PROLOG_PATTERN = re.compile(r"(?s)(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*(?:\[.*?\]\s*)?>)*+")


def strip_prolog(text: str) -> str:
    """Return the XML in `text` from its root element on."""
    return _PROLOG_PATTERN.sub("", text, count=1)


def iterate_elements(stream: RecordStream, tags: Sequence[str]) -> Iterator[Any]:
    """Yield each element of `stream` that has one of `tags`, and then free it."""
    from lxml import etree

    events = etree.iterparse(
        stream,
        tag=tags,
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for _, element in events:
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise DataError(f"{stream.source_name} is not valid XML: {error.msg}.") from None


def get_text(element: Any) -> str:
    """Return the text of `element` and its descendants on one line; "" if it is None."""
    return "" if element is None else " ".join("".join(element.itertext()).split())
