"""The XML parts of an XLSX file, and cell references. Row and column indices are 0-based."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from typing import IO, Any, NamedTuple, Self
from urllib.parse import unquote

from lxml import etree

Element = Any  # lxml has no type annotations

CONTENT_TYPES_PART = "[Content_Types].xml"
PACKAGE_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, etree.XMLSyntaxError)
"""What reading a damaged part raises."""
_ROWS_PER_BATCH = 1000
_CELL_REFERENCE = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")


@cache
def parse_column(letters: str) -> int:
    """Return the index of the column `letters`, such as 26 for "AA"."""
    return sum((ord(c) - 64) * 26**power for power, c in enumerate(letters.upper()[::-1])) - 1


@cache
def format_column_letters(index: int) -> str:
    """Return the letters of the column at `index`, such as "AA" for 26."""
    return (format_column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


class CellRange(NamedTuple):
    """A rectangle of cells; all four bounds are inclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse_reference(cls, reference: str) -> Self | None:
        """Return the range of a `reference` such as "A1" or "$A$1:$C$9"; None for another form."""
        matches = [_CELL_REFERENCE.fullmatch(corner) for corner in reference.split(":")]
        corners = [(int(match[2]) - 1, parse_column(match[1])) for match in matches if match]
        return cls(*corners[0], *corners[-1]) if all(matches) else None

    def format_reference(self, prefix: str = "") -> str:
        """Return a reference such as "A1:C9". With the `prefix` "$" it is absolute."""
        corners = ((self.top, self.left), (self.bottom, self.right))
        return ":".join(
            f"{prefix}{format_column_letters(column)}{prefix}{row + 1}" for row, column in corners
        )


class Package:
    """The XLSX file `content`. Edits are made to parsed copies of its parts."""

    def __init__(self, content: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(content))
        self._names = {name.lower().replace("\\", "/"): name for name in self.archive.namelist()}
        self.edited_parts: dict[str, Element] = {}
        default_name = self._names.get("xl/workbook.xml", "")
        self.workbook_part = self.find_related_part("", "officeDocument") or default_name
        """Does not end in ".xml" if `content` is another ZIP format, such as ODS or XLSB."""

    def parse_part(self, name: str) -> Element:
        """Return the root element of the part `name`."""
        return etree.fromstring(self.archive.read(name), etree.XMLParser(resolve_entities=False))

    def edit_part(self, name: str) -> Element:
        """Return the root element of the part `name`, and record it in `edited_parts`."""
        if name not in self.edited_parts:
            self.edited_parts[name] = self.parse_part(name)
        return self.edited_parts[name]

    def list_related_parts(self, name: str, relationship_type: str) -> dict[str, str]:
        """Return the parts related to the part `name` by `relationship_type`, by their IDs."""
        if not (relationships := self._names.get(get_relationships_part(name).lower())):
            return {}
        parts, directory = {}, posixpath.dirname(name.replace("\\", "/"))
        for relationship in self.parse_part(relationships).iterfind("{*}Relationship"):
            target = posixpath.join("/", directory, unquote(relationship.get("Target", "")))
            part = self._names.get(posixpath.normpath(target).lstrip("/").lower())
            if part and relationship.get("Type", "").endswith(f"/{relationship_type}"):
                parts[relationship.get("Id")] = part
        return parts

    def find_related_part(self, name: str, relationship_type: str) -> str | None:
        """Return the first part related to the part `name` by `relationship_type`, if any."""
        return next(iter(self.list_related_parts(name, relationship_type).values()), None)

    def list_sheet_parts(self) -> dict[str, str]:
        """Return the part of each worksheet, by sheet name."""
        parts = self.list_related_parts(self.workbook_part, "worksheet")
        return {
            sheet.get("name"): parts[value]
            for sheet in self.parse_part(self.workbook_part).iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts
        }

    def is_plain_workbook(self) -> bool:
        """Return whether the content is valid under the suffix `.xlsx`, unlike XLSM or XLTX."""
        name = self._names.get(CONTENT_TYPES_PART.lower())
        return name is not None and b"spreadsheetml.sheet.main+xml" in self.archive.read(name)


def get_relationships_part(name: str) -> str:
    """Return the name of the part that lists the relationships of the part `name`."""
    directory, file_name = posixpath.split(name.replace("\\", "/"))
    return posixpath.join(directory, "_rels", f"{file_name}.rels")


class RowStream:
    """An incremental parser of the worksheet XML in `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._events = etree.iterparse(
            file, tag="{*}row", resolve_entities=False, remove_comments=True, remove_pis=True
        )

    @property
    def root(self) -> Element:
        """The worksheet without its rows; available once `iter_batches` is exhausted."""
        return self._events.root

    def iter_batches(self) -> Iterator[Element]:
        """Yield detached `sheetData` elements of consecutive rows, each with its `r` attribute."""
        rows: list[Element] = []
        row_number = 0
        for _, row in self._events:
            if not row.getparent().tag.endswith("sheetData"):
                continue  # the anchor of a form control also has a `row`
            if len(rows) == _ROWS_PER_BATCH:  # the parser still references the newest row
                yield _detach_rows(rows)
                rows = []
            row_number = int(row.get("r") or row_number + 1)
            row.set("r", str(row_number))
            rows.append(row)
        if rows:
            yield _detach_rows(rows)


def _detach_rows(rows: list[Element]) -> Element:
    parent = rows[0].getparent()
    batch = parent.makeelement(parent.tag, nsmap=parent.nsmap)
    batch.extend(rows)
    return batch


def get_row_index(row: Element) -> int:
    """Return the index of a `row` from `RowStream`."""
    return int(row.get("r")) - 1


def iter_cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Yield the column index and the element of each cell of `row`."""
    index = -1
    for cell in row.iterchildren("{*}c"):
        reference = cell.get("r")
        index = parse_column(reference.rstrip("0123456789")) if reference else index + 1
        yield index, cell


def ends_after(row: Element, column_index: int) -> bool:
    """Return whether `row` may have a cell right of `column_index`, from its last child alone."""
    if not len(row):
        return False
    reference = row[-1].get("r")
    return not reference or parse_column(reference.rstrip("0123456789")) > column_index


def serialize_children(element: Element) -> bytes:
    """Return the XML inside `element`, which relies on the namespace declarations of `element`."""
    xml = etree.tostring(element, encoding="utf-8", with_tail=False)
    return xml[xml.index(b">") + 1 : xml.rindex(b"<")]
