"""Write results into a copy of the workbook that their rows came from.

Every part that needs no edit is copied byte for byte, and the sheet's rows are streamed.
"""

import hashlib
import logging
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from lxml import etree

from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.io.formats.workbook_cells import CellReader
from classmark.io.formats.workbook_package import (
    CellRange,
    Element,
    Package,
    RowStream,
    ends_after,
    format_column_letters,
    get_row_index,
    iter_cells,
    serialize_children,
)
from classmark.io.tables.table import SheetOrigin, Table, format_cell
from classmark.io.writers import workbook_layout
from classmark.io.writers.workbook_cells import (
    EXCEL_MAX_COLUMNS,
    PROBABILITY_FORMAT,
    CellTooLongError,
    encode_cell,
)
from classmark.io.writers.workbook_sheet import SheetEditor, compute_column_width
from classmark.io.writers.workbook_styles import append_child

CellUpdates = dict[int, dict[int, Any]]
"""New values, by row index and then by column index."""

log = logging.getLogger(__name__)


def write_into_copy(tables: Sequence[Table], origin: SheetOrigin, stream: BinaryIO) -> None:
    """Write to `stream` the workbook `origin` with the results in `tables`, all of its rows.

    Raises:
        DataError: If the file has changed since it was read, or a result does not fit.
    """
    first_table, content = tables[0], _read_unchanged_file(origin, tables[0].source)
    package, frame = Package(content), first_table.frame
    row_indices = [int(number) - 1 for table in tables for number in table.source_row_numbers]
    header_rows = [] if origin.header_row is None else [origin.header_row]
    all_rows = header_rows + row_indices
    cells = CellRange(all_rows[0], min(origin.columns.values()), all_rows[-1], origin.last_column)
    root, used_columns = workbook_layout.scan_sheet(package, origin.sheet_name, cells)
    sheet = SheetEditor(package, origin.sheet_name, root)

    new_names = [name for name in frame.columns if name not in origin.columns]
    new_indices = workbook_layout.find_free_columns(used_columns, cells.right + 1, len(new_names))
    if new_indices.stop > EXCEL_MAX_COLUMNS:
        raise DataError(f"{first_table.source} has no free columns for the results. Write .csv.")
    new_columns = dict(zip(new_names, new_indices, strict=True))
    columns = {**origin.columns, **new_columns}
    updates: CellUpdates = {index: {} for index in all_rows}
    if existing_names := [name for name in first_table.written_columns if name in origin.columns]:
        old_cells = CellReader(content, package, first_table.source).read_sheet(origin.sheet_name)
        old_rows = dict(zip(old_cells.row_indices, old_cells.rows, strict=True))
        for name in existing_names:
            offset = old_cells.column_indices.index(columns[name])
            for index, value in zip(row_indices, _iter_values(tables, name), strict=True):
                if format_cell(value) != format_cell(old_rows[index][offset]):
                    updates[index][columns[name]] = value
    if any(updates.values()):
        sheet.request_recalculation()
    for name, column_index in new_columns.items():
        values = [name] * len(header_rows) + list(_iter_values(tables, name))
        for index, value in zip(all_rows, values, strict=True):
            updates[index][column_index] = value
    for index in workbook_layout.list_totals_rows(sheet, cells) & set(row_indices):
        del updates[index]
        row_indices.remove(index)

    if new_columns:
        if not header_rows:
            message = "%s has no header row. The columns added from %s on are %s."
            letters = format_column_letters(new_indices[0])
            log.info(message, first_table.source, letters, format_names(new_names))
        new_cells = cells._replace(left=new_indices[0], right=new_indices[-1])
        workbook_layout.include_columns(sheet, cells, new_cells, new_names)
        widths = [compute_column_width(frame[n], frame[n].dtype.is_float()) for n in new_names]
        sheet.set_column_widths(dict(zip(new_indices, widths, strict=True)))
    if first_table.status_column and row_indices:
        # Only result columns are highlighted, so that the user's own fills stay visible.
        indices = sorted({*new_indices, status_index := columns[first_table.status_column]})
        ranges = [CellRange(row_indices[0], index, row_indices[-1], index) for index in indices]
        sheet.add_highlight(ranges, status_index)
    sheet.write_package(_RowPatcher(sheet, updates, origin, first_table.source).iter_xml(), stream)


def _read_unchanged_file(origin: SheetOrigin, source: str) -> bytes:
    try:
        content = origin.path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {source} again to copy it: {error.strerror}.") from None
    if hashlib.sha256(content).digest() != origin.digest:
        raise DataError(f"{source} changed after it was read. Run the command again.")
    return content


def _iter_values(tables: Sequence[Table], name: str) -> Iterator[Any]:
    return (value for table in tables for value in table.frame[name].to_list())


class _RowPatcher:
    """Applies `updates` to the rows of `sheet`, the sheet of `origin`, named `source`."""

    def __init__(
        self, sheet: SheetEditor, updates: CellUpdates, origin: SheetOrigin, source: str
    ) -> None:
        self._sheet, self._origin, self._source = sheet, origin, source
        self._updates = {index: values for index, values in updates.items() if values}
        self._original_columns, self._formula_count = set(origin.columns.values()), 0

    def iter_xml(self) -> Iterator[bytes]:
        """Yield the XML of all rows of the sheet, in chunks."""
        indices, start = sorted(self._updates), 0
        with self._sheet.package.archive.open(self._sheet.part) as file:
            for batch in RowStream(file).iter_batches():
                end = max(start, bisect_right(indices, get_row_index(batch[-1])))
                self._patch_batch(batch, indices[start:end])
                start = end
                yield serialize_children(batch)
        if self._formula_count:
            formulas = format_count(self._formula_count, "formula")
            log.warning("%s: kept %s where results would have gone.", self._source, formulas)

    def _patch_batch(self, batch: Element, indices: list[int]) -> None:
        rows = {get_row_index(row): row for row in batch}
        if missing_indices := [index for index in indices if index not in rows]:
            rows |= {index: append_child(batch, "row", r=index + 1) for index in missing_indices}
            batch[:] = sorted(batch, key=get_row_index)
        patches = [self._prepare_row(rows[index], index) for index in indices]
        # Parsing a batch of cells is several times as fast as creating each element.
        rows_xml = "".join(f"<row>{xml}</row>" for xml, _ in patches)
        namespace = etree.QName(batch).namespace or ""
        new_rows = etree.fromstring(f'<rows xmlns="{namespace}">{rows_xml}</rows>')
        for index, new_row, (_, needs_sorting) in zip(indices, new_rows, patches, strict=True):
            row = rows[index]
            row.attrib.pop("spans", None)
            row.extend(list(new_row))
            if needs_sorting:
                cells = [cell for _, cell in sorted(iter_cells(row), key=lambda item: item[0])]
                row[:] = cells + row.findall("{*}extLst")

    def _prepare_row(self, row: Element, index: int) -> tuple[str, bool]:
        """Remove the cells of `row` that get new values, and return the XML of their successors.

        The second result is whether appending that XML may leave the cells out of order.
        """
        values, is_header = self._updates[index], index == self._origin.header_row
        needs_sorting = ends_after(row, min(values) - 1)
        old_cells = dict(iter_cells(row)) if needs_sorting or is_header else {}
        for column_index, cell in old_cells.items():
            cell.set("r", f"{format_column_letters(column_index)}{index + 1}")
        row_style = row.get("s") if row.get("customFormat") in ("1", "true") else None
        header_cell = old_cells.get(self._origin.last_column) if is_header else None
        xml = ""
        for column_index, value in sorted(values.items()):
            style = row_style
            if (cell := old_cells.get(column_index)) is not None:
                if cell.find("{*}f") is not None:
                    self._formula_count += 1
                    continue
                style = cell.get("s")
                row.remove(cell)
            if header_cell is not None:
                style = header_cell.get("s")
            elif type(value) is float and column_index not in self._original_columns:
                style = self._sheet.styles.add_number_format(PROBABILITY_FORMAT, style)
            try:
                xml += encode_cell(
                    f"{format_column_letters(column_index)}{index + 1}", value, style
                )
            except CellTooLongError:
                raise CellTooLongError(f"The result for {self._source} row {index + 1}") from None
        return xml, needs_sorting
