"""Edit what surrounds the rows of a worksheet, and write its workbook with streamed rows."""

import shutil
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import BinaryIO

import polars as pl
from lxml import etree

from classmark.io.formats.workbook_package import (
    CellRange,
    Element,
    Package,
    format_column_letters,
)
from classmark.io.tables.table import format_cell
from classmark.io.writers.workbook_styles import StyleEditor, append_child, insert_child

_BEFORE_COLUMNS = ("sheetPr", "dimension", "sheetViews", "sheetFormatPr")
_BEFORE_CONDITIONAL_FORMAT = (
    "sheetData", "sheetCalcPr", "sheetProtection", "protectedRanges", "scenarios", "autoFilter",
    "sortState", "dataConsolidate", "customSheetViews", "mergeCells", "phoneticPr",
    "conditionalFormatting",
)  # fmt: skip
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_ROWS_PLACEHOLDER = "classmark-rows"
_COMPRESSION_LEVEL = 3


def compute_column_width(column: pl.Series, is_probability: bool) -> int:
    """Return a width in characters that fits the name and the first values of `column`."""
    cells = [column.name] if is_probability else [column.name, *column.head(100).to_list()]
    return min(max(len(format_cell(cell)) for cell in cells) + 3, 60)


class SheetEditor:
    """Edits the sheet `name` of `package`; `root` is its worksheet element without rows."""

    def __init__(self, package: Package, name: str, root: Element) -> None:
        self.package, self.root, self.part = package, root, package.list_sheet_parts()[name]
        self.styles = StyleEditor(package)
        self._workbook = package.edit_part(package.workbook_part)
        names = [sheet.get("name") for sheet in self._workbook.iterfind("{*}sheets/{*}sheet")]
        self._sheet_index = names.index(name)

    def set_column_widths(self, widths: Mapping[int, int]) -> None:
        """Show the adjacent columns whose indices are the keys of `widths`, with those widths."""
        if (columns := self.root.find("{*}cols")) is None:
            columns = insert_child(self.root, "cols", _BEFORE_COLUMNS)
        first, last = min(widths) + 1, max(widths) + 1
        for column in columns.findall("{*}col"):
            start, end = int(column.get("min")), int(column.get("max"))
            for low, high in ((start, min(end, first - 1)), (max(start, last + 1), end)):
                if low <= high:
                    columns.append(remainder := deepcopy(column))
                    remainder.attrib.update({"min": str(low), "max": str(high)})
            columns.remove(column)
        for index, width in widths.items():
            append_child(columns, "col", min=index + 1, max=index + 1, width=width, customWidth=1)
        columns[:] = sorted(columns.findall("{*}col"), key=lambda column: int(column.get("min")))

    def get_range(self, local_name: str) -> CellRange | None:
        """Return the `ref` of the worksheet's child `local_name`, if there is one."""
        child = self.root.find(f"{{*}}{local_name}")
        return None if child is None else CellRange.parse_reference(child.get("ref", ""))

    def set_filter_range(self, cells: CellRange) -> None:
        """Make the sheet's existing filter cover `cells`."""
        self.root.find("{*}autoFilter").set("ref", cells.format_reference())
        self.set_named_range("_xlnm._FilterDatabase", cells)

    def get_named_range(self, name: str) -> CellRange | None:
        """Return the range of this sheet's defined `name`, if it is one rectangle."""
        definition = self._find_defined_name(name)
        if definition is None or (formula := definition.text or "").count("!") != 1:
            return None
        return CellRange.parse_reference(formula.partition("!")[2])

    def set_named_range(self, name: str, cells: CellRange) -> None:
        """Make this sheet's defined `name`, if it exists, refer to `cells`."""
        if (definition := self._find_defined_name(name)) is not None and definition.text:
            definition.text = f"{definition.text.rpartition('!')[0]}!{cells.format_reference('$')}"

    def add_highlight(self, ranges: Sequence[CellRange], status_index: int) -> None:
        """Highlight each row of `ranges` whose cell in column `status_index` is not `ok`.

        The ranges have the same rows. A rule that an earlier run added for them is reused.
        """
        formula = f'${format_column_letters(status_index)}{ranges[0].top + 1}<>"ok"'
        for group in self.root.iterfind("{*}conditionalFormatting"):
            cells = CellRange.parse_reference(group.get("sqref", "").rpartition(" ")[2])
            has_same_rows = cells is not None and cells.bottom == ranges[0].bottom
            if has_same_rows and group.findtext("{*}cfRule/{*}formula") == formula:
                return
        priorities = [int(rule.get("priority", 0)) for rule in self.root.iter("{*}cfRule")]
        group = insert_child(self.root, "conditionalFormatting", _BEFORE_CONDITIONAL_FORMAT)
        group.set("sqref", " ".join(cells.format_reference() for cells in ranges))
        priority, style = max(priorities, default=0) + 1, self.styles.add_highlight()
        rule = append_child(group, "cfRule", type="expression", dxfId=style, priority=priority)
        append_child(rule, "formula").text = formula

    def request_recalculation(self) -> None:
        """Ask the application that opens the workbook to recompute its formulas."""
        if (settings := self._workbook.find("{*}calcPr")) is None:
            settings = insert_child(self._workbook, "calcPr", _BEFORE_CALCULATION)
        settings.set("fullCalcOnLoad", "1")

    def write_package(self, rows: Iterable[bytes], stream: BinaryIO, zip64: bool = False) -> None:
        """Write the workbook to `stream`, with the XML chunks `rows` as this sheet's rows.

        While `rows` is consumed, it may edit the styles, the defined names and the elements that
        follow the rows. `zip64` permits a sheet over 2 GiB, but older applications reject it.
        """
        source, edited_parts = self.package.archive, self.package.edited_parts
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, True, _COMPRESSION_LEVEL) as output:
            for name in dict.fromkeys(source.namelist()):
                if name != self.part and name not in edited_parts and not name.endswith("/"):
                    with source.open(name) as original, output.open(name, "w") as file:
                        shutil.copyfileobj(original, file)
            with output.open(self.part, "w", force_zip64=zip64) as file:
                file.write(self._serialize_around_rows()[0])
                for chunk in rows:
                    file.write(chunk)
                file.write(self._serialize_around_rows()[1])
            for name, root in edited_parts.items():
                with output.open(name, "w") as file:
                    file.write(_serialize_part(root))

    def _serialize_around_rows(self) -> list[bytes]:
        sheet_data = self.root.find("{*}sheetData")
        sheet_data[:] = [etree.Comment(_ROWS_PLACEHOLDER)]
        return _serialize_part(self.root).split(f"<!--{_ROWS_PLACEHOLDER}-->".encode())

    def _find_defined_name(self, name: str) -> Element | None:
        path = f"{{*}}definedNames/*[@name='{name}'][@localSheetId='{self._sheet_index}']"
        return self._workbook.find(path)


def _serialize_part(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)
