import io
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.exports import REFERENCES, RENDERERS, Reference, render_ris
from support.samples import ROWS, write_csv

from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import Table
from classmark.io.writers.ris import write_ris


def format_results(table, predicted="A", status="ok", label_separator=None):
    frame = table.frame.with_columns(
        predicted=pl.lit(predicted), confidence=0.9, status=pl.lit(status)
    )
    results = replace(table, frame=frame, status_column="status", label_separator=label_separator)
    write_ris([results], stream := io.BytesIO())
    return stream.getvalue().decode()


@pytest.fixture
def read_text(tmp_path):
    def read_export(text):
        (path := tmp_path / "export.txt").write_bytes(text.encode())
        return read_table(path, ReadOptions())

    return read_export


@pytest.mark.parametrize("name", RENDERERS)
def test_every_format_keeps_its_fields_and_gains_label_keyword(name, read_text):
    frame = read_text(format_results(read_text(RENDERERS[name](REFERENCES)))).frame
    expected_rows = [item._replace(keywords=(*item.keywords, "A")).row for item in REFERENCES]
    assert frame.select(Reference._fields).to_dicts() == expected_rows
    assert set(frame["record_type"]) == {"JOUR"}


def test_ris_input_keeps_tags_and_order(read_text):
    text = render_ris(REFERENCES).replace("ER  -", "C1  - a; b\nC1  - c\nER  -")
    lines = format_results(read_text(text)).splitlines()
    added_prefixes = ("KW  - A", "N1  - classmark: ")
    assert [line for line in lines if not line.startswith(added_prefixes)] == text.splitlines()


def test_second_run_replaces_only_keywords_added_by_first(read_text):
    table = read_text(render_ris(REFERENCES[:1]))
    table = read_text(format_results(table, "Soil|B", "review", label_separator="|"))
    assert table.frame["keywords"].to_list() == ["Soil; B; classmark:review"]
    text = format_results(table, "C")
    assert read_text(text).frame["keywords"].to_list() == ["Soil; C"]
    assert text.count("N1  - ") == 1


def test_sheet_columns_become_tags_or_note():
    row = {"Title": "T", "Author": "Doe, A; Roe, B", "Pages": "5-9", "Item Type": "book", "ER": 7}
    lines = format_results(Table(pl.DataFrame([row]), "sheet")).splitlines()
    assert lines[:8] == [
        "TY  - BOOK", "TI  - T", "AU  - Doe, A", "AU  - Roe, B", "SP  - 5", "EP  - 9",
        "N1  - ER: 7", "KW  - A",
    ]  # fmt: skip


@given(st.lists(st.sampled_from([*"\n\r\x0b\x1c\x85\u2028\0", "ER  - ", "TY  - X"])).map("".join))
def test_text_cannot_forge_tag_or_record(text):
    text += "a"
    frame = pl.DataFrame([dict.fromkeys(("title", "keywords", "record_type", text), text)])
    lines = format_results(Table(frame, "sheet"), predicted=f"b{text}").splitlines()
    assert [line[:2] for line in lines] == ["TY", "TI", "KW", "N1", "KW", "N1", "ER", ""]


def test_predict_writes_each_label_as_keyword(cli, tmp_path):
    write_csv(
        tmp_path / "a.csv", [("title", "label"), *((text, f"{label}+All") for text, label in ROWS)]
    )
    cli("train", "a.csv", "-o", "a.classmark", "--effort", "fast", "--multi-label", "+")
    text, label = ROWS[0]
    (tmp_path / "in.ris").write_text(f"TY  - JOUR\nT1  - {text}\nC1  - kept\nER  - \n", "utf-8")
    cli("predict", "a.classmark", "in.ris", "-o", "out.ris")
    lines = (tmp_path / "out.ris").read_text("utf-8").splitlines()
    assert {f"T1  - {text}", "C1  - kept", f"KW  - {label}", "KW  - All"} <= set(lines)
