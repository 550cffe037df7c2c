"""`classmark.discover` and `classmark discover`, with the real encoder."""

import json
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from support.samples import write_csv

import classmark
from classmark.io.loaders.class_files import read_classes
from classmark.workflows.discovery import sampling

pytestmark = pytest.mark.usefixtures("english_encoder")

TOPIC_PARTS = [
    (("The striker", "Our goalkeeper", "The coach"), "football match", ("was won", "ended late")),
    (("The chef", "My aunt", "A baker"), "soup recipe", ("has garlic", "needs salt")),
    (("The judge", "A lawyer", "The jury"), "court ruling", ("was appealed", "is lawful")),
]
TEXTS = [
    f"{subject} {verb} the {phrase} {predicate}"
    for subjects, phrase, predicates in TOPIC_PARTS
    for subject, verb, predicate in product(subjects, ("says", "knows"), predicates)
]


@pytest.fixture
def input_path(tmp_path):
    return write_csv(tmp_path / "input.csv", [("id", "text"), *enumerate(TEXTS)])


def test_topics_are_found_named_and_reproduced_by_training():
    discovery = classmark.discover(TEXTS)
    assert discovery.classes.columns[:4] == ["label", "description", "keywords", "size"]
    assert discovery.classes["size"].to_list() == [12] * 3
    for index, (_, phrase, _) in enumerate(TOPIC_PARTS):
        rows = slice(12 * index, 12 * index + 12)
        (label,) = set(discovery.assignments[rows])
        assert phrase in label.lower()
        assert len(set(discovery.classes.filter(label=label).row(0)[4:]) & set(TEXTS[rows])) == 3
    model = classmark.Classifier(classes=discovery.classes).fit(TEXTS)
    assert model.predict(TEXTS).tolist() == discovery.assignments


def test_empty_texts_have_no_category_and_repeats_share_one():
    discovery = classmark.discover([TEXTS[0], "", None, TEXTS[12], " <p> ", TEXTS[0].upper()])
    first, second = discovery.classes["label"]
    assert discovery.assignments == [first, None, None, second, None, first]
    assert discovery.classes["size"].to_list() == [2, 1]


def test_topic_count_is_limited_to_the_distinct_texts(cli, tmp_path):
    write_csv(tmp_path / "input.csv", [("text",), *[(TEXTS[0],)] * 50])
    result = cli("discover", "input.csv", "-o", "classes.csv", "--topics", 5)
    assert "5 categories were requested, but the input has only 1 distinct text" in result.stderr
    assert pl.read_csv("classes.csv")["size"].to_list() == [50]


@pytest.mark.parametrize("texts", [[], ["", None]])
def test_input_without_text_is_rejected(texts):
    with pytest.raises(classmark.DataError, match="no text"):
        classmark.discover(texts)


@pytest.mark.parametrize("topic_count", [0, 2.5, "3", 1001])
def test_invalid_topic_count_is_rejected(topic_count):
    with pytest.raises(classmark.UsageError, match="topic_count"):
        classmark.discover(TEXTS, topic_count)


@pytest.mark.parametrize("name", ["classes.csv", "classes.xlsx"])
def test_command_writes_the_classes_of_the_python_function(cli, input_path, name):
    result = cli("discover", input_path, "-o", name)
    expected = classmark.discover(pl.read_csv(input_path)).classes
    assert read_classes(name) == read_classes(expected)
    assert "3 categories in 36 texts" in result.stdout
    assert all(label in result.stdout for label in expected["label"])


def test_large_input_is_sampled_alike_by_command_and_function(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_ROWS", 60)
    repeats = np.repeat(TEXTS, [8] * 12 + [4] * 12 + [3] * 12)
    texts = ["", *(f"{text} ({row})" for row, text in enumerate(repeats))]
    write_csv(tmp_path / "input.csv", [("id", "text"), *enumerate(texts)])
    result = json.loads(cli("discover", "input.csv", "-o", "c.csv", "--topics", 3, "--json").stdout)
    assert (result["rows"], result["empty_rows"], result["sampled_rows"]) == (181, 1, 60)
    assert result["sizes_are_estimates"]
    discovery = classmark.discover(texts, 3)
    sizes = dict(discovery.classes.select("label", "size").iter_rows())
    assert list(sizes.values()) == [96, 48, 36]
    assert Counter(discovery.assignments) == {None: 1, **sizes}
    estimates = {entry["label"]: entry["size"] for entry in result["classes"]}
    assert estimates == pytest.approx(sizes, abs=20)
    assert sum(estimates.values()) == 180


def test_directory_of_documents_can_contain_the_output(cli, tmp_path):
    (tmp_path / "notes").mkdir()
    for row, text in enumerate(TEXTS):
        (tmp_path / "notes" / f"{row}.txt").write_text(text)
    (tmp_path / "notes" / "broken.pdf").write_bytes(b"%PDF-1.4 truncated")
    for _ in range(2):
        result = cli("discover", "notes", "-o", "notes/classes.csv")
        assert "broken.pdf" in result.stderr
        assert "3 categories in 36 texts" in result.stdout
        assert "1 row: empty or unreadable" in result.stdout
    write_csv(tmp_path / "notes" / "data.csv", [("text",), ("a note",)])
    assert "also an input" in cli("discover", "notes", "-o", "notes/data.csv", exit_code=2).stderr


def test_input_and_edited_output_are_preserved(cli, input_path):
    content = input_path.read_bytes()
    assert "also an input" in cli("discover", input_path, "-o", input_path, exit_code=2).stderr
    assert ".csv, .xlsx" in cli("discover", input_path, "-o", "classes.ris", exit_code=2).stderr
    assert input_path.read_bytes() == content
    Path("classes.csv").write_text("label\nedited\n")
    assert "classes.kept-1.csv" in cli("discover", input_path, "-o", "classes.csv").stderr
    assert Path("classes.kept-1.csv").read_text() == "label\nedited\n"


def test_formulas_stay_text(cli, tmp_path):
    write_csv(tmp_path / "input.csv", [("text",), ("=SUM(A1) of the costs",)])
    cli("discover", "input.csv", "-o", "classes.csv")
    assert pl.read_csv("classes.csv")["example_1"].item() == "'=SUM(A1) of the costs"
    cli("discover", "input.csv", "-o", "classes.xlsx")
    cell = openpyxl.load_workbook("classes.xlsx").active["E2"]
    assert (cell.value, cell.data_type) == ("=SUM(A1) of the costs", "s")


def test_missing_encoder_is_a_clear_error(input_path, offline):
    output = input_path.with_name("classes.csv")
    command = [sys.executable, "-m", "classmark", "discover", input_path, "-o", output]
    process = subprocess.run(command, capture_output=True, text=True, env=offline)
    assert process.returncode == 1
    assert "Error: Discovery needs the text encoder" in process.stderr
