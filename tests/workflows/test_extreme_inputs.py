"""Extreme inputs give a correct result or a clear error, within a memory limit."""

import random
import string
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import ROWS, run_python, write_csv

import classmark
from classmark.core.data.documents import Documents
from classmark.core.text import utf8_buffer

MEMORY_LIMITED_MAIN = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
from classmark.cli.app import main
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
def test_huge_cell_and_huge_word_fit_in_memory_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cell = ("soup, and bread " * 20 + "\n") * 160_000
    word = "".join(random.Random(0).choices(string.ascii_lowercase, k=100_000)) * 100
    write_csv(tmp_path / "a.csv", [("text", "label"), (cell, "Food"), *ROWS, (word, "")])
    run_python(
        "-c", MEMORY_LIMITED_MAIN, "train", "a.csv", "-o", "m", "--effort", "fast", "--threads", "2"
    )
    run_python(
        "-c",
        MEMORY_LIMITED_MAIN,
        "predict",
        "m",
        "a.csv",
        "-o",
        "b.csv",
        "--explain",
        "--threads",
        "2",
    )
    actual = pl.read_csv("b.csv")
    assert actual["text"].to_list() == [cell, *(text for text, _ in ROWS), word]
    assert actual["predicted"].to_list()[:-1] == ["Food", *(label for _, label in ROWS)]
    assert actual["status"][-1] != "ok"


@given(st.lists(st.one_of(st.none(), st.text('aé猫 "\n\0', max_size=30)), max_size=6))
def test_long_text_is_truncated_to_prefix_and_suffix(texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(utf8_buffer, "MAX_TEXT_BYTES", 20)
        actual = Documents.from_texts(texts).texts.to_strings()
        assert Documents.from_texts(pl.Series(texts, dtype=pl.String)).texts.to_strings() == actual
    for text, truncated in zip(texts, actual, strict=True):
        text = (text or "").replace("\0", " ")
        if len(text.encode()) <= 20:
            assert truncated == text
        else:
            assert len(truncated.encode()) <= 21
            assert (truncated[:3], truncated[-3:]) == (text[:3], text[-3:])


@pytest.mark.parametrize("row_count", [150, 3000, 30_000])
def test_train_rejects_id_column_as_label(cli, tmp_path, row_count):
    write_csv(
        tmp_path / "a.csv", [("text", "label"), *(("soup", f"P{n}") for n in range(row_count))]
    )
    assert "an ID" in cli("train", "a.csv", "-o", "m", exit_code=1).stderr


def test_unique_topic_names_are_not_treated_as_ids(tmp_path):
    names = [a + b for a in string.ascii_lowercase for b in "abcde"]
    write_csv(path := tmp_path / "a.csv", [("text", "label"), *zip(names, names, strict=True)])
    assert classmark.read(path)[1] == names
    write_csv(path, [("text", "label"), *((name, n) for n, name in enumerate(names))])
    assert len(set(classmark.read(path, exact_labels=True)[1])) == 130
