import json
import os
import pty
import re
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from support.samples import TEXTS, run_python, write_csv

import classmark
from classmark.core.runtime import progress
from classmark.io.formats import directory
from classmark.io.writers import workbook

WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}
READERS = {
    "csv": lambda path: pl.read_csv(path, schema_overrides={"id": pl.String}),
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
    "xlsx": lambda path: pl.from_pandas(pd.read_excel(path, dtype={"id": str}, engine="openpyxl")),
}
PEAK_MEMORY_MAIN = """
import atexit, sys
from classmark.cli.app import main
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
main()
"""


@pytest.mark.parametrize(
    ("source", "target"),
    [("csv", "parquet"), ("parquet", "jsonl"), ("jsonl", "csv"), ("csv", "xlsx")],
)
def test_chunked_output_equals_in_memory_output(
    cli, model_file, build_rows, small_chunks, source, target
):
    getattr(table := build_rows(2500), WRITERS[source])(f"a.{source}")
    cli("predict", model_file, f"a.{source}", "-o", f"out.{target}", "--top", 2)
    expected = table.hstack(classmark.load(model_file).classify(table, top=2))
    actual = READERS[target](f"out.{target}")
    assert actual.select(pl.col(pl.String)).equals(expected.select(pl.col(pl.String)))
    assert actual["confidence"].to_list() == pytest.approx(expected["confidence"].to_list())
    assert not list(model_file.parent.glob(".*"))


def test_classify_files_output_equals_command_output(
    cli, model_file, build_rows, small_chunks, tmp_path
):
    build_rows(500).write_csv("a.csv")
    cli("predict", model_file, "a.csv", "-o", "one.csv", "--explain")
    counts = classmark.load(model_file).classify_files("a.csv", output="two.csv", explain=True)
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "two.csv").read_bytes()
    assert counts == dict(pl.read_csv("two.csv")["status"].value_counts().iter_rows())
    with pytest.raises(classmark.UsageError, match="also an input"):
        classmark.load(model_file).classify_files("a.csv", output="a.csv")


def test_columns_first_seen_in_later_chunk_are_kept(cli, model_file, small_chunks, tmp_path):
    records = [{"text": "soup", "price": 1, "id": 1}] * 900
    records.append({"Text": "goal", "price": 2.5, "id": "x", "status": "draft"})
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    cli("predict", model_file, "a.jsonl", "-o", "out.parquet")
    actual = pl.read_parquet("out.parquet")
    assert actual.columns[3:5] == ["status", "classmark_predicted"]
    assert actual.row(0)[:5] == ("soup", 1.0, "1", None, "Food")
    assert actual.row(-1)[:5] == ("goal", 2.5, "x", "draft", "Sport")


def test_late_non_ascii_text_adds_bom(cli, model_file, small_chunks, tmp_path):
    texts = ["soup"] * 3000 + ["The café’s naïve chef served “crème brûlée” – déjà vu"] * 9
    write_csv(tmp_path / "a.csv", [("id", "text"), *enumerate(texts)], "cp1252")
    cli("predict", model_file, "a.csv", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith("id,".encode("utf-8-sig"))
    assert pl.read_csv("out.csv")["text"].to_list() == texts


def test_directory_is_read_in_batches_with_other_inputs(cli, model_file, tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "FILES_PER_BATCH", 7)
    names = [f"in/{index:02}.txt" for index in range(30)] + ["in/later/x.txt"]
    for index, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("" if index < 22 else TEXTS[index % len(TEXTS)])
    outcome = cli("predict", model_file, "in", "-s", "soup")
    assert outcome.table["file"].to_list() == [*names, None]
    assert outcome.table["label"].drop_nulls().to_list() == ["later"]
    assert (outcome.table["status"] == "error").to_list() == [True] * 22 + [False] * 10
    assert outcome.stderr.count("is empty") == 20
    assert "22 files in all" in outcome.stderr


@pytest.mark.parametrize("file_format", WRITERS)
def test_predict_reads_each_format_from_standard_input(
    model_file, build_rows, tmp_path, file_format
):
    getattr(build_rows(30_000), WRITERS[file_format])(path := tmp_path / "a")
    command = [sys.executable, "-m", "classmark", "predict", model_file]
    stdout = subprocess.run(
        command, input=path.read_bytes(), capture_output=True, check=True
    ).stdout
    assert READERS["csv"](stdout).select("id", "text").equals(build_rows(30_000))


def test_excel_row_limit_is_checked_before_prediction(
    cli, model_file, build_rows, small_chunks, monkeypatch
):
    monkeypatch.setattr(workbook, "EXCEL_MAX_ROWS", 999)
    monkeypatch.setattr(classmark.models.model.Model, "predict", None)
    build_rows(1000).write_csv("a.csv")
    assert (
        "one Excel sheet" in cli("predict", model_file, "a.csv", "-o", "b.xlsx", exit_code=1).stderr
    )


def test_progress_reports_rate_and_remaining_time(
    cli, model_file, build_rows, small_chunks, monkeypatch
):
    monkeypatch.setattr(progress, "FIRST_REPORT_SECONDS", 0)
    build_rows(3000).write_csv("a.csv")
    stderr = cli("predict", model_file, "a.csv", "-o", "out.csv").stderr
    percentage, row_count = re.search(
        r"(\d+)%: (\d+) rows, [\d,]+ a second, about 0:\d\d:\d\d left", stderr
    ).groups()
    assert int(percentage) == pytest.approx(int(row_count) / 30, abs=2)


def test_terminal_output_is_limited_to_first_rows(model_file, build_rows, tmp_path):
    build_rows(50_000).write_csv(tmp_path / "a.csv")
    master_fd, slave_fd = pty.openpty()
    command = [sys.executable, "-m", "classmark", "predict", model_file, "a.csv"]
    with (
        subprocess.Popen(command, stdout=slave_fd, stderr=slave_fd) as process,
        os.fdopen(master_fd, "rb") as terminal,
    ):
        output = b""
        while b"-o FILE" not in output:
            output += terminal.read1()
        process.wait(60)  # while its terminal is still open
    os.close(slave_fd)
    assert process.returncode == 0
    assert b"0000999" in output
    assert b"0001000" not in output


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_grow_with_input_size(model_file, build_rows, tmp_path):
    def measure_peak_megabytes(megabytes):
        build_rows(megabytes * 1000).with_columns(notes=pl.lit("x" * 950)).write_csv(
            tmp_path / "a.csv"
        )
        arguments = "predict", model_file, "a.csv", "-o", "out.csv", "--threads", "2"
        return int(run_python("-c", PEAK_MEMORY_MAIN, *arguments).stdout) / 1000

    assert measure_peak_megabytes(360) < measure_peak_megabytes(60) + 120
    for path in tmp_path.glob("*.csv"):
        path.unlink()


def test_output_inside_input_directory_is_not_read(cli, model_file, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("soup")
    for _ in range(2):
        cli("predict", model_file, "in", "-o", tmp_path / "in/out.csv")
        assert pl.read_csv("in/out.csv")["file"].to_list() == ["in/a.txt"]


def test_every_parquet_type_is_written_to_csv(cli, model_file):
    columns = {
        "text": pa.array(["soup"]),
        "map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "pair": pa.array([{"x": [1]}]),
        "half": pa.array([1.5], pa.float16()),
        "price": pa.array([Decimal("1.10")]),
        "bytes": pa.array([b"ab"]),
    }
    parquet.write_table(pa.table(columns), "a.parquet")
    row = cli("predict", model_file, "a.parquet").table.row(0)
    assert row[:7] == ("soup", '{"a": 1}', '{"x": [1]}', "1.5", "1.10", "ab", "Food")
