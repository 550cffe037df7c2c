"""`--id`: of the rows with one ID, the last label wins."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import LABELS, ROWS, TEXTS, write_csv

import classmark
from classmark.io.loaders.row_replacement import resolve_duplicate_ids


@pytest.fixture
def all_path(tmp_path):
    rows = [(index, *row, f"author {index % 5}") for index, row in enumerate(ROWS)]
    return write_csv(tmp_path / "all.csv", [("key", "text", "label", "author"), *rows])


def test_last_labelled_row_wins(all_path, tmp_path):
    rows = [("0.0", "new text", "Sport"), (1, "ignored", ""), ("", "x", "Food"), ("", "y", "Food")]
    fixes_path = write_csv(tmp_path / "fixes.csv", [("key", "text", "label"), *rows])
    texts, labels = classmark.read(all_path, fixes_path, id="key")
    assert texts["text"].to_list() == [*TEXTS[1:], "new text", "x", "y"]
    assert labels == [*LABELS[1:], "Sport", "Food", "Food"]


def test_fixes_without_text_relabel_earlier_rows(all_path, tmp_path):
    rows = [("key", "label", "comment"), (0, "Sport", "it was wrong before")]
    fixes_path = write_csv(tmp_path / "fixes.csv", rows)
    texts, labels = classmark.read(all_path, fixes_path, id="key", features="author")
    assert (texts["text"].to_list(), labels) == (TEXTS, ["Sport", *LABELS[1:]])
    assert texts["author"][0] == "author 0"


def test_commands_count_replaced_rows_as_skipped(cli, all_path, tmp_path):
    write_csv(tmp_path / "fixes.csv", [("key", "label"), (0, "Sport"), (99, "Food")])
    arguments = ["all.csv", "fixes.csv", "--id", "key"]
    stdout = cli("train", *arguments, "-o", "m.classmark", "--effort", "fast").stdout
    assert "9 used; 2 skipped (1 with no text, 1 with the ID of another row)" in stdout
    assert "Sport (4)" in stdout
    for command in (
        ["evaluate", "m.classmark"],
        ["audit", "--effort", "fast"],
        ["compare", "--effort", "fast", "--folds", "2"],
    ):
        result = json.loads(cli(*command, *arguments, "--json").stdout)
        assert (result["rows"], result["skipped"]) == (9, {"no text": 1, "replaced": 1})


def test_missing_id_column_is_rejected(all_path):
    with pytest.raises(classmark.DataError, match=r"no column 'id'.*--id"):
        classmark.read(all_path, id="id")


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from([None, (), ("a",), ("b",)]), st.booleans()),
        min_size=1,
    )
)
def test_each_id_keeps_one_row_with_its_last_label(rows):
    ids, labels, has_text = zip(*rows, strict=True)
    result = resolve_duplicate_ids(ids, labels, has_text)
    kept_indices = (~result.replaced_mask).nonzero()[0]
    assert sorted(ids[index] for index in kept_indices) == sorted(set(ids))
    expected = {row_id: label for row_id, label, _ in rows if label is not None}
    ids_with_text = {row_id for row_id, _, is_present in rows if is_present}
    for index in kept_indices:
        assert result.labels[index] == expected.get(ids[index])
        assert has_text[index] == (ids[index] in ids_with_text)


def test_fix_with_unknown_id_is_reported(cli, all_path, tmp_path):
    write_csv(tmp_path / "fixes.csv", [("key", "label"), (0, "Sport"), ("007", "Food")])
    result = cli("train", "all.csv", "fixes.csv", "--id", "key", "-o", "m", "--effort", "fast")
    assert "has the 'key' of 1 labelled row, such as '007'." in result.stderr
