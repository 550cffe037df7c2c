"""JSON layouts, nested values and Label Studio exports."""

import io
import json

import pandas as pd
import polars as pl
import pytest

import classmark
from classmark.io.formats import chunked_stream, nested_columns
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ColumnOptions, ReadOptions, SourceOptions
from classmark.io.writers.json_lines import write_json_lines

ROWS = [("hot soup", "Food"), ("late goal", "Sport"), ("fresh bread", "Food")]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def format_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def read_json(tmp_path):
    def read_content(content, name="a.json", text=(), sheet=None):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        options = ReadOptions(ColumnOptions(text=text), SourceOptions(sheet=sheet))
        return read_table(tmp_path / name, options)

    return read_content


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
@pytest.mark.parametrize("names", [("text", "label"), ("wording", "pile")])
def test_pandas_orients_yield_same_rows(read_json, orient, names):
    frame = read_json(pd.DataFrame(ROWS, columns=names).to_json(orient=orient)).frame
    assert frame[["column_1", "column_2"] if orient == "values" else list(names)].rows() == ROWS


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("row_count", [1, 3])
def test_pandas_index_becomes_column(read_json, orient, row_count):
    content = pd.DataFrame(RECORDS, index=["p", "q", "r"])[:row_count].to_json(orient=orient)
    expected = [(key, *row) for key, row in zip("pqr", ROWS, strict=True)]
    assert read_json(content).frame.rows() == expected[:row_count]


@pytest.mark.parametrize(
    "root",
    [
        {"title": "My export", "description": "All of May", "papers": RECORDS},
        {"response": {"docs": RECORDS}},
        {"links": [{"rel": "next"}], "items": RECORDS},
        [["text", "label"], *ROWS],
    ],
)
def test_records_are_found_in_envelope(read_json, root):
    assert read_json(root).frame.to_dicts() == RECORDS


def test_several_record_lists_require_sheet_option(read_json):
    root = {"splits": {"train": RECORDS, "test": RECORDS[:1]}}
    with pytest.raises(classmark.DataError, match=r"'splits\.train', 'splits\.test'.*--sheet"):
        read_json(root)
    assert read_json(root, sheet="splits.test").frame.rows() == ROWS[:1]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_single_record_with_nested_list_is_one_row(read_json, name):
    record = {"id": 1, "body": "question", "replies": [{"body": "yes"}, {"body": "no"}]}
    frame = read_json(record, name).frame
    assert frame["id", "body", "replies.body"].rows() == [(1, "question", ["yes", "no"])]


@pytest.mark.parametrize("chunk_size", [40, 10**6])
def test_nested_values_are_derived_and_originals_are_unchanged(read_json, monkeypatch, chunk_size):
    monkeypatch.setattr(chunked_stream, "FIRST_CHUNK_BYTES", max(chunk_size, 120))
    monkeypatch.setattr(chunked_stream, "CHUNK_BYTES", chunk_size)
    records = [
        {"post": {"text": "a"}, "tags": [], "size": 1},
        {"post": {"text": "b"}, "tags": [], "size": 2},
        {"post": {"by": {"id": 7}}, "tags": [{"name": "x"}, {"name": "y"}], "size": 1.5},
        {"post": None, "tags": None, "size": 2.0},
    ]
    table = read_json(format_lines(records), "a.jsonl")
    assert table.frame[table.derived_columns].to_dict(as_series=False) == {
        "post.by.id": [None, None, 7, None],
        "post.text": ["a", "b", None, None],
        "tags.name": [None, None, ["x", "y"], None],
    }
    output = type(table)(table.frame.drop(table.derived_columns), "")
    write_json_lines([output], stream := io.BytesIO())
    assert stream.getvalue().decode() == format_lines(records)


def test_object_over_max_keys_derives_only_requested_paths(read_json):
    scores = {f"key{index}": index for index in range(nested_columns.MAX_OBJECT_KEYS + 1)}
    table = read_json([{"scores": scores}] * 2, text=("scores.key7",))
    assert table.derived_columns == ["scores.key7"]


def test_parquet_struct_fields_are_derived(tmp_path):
    pl.DataFrame([{"post": record} for record in RECORDS]).write_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", ReadOptions())
    assert table.derived_columns == ["post.text", "post.label"]
    assert table.frame[table.derived_columns].rows() == ROWS


def build_annotation(*choices, control="topic", key="choices", **fields):
    return {"result": [{"from_name": control, "value": {key: list(choices)}}], **fields}


def build_tasks(*annotation_lists):
    predictions = [build_annotation("Predicted")]
    return [
        {"id": 1, "data": {"text": "a text"}, "annotations": items, "predictions": predictions}
        for items in annotation_lists
    ]


def test_label_studio_labels_are_accepted_annotations(tmp_path, caplog):
    food, sport = build_annotation("Food"), build_annotation("Sport")
    tasks = build_tasks(
        [food],
        [],
        [{**food, "was_cancelled": True}],
        [{**food, "was_cancelled": True}, sport],
        [food, sport, sport],
        [{**food, "ground_truth": True}, sport, sport],
        [food, sport],
    )
    (path := tmp_path / "a.json").write_text(json.dumps(tasks))
    expected = ["Food", None, None, "Sport", "Sport", "Food", None]
    for label in (None, "annotations.topic", "annotations.result.value.choices"):
        assert classmark.read(path, text="data.text", label=label)[1] == expected
    assert "1 task on which the annotators are evenly split" in caplog.text


def test_label_studio_has_one_column_per_control(read_json):
    taxonomy = build_annotation(["Food", "Soup"], control="area", key="taxonomy")
    table = read_json(build_tasks([build_annotation("b", "a")], [taxonomy]))
    assert table.frame[table.derived_columns].to_dict(as_series=False) == {
        "annotations.area": [None, "Food > Soup"],
        "annotations.topic": [["a", "b"], None],
        "data.text": ["a text", "a text"],
    }
