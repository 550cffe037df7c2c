"""Labels of a scheme as people type them and spreadsheets save them."""

import json

import pytest
from support.samples import LABELS, TEXTS, write_csv

import classmark
from classmark.io.loaders.class_files import read_classes
from classmark.io.loaders.class_matching import ClassMatcher


def test_an_id_that_became_a_number_matches_its_class():
    matcher = ClassMatcher(read_classes(["05.10", "54.10", "54.1", "7.00", "07.0"]))
    assert matcher.match_rows(["5.1", "54.1", "54.10", "6"]) == ["05.10", "54.1", "54.10", "6"]
    with pytest.raises(classmark.DataError, match="2 classes"):
        matcher.match_label("7")


def test_a_missing_numeric_parent_is_not_its_own_child(tmp_path):
    write_csv(path := tmp_path / "c.csv", [("label", "parent"), ("54.00", "54"), ("54.10", "54")])
    with pytest.raises(classmark.DataError, match="parent '54', which is not listed"):
        read_classes(path)
    write_csv(path, [("label", "parent"), ("1", ""), ("2", "1.0")])
    assert read_classes(path).get_ancestors("2") == ["1"]


def test_paths_match_whatever_their_spacing(tmp_path):
    labels = ["A>B", "A>B", "A > B", "A >C", "A > C", "x->y"]
    write_csv(path := tmp_path / "a.csv", [("text", "label"), *zip(TEXTS, labels, strict=False)])
    assert classmark.read(path)[1] == [*["A > B"] * 3, *["A > C"] * 2, "x->y"]
    write_csv(path, [("text", "subject"), (TEXTS[0], "A>B"), (TEXTS[1], "A>C")])
    assert classmark.read(path, levels="subject")[1] == ["A > B", "A > C"]


def test_levels_are_checked_for_order_and_evaluated_down_to_the_last_label(cli, tmp_path):
    rows = [(text, "Science", label) for text, label in zip(TEXTS, LABELS, strict=True)]
    write_csv(tmp_path / "a.csv", [("text", "top", "leaf"), *rows])
    write_csv(tmp_path / "b.csv", [("text", "top", "leaf"), *((*row[:2], "") for row in rows)])
    train = "train", "a.csv", "-o", "m", "--effort", "fast"
    assert "'top' seems to be above" in cli(*train, "--level", "leaf", "--level", "top").stderr
    assert "seems to be above" not in cli(*train, "--level", "top", "--level", "leaf").stderr
    levels = json.loads(cli("evaluate", "m", "b.csv", "--json").stdout)["levels"]
    assert levels == [{"level": 1, "rows": len(TEXTS), "accuracy": 1}]
