"""Parsing and canonicalization of labels."""

import re

import pytest
from support.samples import write_csv

import classmark


@pytest.fixture
def read_labels(read_columns):
    """A function that returns the labels parsed from a CSV label column with `cells`."""
    return lambda cells, **options: read_columns(
        {"text": ["some text"] * len(cells), "label": cells}, **options
    )[1]


def test_labels_preserve_spaces_and_commas(read_labels):
    labels = ["Machine Learning", "Machine Design", "Law, Policy & Society"]
    assert read_labels(labels) == labels


def test_label_variants_merge_into_most_frequent(read_labels):
    labels = ["biology", "Biology", "Biology ", "SAĞLIK", "sağlık", "sağlık"]
    assert read_labels(labels) == ["Biology"] * 3 + ["sağlık"] * 3
    assert read_labels(labels, exact_labels=True) == labels


def test_label_lists_require_multi_label_separator(read_labels):
    labels = ["a", "b", "c", "a|b", "B | c|", "b|c", " "]
    expected = [["a"], ["b"], ["c"], ["a", "b"], ["b", "c"], ["b", "c"], None]
    assert read_labels(labels, multi_label="|") == expected
    with pytest.raises(classmark.DataError, match=r"--multi-label '\|'"):
        read_labels(labels)


def test_trailing_period_and_formula_escape_are_removed(read_labels):
    assert read_labels(["Law", "Law", "Law.", "'+/-"]) == ["Law", "Law", "Law", "+/-"]


def test_formula_errors_are_unlabelled_and_placeholders_are_logged(cli, tmp_path):
    rows = [("text", "label"), *[("soup", "Food"), ("goal", "Sport")] * 20]
    path = write_csv(tmp_path / "a.csv", [*rows, ("x", "#N/A"), ("y", "#REF!"), ("z", "?")])
    assert classmark.read(path)[1][-3:] == [None, None, "?"]
    assert classmark.read(path, exact_labels=True)[1][-3:] == ["#N/A", "#REF!", "?"]
    stderr = cli("train", path, "-o", "m", "--effort", "fast").stderr
    assert "'#N/A', '#REF!' count as having no label" in stderr
    assert "each of '?'" in stderr


@pytest.mark.parametrize("separator", ["#", ";", ", ", "/", "+", " ", "||", "\n"])
def test_unsplit_lists_are_rejected(read_labels, separator):
    with pytest.raises(classmark.DataError, match="--multi-label"):
        read_labels(["a", "b", "c", f"a{separator}b", f"b{separator}c"])


def test_lists_are_rejected_without_single_labels(read_labels):
    with pytest.raises(classmark.DataError, match="--multi-label '#'"):
        read_labels(["a#b", "b#c", "c#a"])


@pytest.mark.parametrize(
    "labels",
    [["C", "C#", "F#", "C++"], ["a", "a|x", "a|y", "b|z"], ["[bug]", "[idea]"], ["(1)", "(2)"]],
)
def test_class_names_with_punctuation_are_kept(read_labels, labels):
    assert read_labels(labels) == labels


def test_integral_floats_merge_with_integers(read_labels):
    assert read_labels(["0.0", "0.0", "1.0", "0", "1.10", "1.1"]) == [*"0010", "1.10", "1.1"]
    assert read_labels(["0.0", "1.0"]) == ["0.0", "1.0"]


def test_semicolon_list_is_rejected_if_tag_never_occurs_alone(read_labels):
    with pytest.raises(classmark.DataError, match="--multi-label ';'"):
        read_labels(["Law", "Soil", "Law; to read", "Soil; to read"])


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["Law", "Soil", "Law, Other", "Soil, Other"], ","),
        (["law", "soil", "law vip", "soil vip"], " "),
        (["positive", "negative", "very positive", "very negative"], None),
    ],
)
def test_possible_list_is_kept_with_warning(cli, tmp_path, labels, separator):
    write_csv(tmp_path / "a.csv", [("text", "label"), *((f"on {x}", x) for x in labels * 2)])
    result = cli("train", "a.csv", "-o", "m", "--effort", "fast")
    assert "Classes:  4:" in result.stdout
    assert re.findall("--multi-label '(.)'", result.stderr) == list(separator or "")
