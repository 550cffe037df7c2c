"""Build workbooks for tests, and edit their XML."""

import zipfile

import xlsxwriter

SHEET_PART = "xl/worksheets/sheet1.xml"
NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def write_sheet(path, rows, top=0, left=0, edit_workbook=lambda workbook, sheet: None):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet("Data")
        for index, row in enumerate(rows, top):
            sheet.write_row(index, left, row)
        edit_workbook(workbook, sheet)
    return path


def read_parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite_part(path, name, edit_xml):
    """Replace the part `name` with `edit_xml(its text)`, or delete it if that is None."""
    parts = read_parts(path)
    parts[name] = edit_xml(parts[name].decode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for part_name, content in parts.items():
            if content is not None:
                archive.writestr(part_name, content)
