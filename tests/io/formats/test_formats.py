"""Every supported format, dialect and encoding of one table yields the same rows."""

import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
from support.samples import LABELS, ROWS, TEXTS, format_csv, write_csv

import classmark
from classmark.io.formats import workbook

TABLE = [("text", "label"), *ROWS]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
STANDARD_CSV = format_csv(TABLE)


def read_rows(path, **options):
    texts, labels = classmark.read(path, **options)
    return [row for row in zip(texts.to_series(), labels, strict=True) if row != ("", None)]


def write_sheets(path, **sheets):
    spreadsheet = openpyxl.Workbook()
    spreadsheet.remove(spreadsheet.active)
    for name, rows in sheets.items():
        sheet = spreadsheet.create_sheet(name)
        for row in rows:
            sheet.append(row)
    spreadsheet.save(path)
    return path


TEXT_FILES = {
    "bom.csv": STANDARD_CSV.encode("utf-8-sig"),
    "utf16.csv": STANDARD_CSV.encode("utf-16"),
    "windows.CSV": STANDARD_CSV.encode("cp1252"),
    "semicolons.csv": format_csv(TABLE, delimiter=";"),
    "pipes.csv": format_csv(TABLE, delimiter="|"),
    "tabs.tsv": format_csv(TABLE, delimiter="\t"),
    "excel-unicode.txt": format_csv(TABLE, delimiter="\t").encode("utf-16"),
    "old-mac.csv": format_csv(TABLE, lineterminator="\r", quoting=1),
    "hint.csv": "sep=;\r\n" + format_csv(TABLE, delimiter=";"),
    "title.csv": "Export of May, final\n\n" + STANDARD_CSV,
    "notes.csv": "Title:,Papers\nExported:,Monday\n,\n" + STANDARD_CSV,
    "gaps.csv": format_csv([TABLE[0], (), ("", ""), *ROWS[:3], (), *ROWS[3:], ("", ""), ()]),
    "spelling.csv": format_csv([(" TEXT", "Label "), *ROWS]),
    "trailing.csv": format_csv([TABLE[0], *((*row, "") for row in ROWS)]),
    "spaced.csv": "text, label\n"
    + "".join(f'{format_csv([row[:1]]).strip()}, "{row[1]}"\n' for row in ROWS),
    "swapped.csv": format_csv([(index, label, text) for index, (text, label) in enumerate(TABLE)]),
    "no-header.csv": format_csv(ROWS),
    "odd-names.csv": format_csv([("what they wrote", "pile"), *ROWS]),
    "odd-title.csv": format_csv([("Report", 2024), ("what they wrote", "pile"), *ROWS]),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"count": 9, "data": RECORDS}),
    "columns.json": json.dumps({"text": TEXTS, "label": LABELS}),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "mixed-keys.jsonl": "\n".join(
        map(json.dumps, [{"Text": TEXTS[0], "LABEL": LABELS[0]}, *RECORDS[1:]])
    ),
    "weka.arff": "% a\n@RELATION r\n@attribute Text string\n@attribute 'class-att' {a,b}\n@data\n"
    + "".join(f"{text!r}, {label!r}\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_format_variants_yield_same_rows(tmp_path, name):
    content = TEXT_FILES[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert read_rows(tmp_path / name) == ROWS


def test_gbk_encoding_is_detected(tmp_path):
    rows = [("猫喜欢吃鱼和睡觉", "猫"), ("狗喜欢骨头和散步", "狗")]
    assert read_rows(write_csv(tmp_path / "a.csv", [("文本", "类别"), *rows], "gbk")) == rows


def test_binary_formats_yield_same_rows(tmp_path):
    pl.DataFrame(RECORDS).write_parquet(tmp_path / "a.parquet")
    pd.DataFrame(RECORDS).to_excel(tmp_path / "a.ods", index=False, engine="odf")
    write_sheets(
        tmp_path / "a.xlsx", Notes=[["Read me"]], Data=[["My title"], [], *TABLE], Empty=[]
    )
    xls_workbook = xlwt.Workbook()
    sheet = xls_workbook.add_sheet("Data")
    for row_index, row in enumerate(TABLE):
        for column_index, cell in enumerate(row):
            sheet.write(row_index, column_index, cell)
    xls_workbook.save(tmp_path / "a.xls")
    for suffix in ("parquet", "ods", "xlsx", "xls"):
        assert read_rows(tmp_path / f"a.{suffix}") == ROWS, suffix


def test_ambiguous_sheets_require_sheet_option(tmp_path):
    path = write_sheets(tmp_path / "a.xlsx", May=TABLE, June=TABLE[:3])
    with pytest.raises(classmark.DataError, match=r"'May', 'June'.*--sheet"):
        read_rows(path)
    assert read_rows(path, sheet="june") == read_rows(path, sheet="2") == ROWS[:2]


def test_read_rejects_workbook_over_max_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 100_000)
    path = write_sheets(tmp_path / "a.xlsx", Data=TABLE)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 100_000)
    with pytest.raises(classmark.DataError, match="unpacks to more than"):
        read_rows(path)


def test_fasttext_label_tokens_become_labels(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("__label__x one, two\nthree __label__y\n")
    assert read_rows(path) == [("one, two", "x"), ("three", "y")]
    path.write_text("__label__x __label__y one\n__label__y two\n")
    assert read_rows(path) == [("one", ["x", "y"]), ("two", ["y"])]


@pytest.mark.parametrize(
    "content",
    [
        "__label__x, __label__y one, two\n__label__y three\n",
        "__label__x,__label__y one, two\nthree __label__y,\n",
        "__label__x , __label__y , one, two\n__label__y , three\n",
        '__label__x __label__y,"one, two"\n__label__y,three\n',
    ],
)
def test_commas_after_fasttext_labels_are_separators(tmp_path, content):
    (path := tmp_path / "a.txt").write_text(content)
    assert read_rows(path) == [("one, two", ["x", "y"]), ("three", ["y"])]


def test_comma_inside_fasttext_label_is_kept(tmp_path):
    (path := tmp_path / "a.txt").write_text("__label__x,_y one\n__label__z two\n")
    assert read_rows(path) == [("one", "x,_y"), ("two", "z")]


def test_top_level_subdirectory_names_become_labels(tmp_path):
    for name, text in {
        "Food/a.txt": "crème",
        "Sport/2020/b.TXT": "goal",
        "Sport/.DS_Store": "x",
        "c.txt": "new",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-16")
    assert read_rows(tmp_path) == [("crème", "Food"), ("goal", "Sport"), ("new", None)]


def test_literal_quotes_in_tsv_do_not_merge_rows(tmp_path):
    for rows in ([('"Hi" he said', "a"), ('a 5" disk', "b")], [('"opens', "a"), ('closes"', "b")]):
        (tmp_path / "a.tsv").write_text("".join("\t".join(row) + "\n" for row in [TABLE[0], *rows]))
        assert read_rows(tmp_path / "a.tsv") == rows


def test_strings_are_not_coerced_to_null_or_number(tmp_path):
    rows = [
        (word, word) for word in ("NA", "null", "None", "nan", "007", "7", "1e3", "TRUE", "N/A")
    ]
    assert read_rows(write_csv(tmp_path / "a.csv", [TABLE[0], *rows])) == rows
    assert read_rows(write_sheets(tmp_path / "a.xlsx", Data=[TABLE[0], *rows])) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"text,label\n", "no rows"),
        ("a.csv", b"text,label\nfine,a\nalso,b\none, two,b\n", "line 4 has 3 cells"),
        ("a.csv", b'text,label\nfine,a\n"never, closed,b\nmore,a\n', "line 3 has a double quote"),
        ("a.csv", bytes(range(256)) * 9, "not a text file"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "not valid JSON"),
        ("a.json", b"[1, 2]", "row 1 is not an object"),
        ("a.json", b"[" * 100_000, "too deep"),
        ("a.xlsx", b"PK\x03\x04 cut off", "damaged"),
        ("a.parquet", b"PAR1 cut off", "damaged"),
        ("a.arff", b"@attribute a string\n@data\nx,y\n", "line 3 has 2 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_file_error_states_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(classmark.DataError, match=message):
        read_rows(tmp_path / name)


def test_vertically_merged_cell_applies_to_each_row(tmp_path):
    rows = [TABLE[0], ("soup", "Food"), ("bread", None), ("goal", "Sport")]
    spreadsheet = openpyxl.load_workbook(path := write_sheets(tmp_path / "a.xlsx", Data=rows))
    spreadsheet.active.merge_cells("B2:B3")
    spreadsheet.save(path)
    assert classmark.read(path)[1] == ["Food", "Food", "Sport"]
