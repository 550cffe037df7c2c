"""XLSX output: a copy of the input workbook with the results, or else one new sheet.

Rows are compressed straight into the output stream, so there are no temporary files.
"""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from classmark.core.errors import DataError
from classmark.io.formats.workbook_package import (
    PACKAGE_ERRORS,
    CellRange,
    Package,
    format_column_letters,
)
from classmark.io.tables.table import Table
from classmark.io.writers.workbook_cells import (
    DATE_FORMATS,
    EXCEL_MAX_COLUMNS,
    PROBABILITY_FORMAT,
    CellTooLongError,
    encode_cell,
    is_excel_date,
)
from classmark.io.writers.workbook_round_trip import write_into_copy
from classmark.io.writers.workbook_sheet import SheetEditor, compute_column_width

EXCEL_MAX_ROWS = 1_048_575
_ZIP64_THRESHOLD_BYTES = 500_000_000  # of an estimate, so well below the 2 GiB that needs ZIP64
_CELL_MARKUP_BYTES = 70
_HEADER_STYLE = "1"  # the only style that the template adds to the default one


def validate_sheet_size(row_count: int, column_count: int) -> None:
    """Raise `DataError` if `row_count` data rows or `column_count` exceed Excel's limits."""
    if row_count > EXCEL_MAX_ROWS or column_count > EXCEL_MAX_COLUMNS:
        raise DataError("The result does not fit on one Excel sheet. Write .csv or .parquet.")


def write_workbook(tables: Iterable[Table], stream: BinaryIO, title: str = "Predictions") -> None:
    """Write `tables` to `stream` as a workbook.

    If they are the results for exactly the rows of one XLSX sheet, that is a copy of its workbook.
    Otherwise it has one sheet, named `title`.
    """
    first_table = next(tables := iter(tables))
    buffered_tables = [first_table]
    origin = first_table.sheet_origin
    if origin and (first_table.status_column or first_table.written_columns):
        row_count = len(first_table.frame)
        for table in tables:
            buffered_tables.append(table)
            row_count += len(table.frame)
            if table.sheet_origin != origin or row_count > origin.row_count:
                break
        else:
            if row_count == origin.row_count:
                try:
                    return write_into_copy(buffered_tables, origin, stream)
                except PACKAGE_ERRORS as error:
                    message = f"{first_table.source} is damaged, so it cannot be copied ({error})."
                    raise DataError(f"{message} Write .csv instead.") from None
    sheet = _create_sheet(title, first_table)
    rows = _encode_rows(sheet, first_table, chain(buffered_tables, tables))
    sheet.write_package(rows, stream, _estimate_xml_bytes(first_table) > _ZIP64_THRESHOLD_BYTES)


def _create_sheet(title: str, table: Table) -> SheetEditor:
    """Return an empty sheet `title` with a frozen, filtered header row and widths for `table`."""
    import xlsxwriter

    validate_sheet_size(0, table.frame.width)
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as workbook:
        template = workbook.add_worksheet(title)
        template.freeze_panes(1, 0)
        template.autofilter(0, 0, 0, 0)
        template.write_blank(0, 0, None, workbook.add_format({"bold": True}))
    package = Package(buffer.getvalue())
    root = package.parse_part(package.list_sheet_parts()[title])
    root.remove(root.find("{*}dimension"))  # it precedes the rows, whose count is not yet known
    sheet, probability_indices = SheetEditor(package, title, root), _list_probability_indices(table)
    widths = [compute_column_width(c, i in probability_indices) for i, c in enumerate(table.frame)]
    sheet.set_column_widths(dict(enumerate(widths)))
    return sheet


def _list_probability_indices(table: Table) -> list[int]:
    dtypes = list(enumerate(table.frame.dtypes))[table.first_result_index :]
    return [index for index, dtype in dtypes if dtype.is_float()]


def _estimate_xml_bytes(table: Table) -> float:
    row_bytes = table.frame.estimated_size() / max(len(table.frame), 1)
    row_count = table.expected_row_count or len(table.frame)
    return row_count * (row_bytes + _CELL_MARKUP_BYTES * table.frame.width)


def _encode_rows(
    sheet: SheetEditor, first_table: Table, tables: Iterable[Table]
) -> Iterator[bytes]:
    """Yield the XML of the header and the rows of `tables`; then size the filter and highlight."""
    names, row_number = first_table.frame.columns, 1
    letters = [format_column_letters(index) for index in range(len(names))]
    header = (encode_cell(f"{letters[i]}1", name, _HEADER_STYLE) for i, name in enumerate(names))
    yield f'<row r="1">{"".join(header)}</row>'.encode()
    styles: list[str | None] = [None] * len(names)
    for index in _list_probability_indices(first_table):
        styles[index] = sheet.styles.add_number_format(PROBABILITY_FORMAT)
    for table in tables:
        validate_sheet_size(row_number - 1 + len(table.frame), len(names))
        for row_index, row in enumerate(table.frame.iter_rows()):
            row_number += 1
            xml = f'<row r="{row_number}">'
            for column, style, value in zip(letters, styles, row, strict=True):
                if is_excel_date(value):
                    style = sheet.styles.add_number_format(DATE_FORMATS[type(value)])
                try:
                    xml += (
                        "" if value is None else encode_cell(f"{column}{row_number}", value, style)
                    )
                except CellTooLongError:
                    raise CellTooLongError(table.format_row_location(row_index)) from None
            yield f"{xml}</row>".encode()
    cells = CellRange(0, 0, row_number - 1, len(names) - 1)
    sheet.set_filter_range(cells)
    if first_table.status_column and row_number > 1:
        sheet.add_highlight([cells._replace(top=1)], names.index(first_table.status_column))
