"""Find room for new columns in a sheet, and adapt its filter, tables and drawings to them."""

import logging
from collections.abc import Sequence

from classmark.io.formats.workbook_compaction import list_merged_ranges
from classmark.io.formats.workbook_package import (
    CellRange,
    Element,
    Package,
    RowStream,
    ends_after,
    get_row_index,
    iter_cells,
)
from classmark.io.writers.workbook_sheet import SheetEditor
from classmark.io.writers.workbook_styles import append_child

_PRINT_AREA = "_xlnm.Print_Area"

log = logging.getLogger(__name__)


def scan_sheet(package: Package, name: str, table: CellRange) -> tuple[Element, set[int]]:
    """Return the sheet `name` without its rows, and the columns in use to the right of `table`."""
    used_columns: set[int] = set()
    with package.archive.open(package.list_sheet_parts()[name]) as file:
        for batch in (stream := RowStream(file)).iter_batches():
            for row in batch:
                if table.top <= get_row_index(row) <= table.bottom and ends_after(row, table.right):
                    used_columns.update(index for index, cell in iter_cells(row) if len(cell))
    for merge in list_merged_ranges(stream.root):
        if merge.top <= table.bottom and merge.bottom >= table.top:
            used_columns.update(range(merge.left, merge.right + 1))
    return stream.root, used_columns


def find_free_columns(used_columns: set[int], start: int, count: int) -> range:
    """Return the first `count` adjacent indices from `start` that are not in `used_columns`."""
    for index in sorted(used_columns):
        if start <= index < start + count:
            start = index + 1
    return range(start, start + count)


def list_totals_rows(sheet: SheetEditor, table: CellRange) -> set[int]:
    """Return the indices of the totals rows of the Excel tables that hold the cells `table`."""
    return {
        cells.bottom
        for _, root, cells in _list_excel_tables(sheet, table)
        if root.get("totalsRowCount", "0") != "0"
    }


def include_columns(
    sheet: SheetEditor, table: CellRange, new_cells: CellRange, names: Sequence[str]
) -> None:
    """Extend the ranges that cover `table` over `new_cells`, whose column names are `names`."""
    if cells := sheet.get_range("dimension"):
        cells = cells._replace(right=max(cells.right, new_cells.right))
        sheet.root.find("{*}dimension").set("ref", cells.format_reference())
    if (cells := sheet.get_range("autoFilter")) and _overlaps(cells, table):
        sheet.set_filter_range(cells._replace(right=max(cells.right, new_cells.right)))
    if (cells := sheet.get_named_range(_PRINT_AREA)) and cells.right == new_cells.left - 1:
        sheet.set_named_range(_PRINT_AREA, cells._replace(right=new_cells.right))
    for part, root, cells in _list_excel_tables(sheet, table):
        if obstacle := _find_extension_obstacle(sheet, root, cells, new_cells, names):
            message = "The results are outside the Excel table %r, as %s. Sorting it skips them."
            log.warning(message, root.get("displayName"), obstacle)
        else:
            _extend_excel_table(sheet.package.edit_part(part), names)
    _move_drawings(sheet, new_cells)


def _overlaps(first: CellRange, second: CellRange) -> bool:
    shares_rows = first.top <= second.bottom and second.top <= first.bottom
    return shares_rows and first.left <= second.right and second.left <= first.right


def _list_excel_tables(
    sheet: SheetEditor, table: CellRange
) -> list[tuple[str, Element, CellRange]]:
    """Return the part, root element and range of each Excel table that overlaps `table`."""
    tables = []
    for part in sheet.package.list_related_parts(sheet.part, "table").values():
        root = sheet.package.parse_part(part)
        if (cells := CellRange.parse_reference(root.get("ref", ""))) and _overlaps(cells, table):
            tables.append((part, root, cells))
    return tables


def _find_extension_obstacle(
    sheet: SheetEditor, root: Element, cells: CellRange, new_cells: CellRange, names: Sequence[str]
) -> str | None:
    """Return why Excel would reject the table `root` at `cells` if it included `new_cells`."""
    all_names = [*(column.get("name", "") for column in root.iter("{*}tableColumn")), *names]
    added_cells = cells._replace(left=new_cells.left, right=new_cells.right)
    if cells.right + 1 != new_cells.left:
        return "the columns next to it are in use"
    if any(_overlaps(merge, added_cells) for merge in list_merged_ranges(sheet.root)):
        return "there are merged cells next to it"
    if cells.top != new_cells.top and root.get("headerRowCount") != "0":
        return "it has another header row"
    if len({name.casefold() for name in all_names}) < len(all_names):
        return "it has a column of the same name"
    if not all(name.isprintable() and len(name) <= 255 for name in names):
        return "a column name is not valid in a table"
    return "a query fills it" if root.get("tableType", "worksheet") != "worksheet" else None


def _extend_excel_table(root: Element, names: Sequence[str]) -> None:
    for element in (root, *root.iterfind("{*}autoFilter")):
        if cells := CellRange.parse_reference(element.get("ref", "")):
            element.set("ref", cells._replace(right=cells.right + len(names)).format_reference())
    columns = root.find("{*}tableColumns")
    last_id = max(int(column.get("id")) for column in columns.iterfind("{*}tableColumn"))
    for column_id, name in enumerate(names, last_id + 1):
        append_child(columns, "tableColumn", id=column_id, name=name)
    columns.set("count", str(len(columns.findall("{*}tableColumn"))))


def _move_drawings(sheet: SheetEditor, new_cells: CellRange) -> None:
    """Move the charts and images right of the table further right, if one hides `new_cells`."""
    if not (part := sheet.package.find_related_part(sheet.part, "drawing")):
        return
    root, anchors = sheet.package.parse_part(part), []
    for start in root.iter("{*}from"):
        if start.find("{*}col") is not None:
            top, left = int(start.findtext("{*}row")), int(start.findtext("{*}col"))
            bottom = int(start.getparent().findtext("{*}to/{*}row") or top)
            if left >= new_cells.left and top <= new_cells.bottom and bottom >= new_cells.top:
                anchors.append((left, start.getparent()))
    if anchors and (distance := new_cells.right + 1 - min(left for left, _ in anchors)) > 0:
        for _, anchor in anchors:
            for column in anchor.iterfind("*/{*}col"):
                column.text = str(int(column.text) + distance)
        sheet.package.edited_parts[part] = root
