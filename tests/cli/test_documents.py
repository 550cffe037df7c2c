"""Document files as the input of each command."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.papers import Paper, get_header_fields, render_docx, render_html, render_pdf
from support.samples import write_csv

import classmark

FAST_OPTIONS = ("--effort", "fast")
# The header is about farming, and the longer body about medicine.
MIXED_TOPIC_PAPER = Paper(
    body="Patients in the clinical trial took the drug, and blood pressure fell. " * 12
)


@pytest.fixture
def training_directory(papers, tmp_path):
    """A subdirectory per class, with papers that differ only in their body."""
    formats = [(render_pdf, "pdf"), (render_docx, "docx"), (render_html, "html")]
    for index, (text, label) in enumerate(zip(*papers, strict=True)):
        if label in ("Agriculture", "Medicine") and index < 100:
            render, suffix = formats[index % len(formats)]
            (class_directory := tmp_path / "docs" / label).mkdir(parents=True, exist_ok=True)
            (class_directory / f"{index}.{suffix}").write_bytes(render(Paper(body=text)))
    return tmp_path / "docs"


def test_extract_prints_header_fields_and_errors(cli, tmp_path):
    (tmp_path / "a.pdf").write_bytes(render_pdf(Paper()))
    (tmp_path / "b.pdf").touch()
    valid_record, error_record = json.loads(cli("extract", "a.pdf", "b.pdf", "--json").stdout)
    assert list(valid_record.values()) == ["a.pdf", *get_header_fields(Paper()), None]
    assert error_record == dict.fromkeys(valid_record) | {
        "file": "b.pdf",
        "error": "The file is empty.",
    }
    assert "Ada N. Example; José" in cli("extract", "a.pdf").stdout
    assert "b.pdf: The file is empty." in cli("extract", "b.pdf", exit_code=1).stderr


def test_extract_reads_archive_like_directory(cli, tmp_path):
    (tmp_path / "docs" / "new").mkdir(parents=True)
    (tmp_path / "docs" / "new" / "a.pdf").write_bytes(render_pdf(Paper()))
    (tmp_path / "docs" / "b.pdf").touch()
    shutil.make_archive(tmp_path / "docs", "zip", tmp_path / "docs")
    expected = cli("extract", "docs", "--json").stdout.replace('"docs/', '"docs.zip/')
    assert cli("extract", "docs.zip", "--json").stdout == expected
    assert [record["title"] for record in json.loads(expected)] == [None, Paper().title]


def test_model_trained_on_abstracts_predicts_from_header(cli, fast_model, tmp_path):
    fast_model.save("m")
    (input_directory := tmp_path / "inbox").mkdir()
    (input_directory / "a.pdf").write_bytes(render_pdf(MIXED_TOPIC_PAPER))
    (input_directory / "b.pdf").write_bytes(render_pdf(MIXED_TOPIC_PAPER)[:500])
    (input_directory / "c.txt").write_text(MIXED_TOPIC_PAPER.body)
    (input_directory / "~$lock.docx").write_text("x")
    table = cli("predict", "m", "inbox").table
    assert table["predicted"].to_list() == ["Agriculture", None, "Medicine"]
    assert table.select("status", "error").row(1) == ("error", "The file is cut off.")
    header = "\n".join(
        [MIXED_TOPIC_PAPER.title, MIXED_TOPIC_PAPER.abstract, ", ".join(MIXED_TOPIC_PAPER.keywords)]
    )
    assert float(table["confidence"][0]) == fast_model.predict_proba([header]).max()
    files = sorted(input_directory.glob("?.*"))
    assert cli("predict", "m", *files).table.drop("file").equals(table.drop("file"))
    assert fast_model.classify(files)["status"].to_list() == table["status"].to_list()
    with pytest.raises(classmark.DataError, match="cut off"):
        fast_model.predict(files)
    cli("predict", "m", files[1], exit_code=1)


def test_model_trained_on_documents_predicts_from_full_text(cli, training_directory, tmp_path):
    (training_directory / "Medicine" / "broken.pdf").touch()
    train_result = cli("train", training_directory, "-o", "m", *FAST_OPTIONS)
    assert "broken.pdf: The file is empty." in train_result.stderr
    assert "1 skipped" in train_result.stdout
    (tmp_path / "a.pdf").write_bytes(render_pdf(MIXED_TOPIC_PAPER))
    (tmp_path / "b.pdf").write_bytes(
        render_pdf(replace(MIXED_TOPIC_PAPER, body="Wheat and cattle on irrigated pasture. " * 9))
    )
    table = cli("predict", "m", "a.pdf", "b.pdf").table
    assert table["predicted"].to_list() == ["Medicine", "Agriculture"]
    assert (
        json.loads(cli("evaluate", "m", training_directory, "--json").stdout)["metrics"]["accuracy"]
        == 1
    )


def test_path_column_is_read_as_documents(cli, training_directory):
    files = sorted(training_directory.glob("*/*"))
    rows = [
        (str(path.relative_to(training_directory)).replace("/", "\\"), path.parent.name)
        for path in files
    ]
    write_csv(training_directory / ".list.csv", [("attachment", "topic"), *rows, ("gone.pdf", "")])
    cli("train", "docs/.list.csv", "-o", "table", *FAST_OPTIONS)
    table = cli("predict", "table", "docs/.list.csv").table
    assert table.columns == ["attachment", "topic", "predicted", "confidence", "status", "error"]
    assert "cannot be opened" in table["error"][-1]
    classifier = classmark.Classifier("fast").fit(files, [path.parent.name for path in files])
    expected = classifier.predict_proba(files).max(axis=1).tolist()
    assert table["confidence"][:-1].cast(float).to_list() == expected


def test_train_rejects_unlabelled_documents(cli, tmp_path):
    Path("a.pdf").write_bytes(render_pdf(Paper()))
    assert "subfolder" in cli("train", "a.pdf", "-o", "m", exit_code=1).stderr


def test_train_rejects_column_of_nonexistent_paths(cli, tmp_path):
    rows = [(f"{label}/{index}.pdf", label) for label in "ab" for index in range(3)]
    write_csv(tmp_path / "a.csv", [("file", "label"), *rows])
    assert (
        "None of the files"
        in cli("train", "a.csv", "-o", "m", "--text", "file", exit_code=1).stderr
    )
