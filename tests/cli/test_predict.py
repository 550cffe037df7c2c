import datetime
import json
import unicodedata

import openpyxl
import polars as pl
import pytest
from support.samples import LABELS, TEXTS, run_python, write_csv

import classmark

RESULT_COLUMNS = ["predicted", "confidence", "status"]


def read_sheet_rows(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def test_predict_writes_one_output_row_per_input_row(cli, model_file, tmp_path):
    rows = [["007", "bread\nand soup"], ["1234567890123456789", ""], ["NA", "a judge in court"]]
    table = cli("predict", model_file, write_csv(tmp_path / "a.csv", [["id", "Text"], *rows])).table
    assert table.columns == ["id", "Text", *RESULT_COLUMNS]
    assert [list(row[:2]) for row in table.fill_null("").rows()] == rows
    assert table["predicted"].to_list() == ["Food", None, "Law, Policy & Society"]
    assert table["status"][1] == "empty"


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_ids_and_formulas_stay_text_in_every_format(cli, model_file, tmp_path, suffix):
    cells = [
        "007",
        "1234567890123456789",
        "=1+1",
        "-5",
        "@cmd",
        "-2+3",
        "<r><t>x</t></r>",
        "http://a.example",
    ]
    write_csv(tmp_path / "a.csv", [("=id", "text"), *((cell, "soup") for cell in cells)])
    cli("predict", model_file, "a.csv", "-o", path := tmp_path / f"out.{suffix}")
    if suffix == "xlsx":
        column = openpyxl.load_workbook(path).active["A"]
        assert [(cell.value, cell.data_type) for cell in column] == [
            (cell, "s") for cell in ["=id", *cells]
        ]
    elif suffix == "csv":
        escaped_cells = [f"'{cell}" if cell in ("=1+1", "@cmd", "-2+3") else cell for cell in cells]
        assert pl.read_csv(path, infer_schema=False)["'=id"].to_list() == escaped_cells
    else:
        read_frame = pl.read_parquet if suffix == "parquet" else pl.read_ndjson
        assert read_frame(path)["=id"].to_list() == cells


def test_xlsx_output_preserves_cell_types(cli, model_file, tmp_path):
    rows = [
        ["text", "mixed", "price", "when", "flag"],
        ["soup", 7, 0.1234567890123, datetime.datetime(2020, 1, 2, 3, 4), True],
        ["goal", "007", 2, datetime.datetime(2021, 5, 6), None],
    ]
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save("a.xlsx")
    cli("predict", model_file, "a.xlsx", "-o", "out.xlsx")
    assert [row[:5] for row in read_sheet_rows("out.xlsx")] == rows


def test_jsonl_output_preserves_json_values(cli, model_file, tmp_path):
    rows = [
        {"text": "soup", "id": 2**70, "more": {"a": [1]}},
        {"text": None, "id": "x", "more": 1.5},
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    cli("predict", model_file, "a.json", "-o", "out.jsonl")
    output_rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [{key: row[key] for key in rows[0]} for row in output_rows] == rows


def test_xlsx_output_stores_long_integer_as_text(cli, model_file):
    pl.DataFrame({"id": [1234567890123456789], "text": ["soup"]}).write_parquet("a.parquet")
    cli("predict", model_file, "a.parquet", "-o", "out.xlsx")
    assert read_sheet_rows("out.xlsx")[1][0] == "1234567890123456789"


def test_csv_output_has_bom_only_if_input_has_one(cli, model_file, tmp_path):
    for encoding in ("utf-8", "utf-8-sig"):
        write_csv(tmp_path / "a.csv", [["text"], ["crème brûlée"]], encoding)
        cli("predict", model_file, "a.csv", "-o", "out.csv")
        assert (tmp_path / "out.csv").read_bytes().startswith("text,".encode(encoding))


def test_predict_overwrites_no_column_or_input_file(cli, model_file, tmp_path):
    write_csv(tmp_path / "a.csv", [("text", "status"), ("soup", "draft")])
    cli("predict", model_file, "a.csv", "-o", "b.csv")
    table = cli("predict", model_file, "b.csv").table
    assert table.columns[2:] == [f"classmark_{name}" for name in RESULT_COLUMNS]
    assert table["status"][0] == "draft"
    assert "also an input" in cli("predict", model_file, "a.csv", "-o", "a.csv", exit_code=2).stderr


def test_failed_run_preserves_existing_output(cli, model_file, tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    write_csv(tmp_path / "a.csv", [["text"], ["soup " * 7000]])
    before = set(tmp_path.iterdir())
    assert (
        "row 2 has a cell longer"
        in cli("predict", model_file, "a.csv", "-o", "out.xlsx", exit_code=1).stderr
    )
    assert (tmp_path / "out.xlsx").read_text() == "old"
    assert set(tmp_path.iterdir()) == before


def test_predict_reads_trained_columns_by_name(cli, tmp_path):
    rows = list(zip(TEXTS, TEXTS[3:] + TEXTS[:3], LABELS, strict=True))
    write_csv(tmp_path / "a.csv", [("one", "two", "label"), *rows])
    write_csv(tmp_path / "b.csv", [("Two", "one"), *(row[1::-1] for row in rows)])
    write_csv(tmp_path / "c.csv", [("one", "x"), ("soup", "y")])
    cli("train", "a.csv", "-o", "m", "--effort", "fast", "--text", "one", "--text", "two")
    assert (
        cli("predict", "m", "a.csv")
        .table[RESULT_COLUMNS]
        .equals(cli("predict", "m", "b.csv").table[RESULT_COLUMNS])
    )
    assert "no column 'two'" in cli("predict", "m", "c.csv", exit_code=1).stderr
    assert cli("predict", "m", "c.csv", "--text", "one").table["predicted"][0] == "Food"


def test_files_strings_and_python_give_equal_probabilities(cli, model_file, tmp_path):
    text = "tiêm chủng crème soup"
    variants = [text, text + "\n", unicodedata.normalize("NFD", text), f"<p>{text}</p>"]
    write_csv(tmp_path / "a.csv", [["text"], *([variant] for variant in variants)])
    (tmp_path / "a.txt").write_text(text)
    table = cli(
        "predict",
        model_file,
        "a.csv",
        "a.txt",
        *(argument for variant in variants for argument in ("-s", variant)),
    ).table
    python_confidence = (
        classmark.Classifier("fast").fit(TEXTS, LABELS).predict_proba(variants).max(axis=1)
    )
    assert len(table) == 9
    assert set(table["confidence"].cast(float)) == set(python_confidence) == {python_confidence[0]}


def test_top_option_ranks_classes_by_probability(cli, model_file):
    row = cli("predict", model_file, "-s", "soup", "--top", 9).table.row(0, named=True)
    probabilities = [float(row[f"confidence_{rank}"]) for rank in (1, 2, 3)]
    assert row["predicted_1"] == row["predicted"] == "Food"
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1)


def test_lines_option_reads_standard_input(model_file):
    process = run_python(
        "-m", "classmark", "predict", model_file, "--lines", input="soup, bread\n\ngoal\n"
    )
    assert pl.read_csv(process.stdout.encode())["predicted"].to_list() == ["Food", None, "Sport"]


def test_header_only_input_gives_empty_output(cli, model_file, tmp_path):
    table = cli("predict", model_file, write_csv(tmp_path / "a.csv", [("id", "text")])).table
    assert (table.columns, len(table)) == (["id", "text", *RESULT_COLUMNS], 0)
