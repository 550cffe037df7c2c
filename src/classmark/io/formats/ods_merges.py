"""Read the merged cells of an ODS file, which Calamine does not report."""

import io
import re
import zipfile

from lxml import etree

from classmark.io.formats.workbook_package import CellRange, Element

_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ROW_SPAN_PATTERN = re.compile(rb"""number-rows-spanned=["'](?!1["'])""")


def read_vertical_merges(content: bytes) -> dict[str, list[CellRange]]:
    """Return the ranges merged over several rows in the ODS file `content`, by sheet name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        xml = archive.read("content.xml")
    merges: dict[str, list[CellRange]] = {}
    if not _ROW_SPAN_PATTERN.search(xml):  # avoids parsing most files twice
        return merges
    sheet_tag, row_tag = f"{_NAMESPACE}table", f"{_NAMESPACE}table-row"
    row_index, ranges = 0, list[CellRange]()
    for _, element in etree.iterparse(
        io.BytesIO(xml), tag=(sheet_tag, row_tag), resolve_entities=False
    ):
        if element.tag == sheet_tag:
            merges[element.get(f"{_NAMESPACE}name")] = ranges
            row_index, ranges = 0, []
        else:
            ranges += _list_row_merges(element, row_index)
            row_index += _get_count(element, "rows-repeated")
        element.clear()
    return merges


def _list_row_merges(row: Element, row_index: int) -> list[CellRange]:
    ranges, column_index = [], 0
    for cell in row.iterchildren(f"{_NAMESPACE}table-cell", f"{_NAMESPACE}covered-table-cell"):
        if (row_count := _get_count(cell, "rows-spanned")) > 1:
            right = column_index + _get_count(cell, "columns-spanned") - 1
            ranges.append(CellRange(row_index, column_index, row_index + row_count - 1, right))
        column_index += _get_count(cell, "columns-repeated")
    return ranges


def _get_count(element: Element, name: str) -> int:
    return int(element.get(f"{_NAMESPACE}number-{name}", 1))
