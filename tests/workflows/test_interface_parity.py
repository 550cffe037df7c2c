"""The command line and Python give the same numbers, findings and errors."""

import json
import logging
from pathlib import Path

import polars as pl
import pytest
from support.samples import generate_noisy_topics

import classmark

FAST_EFFORT = ("--effort", "fast")


@pytest.fixture
def frame(cli):
    """The rows of a.csv, which have a leaking word, a leaking column and a label conflict."""
    texts, labels = generate_noisy_topics(200, signal=0.6)
    texts = [text + " spamtag" * int(label == 1) for text, label in zip(texts, labels, strict=True)]
    frame = pl.DataFrame({"text": texts, "label": list(map(str, labels))})
    frame = frame.with_columns(team="team " + pl.col("label"), day=pl.lit("2024-01-31"))
    frame = pl.concat([frame, frame[0].with_columns(label=pl.lit(str((labels[0] + 1) % 3)))])
    frame.write_csv("a.csv")
    return frame


@pytest.fixture
def capture_warnings(caplog, monkeypatch):
    """A function that calls `function`, and returns its result and the warnings that it logged."""

    def capture_warnings(function, *arguments, **options):
        monkeypatch.setattr(logging.getLogger("classmark"), "handlers", [caplog.handler])
        monkeypatch.setattr(logging.getLogger("classmark"), "propagate", False)
        caplog.clear()
        result = function(*arguments, **options)
        records = (record for record in caplog.records if record.levelno >= logging.WARNING)
        return result, [record.getMessage() for record in records]

    return capture_warnings


def convert_to_json(value):
    return json.loads(json.dumps(value))


def drop_costs(summary):
    """Remove the timings, and the model size, which includes the column names."""
    costs = dict.fromkeys(("train_seconds", "predict_seconds", "bytes"))
    return summary | {"results": [result | costs for result in summary["results"]]}


def test_training_gives_equal_models_and_findings(cli, frame, capture_warnings):
    arguments = "--feature", "team", "--report", "command.html", "--json"
    command = cli("train", "a.csv", "-o", "m", *FAST_EFFORT, *arguments)
    model = classmark.Classifier("fast", features="team")
    _, warnings = capture_warnings(model.fit, frame, frame["label"], report="python.html")
    file_fields = {"sources": ["a.csv"], "label_column": "label"}
    assert convert_to_json(model.info()) | file_fields == json.loads(command.stdout)
    assert warnings == [line for line in command.stderr.splitlines() if line.startswith("Check:")]
    for phrase in ("removes", "spamtag", "share a text"):
        assert any(phrase in warning for warning in warnings)
        assert phrase in Path("command.html").read_text("utf-8")
        assert phrase in Path("python.html").read_text("utf-8")


def test_evaluation_gives_equal_results_and_warnings(cli, frame, capture_warnings):
    model = classmark.Classifier("fast").fit(frame[:150], frame["label"][:150])
    model.save("m")
    command = cli("evaluate", "m", "a.csv", "--json")
    result, warnings = capture_warnings(model.evaluate, frame, frame["label"])
    assert convert_to_json(result) == json.loads(command.stdout)
    assert len(warnings) == 3  # the word leak, the conflict and the training rows
    assert warnings == command.stderr.splitlines()[-3:]


def test_audit_gives_equal_findings(cli, frame):
    frame[:150].write_csv("train.csv")
    frame[150:].write_csv("test.csv")
    command = cli("audit", "train.csv", "test.csv", *FAST_EFFORT, "--json")
    training_set, test_set = ((rows["text"], rows["label"]) for rows in (frame[:150], frame[150:]))
    columns = frame.select("team", "day")
    summary = classmark.audit(*training_set, test=test_set, columns=columns, effort="fast")
    assert summary == json.loads(command.stdout)
    assert {finding["kind"] for finding in summary["findings"]} >= {"leak", "overlap", "conflict"}


@pytest.mark.parametrize("convert_label", [str, int, float])
def test_comparison_matches_test_labels_like_evaluation(cli, frame, convert_label):
    training_set = frame["text"][:150], frame["label"][:150]
    test_set = frame["text"][150:], list(map(convert_label, frame["label"][150:]))
    frame[:150].write_csv("train.csv")
    pl.DataFrame({"text": test_set[0], "label": test_set[1]}).write_csv("test.csv")
    command = cli("compare", "train.csv", "--test", "test.csv", *FAST_EFFORT, "--json")
    summary = classmark.compare(*training_set, test=test_set, efforts="fast")
    assert drop_costs(summary) == drop_costs(json.loads(command.stdout))
    assert summary["unseen_labels"] == []
    evaluation = classmark.Classifier("fast").fit(*training_set).evaluate(*test_set)
    assert summary["results"][0]["metrics"] == pytest.approx(evaluation["metrics"])


def test_comparison_reads_one_column_table_as_single_labels(frame):
    def compute_metrics(labels):
        test_set = frame["text"][150:], labels[150:]
        summary = classmark.compare(
            frame["text"][:150], labels[:150], test=test_set, efforts="fast"
        )
        return summary["results"][0]["metrics"]

    assert compute_metrics(frame.select("label")) == compute_metrics(frame["label"])


@pytest.mark.parametrize("workflow", ["train", "evaluate", "compare", "audit"])
@pytest.mark.parametrize(("report", "message"), [("r.csv", ".html"), ("no/r.html", "not exist")])
def test_invalid_report_path_fails_before_data_is_read(cli, model_file, workflow, report, message):
    arguments, function = {
        "train": (["-o", "m"], classmark.Classifier("fast").fit),
        "evaluate": ([model_file], classmark.load(model_file).evaluate),
        "compare": ([], classmark.compare),
        "audit": ([], classmark.audit),
    }[workflow]
    with pytest.raises(classmark.UsageError, match=message) as error:
        function("not a list of texts", None, report=report)
    command = cli(workflow, *arguments, "missing.csv", "--report", report, exit_code=2)
    assert command.stderr == f"Error: {error.value}\n"


def test_training_rejects_dates_without_history(cli, frame):
    with pytest.raises(classmark.UsageError, match="Add --history") as error:
        classmark.Classifier("fast").fit(frame, frame["label"], dates="day")
    command = cli("train", "a.csv", "-o", "m", "--date", "day", exit_code=2)
    assert command.stderr == f"Error: {error.value}\n"
