"""Assemble the header fields of a document."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from classmark.io.manuscripts.blocks import Block
from classmark.io.manuscripts.header.abstract_end import Abstract
from classmark.io.manuscripts.header.abstract_start import find_abstract
from classmark.io.manuscripts.header.keywords import find_keywords
from classmark.io.manuscripts.header.title import find_title_and_authors, format_title

_MAX_PAGINATED_BLOCKS, _MAX_UNPAGINATED_BLOCKS = 400, 80  # searched for the header
_MAX_BLOCK_LENGTH = 6000


class Header(NamedTuple):
    """The header fields of a document. A missing field is None."""

    title: str | None
    authors: list[str] | None
    abstract: Abstract | None
    keywords: list[str] | None

    @property
    def is_complete(self) -> bool:
        """Whether the title and the end of the abstract were found."""
        return bool(self.title and self.abstract and self.abstract.is_terminated)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields keyed by name, with the abstract as text."""
        return self._asdict() | {"abstract": self.abstract.text if self.abstract else None}


def extract_header(blocks: Sequence[Block]) -> Header:
    """Return the header fields found at the start of `blocks`."""
    limit = _MAX_PAGINATED_BLOCKS if blocks and blocks[0].box else _MAX_UNPAGINATED_BLOCKS
    short_blocks = (block for block in blocks[:limit] if len(block.raw_text) <= _MAX_BLOCK_LENGTH)
    blocks = [block for block in short_blocks if block.text]
    title, authors = find_title_and_authors(blocks)
    abstract = find_abstract(blocks, title)
    keywords = find_keywords(blocks, " ".join(field.text for field in (title, abstract) if field))
    return Header(format_title(title) if title else None, authors or None, abstract, keywords)
