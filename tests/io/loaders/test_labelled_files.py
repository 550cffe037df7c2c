"""Loading labelled rows from one or more files."""

import inspect

import pytest
from support.samples import LABELS, ROWS, TEXTS, write_csv

import classmark


def test_files_with_different_column_orders_are_concatenated(tmp_path):
    first_path = write_csv(tmp_path / "a.csv", [("text", "label"), *ROWS[:4]])
    reversed_rows = [("Label", "Text"), *(row[::-1] for row in ROWS[4:])]
    texts, labels = classmark.read(first_path, write_csv(tmp_path / "b.csv", reversed_rows))
    assert (texts["text"].to_list(), labels) == (TEXTS, LABELS)


def test_repeated_header_and_total_rows_are_unlabelled(tmp_path):
    rows = [("text", "label"), *ROWS]
    path = write_csv(tmp_path / "a.csv", [*rows, *rows, ("Total", 18)])
    assert classmark.read(path)[1] == [*LABELS, None, *LABELS, None]


def test_read_rejects_empty_path_list():
    with pytest.raises(classmark.UsageError, match="at least one file"):
        classmark.read()


def test_read_docstring_describes_every_parameter():
    for name in inspect.signature(classmark.read).parameters:
        assert f"{name}: " in classmark.read.__doc__


def test_unsplit_lists_are_rejected_beside_multi_label_file(tmp_path):
    lists_path = write_csv(tmp_path / "a.csv", [("text", "label"), ("one", "['a', 'b', 'c']")])
    joined_path = write_csv(tmp_path / "b.csv", [("text", "label"), ("two", "a|b")])
    with pytest.raises(classmark.DataError, match="--multi-label"):
        classmark.read(lists_path, joined_path)
    assert classmark.read(lists_path, joined_path, multi_label="|")[1] == [[*"abc"], [*"ab"]]
