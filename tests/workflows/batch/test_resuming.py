import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support.samples import LABELS, TEXTS
from support.servers import wait_until

import classmark
from classmark.workflows.batch.chunking import ChunkPredictor


@pytest.fixture
def chunk_sizes(monkeypatch):
    """The row count of each predicted chunk. Prediction is interrupted at `interrupt_index`."""

    class ChunkSizes(list):
        interrupt_index = None

    sizes, original_call = ChunkSizes(), ChunkPredictor.__call__

    def record_call(self, input_rows, threads):
        if len(sizes) == sizes.interrupt_index:
            sizes.clear()
            sizes.interrupt_index = None
            raise KeyboardInterrupt
        sizes.append(len(input_rows.texts))
        return original_call(self, input_rows, threads)

    monkeypatch.setattr(ChunkPredictor, "__call__", record_call)
    return sizes


@pytest.fixture
def interrupted_job(cli, model_file, build_rows, small_chunks, chunk_sizes):
    """The arguments of a job that was interrupted after ten chunks."""
    build_rows(3000).write_csv("a.csv")
    chunk_sizes.interrupt_index = 10
    arguments = "predict", model_file, "a.csv", "--threads", 1
    assert "are kept in" in cli(*arguments, "-o", "out.csv", exit_code=130).stderr
    return arguments


def parse_resumed_count(stderr):
    return int(re.search(r"Resuming: ([\d,]+) rows", stderr)[1].replace(",", ""))


def test_killed_job_leaves_no_output_and_resumes(cli, model_file, build_rows, tmp_path):
    content = build_rows(600_000).write_csv().encode()
    command = [sys.executable, "-m", "classmark", "predict", model_file, "-o", "out.csv"]
    command += ["--threads", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        job.stdin.write(content[: len(content) * 3 // 4])
        wait_until(
            lambda: any(path.stat().st_size > 2e6 for path in tmp_path.glob(".*/scratch/.*"))
        )
        assert (
            "Another job"
            in cli("predict", model_file, "-s", "x", "-o", "out.csv", exit_code=1).stderr
        )
        job.kill()
    assert not (tmp_path / "out.csv").exists()

    second_run = subprocess.run(command, input=content, capture_output=True, check=True)
    assert 0 < parse_resumed_count(second_run.stderr.decode()) < 600_000
    assert not list(tmp_path.glob(".*"))
    (tmp_path / "a.csv").write_bytes(content)
    cli("predict", model_file, "a.csv", "-o", "expected.csv")
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


def test_resumed_job_predicts_only_remaining_rows(cli, interrupted_job, chunk_sizes, tmp_path):
    resumed_count = parse_resumed_count(cli(*interrupted_job, "-o", "out.csv").stderr)
    assert resumed_count + sum(chunk_sizes) == 3000
    assert (tmp_path / "out.csv").read_text() == cli(*interrupted_job).stdout


@pytest.mark.parametrize("change", ["row", "model", "option", "truncated", "flipped bit"])
def test_stale_or_corrupt_checkpoints_are_ignored(
    cli, interrupted_job, model_file, build_rows, tmp_path, change
):
    (log_path,) = tmp_path.glob(".*/checkpoints")
    log_bytes = bytearray(log_path.read_bytes())
    if change == "row":
        build_rows(3000).with_columns(pl.col("text").str.replace(r".* 300$", "goal")).write_csv(
            "a.csv"
        )
    elif change == "model":
        classmark.Classifier("fast").fit(TEXTS, LABELS[::-1]).save(model_file)
    elif change == "option":
        interrupted_job = (*interrupted_job, "--top", 2)
    elif change == "truncated":
        log_path.write_bytes(log_bytes[:-100])
    else:
        log_bytes[-300] ^= 1
        log_path.write_bytes(log_bytes)
    stderr = cli(*interrupted_job, "-o", "out.csv").stderr
    assert ("Resuming" in stderr) == (change not in ("model", "option"))
    assert (tmp_path / "out.csv").read_text() == cli(*interrupted_job).stdout


def test_modified_document_is_read_again(cli, model_file, chunk_sizes, tmp_path):
    (tmp_path / "in").mkdir()
    for n in range(40):
        (tmp_path / f"in/{n:02}.txt").write_text("soup")
    arguments, chunk_sizes.interrupt_index = (
        ("predict", model_file, "in", "-o", "out.csv", "--threads", 1),
        4,
    )
    cli(*arguments, exit_code=130)
    (tmp_path / "in/20.txt").write_text("a goal")
    assert parse_resumed_count(cli(*arguments).stderr) == 16
    assert (
        pl.read_csv("out.csv")["predicted"].to_list() == ["Food"] * 20 + ["Sport"] + ["Food"] * 19
    )


def test_job_resumes_after_malformed_line_is_fixed(
    cli, model_file, build_rows, small_chunks, tmp_path
):
    valid_csv = build_rows(3000).write_csv()
    (tmp_path / "a.csv").write_text(valid_csv + "1,too,many\n")
    (tmp_path / "out.csv").write_text("old")
    assert "has 3 cells" in cli("predict", model_file, "a.csv", "-o", "out.csv", exit_code=1).stderr
    assert (tmp_path / "out.csv").read_text() == "old"
    (tmp_path / "a.csv").write_text(valid_csv)
    assert parse_resumed_count(cli("predict", model_file, "a.csv", "-o", "out.csv").stderr) > 2000
    assert pl.read_csv("out.csv", infer_schema=False).select("id", "text").equals(build_rows(3000))


def test_resumed_job_reports_on_all_rows(cli, model_file, build_rows, small_chunks, chunk_sizes):
    build_rows(3000).write_csv("a.csv")
    arguments = "predict", model_file, "a.csv", "--threads", 1, "-o", "out.csv", "--report"
    chunk_sizes.interrupt_index = 10
    cli(*arguments, "resumed.html", exit_code=130)
    assert parse_resumed_count(cli(*arguments, "resumed.html").stderr) > 0
    cli(*arguments, "whole.html")
    resumed, whole = (
        re.findall(r"<td.*", Path(name).read_text("utf-8"))
        for name in ("resumed.html", "whole.html")
    )
    assert resumed == whole != []
