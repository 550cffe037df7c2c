import json
import re

import polars as pl
import pytest
from support.samples import LABELS, ROWS, TEXTS, generate_noisy_topics, write_csv

import classmark

FAST_EFFORT = ("--effort", "fast")


def test_summary_counts_used_and_skipped_rows(cli, tmp_path):
    rows = [("text", "label"), ("new", ""), (" ", "Food"), ("", ""), *ROWS, ("a lone poem", "Art")]
    stdout = cli("train", write_csv(tmp_path / "a.csv", rows), "-o", "m", *FAST_EFFORT).stdout
    assert "10 used; 3 skipped (1 with no label, 1 with no text, 1 with neither" in stdout
    assert "could not be measured" in stdout
    assert cli("predict", "m", "-s", "a lone poem").table["predicted"][0] == "Art"


def test_retraining_on_corrected_output_learns_new_class(cli, tmp_path):
    write_csv(
        tmp_path / "a.csv", [("text", "topic"), *ROWS, ("violin concerto", ""), ("hot soup", "")]
    )
    cli("train", "a.csv", "-o", "m", *FAST_EFFORT)
    cli("predict", "m", "a.csv", "-o", "b.csv")
    sheet = pl.read_csv("b.csv")
    assert sheet["predicted"][-1] == "Food"
    sheet.with_columns(sheet["topic"].scatter(9, "Music")).write_csv("b.csv")
    retraining = cli("train", "b.csv", "-o", "m", *FAST_EFFORT)
    assert "label from 'topic'" in retraining.stderr
    assert "10 used; 1 skipped" in retraining.stdout
    assert cli("predict", "m", "-s", "a violin concerto").table["predicted"][0] == "Music"


def test_merged_label_variants_are_logged(cli, tmp_path):
    write_csv(tmp_path / "a.csv", [("text", "label"), *ROWS, ("stew", "food")])
    assert (
        "'food' into 'Food'. --exact-labels"
        in cli("train", "a.csv", "-o", "m", *FAST_EFFORT).stderr
    )


def test_multi_label_option_splits_label_cells(cli, tmp_path):
    rows = [*ROWS, ("soup for the team after the match", "Food; Sport")]
    write_csv(tmp_path / "a.csv", [("text", "label"), *rows])
    cli("train", "a.csv", "-o", "m", "--multi-label", ";", *FAST_EFFORT)
    assert set(cli("predict", "m", "a.csv").table["predicted"][-1].split(";")) == {"Food", "Sport"}
    assert json.loads(cli("evaluate", "m", "a.csv", "--json").stdout)["metrics"]["micro_f1"] == 1


def test_evaluate_counts_and_names_unseen_label(cli, model_file, tmp_path):
    rows = [("text", "label"), *((text, label.upper()) for text, label in ROWS), ("a poem", "Art")]
    outcome = cli("evaluate", model_file, write_csv(tmp_path / "a.csv", rows), "--json")
    result = json.loads(outcome.stdout)
    assert (result["rows"], result["metrics"]["accuracy"]) == (10, 0.9)
    assert result["unseen_labels"] == ["Art"]
    assert "'Art'" in outcome.stderr
    assert "accuracy 90.0%" in cli("evaluate", model_file, "a.csv").stdout


def test_evaluate_matches_numeric_classes_to_file_labels(cli, tmp_path):
    numbers = [len(label) for label in LABELS]
    classmark.Classifier("fast").fit(TEXTS, numbers).save("m")
    write_csv(tmp_path / "a.csv", [("text", "label"), *zip(TEXTS, numbers, strict=True)])
    assert json.loads(cli("evaluate", "m", "a.csv", "--json").stdout)["metrics"]["accuracy"] == 1


def test_info_prints_families_classes_and_sources(cli, model_file):
    info = json.loads(cli("info", model_file, "--json").stdout)
    assert (info["families"], info["classes"]) == (["ngram"], sorted(set(LABELS)))
    assert "'samples.csv'" in cli("info", model_file).stdout


def test_labels_cannot_emit_terminal_control_codes(cli, tmp_path):
    write_csv(tmp_path / "a.csv", [("text", "label"), *ROWS, ("poem", "\x1b[2J[bold]x")])
    stdout = (
        cli("train", "a.csv", "-o", "m", *FAST_EFFORT).stdout + cli("evaluate", "m", "a.csv").stdout
    )
    assert "\x1b" not in stdout
    assert stdout.count("[bold]x") == 3


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["missing.csv"], 1, "Cannot read missing.csv"),
        (["one-class.csv"], 1, "at least 2 classes"),
        (["ids.csv"], 1, "seems to be an ID"),
        (["ids.csv", "--exact-labels"], 1, "really an ID"),
        (["samples.csv", "--label", "nope"], 1, "'text', 'label'"),
        (["samples.csv", "--text", "label", "--label", "label"], 1, "both the text and the label"),
        (["samples.csv", "--encoding", "ascii"], 1, "line 2 is not valid ascii"),
        (["samples.csv", "--encoding", "nope"], 2, "unknown"),
        (["samples.csv", "--effort", "nope"], 2, "'fast'"),
        (["samples.csv", "--family", "nope"], 2, "'ngram'"),
        (["samples.csv", "--set", "nope=1"], 2, "'cost'"),
        (["samples.csv", "--set", "epochs=1.5"], 2, "whole number"),
        (["samples.csv", "--max-error", "5"], 2, "between 0 and 1"),
        (["samples.csv", "-o", "no/such/m"], 2, "does not exist"),
        (["samples.csv", "-o", "ids.csv"], 2, "looks like data"),
    ],
)
def test_invalid_input_prints_error_and_preserves_existing_model(
    cli, model_file, tmp_path, arguments, code, message
):
    write_csv(tmp_path / "one-class.csv", [("text", "label"), ("a", "x"), ("b", "x")])
    write_csv(tmp_path / "ids.csv", [("text", "label"), *(("a", n) for n in range(2001))])
    original_bytes = model_file.read_bytes()
    assert (
        message in cli("train", "-o", model_file, *FAST_EFFORT, *arguments, exit_code=code).stderr
    )
    assert model_file.read_bytes() == original_bytes


def test_suggested_max_error_gives_stated_coverage(cli, tmp_path):
    texts, labels = generate_noisy_topics(600, signal=0.25)
    write_csv(tmp_path / "a.csv", [("text", "label"), *zip(texts, labels, strict=True)])
    arguments = "train", "a.csv", "-o", "m", "--effort", "fast", "--max-error"
    max_error, stated_coverage = re.search(
        r"--max-error ([\d.]+), about (\d+)%", cli(*arguments, 0.02).stdout
    ).groups()
    actual_coverage = re.search(
        r"an estimated (\d+)% of rows can be", cli(*arguments, max_error).stdout
    )[1]
    assert int(actual_coverage) == pytest.approx(int(stated_coverage), abs=2)
