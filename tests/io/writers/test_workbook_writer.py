"""XLSX output: the round trip of an input workbook, and the values of a new sheet."""

import csv
import datetime
import errno
import io
import random
import re
import shutil
import subprocess
import tempfile
from dataclasses import replace

import openpyxl
import polars as pl
import pytest
from PIL import Image
from support.samples import TEXTS
from support.workbooks import SHEET_PART, read_parts, rewrite_part, write_sheet

from classmark import DataError
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import Table, build_frame
from classmark.io.writers.workbook import write_workbook

RESULT_NAMES = ["predicted", "confidence", "status"]
RESULT = ["=Food", 0.25, "review"]
TABLE = [("id", "text"), *enumerate(TEXTS[:3])]


def add_results(path):
    table = read_table(path, ReadOptions())
    results = (pl.lit(value).alias(name) for name, value in zip(RESULT_NAMES, RESULT, strict=True))
    frame = table.frame.with_columns(results)
    return replace(table, frame=frame, status_column="status", written_columns=RESULT_NAMES)


def write_output(path, *tables):
    with (output := path.with_name(f"out-{path.name}")).open("wb") as stream:
        write_workbook(tables or [add_results(path)], stream)
    return output


def load_sheet(path, **options):
    return openpyxl.load_workbook(path, **options).worksheets[0]


def get_values(sheet, reference):
    return [[cell.value for cell in row] for row in sheet[reference]]


def list_highlights(sheet):
    groups = sheet.conditional_formatting
    return [(str(group.sqref), rule.formula) for group in groups for rule in group.rules]


@pytest.fixture
def formatted_workbook(tmp_path):
    """A title, a table in B3:D7 with a blank row, a chart, an image and a second sheet."""

    def add_formatting(workbook, sheet):
        sheet.merge_range("B1:H1", "Quarterly messages")
        sheet.write_row("B3", ["id", "text", "double"], workbook.add_format({"bold": True}))
        padded = workbook.add_format({"num_format": "00000", "bg_color": "#00FF00"})
        for row, text in zip((4, 5, 7), TEXTS, strict=False):
            sheet.write(f"B{row}", row, padded)
            sheet.write(f"C{row}", text)
            sheet.write_formula(f"D{row}", f"=B{row}*2", value=row * 2)
        sheet.write_url("C4", "https://example.org/a", string=TEXTS[0])
        sheet.write_comment("C5", "Check this")
        sheet.autofilter("B3:D7")
        sheet.print_area("B1:D7")
        sheet.set_column("G:H", 9, None, {"hidden": True})
        sheet.data_validation("B4:B7", {"validate": "integer", "criteria": ">", "value": 0})
        sheet.conditional_format("D4:D7", {"type": "data_bar", "data_bar_2010": True})
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"values": "=Data!$D$4:$D$7"})
        sheet.insert_chart("F4", chart)
        Image.new("RGB", (4, 4)).save(image := io.BytesIO(), "PNG")
        sheet.insert_image("A12", "logo.png", {"image_data": image})
        workbook.add_worksheet("Totals").write_formula("A1", "=SUM(Data!D4:D7)", value=32)

    return write_sheet(tmp_path / "a.xlsx", [], edit_workbook=add_formatting)


def test_predict_returns_input_workbook_with_result_columns(cli, model_file, formatted_workbook):
    content = formatted_workbook.read_bytes()
    cli("predict", model_file, formatted_workbook, "-o", "out.xlsx")
    assert formatted_workbook.read_bytes() == content
    old_parts, new_parts = read_parts(formatted_workbook), read_parts("out.xlsx")
    assert old_parts.keys() == new_parts.keys()
    assert {name for name in old_parts if old_parts[name] != new_parts[name]} == {
        SHEET_PART, "xl/styles.xml", "xl/workbook.xml", "xl/drawings/drawing1.xml",
    }  # fmt: skip
    old_sheet, sheet = load_sheet(formatted_workbook), load_sheet("out.xlsx")
    for cell in (cell for row in old_sheet["A1:D7"] for cell in row):
        for name in ("value", "number_format", "fill", "font", "hyperlink", "comment"):
            assert repr(getattr(sheet[cell.coordinate], name)) == repr(getattr(cell, name))
    assert get_values(load_sheet("out.xlsx", data_only=True), "D4:D5") == [[8], [10]]
    assert get_values(sheet, "E3:G3") == [RESULT_NAMES]
    assert get_values(sheet, "E4:E7") == [["Food"], ["Sport"], [None], ["Law, Policy & Society"]]
    assert (sheet["G6"].value, sheet["F4"].number_format) == ("empty", "0.000")
    assert sheet["E3"].font.bold
    assert [sheet.column_dimensions[name].hidden for name in "EFGH"] == [False] * 3 + [True]
    assert (sheet.auto_filter.ref, sheet.print_area) == ("B3:G7", "'Data'!$B$1:$G$7")
    assert b"Data!$B$3:$G$7" in new_parts["xl/workbook.xml"]
    assert sheet.merged_cells == old_sheet.merged_cells
    assert sheet.data_validations == old_sheet.data_validations
    assert list_highlights(sheet)[1:] == [("E4:E7 F4:F7 G4:G7", ['$G4<>"ok"'])]
    assert [drawing.anchor._from.col for drawing in sheet._charts + sheet._images] == [7, 0]
    assert cli("predict", model_file, formatted_workbook).stdout.splitlines()[1][:6] == "00004,"


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_shows_written_values(formatted_workbook, tmp_path):
    texts = ["_x0041_x0042_", "=1+1", " 00123 ", "😀<&>"]
    plain_path = write_output(tmp_path / "b.xlsx", Table(pl.DataFrame({"text": texts}), "b"))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to"]
    command += ["csv:Text - txt - csv (StarCalc):44,34,76", write_output(formatted_workbook)]
    subprocess.run([*command, plain_path], cwd=tmp_path, check=True, timeout=180)
    rows, plain_rows = (
        list(csv.reader((tmp_path / name).read_text("utf-8").splitlines()))
        for name in ("out-a.csv", "out-b.csv")
    )
    assert rows[2][1:7] == ["id", "text", "double", *RESULT_NAMES]
    assert rows[3][1:7] == ["00004", TEXTS[0], "8", "=Food", "0.250", "review"]
    assert plain_rows == [["text"], *([text] for text in texts)]


@pytest.mark.parametrize(
    ("reference", "result_range"),
    [("H2", "C1:E2"), ("D3", "E1:G2"), ("D1", "E1:G2"), ("AZ1048576", "C1:E2"), ("D9", "C1:E2")],
)
@pytest.mark.parametrize("note", ["A note", '=""'])
def test_results_avoid_cells_beside_table(tmp_path, reference, result_range, note):
    path = write_sheet(tmp_path / "a.xlsx", TABLE, 0, 0, lambda _, s: s.write(reference, note))
    sheet = load_sheet(write_output(path))
    assert get_values(sheet, result_range) == [RESULT_NAMES, RESULT]
    assert sheet[reference].value == note
    assert sheet[result_range][1][0].data_type == "s"


def test_excel_table_includes_results_but_not_in_totals_row(tmp_path):
    columns = [{"header": "id", "total_function": "count"}, {"header": "text"}]
    options = {"columns": columns, "total_row": True}
    path = write_sheet(tmp_path / "a.xlsx", TABLE, 0, 0, lambda _, s: s.add_table("A1:B5", options))
    sheet = load_sheet(write_output(path))
    table = sheet.tables["Table1"]
    assert (table.ref, table.autoFilter.ref) == ("A1:E5", "A1:E4")
    assert table.column_names == ["id", "text", *RESULT_NAMES]
    assert get_values(sheet, "C4:E5") == [RESULT, [None] * 3]


@pytest.mark.parametrize(
    ("name", "note", "cause"), [("Status", "", "same name"), ("id", "x", "use")]
)
def test_excel_table_is_not_extended_into_invalid_state(tmp_path, caplog, name, note, cause):
    def add_table(workbook, sheet):
        sheet.add_table("A1:B4", {"columns": [{"header": name}, {"header": "text"}]})
        sheet.write("D2", note)

    sheet = load_sheet(write_output(write_sheet(tmp_path / "a.xlsx", TABLE, 0, 0, add_table)))
    assert sheet.tables["Table1"].ref == "A1:B4"
    assert cause in caplog.text


def test_existing_column_gets_only_changed_values(tmp_path, caplog):
    def add_labels(workbook, sheet):
        sheet.write("A2", 7)
        sheet.write_blank("A3", None, workbook.add_format({"italic": True}))
        sheet.write_formula("A4", '=""', value="")

    rows = [("label", "text"), *((None, text) for text in TEXTS[:4])]
    table = add_results(path := write_sheet(tmp_path / "a.xlsx", rows, 0, 0, add_labels))
    frame = table.frame.with_columns(label=pl.Series(["7", "a", "b", "c"]), text=pl.lit("other"))
    table = replace(table, frame=frame, written_columns=["label", *RESULT_NAMES])
    sheet = load_sheet(output := write_output(path, table.take(slice(2)), table.take(slice(2, 4))))
    assert get_values(sheet, "A2:B5") == list(
        map(list, zip([7, "a", '=""', "c"], TEXTS[:4], strict=True))
    )
    assert sheet["A3"].font.italic
    assert "kept 1 formula" in caplog.text
    assert re.findall(rb'<c r="(.)5"', read_parts(output)[SHEET_PART]) == [
        b"A",
        b"B",
        b"C",
        b"D",
        b"E",
    ]


def test_second_round_adds_no_column_or_highlight(tmp_path):
    first_output = write_output(write_sheet(tmp_path / "a.xlsx", TABLE))
    table = add_results(first_output)
    table = replace(table, frame=table.frame.with_columns(confidence=0.5, predicted=None))
    sheet = load_sheet(write_output(first_output, table))
    assert get_values(sheet, "C2:F2") == [[None, 0.5, "review", None]]
    assert sheet["D2"].number_format == "0.000"
    assert list_highlights(sheet) == list_highlights(load_sheet(first_output))


@pytest.mark.parametrize(
    ("part", "edit_xml"),
    [
        (SHEET_PART, lambda xml: re.sub(r' r="\w+"', "", xml)),
        (
            SHEET_PART,
            lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        ),
        (SHEET_PART, lambda xml: xml.replace("><", ">\n  <").replace("</row>", "</row><!-- a -->")),
        ("xl/_rels/workbook.xml.rels", lambda xml: xml.replace('Target="', 'Target="/xl/')),
        ("xl/_rels/workbook.xml.rels", lambda xml: re.sub("<[^<]*styles.xml[^>]*>", "", xml)),
    ],
    ids=["implicit_references", "prefix", "indentation", "absolute_targets", "no_styles"],
)
def test_round_trip_accepts_xml_dialects(tmp_path, part, edit_xml):
    rows = [TABLE[0], *((index, "soup") for index in range(1100))]  # more than one batch
    rewrite_part(path := write_sheet(tmp_path / "a.xlsx", rows), part, edit_xml)
    expected_rows = [(*rows[0], *RESULT_NAMES), *((*row, *RESULT) for row in rows[1:])]
    assert list(load_sheet(write_output(path)).values) == expected_rows


def test_several_inputs_give_one_new_sheet(tmp_path):
    table = add_results(path := write_sheet(tmp_path / "a.xlsx", TABLE))
    sheet = load_sheet(write_output(path, table, table))
    assert (sheet.title, sheet.auto_filter.ref, sheet.freeze_panes) == (
        "Predictions",
        "A1:E7",
        "A2",
    )
    assert sheet["A1"].font.bold
    assert list_highlights(sheet) == [("A2:E7", ['$E2<>"ok"'])]


def test_changed_or_deleted_input_is_an_error(tmp_path):
    table = add_results(path := write_sheet(tmp_path / "a.xlsx", TABLE))
    write_sheet(path, TABLE[:1] + TABLE[:0:-1])
    with pytest.raises(DataError, match=r"a\.xlsx changed after it was read"):
        write_output(path, table)
    path.unlink()
    with pytest.raises(DataError, match=r"Cannot read .*a\.xlsx again"):
        write_output(path, table)


def test_damage_outside_cell_values_is_an_error(formatted_workbook):
    rewrite_part(formatted_workbook, "xl/drawings/drawing1.xml", lambda xml: xml[:300])
    with pytest.raises(DataError, match=r"a\.xlsx is damaged"):
        write_output(formatted_workbook)


def test_values_survive_in_new_sheet(tmp_path):
    generator = random.Random(0)
    pieces = ["_", "x", "0041", "005F", "_x0042_", "\x01", "\r", "\n", " ", "&", "<r>", "😀", "="]
    values = ["a" + "".join(generator.choices(pieces, k=8)) for _ in range(500)]
    values += ["_x0041_x0042_", "😀" * 16_383, "00123", True, 0.1 + 0.2, 10**14]
    values += [datetime.date(1900, 2, 1), datetime.datetime(2024, 5, 6, 7, 8), datetime.time(9, 30)]
    values += [datetime.timedelta(hours=30)]
    table = Table(build_frame(["text"], [values]), "a")
    output = write_output(tmp_path / "a.xlsx", table)
    assert read_table(output, ReadOptions()).frame["text"].to_list() == values
    assert load_sheet(output)["A502"].value == "_x0041_x0042_"


def test_cell_limit_counts_utf16_units(tmp_path):
    table = Table(pl.DataFrame({"text": ["a", "😀" * 16_384]}), "a.csv")
    with pytest.raises(DataError, match=r"a\.csv row 2 has a cell longer"):
        write_output(tmp_path / "a.xlsx", table)


@pytest.mark.parametrize("is_round_trip", [True, False])
def test_full_disk_raises_os_error_and_no_temporary_file_is_used(
    tmp_path, monkeypatch, is_round_trip
):
    class LimitedStream(io.BytesIO):
        def write(self, content):
            if self.tell() + len(content) > capacity:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    table = add_results(write_sheet(tmp_path / "a.xlsx", TABLE))
    table = table if is_round_trip else replace(table, sheet_origin=None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    write_workbook([table], stream := io.BytesIO())
    for capacity in range(0, stream.tell() - 20, 300):  # noqa: B007 - `LimitedStream` reads it
        with pytest.raises(OSError, match="No space left"):
            write_workbook([table], LimitedStream())
