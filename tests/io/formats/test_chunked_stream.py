"""The result of reading a file does not depend on its chunk boundaries."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import format_csv

import classmark
from classmark.io.formats import chunked_stream
from classmark.io.formats.delimited import tolerant_parser
from classmark.io.formats.registry import read_batches, read_table
from classmark.io.tables.read_options import ReadOptions, SourceOptions

FIRST_ROWS = [("text", "label"), *((f"row {index}", "ab"[index % 2]) for index in range(120))]
CELL_STRATEGY = st.text('ab é猫",;\t\n\r\ufeff', max_size=6)
PADDING_LINES = "filler,a\n" * 600


@pytest.fixture(scope="module")
def read_chunked(tmp_path_factory):
    """A function that reads `content` and returns its rows and row numbers, or the error text."""
    directory = tmp_path_factory.mktemp("chunks")

    def read_content(name, content, chunk_size, **options):
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(chunked_stream, "FIRST_CHUNK_BYTES", max(chunk_size, 64))
            patch.setattr(chunked_stream, "CHUNK_BYTES", chunk_size)
            try:
                table = read_table(directory / name, ReadOptions(source=SourceOptions(**options)))
            except classmark.DataError as error:
                return str(error)
        return [tuple(table.frame.columns), *table.frame.rows()], list(table.source_row_numbers)

    return read_content


@given(
    st.lists(st.tuples(CELL_STRATEGY, st.just("b")), min_size=1, max_size=30),
    st.sampled_from(",;"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(1, 200),
)
def test_well_formed_csv_round_trips_at_any_chunk_size(
    read_chunked, rows, delimiter, line_end, encoding, chunk_size
):
    rows = FIRST_ROWS + rows * 30
    content = format_csv(rows, delimiter=delimiter, lineterminator=line_end, quoting=1)
    result = read_chunked("a.csv", content.encode(encoding), chunk_size, encoding=encoding)
    assert result[0] == rows
    assert result == read_chunked("a.csv", content.encode(encoding), 10**6)


@given(st.lists(st.text('ab ",,\n\n\r', max_size=8), max_size=12), st.integers(1, 60))
def test_polars_parser_matches_tolerant_parser(read_chunked, lines, chunk_size):
    content = format_csv(FIRST_ROWS) + "filler,a\n" * 150 + "".join(f"{line},b\n" for line in lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tolerant_parser, "parse_well_formed_chunk", lambda *_: None)
        expected = read_chunked("a.csv", content, chunk_size)
    assert read_chunked("a.csv", content, chunk_size) == expected


@pytest.mark.parametrize(
    ("last_lines", "expected"),
    [
        ('a 5" disk,b\n' * 99, [('a 5" disk', "b")] * 99),
        ("\n\nlast,b\n" + ",\n" * 99 + "\n", [("last", "b")]),
        (",\n" * 99 + "last", [("", "")] * 99 + [("last", "")]),
        ("last,b,,\n", [("last", "b")]),
        ('"' + "long, cell\n" * 500 + '",b\n', [("long, cell\n" * 500, "b")]),
        ('"opens,b\n' + "more,a\n" * 500, [('"opens', "b")] + [("more", "a")] * 500),
        ("one, two,b\n", "line 722 has 3 cells"),
        ('"never, closed,b\n' + PADDING_LINES, "line 722 has a double quote"),
    ],
    ids=range(8),
)
def test_irregular_rows_in_later_chunk_are_parsed_or_rejected(read_chunked, last_lines, expected):
    result = read_chunked("a.csv", format_csv(FIRST_ROWS) + PADDING_LINES + last_lines, 200)
    assert expected in result if isinstance(expected, str) else result[0][721:] == expected


def test_encoding_is_detected_from_first_non_ascii_chunk(read_chunked):
    prefix = (format_csv(FIRST_ROWS) + PADDING_LINES.replace("filler", "\x1b[0m\0", 1)).encode()
    text = "crème brûlée à la française, déjà vu"
    for encoding in ("cp1252", "utf-8"):
        rows, _ = read_chunked("a.csv", prefix + f'"{text}",b\n'.encode(encoding), 200)
        assert rows[-1] == (text, "b")
    mixed_content = prefix + f"{text[:12]},b\n{PADDING_LINES}".encode() + "é,a\n".encode("cp1252")
    assert "line 1323 is not valid utf-8" in read_chunked("a.csv", mixed_content, 200)


def test_unnamed_column_is_included_only_if_non_blank(read_chunked):
    prefix = "text,label,\n" + "filler,a,\n" * 600
    assert read_chunked("a.csv", prefix, 200)[0][0] == ("text", "label")
    rows = read_chunked("a.csv", prefix + "last,b,note\n", 200)[0]
    assert (rows[0], rows[-1]) == (("text", "label", "column_3"), ("last", "b", "note"))


JSON_VALUE_STRATEGY = st.one_of(
    st.none(), st.integers(), st.floats(-9, 9), st.text(max_size=3), st.booleans()
)


@given(
    st.lists(st.dictionaries(st.sampled_from("xyz"), JSON_VALUE_STRATEGY), min_size=2, max_size=20),
    st.sampled_from([None, 1]),
    st.integers(1, 99),
)
def test_json_lines_round_trip_at_any_chunk_size(read_chunked, records, indent, chunk_size):
    content = "".join(json.dumps({"text": "t", **row}, indent=indent) + "\n" for row in records)
    (names, *rows), _ = result = read_chunked("a.jsonl", content, chunk_size)
    expected = [[record.get(name) for name in names[1:]] for record in records]
    assert [list(row[1:]) for row in rows] == expected
    assert result == read_chunked("a.jsonl", content, 10**6)


def test_json_reader_replaces_lone_surrogates(read_chunked):
    texts = ["\ud83d", "\ude00", "\U0001f600", "\\ud83d\ude00"]
    lines = [json.dumps({"text": text}) + "\n" for text in texts]
    cells = [read_chunked("a.jsonl", line * 2, 99)[0][1][0] for line in lines]
    assert cells == ["\ufffd", "\ufffd", "\U0001f600", "\\ud83d\ufffd"]


@given(st.lists(st.text("ab é", max_size=9), max_size=40), st.integers(1, 50))
def test_text_lines_round_trip_at_any_chunk_size(read_chunked, lines, chunk_size):
    result = read_chunked("a.txt", "\r\n".join([*lines, "last", "", " "]), chunk_size, lines=True)
    assert [row[0] for row in result[0][1:]] == [*lines, "last"]


def test_read_rejects_row_over_max_row_bytes(read_chunked, monkeypatch):
    monkeypatch.setattr(chunked_stream, "MAX_ROW_BYTES", 20_000)
    content = format_csv(FIRST_ROWS) + '"open, and never closed\n' + "text, and more,a\n" * 9999
    assert "line 122 starts a row of over" in read_chunked("a.csv", content, 200)


def test_parquet_batches_have_consecutive_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(chunked_stream, "CHUNK_BYTES", 10_000)
    frame = pl.select(id=pl.int_range(5000), text=pl.lit("some text"))
    frame.write_parquet(path := tmp_path / "a [1].parquet", row_group_size=700)
    tables = list(read_batches(path, ReadOptions()))
    assert len(tables) > 4
    assert pl.concat(table.frame for table in tables).equals(frame)
    row_numbers = [number for table in tables for number in table.source_row_numbers]
    assert row_numbers == list(range(1, 5001))


def test_delimiter_in_later_chunk_of_single_column_is_text(read_chunked):
    rows = read_chunked("a.csv", "text\n" + "filler\n" * 900 + "stocks fall, again\n", 200)[0]
    assert rows[-1] == ("stocks fall, again",)


def test_json_reader_rejects_more_than_max_keys(read_chunked):
    content = "".join(f'{{"key{index}": 1}}\n' for index in range(1001))
    assert "over 1,000 different keys" in read_chunked("a.jsonl", content, 9000)


@pytest.mark.parametrize("chunk_size", [50, 10**6])
@pytest.mark.parametrize(
    ("last_lines", "expected"),
    [
        ('"opens,a\ncloses",b\n', [('"opens', "a"), ('closes"', "b")]),
        ('"opens,a\nx,new\n\n5 ft 2",b\n', [('"opens', "a"), ("x", "new"), ('5 ft 2"', "b")]),
        ('"opens,a\n"x, y",b\n"again,a\n', [('"opens', "a"), ("x, y", "b"), ('"again', "a")]),
        ('"Hi" he said,a\n"x, y",b\n', [('"Hi" he said', "a"), ("x, y", "b")]),
        ('"Hi,\nthanks",b\n', [("Hi,\nthanks", "b")]),
        ('"one,two\nthree",b\n', [("one,two\nthree", "b")]),
    ],
    ids=range(6),
)
def test_stray_quotes_do_not_merge_rows(read_chunked, last_lines, expected, chunk_size):
    content = format_csv(FIRST_ROWS) + PADDING_LINES + last_lines
    assert read_chunked("a.csv", content, chunk_size)[0][721:] == expected


def test_stray_quotes_are_detected_by_id_column(read_chunked):
    rows = [("id", "text"), ("9", '"opens'), ("10", "between"), ("11", 'closes"')]
    assert read_chunked("a.csv", "".join(",".join(row) + "\n" for row in rows), 999)[0] == rows


@pytest.mark.parametrize("text", ["Price:\n1,200 dollars", "Steps:\n1, open the lid"])
def test_number_in_multi_line_cell_is_not_row_id(read_chunked, text):
    rows = [("id", "text"), ("9", "plain"), ("10", text)]
    assert read_chunked("a.csv", format_csv(rows), 999)[0] == rows


@pytest.mark.parametrize("chunk_size", [50, 10**6])
@pytest.mark.parametrize("hint", ["", "sep=,\n"])
def test_row_numbers_match_spreadsheet(read_chunked, hint, chunk_size):
    content = hint + '"A\ntitle"\ntext,label\n' + '"two\r\nlines",a\n' * 400 + "\nlast,b\n"
    assert read_chunked("a.csv", content, chunk_size)[1] == [*range(3, 403), 404]


@pytest.mark.parametrize("chunk_size", [20, 10**6])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", format_csv(FIRST_ROWS)),
        ("a.csv", 'text\nfirst\n"code:\n```\nx\n```"\n'),
        ("a.jsonl", '{"text": "a"}\n' * 9),
        ("a.txt", "__label__a text\n" * 9),
    ],
    ids=range(4),
)
def test_markdown_code_fence_is_ignored(read_chunked, name, content, chunk_size):
    expected, _ = read_chunked(name, content, chunk_size)
    assert read_chunked(name, f"```text\n{content}```\n", chunk_size)[0] == expected
