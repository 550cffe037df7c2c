"""No command destroys a file that it did not write, and a full disk is reported in one line."""

import errno
import gzip
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support.samples import LABELS, TEXTS, write_csv

import classmark
from classmark.core.runtime import output_files
from classmark.features.word_vectors.vector_files import write_vectors
from classmark.io.writers.registry import WRITERS
from classmark.workflows.output_validation import validate_vectors_path

FAST_EFFORT = ("--effort", "fast")


@pytest.fixture(autouse=True)
def record_directory(tmp_path_factory, monkeypatch):
    cache_directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(output_files, "get_cache_directory", lambda: cache_directory)
    return cache_directory / "outputs"


def write_archive():
    for index, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        (directory := Path("archive", label[0])).mkdir(parents=True, exist_ok=True)
        (directory / f"{index}.txt").write_text(text, "utf-8")


def write_output(path, content):
    with output_files.write_output(path) as stream:
        stream.write(content)


@pytest.mark.parametrize("suffix", WRITERS)
def test_unchanged_output_is_replaced_even_in_input_directory(cli, model_file, suffix):
    write_archive()
    cli("predict", model_file, "archive", "-o", output := Path(f"archive/out{suffix}"))
    paths, content = set(Path().rglob("*")), output.read_bytes()
    result = cli("predict", model_file, "archive", "-o", output, "--top", 2)
    assert "Wrote 9 rows" in result.stderr
    assert "kept" not in result.stderr
    assert output.read_bytes() != content
    assert set(Path().rglob("*")) == paths


def test_edited_workbook_is_kept_each_time(cli, model_file):
    command = "predict", model_file, "samples.csv", "-o", "sorted.xlsx"
    cli(*command)
    for number in (1, 2):
        workbook = openpyxl.load_workbook("sorted.xlsx")
        workbook.active["B2"] = f"correction {number}"
        workbook.save("sorted.xlsx")
        assert f"sorted.kept-{number}.xlsx" in cli(*command).stderr
    paths = ["sorted.kept-1.xlsx", "sorted.kept-2.xlsx", "sorted.xlsx"]
    cells = [openpyxl.load_workbook(path).active["B2"].value for path in paths]
    assert cells == ["correction 1", "correction 2", "Food"]


def test_unknown_output_and_report_are_kept_in_python(model_file):
    Path("out.csv").write_text("my table")
    Path("page.html").write_text("my page")
    for top in (0, 2):
        model = classmark.load(model_file)
        model.classify_files("samples.csv", output="out.csv", report="page.html", top=top)
    backups = {path.name: path.read_text() for path in Path().glob("*.kept-*")}
    assert backups == {"out.kept-1.csv": "my table", "page.kept-1.html": "my page"}
    assert "predicted_2" in Path("out.csv").read_text("utf-8")


def test_records_are_bounded_and_evicted_output_is_kept(tmp_path, record_directory, monkeypatch):
    monkeypatch.setattr(output_files, "MAX_RECORD_COUNT", 2)
    write_output(tmp_path / "a.csv", b"private")
    os.utime(next(record_directory.iterdir()), (0, 0))
    for name in ("b.csv", "c.csv"):
        write_output(tmp_path / name, b"private")
    assert [len(path.read_bytes()) for path in record_directory.iterdir()] == [32, 32]
    for name in ("c.csv", "a.csv"):
        write_output(tmp_path / name, b"new")
    assert [path.name for path in tmp_path.glob("*.kept-*")] == ["a.kept-1.csv"]


@pytest.mark.parametrize("content", [b"", b"new"])
def test_empty_or_identical_file_is_replaced_with_its_mode(tmp_path, content):
    (path := tmp_path / "a.csv").write_bytes(content)
    path.chmod(0o600)
    write_output(path, b"new")
    assert list(tmp_path.iterdir()) == [path]
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize(
    ("command", "path", "mode", "message"),
    [
        ("predict samples.classmark absent.csv -o", "a.csv", 0o444, "read-only"),
        ("train absent.csv -o", "a.classmark", 0o444, "read-only"),
        ("train absent.csv -o m --report", "a.html", 0o444, "read-only"),
        ("train archive -o", "archive/F/0.txt", 0o644, "also an input"),
        ("train archive -o m --report", "archive/F/a.html", 0o644, "also an input"),
        ("predict samples.classmark archive/F/.. -o", "archive/a.csv", 0o644, "also an input"),
        ("train absent.csv -o", "thesis.docx", 0o644, "not a classmark model"),
        ("train absent.csv -o", "model.classmark", 0o644, "not a classmark model"),
        ("vectors samples.classmark -o", "notes.txt", 0o644, "not a text file of word vectors"),
    ],
)
def test_protected_file_is_refused_before_reading(cli, command, path, mode, message):
    write_archive()
    Path(path).write_text("my text")
    Path(path).chmod(mode)
    assert message in cli(*command.split(), path, exit_code=2).stderr
    assert Path(path).read_text() == "my text"


def test_redirected_standard_input_is_refused_as_output(model_file):
    command = [sys.executable, "-m", "classmark", "predict", model_file, "-o", "samples.csv"]
    with Path("samples.csv").open("rb") as stdin:
        process = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert "also an input" in process.stderr


def test_python_methods_refuse_another_file_type(model_file):
    model, content = classmark.load(model_file), Path("samples.csv").read_bytes()
    for write in (model.save, model.save_vectors, lambda x: model.fit(TEXTS, LABELS, report=x)):
        with pytest.raises(classmark.UsageError, match=r"samples\.csv"):
            write("samples.csv")
    assert Path("samples.csv").read_bytes() == content


def test_model_and_report_replace_their_own_type_in_input_directory(cli):
    write_archive()
    cli("train", "archive", "-o", "archive/m", "--report", "archive/r.html", *FAST_EFFORT)
    paths = set(Path().rglob("*"))
    cli("train", "archive", "-o", "archive/m", "--report", "archive/r.html", *FAST_EFFORT)
    classmark.load("archive/m").save("archive/m")
    assert set(Path().rglob("*")) == paths


@pytest.mark.parametrize(("name", "encode"), [("a.txt", bytes), ("a.txt.gz", gzip.compress)])
def test_only_own_vector_file_is_replaced(tmp_path, name, encode):
    (path := tmp_path / name).write_bytes(content := encode(b"soup 0.5 -1e-3\n"))
    for value in (1e-7, -2.0):
        validate_vectors_path(path)
        write_vectors(path, ["goal"], np.full((1, 2), value))
    assert [backup.read_bytes() for backup in tmp_path.glob("*.kept-*")] == [content]


@contextmanager
def limit_file_size(byte_count):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("byte_count", [500, 4000])  # fails in the checkpoints, or in the writer
@pytest.mark.parametrize("suffix", [*WRITERS, ".classmark"])
def test_storage_error_is_one_line_that_names_output(cli, model_file, suffix, byte_count):
    notes = [np.random.default_rng(seed).bytes(3000).hex() for seed in range(len(TEXTS))]
    write_csv(Path("a.csv"), [("text", "label", "key"), *zip(TEXTS, LABELS, notes, strict=True)])
    is_model = suffix == ".classmark"
    command = ("train", "a.csv", *FAST_EFFORT) if is_model else ("predict", model_file, "a.csv")
    stderr = cli(*command, "-o", output := Path(f"out{suffix}")).stderr
    paths, content = set(Path().iterdir()), output.read_bytes()
    with limit_file_size(byte_count):
        lines = cli(*command, "-o", output, exit_code=1).stderr.splitlines()
    expected_line = f"Error: Cannot write {output}: {os.strerror(errno.EFBIG)}."
    assert [line for line in lines if line not in stderr] == [expected_line]
    assert (set(Path().iterdir()), output.read_bytes()) == (paths, content)


@pytest.fixture
def small_disk(tmp_path):
    (directory := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=32k", "tmpfs", directory]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    yield directory
    subprocess.run(["umount", directory], check=True)


@pytest.mark.parametrize("suffix", [*WRITERS, ".classmark"])
def test_full_disk_error_names_output_and_leaves_no_file(cli, model_file, small_disk, suffix):
    keys = [np.random.default_rng(seed).bytes(8000).hex() for seed in range(len(TEXTS))]
    write_csv(Path("a.csv"), [("text", "label", "key"), *zip(TEXTS, LABELS, keys, strict=True)])
    command = ("predict", model_file, "a.csv")
    if suffix == ".classmark":
        (small_disk / "filler").write_bytes(bytes(32 * 1024))
        command = ("train", "a.csv", *FAST_EFFORT)
    paths = list(small_disk.iterdir())
    stderr = cli(*command, "-o", output := small_disk / f"out{suffix}", exit_code=1).stderr
    assert stderr.endswith(f"Error: Cannot write {output}: {os.strerror(errno.ENOSPC)}.\n")
    assert list(small_disk.iterdir()) == paths
