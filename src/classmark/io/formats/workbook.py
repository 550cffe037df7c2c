"""Excel and OpenDocument workbooks: select a sheet, and find the table in it."""

import hashlib
import logging
import re
from dataclasses import replace
from itertools import groupby

import numpy as np
from python_calamine import CalamineError, PasswordError, SheetVisibleEnum

from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.workbook_cells import CellReader, SheetCells, is_filled
from classmark.io.formats.workbook_package import PACKAGE_ERRORS, Package
from classmark.io.manuscripts.format_detection import OLE_SIGNATURE, ZIP_SIGNATURE
from classmark.io.tables.column_names import normalize_name
from classmark.io.tables.header_detection import HEADER_SEARCH_ROWS, Header, find_header
from classmark.io.tables.table import SheetOrigin, Table, build_frame

MAX_UNPACKED_BYTES = 1_000_000_000
# A malformed row number or shared string index raises `ValueError` or `IndexError`.
_PARSE_ERRORS = (*PACKAGE_ERRORS, CalamineError, ValueError, IndexError)
_FORMULA_SCAN_BYTES = 1_000_000
_UNCALCULATED_FORMULA = re.compile(
    rb'<c r="([A-Z]+\d+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)

log = logging.getLogger(__name__)


def is_workbook(source: InputSource) -> bool:
    """Return whether `source` is a ZIP or OLE container."""
    return source.first_bytes.startswith((ZIP_SIGNATURE, OLE_SIGNATURE))


def read_workbook(source: InputSource) -> list[Table]:
    """Return one table from the sheet `source.options.sheet`, or from the detected sheet."""
    try:
        package = _open_package(source)
        reader = CellReader(source.first_bytes, package, source.name)
        sheet_name = _select_sheet(reader, source)
        cells = reader.read_sheet(sheet_name)
        if package:
            _warn_about_uncalculated_formulas(package, sheet_name, source.name)
    except DataError:
        raise
    except PasswordError:
        raise DataError(f"{source.name} has a password. Save a copy without one.") from None
    except _PARSE_ERRORS as error:
        cause = f"is damaged, or is not a workbook ({error})"
        if "Cell limit" in str(error):  # Calamine has no exception class for this
            cause = "spans too many cells. Delete any cell far outside the table"
        raise DataError(f"{source.name} {cause}.") from None
    other_sheets = [name for name in reader.workbook.sheet_names if name != sheet_name]
    if other_sheets and source.options.sheet is None:
        message = "%s: reading sheet %r, not %s. Select another with --sheet."
        log.info(message, source.name, sheet_name, format_names(other_sheets))
    header = Header(cells.rows, source.name, source.requested_names)
    main_columns = _find_main_columns(cells, header.first_data_index)
    rows = slice(header.first_data_index, _find_table_end(cells, header, main_columns, source.name))
    columns = list(zip(*cells.rows[rows], strict=True)) or [()] * len(cells.column_indices)
    row_numbers = np.array(cells.row_indices[rows], int) + 1
    table = header.build_table(build_frame([""] * len(columns), columns), row_numbers)
    origin = None
    if package and package.is_plain_workbook() and not source.is_stdin and source.path.is_file():
        column_indices = [cells.column_indices[index] for index in header.column_indices]
        origin = SheetOrigin(
            path=source.path.absolute(),
            digest=hashlib.sha256(source.first_bytes).digest(),
            sheet_name=sheet_name,
            header_row=None
            if header.names_index is None
            else cells.row_indices[header.names_index],
            columns=dict(zip(table.frame.columns, column_indices, strict=True)),
            last_column=cells.column_indices[main_columns[-1]],
            row_count=len(table.frame),
        )
    return [replace(table, is_from_spreadsheet=True, sheet_origin=origin)]


def _open_package(source: InputSource) -> Package | None:
    """Return the parts of `source` if it is XLSX. Raises `DataError` if a ZIP is too large."""
    if not source.first_bytes.startswith(ZIP_SIGNATURE):
        return None
    package = Package(source.first_bytes)
    if sum(member.file_size for member in package.archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DataError(f"{source.name} unpacks to more than 1 GB. Save it as CSV or Parquet.")
    return package if package.workbook_part.lower().endswith(".xml") else None


def _warn_about_uncalculated_formulas(package: Package, sheet_name: str, source: str) -> None:
    """Warn if the start of the sheet has a formula with no saved value, as openpyxl writes."""
    if not (part := package.list_sheet_parts().get(sheet_name)):
        return
    with package.archive.open(part) as file:
        match = _UNCALCULATED_FORMULA.search(file.read(_FORMULA_SCAN_BYTES))
    if match:
        message = (
            "%s: formulas with no saved value, such as %s, are read as blank. "
            "To calculate them, save the file in Excel or LibreOffice."
        )
        log.warning(message, source, match[1].decode())


def _select_sheet(reader: CellReader, source: InputSource) -> str:
    """Return the sheet requested by name or number, or else the only one with the best header.

    A hidden sheet is a candidate only if every visible sheet is empty.
    """
    names: list[str] = reader.workbook.sheet_names
    if (requested := source.options.sheet) is not None:
        for name in names:
            if normalize_name(name) == normalize_name(requested):
                return name
        if requested.isdecimal() and 1 <= int(requested) <= len(names):
            return names[int(requested) - 1]
        raise DataError(f"{source.name} has no sheet {requested!r}. It has {format_names(names)}.")
    sheets = reader.workbook.sheets_metadata
    visible_names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    for candidates in (visible_names, names) if len(names) > 1 else ():
        scores = {
            name: min(find_header(rows, source.requested_names)[1], 2)
            for name in candidates
            if (rows := reader.read_sheet(name, HEADER_SEARCH_ROWS).rows)
        }
        best_names = [name for name in scores if scores[name] == max(scores.values())]
        if len(best_names) > 1:
            listing = format_names(best_names)
            raise DataError(f"{source.name} has data in sheets {listing}. Select one with --sheet.")
        if best_names:
            return best_names[0]
    return names[0]


def _find_main_columns(cells: SheetCells, first_data_index: int) -> list[int]:
    """Return the offsets in a row of the adjacent non-empty columns that have the most values."""
    rows = cells.rows[max(first_data_index - 1, 0) :]
    counts = [len(column) - column.count(None) for column in zip(*rows, strict=True)]
    offsets = [offset for offset, count in enumerate(counts) if count]
    runs = groupby(enumerate(offsets), lambda item: cells.column_indices[item[1]] - item[0])
    blocks = [[offset for _, offset in run] for _, run in runs]
    return max(blocks, key=lambda block: sum(counts[offset] for offset in block))


def _find_table_end(cells: SheetCells, header: Header, main_columns: list[int], source: str) -> int:
    """Return the index after the last row that has a value in a named column or `main_columns`."""
    rows, end = cells.rows, len(cells.rows)
    names = rows[header.first_data_index if header.names_index is None else header.names_index]
    offsets = {*main_columns, *(offset for offset, name in enumerate(names) if is_filled(name))}
    while end > header.first_data_index and not any(is_filled(rows[end - 1][i]) for i in offsets):
        end -= 1
    if cell_count := sum(is_filled(cell) for row in rows[end:] for cell in row):
        log.info("%s: skipped %s outside the table.", source, format_count(cell_count, "cell"))
    return end
