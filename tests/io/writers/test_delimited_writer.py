"""CSV output."""

import csv
import io

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from classmark.io.tables.table import Table
from classmark.io.writers.delimited import write_csv


def format_frames(*frames):
    write_csv([Table(frame, "") for frame in frames], stream := io.BytesIO())
    return stream.getvalue().decode()


def test_formula_after_semicolon_or_tab_is_quoted():
    frame = pl.DataFrame({"a;=b": ["x;=1+1;y", "x\t@y", "x; y", None], "n": [1, 2, 3, 4]})
    assert format_frames(frame) == '"a;=b",n\n"x;=1+1;y",1\n"x\t@y",2\nx; y,3\n,4\n'


@given(st.lists(st.text('a;=,"\n\r', max_size=5).map("a{}".format), min_size=1, max_size=5))
def test_output_round_trips_and_is_independent_of_batches(texts):
    frame = pl.DataFrame({"text": texts, "score": 0.5})
    content = format_frames(frame)
    assert [row[0] for row in csv.reader(io.StringIO(content, newline=""))][1:] == texts
    assert content == format_frames(*frame.iter_slices(1))
