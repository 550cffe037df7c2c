"""Lists in cells, multi-hot labels, several label columns, and cells that `--fill` wrote."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import LABELS, TEXTS, write_csv

import classmark
from classmark.io.tables.label_cells import decode_cells, extract_labels
from classmark.io.tables.label_columns import LabelFormat, read_labels
from classmark.io.tables.table import Table

MULTI_HOT = [[1, 1, 0], [0, 1, 0], [0, 0, 1]] * 3
LABEL_LISTS = [["a", "b"], ["b"], ["c"]] * 3


@pytest.fixture
def read_json_labels(tmp_path):
    """A function that returns the labels of a JSON Lines file with `cells` under the key `name`."""

    def write_and_read(cells, name="label", **options):
        lines = [json.dumps({"text": f"text {i}", name: cell}) for i, cell in enumerate(cells)]
        (tmp_path / "a.jsonl").write_text("\n".join(lines))
        return classmark.read(tmp_path / "a.jsonl", **options)[1]

    return write_and_read


@pytest.mark.parametrize("name", ["label", "decision"])
@pytest.mark.parametrize(
    "cells",
    [
        ["['a', 'b']", "['b']", "['c']"],
        ['["a","b"]', '["b"]', '["c"]'],
        ["['a' 'b']", "['b']", "['c']"],
        ["('a', 'b')", "('b',)", "{'c'}"],
        ["[a, b]", "[b]", "[c]"],
        ["{a,b}", "{b}", "{c}"],
        ['c("a", "b")', "b", "c"],
        ['{"choices": ["a", "b"]}', "b", "c"],
        ["{'choices': ['a', 'b']}", "b", "c"],
        ['[{"taxonomy": [["a"], ["b"]]}]', '[{"taxonomy": [["b"]]}]', "c"],
    ],
)
def test_lists_in_cells_are_decoded(read_columns, name, cells):
    assert read_columns({"text": TEXTS, name: cells * 3})[1] == LABEL_LISTS


@given(st.lists(st.text(min_size=1).filter(str.strip), max_size=4))
def test_repr_and_json_of_lists_round_trip(labels):
    for cell in repr(labels), json.dumps(labels):
        assert extract_labels(decode_cells([cell])[cell]) == labels


def test_uri_lists_are_decoded(read_columns):
    cells = [" ".join(f"<http://example.org/{x}>" for x in row) for row in LABEL_LISTS]
    expected = [[f"http://example.org/{x}" for x in row] for row in LABEL_LISTS]
    assert read_columns({"text": TEXTS, "label": cells})[1] == expected


def test_written_lists_of_one_label_are_single_label(read_columns):
    columns = {"text": TEXTS, "label": [repr([label]) for label in LABELS]}
    assert read_columns(columns)[1] == LABELS
    assert read_columns(columns, exact_labels=True)[1] == columns["label"]


@pytest.mark.parametrize("name", ["topic", "decision"])
def test_label_studio_choices_are_decoded(read_json_labels, name):
    assert read_json_labels([{"choices": ["a", "b"]}, "b", "c"] * 3, name) == LABEL_LISTS


def test_dict_of_flags_is_decoded(read_json_labels):
    cells = [dict(zip("abc", map(float, row), strict=True)) for row in MULTI_HOT]
    assert read_json_labels(cells, "cats", label="cats") == LABEL_LISTS


def test_unknown_objects_are_rejected(read_json_labels):
    with pytest.raises(classmark.DataError, match="has objects such as"):
        read_json_labels([{"start": 5, "end": 9}] * 3)


def test_multi_hot_indices_are_classes(read_columns, read_json_labels):
    expected = [["0", "1"], ["1"], ["2"]] * 3
    assert read_json_labels([*MULTI_HOT, None]) == [*expected, None]
    for cells in MULTI_HOT, np.array(MULTI_HOT), np.array(MULTI_HOT, float):
        assert read_columns({"text": TEXTS, "labels": list(map(str, cells))})[1] == expected
    assert read_json_labels([[0, 1], [1], [0]]) == [["0", "1"], ["1"], ["0"]]


def test_fit_accepts_multi_hot_lists_and_class_id_lists():
    model = classmark.Classifier("fast").fit([*TEXTS, "no label"], [*MULTI_HOT, None])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.info()["skipped"] == {"no label": 1}
    assert model.predict(TEXTS).tolist() == MULTI_HOT
    assert model.score(TEXTS, MULTI_HOT) == 1
    for class_ids in [[0, 1], [1], [0]] * 3, [[0, 1], [1, 2], [0, 2]] * 3:
        model = classmark.Classifier("fast").fit(TEXTS, class_ids)
        assert list(map(sorted, model.predict(TEXTS))) == class_ids
        assert model.score(TEXTS[:1], class_ids[:1]) == 1


def test_trailing_empty_lists_are_unlabelled(read_json_labels):
    assert read_json_labels([["a"], ["b"], [], []]) == [["a"], ["b"], None, None]
    assert read_json_labels([["a"], ["b"], []], exact_labels=True) == [["a"], ["b"], []]
    scattered = [["a"], [], ["b"], [], []]
    assert read_json_labels(scattered) == scattered
    assert read_json_labels(scattered + [[]] * 20) == scattered[:3] + [None] * 22


@pytest.mark.parametrize("names", [["Labels"] * 3, ["Labels", "Labels.1", "Labels.2"]])
def test_repeated_label_columns_are_merged(tmp_path, names):
    rows = [("one", "a", "b", "c"), ("two", "b", "", ""), ("three", "", "", "")]
    path = write_csv(tmp_path / "a.csv", [("Summary", *names), *rows])
    for options in {}, {"label": "Labels"}:
        assert classmark.read(path, **options)[1] == [["a", "b", "c"], ["b"], None]


@pytest.mark.parametrize("flags", [("0", "1"), ("0.0", "1.0"), ("FALSE", "True"), ("", "x")])
def test_flag_columns_are_classes(read_columns, flags):
    columns = {name: [flags[row[i]] for row in MULTI_HOT] for i, name in enumerate("abc")}
    assert read_columns({"text": TEXTS, **columns}, label=["a", "b", "c"])[1] == LABEL_LISTS


def test_unnamed_flag_columns_are_suggested(read_columns):
    with pytest.raises(classmark.DataError, match="--label a --label 'b c'"):
        read_columns({"text": TEXTS, "a": [0, 1, 1] * 3, "b c": [1, 0, 0] * 3})


@pytest.mark.parametrize("rows", [MULTI_HOT, [["a", "b", ""], ["b", "", ""], ["", "", "c"]] * 3])
def test_model_remembers_several_label_columns(cli, tmp_path, rows):
    records = [(text, *row) for text, row in zip(TEXTS, rows, strict=True)]
    write_csv(tmp_path / "a.csv", [("text", *"abc"), *records])
    labels = ["--label", "a", "--label", "b", "--label", "c"]
    cli("train", "a.csv", "-o", "m.classmark", "--effort", "fast", *labels)
    result = json.loads(cli("evaluate", "m.classmark", "a.csv", "--json").stdout)
    assert {row["class"]: row["rows"] for row in result["classes"]} == {"a": 3, "b": 6, "c": 3}


@pytest.mark.parametrize("exact_labels", [False, True])
def test_filled_cells_are_unlabelled_until_changed(read_columns, exact_labels):
    columns = {
        "text": TEXTS[:5],
        "label": ["a", "a", "b", "1.0", ""],
        "classmark_filled": ["", "a", "a", "1", "b"],
    }
    assert read_columns(columns, exact_labels=exact_labels)[1] == ["a", None, "b", None, None]


def test_separator_of_format_splits_labels_unless_exact():
    table = Table(pl.DataFrame({"keywords": ["a; b", "c"]}), "a.ris", label_separator=";")
    assert read_labels(table, ["keywords"], LabelFormat()) == ([("a", "b"), ("c",)], True)
    exact_labels = read_labels(table, ["keywords"], LabelFormat(is_exact=True))
    assert exact_labels == ([("a; b",), ("c",)], False)


@pytest.mark.parametrize("cells", [["1", "0", "?"], ["Law", "Soil", ""]])
def test_flag_column_beside_other_values_is_rejected(read_columns, cells):
    columns = {"text": TEXTS, "a": [1, 0, 0] * 3, "b": cells * 3}
    with pytest.raises(classmark.DataError, match=r"'a' has flags.*'b' has '(\?|Law)'"):
        read_columns(columns, label=["a", "b"])
    labels = read_columns(columns, label=["a", "b"], exact_labels=True)[1]
    assert set(labels[1]) == {"0", cells[1]}


def test_repeated_column_of_codes_is_not_merged(tmp_path):
    rows = [("text", "label", "label"), *[("soup", "Food", 0), ("goal", "Sport", 1)] * 5]
    path = write_csv(tmp_path / "a.csv", rows)
    assert classmark.read(path)[1] == ["Food", "Sport"] * 5
    labels = classmark.read(path, label=["label", "label_3"], exact_labels=True)[1]
    assert labels == [["Food", "0"], ["Sport", "1"]] * 5


def test_span_offsets_are_not_classes(read_json_labels):
    cells = [[[0, 4, label] for label in row] for row in LABEL_LISTS]
    assert read_json_labels(cells) == LABEL_LISTS


@pytest.mark.parametrize("list_cell", ["[]", '["c", "d"]'])
@pytest.mark.parametrize(("separator", "other_cells"), [("|", []), (";", ["a", "b"])])
def test_unsplit_cells_beside_lists_are_refused(
    read_json_labels, list_cell, separator, other_cells
):
    cells = [list_cell, f"a{separator}b", *other_cells]
    with pytest.raises(classmark.DataError, match=f"--multi-label '[{separator}]'"):
        read_json_labels(cells)
    assert read_json_labels(cells, multi_label=separator)[:2] == [json.loads(list_cell), ["a", "b"]]
