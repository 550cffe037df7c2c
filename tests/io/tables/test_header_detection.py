"""Header detection loses no data row, and takes no header row for data."""

import json

import pytest
from support.samples import format_csv

from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions

ROWS = [(f"the lamp in room {index} does not work", "AB"[index % 2]) for index in range(12)]
NUMBERED_ROWS = [(str(index + 1), *row) for index, row in enumerate(ROWS)]


@pytest.fixture
def read_rows(tmp_path):
    """A function that writes `rows` as CSV, and returns the names and the rows that are read."""

    def write_and_read(rows, **dialect):
        (tmp_path / "a.csv").write_bytes(format_csv(rows, **dialect).encode())
        frame = read_table(tmp_path / "a.csv", ReadOptions()).frame
        return [tuple(frame.columns), *frame.rows()]

    return write_and_read


@pytest.mark.parametrize("index", [2, 6, 11])
def test_data_row_with_standard_names_is_not_header(read_rows, index):
    rows = [("Ticket", "Kind"), *ROWS[:index], ("Comment", "Subject"), *ROWS[index:]]
    assert read_rows(rows) == rows


@pytest.mark.parametrize(
    "rows",
    [
        [("wheat yields in dry soil", "Farming"), *ROWS],
        [("0", "wheat", "Farming"), *NUMBERED_ROWS],
        [("wheat yields in dry soil",), *(row[:1] for row in ROWS)],
    ],
)
def test_first_row_with_unique_values_is_data(read_rows, rows):
    assert read_rows(rows)[1:] == rows


@pytest.mark.parametrize(
    "rows",
    [
        [("What went wrong this time?", "Area"), *ROWS],
        [("Description of the reported problem", "Area"), *ROWS],
        [("Problem as stated by caller", "Team"), *ROWS],
        [("No", "Problem as stated by caller", "Area"), *NUMBERED_ROWS],
        [("", "Problem", "Area"), *NUMBERED_ROWS],
        [("Q1", "Q2", "Q3"), *NUMBERED_ROWS],
        [("0", "1", "2"), *((str(index + 7), *row) for index, row in enumerate(ROWS))],
    ],
)
def test_unusual_names_are_header(read_rows, rows):
    assert read_rows(rows)[1:] == rows[1:]


def test_metadata_that_resembles_data_is_skipped(read_rows):
    rows = [("id", "text", "label"), *NUMBERED_ROWS]
    assert read_rows([("2023", "First year", "A"), ("2024", "Last year", "B"), *rows]) == rows


@pytest.mark.parametrize("delimiter", ",;\t")
def test_data_rows_may_end_in_delimiter(read_rows, delimiter):
    rows = [("PT", "TI", "WC"), *(("J", f"Doe, A; {text}", label) for text, label in ROWS)]
    assert read_rows([rows[0], *((*row, "") for row in rows[1:])], delimiter=delimiter) == rows


def test_annif_corpus_has_text_and_label_columns(read_rows):
    rows = [("soup", "<http://a.example/1> <http://a.example/2>"), ("goal", "<http://a.example/3>")]
    assert read_rows(rows, delimiter="\t") == [("text", "label"), *rows]


IMPORT_IDS = tuple(json.dumps({"ImportId": name}) for name in ("_recordId", "QID1", "QID2"))


@pytest.mark.parametrize(
    "header_rows",
    [
        [("ResponseId", "Q1", "Q2"), ("Response ID", "What failed?", "Category"), IMPORT_IDS],
        [("ResponseId", "Q1", "Q2"), ("Response ID", "What failed?", "Where?")],
        [("V1", "Q1", "Q2"), ("ResponseID", "What failed?", "Where?")],
        [("Respondent ID", "What failed?", "Where?"), ("", "Open-Ended Response", "Response")],
    ],
)
def test_extra_survey_header_rows_are_skipped(read_rows, header_rows, caplog):
    caplog.set_level("INFO", "classmark")
    assert read_rows(header_rows + NUMBERED_ROWS) == [header_rows[0], *NUMBERED_ROWS]
    assert f"skipped {len(header_rows) - 1} extra header row" in caplog.text


def test_surveymonkey_options_are_named_by_question(read_rows):
    names, *_ = read_rows(
        [
            ("Respondent ID", "Uses", "", "", "Rate", ""),
            ("", "Work", "Play", "Other (please specify)", "Price", "Speed"),
            ("1", "Work", "", "", "Good", "Bad"),
            ("2", "Work", "Play", "Study", "Bad", "Bad"),
        ]
    )
    assert names[1:3] == ("Uses", "Uses_3")
    assert names[3:] == ("Uses - Other (please specify)", "Rate - Price", "Rate - Speed")
