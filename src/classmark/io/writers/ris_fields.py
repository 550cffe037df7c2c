"""Convert a row of any table to the fields of a RIS record."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from classmark.io.formats.bibliographic.records import LIST_SEPARATOR, Record
from classmark.io.formats.bibliographic.ris import COLUMN_FIELDS
from classmark.io.tables import column_names
from classmark.io.tables.column_names import normalize_column_name
from classmark.io.tables.table import format_cell

# Column names that supply a tag if the common column is absent, in descending priority.
_COLUMN_ALIASES = {
    "title": column_names.TITLE_NAMES,
    "abstract": ("abstract note", *column_names.BODY_NAMES),
    "keywords": (*column_names.KEYWORD_NAMES, "manual tags"),
    "authors": ("author",),
    "year": ("publication year",),
    "journal": ("publication title", "source title"),
    "url": ("link",),
    "record_type": ("item type",),
}
# The type names of BibTeX, CSL, EndNote, Zotero and Web of Science, normalized.
_TYPE_NAMES = {
    "JOUR": "article articlejournal journalarticle j",
    "BOOK": "book editedbook proceedings b",
    "CHAP": "inbook incollection chapter booksection s",
    "CONF": "inproceedings conference paperconference conferencepaper conferenceproceedings c",
    "THES": "thesis phdthesis mastersthesis",
    "RPRT": "report techreport",
    "ELEC": "online electronic webpage",
    "NEWS": "articlenewspaper newspaperarticle",
    "MGZN": "articlemagazine magazinearticle",
    "PAT": "patent p",
    "DATA": "dataset",
    "COMP": "software computerprogram",
    "UNPB": "unpublished manuscript unpublishedwork",
}
_TYPE_CODES = {
    name: code for code in _TYPE_NAMES for name in (code.lower(), *_TYPE_NAMES[code].split())
}
_PAGE_RANGE_PATTERN = re.compile(r"(\w+)\s*[-–]+\s*(\w+)")


def map_columns(names: Sequence[str]) -> dict[str, str | None]:
    """Return the RIS tag of each column in `names`, or None if its values belong in the note."""
    names_by_key = {normalize_column_name(name): name for name in reversed(names)}
    tags: dict[str, str | None] = dict.fromkeys(names)
    for column, (tag, *_) in COLUMN_FIELDS.items():
        keys = map(normalize_column_name, (column, *_COLUMN_ALIASES.get(column, ())))
        if name := next(filter(None, map(names_by_key.get, keys)), None):
            tags[name] = "SP" if column == "pages" else tag
    return tags


def convert_row(row: Mapping[str, Any], column_tags: Mapping[str, str | None]) -> Record:
    """Return the record for `row`, given `column_tags` from `map_columns`.

    Columns without a tag are listed in one note, as `name: value`.
    """
    record: Record = []
    notes = []
    for name, tag in column_tags.items():
        cell = row[name]
        items = cell if isinstance(cell, list) else [cell]
        if not (text := f"{LIST_SEPARATOR} ".join(map(format_cell, items)).strip()):
            continue
        if tag in ("AU", "KW"):
            record += [(tag, item) for item in text.split(LIST_SEPARATOR) if item.strip()]
        elif tag == "SP" and (page_range := _PAGE_RANGE_PATTERN.fullmatch(text)):
            record += [("SP", page_range[1]), ("EP", page_range[2])]
        elif tag == "TY" and (code := _TYPE_CODES.get(normalize_column_name(text))):
            record.append((tag, code))
        elif tag and tag != "TY":
            record.append((tag, text))
        else:
            notes.append(f"{name}: {text}")
    tags = {tag for tag, _ in record}
    if "TY" not in tags:
        record.append(("TY", "JOUR" if "T2" in tags else "GEN"))
    return [*record, ("N1", " | ".join(notes))] if notes else record
