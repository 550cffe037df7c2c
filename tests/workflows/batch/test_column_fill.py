import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from support.samples import generate_noisy_topics, write_csv

import classmark
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import format_column

TEXTS, CLASS_INDICES = generate_noisy_topics(240, signal=1)
EXAMPLES = [TEXTS[list(CLASS_INDICES).index(index)] for index in range(3)]
RESULT_NAMES = ["predicted", "confidence", "status"]


def save_model(directory, labels, texts=TEXTS):
    pl.DataFrame({"text": texts, "label": labels}).write_ndjson(directory / "train.jsonl")
    model = classmark.Classifier("fast").fit(*classmark.read(directory / "train.jsonl"))
    model.model_ = replace(model.model_, schema=replace(model.model_.schema, label_column="label"))
    model.save(directory / "model")
    return directory / "model"


@pytest.fixture(scope="module")
def topic_model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), ["ABC"[index] for index in CLASS_INDICES])


@pytest.fixture(scope="module")
def list_model(tmp_path_factory):
    labels = [[["A"], ["A", "B"], ["C"]][index] for index in CLASS_INDICES]
    return save_model(tmp_path_factory.mktemp("model"), labels)


def read_columns(path):
    frame = read_table(Path(path), ReadOptions()).frame
    return {column.name: format_column(column).to_list() for column in frame}


def write_rows(path, labels, texts=EXAMPLES):
    rows = ({"text": text, "label": label} for text, label in zip(texts, labels, strict=True))
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_rounds_keep_labels_and_do_not_add_columns(cli, topic_model, suffix):
    write_rows("0.jsonl", ["C", None, " ", None], [*EXAMPLES, ""])
    paths = ["0.jsonl", *(f"{number}{suffix}" for number in (1, 2, 3))]
    for source, output in pairwise(paths):
        cli("predict", topic_model, source, "-o", output, "--fill", "Label")
        columns = read_columns(output)
        assert columns["label"] == ["C", "B", "C", ""]
        assert columns["classmark_filled"] == ["", "B", "C", ""]
    assert list(columns) == list(read_columns(paths[2]))
    assert len(columns) == 3 + 2 * len(RESULT_NAMES)
    assert classmark.read(paths[3])[1] == ["C", None, None, None]


def test_unchanged_cells_are_refreshed_in_workbook(cli, topic_model):
    workbook = openpyxl.Workbook()
    names = ["text", "label", "classmark_filled", "classmark_predicted", "classmark_explanation"]
    cells = [(EXAMPLES[0], "B", "B"), (EXAMPLES[1], "C", "B"), (None, "A", "A")]
    for row in [names, *((*row, "old", "old") for row in cells)]:
        workbook.active.append(row)
    workbook.save("a.xlsx")
    classmark.load(topic_model).classify_files("a.xlsx", output="b.xlsx", fill="label")
    columns = read_columns("b.xlsx")
    assert list(columns) == [*names, "classmark_confidence", "classmark_status"]
    assert columns["label"] == ["A", "C", ""]
    assert columns["classmark_filled"] == ["A", "", ""]
    assert columns["classmark_predicted"] == ["A", "B", ""]
    assert columns["classmark_explanation"] == ["", "", ""]


def test_new_column_takes_labels_from_label_column(cli, topic_model):
    write_rows("a.jsonl", ["A", "C", None])
    cli("predict", topic_model, "a.jsonl", "-o", "b.csv", "--fill", "final")
    assert read_columns("b.csv")["final"] == ["A", "C", "C"]
    assert classmark.read("b.csv", label="label")[1] == ["A", "C", None]
    assert classmark.read("b.csv", label="final")[1] == ["A", "C", None]
    assert "'final'" in cli("predict", topic_model, "b.csv", "--fill", "x", exit_code=1).stderr
    assert (
        "--fill" in cli("predict", topic_model, "b.csv", "--fill", "predicted", exit_code=2).stderr
    )


@pytest.mark.parametrize(
    ("label", "expected"), [(["C"], ["A", "B"]), ("C", "A|B"), ("['C']", '["A", "B"]')]
)
def test_several_labels_follow_notation_of_column(cli, list_model, label, expected):
    write_rows("0.jsonl", [label, None], EXAMPLES[:2])
    for number in (0, 1):
        output = f"{number + 1}.jsonl"
        cli("predict", list_model, f"{number}.jsonl", "-o", output, "--fill", "label")
        assert pl.read_ndjson(output)["label"].to_list() == [label, expected]
        assert classmark.read(output)[1][1] is None


@pytest.mark.parametrize(
    "classes", [[0, 1, 2], [0.5, 1.5, 2.5], [False, True, False], [[1, 0], [1, 1], [0, 1]]]
)
def test_column_keeps_its_type(cli, tmp_path, classes):
    model = save_model(tmp_path, [classes[index] for index in CLASS_INDICES])
    pl.DataFrame({"text": EXAMPLES, "label": [classes[0], None, None]}).write_parquet("a.parquet")
    cli("predict", model, "a.parquet", "-o", "b.parquet", "--fill", "label")
    assert repr(pl.read_parquet("b.parquet")["label"].to_list()) == repr(classes)
    assert classmark.read("b.parquet")[1][1:] == [None, None]


def test_fill_works_across_chunks_with_report(cli, topic_model, small_chunks):
    write_csv(Path("a.csv"), [["text"], *([text] for text in TEXTS)])
    cli("predict", topic_model, "a.csv", "-o", "b.parquet", "--fill", "final", "--report", "r.html")
    frame = pl.read_parquet("b.parquet")
    assert frame.columns == ["text", "final", *RESULT_NAMES, "classmark_filled"]
    expected = frame.select(pl.when(status="ok").then("predicted")).to_series().to_list()
    assert frame["final"].to_list() == frame["classmark_filled"].to_list() == expected
    assert frame["final"].count() > 200
    assert Path("r.html").exists()


def test_resumed_job_fills_every_row(cli, topic_model, small_chunks):
    path = write_csv(Path("a.csv"), [("text", "label"), *([text, ""] for text in TEXTS * 3)])
    content, options = path.read_bytes(), ("--fill", "label", "--encoding", "utf-8", "--threads", 1)
    cli("predict", topic_model, path, "-o", "expected.csv", *options)
    path.write_bytes(content + b"\xff,\r\n")
    cli("predict", topic_model, path, "-o", "b.csv", *options, exit_code=1)
    path.write_bytes(content)
    assert "Resuming" in cli("predict", topic_model, path, "-o", "b.csv", *options).stderr
    assert Path("b.csv").read_bytes() == Path("expected.csv").read_bytes()


def test_fill_works_for_documents_and_ris_output(cli, topic_model):
    Path("inbox/2024").mkdir(parents=True)
    Path("inbox/2024/a.txt").write_text(EXAMPLES[1])
    table = cli("predict", topic_model, "inbox", "--fill", "final").table
    assert table.select("label", "final").rows() == [("2024", "B")]
    cli("predict", topic_model, "-s", EXAMPLES[2], "-o", "a.ris", "--fill", "final")
    assert "KW  - C\n" in Path("a.ris").read_text()


def test_input_without_rows_gets_every_column(cli, topic_model):
    pl.DataFrame(schema={"text": pl.String}).write_parquet("a.parquet")
    table = cli("predict", topic_model, "a.parquet", "--fill", "final").table
    assert table.columns == ["text", "final", *RESULT_NAMES, "classmark_filled"]


@pytest.mark.parametrize(("output", "prefix"), [("b.xlsx", "classmark_"), ("b.csv", "")])
def test_names_collide_in_any_case_only_in_workbook(cli, topic_model, output, prefix):
    write_csv(Path("a.csv"), [("text", "Status"), (EXAMPLES[0], "draft")])
    cli("predict", topic_model, "a.csv", "-o", output)
    assert list(read_columns(output)) == ["text", "Status", *(prefix + x for x in RESULT_NAMES)]


@pytest.mark.parametrize("top", [-1, 1.5, "2"])
def test_invalid_top_is_usage_error(topic_model, top):
    with pytest.raises(classmark.UsageError, match="`top` must be"):
        classmark.load(topic_model).classify(EXAMPLES, top=top)


def test_corrections_in_a_separate_filled_column_are_not_silently_ignored(cli, topic_model):
    pl.DataFrame({"text": EXAMPLES[:3] * 2, "label": ["A", "B", *[None] * 4]}).write_csv("a.csv")
    assert (
        "keeps" not in cli("predict", topic_model, "a.csv", "-o", "b.csv", "--fill", "final").stderr
    )
    assert classmark.read("b.csv")[1] == ["A", "B", *[None] * 4]

    frame = pl.read_csv("b.csv")
    frame.with_columns(frame["final"].scatter(5, "New")).write_csv("c.csv")
    with pytest.raises(classmark.DataError, match=r"'final' and 'label' .* 1 row, .* row 7"):
        classmark.read("c.csv")
    assert classmark.read("c.csv", label="final")[1] == ["A", "B", None, None, None, "New"]

    frame.with_columns(frame["label"].scatter(0, "C")).write_csv("d.csv")
    stderr = cli("predict", topic_model, "d.csv", "--fill", "final").stderr
    assert "'final' keeps 'A', but the row is labelled 'C'" in stderr
