"""The contract that every row of `READERS` must satisfy. A new row needs an entry in `SAMPLES`."""

import io
import json
import zipfile
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pytest
from support.exports import RENDERERS, Reference
from support.samples import format_csv

from classmark import DataError
from classmark.io.formats import registry
from classmark.io.formats.registry import READERS, ReaderSpec, read_batches
from classmark.io.tables.read_options import ReadOptions, SourceOptions
from classmark.io.tables.table import Table, build_frame

ROWS = [("crème soup", "Food"), ("late goal", "Sport")]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


class Sample(NamedTuple):
    file_name: str
    content: bytes
    expected_rows: list | None = None
    """None if the sample is a document, whose only row references its file."""
    options: SourceOptions = SourceOptions()
    is_detected_by_content: bool = False
    sibling_files: tuple = ()
    """The names and contents of other files in the directory of `file_name`."""
    columns: tuple = ()
    """The columns that `expected_rows` has, if not all."""


def build_xlsx():
    FRAME.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


def format_lines(template, header=""):
    return (header + "".join(template.format(*row) + "\n" for row in ROWS)).encode()


def build_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "soup")
    return buffer.getvalue()


REFERENCES = [Reference(*row, keywords=()) for row in ROWS]
ARFF_HEADER = "@attribute text string\n@attribute label string\n@data\n"
SAMPLES = {
    "directory": Sample("documents/a.txt", b"soup"),
    "annif_texts": Sample("texts/a.txt", b"soup", sibling_files=(("a.key", b"Food"),)),
    "annif_json": Sample(
        "objects/a.json",
        b'{"text": "soup", "subjects": [{"uri": "x:1"}]}',
        [("soup", '["x:1"]')],
        columns=("text", "label"),
    ),
    **{
        name: Sample("a.txt", render(REFERENCES).encode(), ROWS, is_detected_by_content=True)
        for name, render in RENDERERS.items()
    },
    "archive": Sample("a.zip", build_zip(), is_detected_by_content=True),
    "html_table": Sample(
        "a.xls", format_lines("<tr><td>{}<td>{}", "<table><th>text<th>label"), ROWS
    ),
    "document_suffix": Sample("a.md", b"# Soup"),
    "binary_document": Sample("a.bin", b"{\\rtf1 soup}", is_detected_by_content=True),
    "workbook": Sample("a.xlsx", build_xlsx(), ROWS, is_detected_by_content=True),
    "parquet": Sample("a.parquet", FRAME.to_parquet(), ROWS, is_detected_by_content=True),
    "lines": Sample("a.md", b"a,b\nc\n", [("a,b",), ("c",)], SourceOptions(lines=True)),
    "json": Sample("a.json", json.dumps(FRAME.to_dict("records")).encode(), ROWS),
    "arff": Sample("a.arff", format_lines("'{}',{}", ARFF_HEADER), ROWS),
    "annif_tsv": Sample("a.tsv", b"soup\t<x:1>\n", [("soup", "<x:1>")]),
    "fasttext": Sample("a.txt", format_lines("__label__{1} {0}"), ROWS),
    "text_document": Sample("a.txt", b"Soup, bread and more.\n"),
    "delimited": Sample("a.txt", format_csv([("text", "label"), *ROWS]).encode(), ROWS),
}
NAMES = [spec.name for spec in READERS]


@pytest.fixture
def dispatched_names(monkeypatch):
    """The names of the readers that the registry has called."""
    names = []

    def wrap_reader(spec):
        def record_and_read(source):
            names.append(spec.name)
            return spec.read(source)

        return spec._replace(read=record_and_read)

    monkeypatch.setattr(registry, "READERS", tuple(map(wrap_reader, READERS)))
    return names


def read_sample(sample, directory):
    """Write `sample` under `directory`; return its input path and the tables read from that."""
    (file := directory / sample.file_name).parent.mkdir(exist_ok=True)
    file.write_bytes(sample.content)
    for name, content in sample.sibling_files:
        file.with_name(name).write_bytes(content)
    path = directory / sample.file_name.partition("/")[0]
    return path, list(read_batches(path, ReadOptions(source=sample.options), text_is_document=True))


def test_every_reader_has_unique_name_and_sample():
    assert sorted(NAMES) == sorted(SAMPLES)


@pytest.mark.parametrize("name", NAMES)
def test_reader_is_selected_for_sample_and_returns_its_rows(name, dispatched_names, tmp_path):
    sample = SAMPLES[name]
    path, [table] = read_sample(sample, tmp_path)
    assert dispatched_names == [name]
    assert table.source == str(path)
    assert len(table.source_row_numbers) == len(table.frame)
    assert table.expected_row_count in (None, len(table.frame))
    assert not table.schema_may_change
    if sample.expected_rows is None:
        file = tmp_path / sample.file_name / ("a.txt" if name == "archive" else "")
        assert (table.files, len(table.frame)) == ([file], 1)
    else:
        frame = table.frame.select("title", "abstract") if name in RENDERERS else table.frame
        frame = frame.select(sample.columns or frame.columns)
        assert (table.files, frame.rows()) == (None, sample.expected_rows)


@pytest.mark.parametrize("name", NAMES)
def test_reader_returns_table_or_raises_data_error_for_truncated_input(name, tmp_path):
    sample = SAMPLES[name]
    for length in range(0, len(sample.content), len(sample.content) // 20 + 1):
        with suppress(DataError):
            assert read_sample(sample._replace(content=sample.content[:length]), tmp_path)[1]


@pytest.mark.parametrize("file_name", ["a", "a.csv", "a.json", "a.txt", "a.xls"])
@pytest.mark.parametrize("name", [name for name in SAMPLES if SAMPLES[name].is_detected_by_content])
def test_content_signature_overrides_suffix(name, file_name, dispatched_names, tmp_path):
    read_sample(SAMPLES[name]._replace(file_name=file_name), tmp_path)
    assert dispatched_names == [name]


def test_added_content_reader_matches_any_suffix_and_no_other_sample(
    dispatched_names, monkeypatch, tmp_path
):
    def read_head(source):
        return [Table(build_frame(["text"], [[source.head]]), source.name)]

    spec = ReaderSpec("tagged", lambda source: source.head.startswith("TAG - "), read_head)
    monkeypatch.setattr(registry, "READERS", (spec, *registry.READERS))
    for file_name in ("a.csv", "a.json", "a.xls", "a.html"):
        _, [table] = read_sample(Sample(file_name, "TAG - crème".encode("utf-16")), tmp_path)
        assert table.frame.rows() == [("TAG - crème",)]
    for sample in SAMPLES.values():
        read_sample(sample, tmp_path)
    assert dispatched_names == list(SAMPLES)


def test_missing_file_raises_data_error(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*a\.csv: No such file"):
        list(read_batches(tmp_path / "a.csv", ReadOptions()))
