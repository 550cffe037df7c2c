"""Sheet selection, sparse sheets, padded numbers and limits of the workbook reader."""

import datetime
import re
import tracemalloc

import openpyxl
import pandas as pd
import pytest
from support.samples import ROWS
from support.workbooks import NAMESPACE, SHEET_PART, read_parts, rewrite_part, write_sheet

from classmark import DataError
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions, SourceOptions

TABLE = [("text", "label"), *ROWS]


def read_workbook(path, sheet=None):
    return read_table(path, ReadOptions(source=SourceOptions(sheet=sheet)))


@pytest.mark.parametrize("method", ["hide", "very_hidden"])
def test_hidden_sheet_is_read_only_on_request(tmp_path, method):
    def add_visible_sheet(workbook, sheet):
        visible_sheet = workbook.add_worksheet("Current")
        for index, row in enumerate([("message", "kind"), *ROWS[:4]]):
            visible_sheet.write_row(index, 0, row)
        visible_sheet.activate()
        getattr(sheet, method)()

    path = write_sheet(tmp_path / "a.xlsx", TABLE, edit_workbook=add_visible_sheet)
    assert read_workbook(path).frame.rows() == ROWS[:4]
    assert read_workbook(path, "Data").frame.rows() == ROWS


@pytest.mark.parametrize("reference", ["AZ1048576", "XFD1048576", "F60", "XFD900"])
def test_stray_cell_adds_no_row_or_column(tmp_path, reference):
    def add_cells(workbook, sheet):
        sheet.write(reference, "stray")
        workbook.add_worksheet("Notes").write(reference, "stray")

    path = write_sheet(tmp_path / "a.xlsx", TABLE, 2, 1, add_cells)
    tracemalloc.start()
    table, peak_bytes = read_workbook(path), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.frame.rows() == ROWS
    assert list(table.row_numbers) == list(range(4, 13))
    assert peak_bytes < 10_000_000


def test_sparse_sheet_keeps_values_merges_and_distant_rows(tmp_path):
    day = datetime.date(2024, 2, 29)

    def add_cells(workbook, sheet):
        sheet.merge_range("B2:B3", "Food")
        sheet.write_datetime("C2", day, workbook.add_format({"num_format": "yyyy-mm-dd"}))
        sheet.write_row("A1000000", ["goal", "Sport"])

    rows = [("text", "label", "day"), ["soup"], ["bread"]]
    table = read_workbook(write_sheet(tmp_path / "a.xlsx", rows, edit_workbook=add_cells))
    expected_rows = [("soup", "Food", day), ("bread", "Food", None), ("goal", "Sport", None)]
    assert table.frame.rows() == expected_rows
    assert list(table.row_numbers) == [2, 3, 1_000_000]


def test_repeated_long_shared_string_is_refused(tmp_path):
    path = write_sheet(tmp_path / "a.xlsx", [["text"], ["soup " * 6000]])
    rows = '<row><c t="s"><v>0</v></c></row>' + '<row><c t="s"><v>1</v></c></row>' * 5000
    xml = f'<worksheet xmlns="{NAMESPACE}"><sheetData>{rows}</sheetData></worksheet>'
    rewrite_part(path, SHEET_PART, lambda _: xml)
    with pytest.raises(DataError, match="expand to more than 100 MB"):
        read_workbook(path)


def test_one_long_string_among_many_short_ones_is_read(tmp_path):
    rows = [["text"], ["soup " * 6000], *[["goal"]] * 4000]
    assert len(read_workbook(write_sheet(tmp_path / "a.xlsx", rows)).frame) == 4001


def test_scattered_cells_are_refused(tmp_path):
    def add_diagonal(workbook, sheet):
        for index in range(4000):
            sheet.write(index, index, 1)

    with pytest.raises(DataError, match="spans too many cells"):
        read_workbook(write_sheet(tmp_path / "a.xlsx", [], edit_workbook=add_diagonal))


@pytest.mark.parametrize("omitted_xml", ["", r' r="\w+"'], ids=["usual", "implicit_references"])
def test_padded_number_is_read_as_displayed(tmp_path, omitted_xml):
    cases = [
        (123, "00000", "00123"),
        (0, "000", "000"),
        (1234567, "00000", "1234567"),
        (12345678, r"000\-00\-0000", "012-34-5678"),
        (7, '"ID;"000_);[Red]0', "ID;007"),
        (7, "[$-409]#00", "07"),
        (1.5, "000", 1.5),
        (-4, "000", -4),
        (5, "0.00", 5),
        (5, "#,##0", 5),
        (5, '0 "kg"', 5),
        (1, "00%", 1),
    ]

    def add_numbers(workbook, sheet):
        for index, (number, code, _) in enumerate(cases, 1):
            sheet.write(index, 0, number, workbook.add_format({"num_format": code}))

    rows = [("id", "text"), *[(None, "soup")] * len(cases)]
    path = write_sheet(tmp_path / "a.xlsx", rows, edit_workbook=add_numbers)
    rewrite_part(path, SHEET_PART, lambda xml: re.sub(omitted_xml, "", xml))
    table = read_workbook(path)
    assert table.frame["id"].to_list() == [expected for _, _, expected in cases]


@pytest.mark.parametrize("part", ["xl/styles.xml", "xl/workbook.xml", SHEET_PART])
def test_truncated_part_is_reported_as_damage(tmp_path, part):
    path = write_sheet(tmp_path / "a.xlsx", TABLE)
    rewrite_part(path, part, lambda xml: xml[: len(xml) // 2])
    with pytest.raises(DataError, match="damaged"):
        read_workbook(path)


def test_ods_cell_merged_over_rows_belongs_to_each_row(tmp_path):
    frame = pd.DataFrame({"label": ["Food", "Food", "Sport"], "text": ["soup", "bread", "goal"]})
    with pd.ExcelWriter(path := tmp_path / "a.ods", engine="odf") as writer:
        for name, rows in ("Other", frame[::-1]), ("Data", frame):
            merged_rows = rows.assign(count=1).set_index(["label", "text"])
            merged_rows.to_excel(writer, sheet_name=name, startrow=2, startcol=1)
    assert b'number-rows-spanned="2"' in read_parts(path)["content.xml"]
    expected_rows = [("Food", "soup", 1), ("Food", "bread", 1), ("Sport", "goal", 1)]
    assert read_workbook(path, "Data").frame.rows() == expected_rows
    assert read_workbook(path, "Other").frame.rows() == expected_rows[::-1]


def test_formula_without_saved_value_is_reported(tmp_path, caplog):
    def add_formula(workbook, sheet):
        sheet.write_formula("B2", '=PROPER("food")', None, "Food")

    path = write_sheet(tmp_path / "a.xlsx", TABLE, edit_workbook=add_formula)
    assert read_workbook(path).frame["label"][0] == "Food"
    assert "no saved value" not in caplog.text
    openpyxl.load_workbook(path).save(path)
    assert read_workbook(path).frame["label"][0] is None
    assert "no saved value, such as B2" in caplog.text
