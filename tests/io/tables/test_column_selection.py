"""Inference of the text and label columns."""

import json

import polars as pl
import pytest
from support.samples import LABELS, ROWS, TEXTS, write_csv

import classmark
from classmark.io.tables.column_selection import select_text_columns
from classmark.io.tables.read_options import ColumnOptions
from classmark.io.tables.table import Table

OUTPUT_COLUMNS = {"predicted": LABELS, "confidence": [1] * 9, "status": ["ok", "unsure", "ok"] * 3}


def test_standard_text_columns_are_selected_in_fixed_order(read_columns):
    columns = {"Abstract": TEXTS, "notes": TEXTS, "Topic": LABELS, "Title": TEXTS[::-1]}
    texts, labels = read_columns(columns)
    assert (texts.columns, labels) == (["Title", "Abstract"], LABELS)


def test_title_that_is_prefix_of_text_is_excluded(read_columns):
    titles = [text[:9] for text in TEXTS]
    texts, _ = read_columns({"title": titles, "text": TEXTS, "label": LABELS})
    assert texts.columns == ["text"]


@pytest.mark.parametrize(
    ("columns", "option_name"),
    [
        ({"text": TEXTS, "topic": LABELS, "category": LABELS}, "--label"),
        ({"text": TEXTS, "one": LABELS, "two": LABELS}, "--label"),
        ({"text": TEXTS, "id": range(9)}, "--label"),
        ({"one": TEXTS, "two": TEXTS, "label": LABELS}, "--text"),
        ({"text": TEXTS, **OUTPUT_COLUMNS}, "--label"),
    ],
)
def test_ambiguous_column_error_lists_columns(read_columns, columns, option_name):
    with pytest.raises(classmark.DataError, match=option_name) as error:
        read_columns(columns)
    assert all(repr(name) in str(error.value) for name in columns)


def test_read_rejects_duplicate_text_column(tmp_path):
    rows = [("text", "text", "label"), *((text, text[::-1], label) for text, label in ROWS)]
    with pytest.raises(classmark.DataError, match="two columns are called 'text'"):
        classmark.read(write_csv(tmp_path / "a.csv", rows))


def test_output_column_can_be_requested_as_label(read_columns):
    assert read_columns({"text": TEXTS, "predicted": LABELS}, label="predicted")[1] == LABELS


def test_non_categorical_subject_is_not_selected_as_label(read_columns):
    assert read_columns({"subject": range(9), "body": TEXTS, "Team": LABELS})[1] == LABELS


@pytest.mark.parametrize(
    "columns",
    [
        {"ticket": range(9), "date": ["Monday", "Tuesday", "Friday"] * 3},
        {"createdAt": [1, 2, 3] * 3},
        {"id": range(9)},
        {"comment": ["check", "fine", "check"] * 3},
        *(
            {"received": [template.format(day) for day in (11, 12, 13)] * 3}
            for template in (
                "2024-01-{}", "{}.01.2024", "1/{}/24", "{} Jan 2024", "March {}, 2024", "20{}",
                "202401{}", "2024-01-{}T10:00:00Z", "{}/Jan/24 9:15 AM", "2024年1月{}日",
                "453{}",
            )
        ),
    ],
)  # fmt: skip
def test_table_without_labels_is_rejected_with_hint(read_columns, columns):
    with pytest.raises(classmark.DataError, match=r"no labels found.*train --classes"):
        read_columns({**columns, "message": TEXTS})


def test_status_of_an_earlier_round_is_not_the_label(read_columns):
    results = {"predicted": LABELS, "status": ["ok", "ok", "unsure"] * 3}
    second_round = {f"classmark_{name}": cells for name, cells in results.items()}
    with pytest.raises(classmark.DataError, match="no labels found"):
        read_columns({"message": TEXTS, **results, **second_round})


def test_blank_label_column_is_rejected_with_hint(cli, tmp_path):
    write_csv(tmp_path / "a.csv", [("text", "label"), *((text, "") for text in TEXTS)])
    assert "no labels found in 'label'" in cli("train", "a.csv", "-o", "m", exit_code=1).stderr


@pytest.mark.parametrize("labels", [LABELS, ["1.1", "1.2", "2.1"] * 3, ["May be", "No", "No"] * 3])
def test_date_column_does_not_make_label_ambiguous(read_columns, labels):
    columns = {"opened": ["2024-01-01", "2024-01-02", "2024-01-03"] * 3, "team": labels}
    assert read_columns({**columns, "message": TEXTS})[1] == labels


def test_repetitive_subject_lines_are_text(read_columns):
    subjects = ["Help", "Question"] * 10 + [f"My order number {i} is late" for i in range(7)]
    texts, labels = read_columns(
        {"Subject": subjects, "Description": TEXTS * 3, "Desk": LABELS * 3}
    )
    assert (texts.columns, labels) == (["Subject", "Description"], LABELS * 3)


def test_subject_line_is_not_label_of_two_column_table(read_columns):
    with pytest.raises(classmark.DataError, match="no labels found"):
        read_columns({"subject": TEXTS, "description": TEXTS[::-1]})


def test_categorical_subject_is_label_unless_table_has_queue(read_columns):
    columns = {"subject": LABELS, "body": TEXTS, "language": ["en", "en", "fr"] * 3}
    assert read_columns(columns)[1] == LABELS
    with pytest.raises(classmark.DataError, match="any of 'subject', 'Queue'"):
        read_columns({**columns, "Queue": ["a", "b", "b"] * 3})


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Title", "Publication Title", "Abstract Note"], ["Title", "Abstract Note"]),
        (["Description", "Subject"], ["Subject", "Description"]),
        (["feedback", "Subject"], ["Subject", "feedback"]),
        (["abstract", "comment", "Notes"], ["abstract"]),
        (["comment"], ["comment"]),
    ],
)
def test_text_columns_of_exports(read_columns, names, expected):
    columns = {name: [f"{name}: {text}" for text in TEXTS] for name in names}
    assert read_columns({**columns, "Category": LABELS})[0].columns == expected


def test_note_is_text_only_if_named(read_columns):
    columns = {"feedback": TEXTS, "comment": ["clearly about food"] + [""] * 8, "label": LABELS}
    assert read_columns(columns)[0].columns == ["feedback"]
    assert read_columns(columns, text=["feedback", "comment"])[0].columns == ["feedback", "comment"]
    with pytest.raises(classmark.DataError, match="--text"):
        read_columns({**columns, "comment": TEXTS[::-1]})


@pytest.mark.parametrize(
    ("trained_names", "names", "expected"),
    [
        (["title", "abstract"], ["Abstract", "Article Title"], ["Article Title", "Abstract"]),
        (["description"], ["message", "notes"], ["message"]),
        (["title", "abstract"], ["text"], ["text"]),
        (["text"], ["title", "abstract"], ["title", "abstract"]),
        (["title"], ["headline", "body"], ["headline"]),
        (["text"], ["comment"], ["comment"]),
        (["abstract", "comment"], ["abstract", "comment"], ["abstract", "comment"]),
        (["abstract", "comment"], ["abstract"], ["abstract"]),
        (["title", "abstract"], ["title"], None),
        (["title", "abstract"], ["headline"], None),
        (["abstract"], ["title"], None),
    ],
)
def test_trained_columns_match_equivalent_columns(trained_names, names, expected):
    table = Table(pl.DataFrame({name: [f"{name}: {x}" for x in TEXTS] for name in names}), "a.csv")
    options = ColumnOptions(trained_text=tuple(trained_names))
    if expected:
        assert select_text_columns(table, options) == expected
    else:
        with pytest.raises(classmark.DataError, match="there is no column"):
            select_text_columns(table, options)


def test_predict_and_evaluate_report_matched_columns(cli, model_file, tmp_path):
    write_csv(tmp_path / "new.csv", [("message", "Category"), *ROWS])
    result = cli("predict", model_file, "new.csv")
    assert result.table["predicted"].to_list() == LABELS
    evaluation = cli("evaluate", model_file, "new.csv", "--json")
    assert json.loads(evaluation.stdout)["metrics"]["accuracy"] == 1
    for stderr in result.stderr, evaluation.stderr:
        assert "matched 'message' to the model's text columns 'text'" in stderr


def test_nested_columns_are_inferred_and_not_output(cli, model_file, tmp_path):
    records = [
        {"id": 1, "data": {"text": text, "category": label}, "replies": [{"text": "thank you"}]}
        for text, label in ROWS
    ]
    (tmp_path / "a.json").write_text(json.dumps(records))
    texts, labels = classmark.read(tmp_path / "a.json")
    assert (texts.to_dict(as_series=False), labels) == ({"data.text": TEXTS}, LABELS)
    result = cli("predict", model_file, "a.json").table
    assert result.columns == ["id", "data", "replies", "predicted", "confidence", "status"]
    assert result["predicted"].to_list() == LABELS


def test_year_is_label_only_if_named(read_columns):
    columns = {"text": TEXTS, "year": ["2019", "2020", "2021"] * 3}
    with pytest.raises(classmark.DataError, match="If 'year' is the label, add --label year"):
        read_columns(columns)
    assert read_columns(columns, label="year")[1] == columns["year"]


def test_note_column_of_numbers_is_label(read_columns):
    texts, labels = read_columns({"Kommentar": TEXTS, "Note": [1, 2, 3] * 3})
    assert (texts.columns, labels) == (["Kommentar"], ["1", "2", "3"] * 3)


def test_comment_is_body_of_subject_line(read_columns):
    columns = {"comment": TEXTS, "subject": TEXTS[::-1], "label": LABELS}
    assert read_columns(columns)[0].columns == ["subject", "comment"]


def test_constant_column_does_not_make_text_ambiguous(read_columns):
    columns = {"Status": ["IP Address"] * 9, "Q1": TEXTS, "label": LABELS}
    assert read_columns(columns)[0].columns == ["Q1"]


def test_shallowest_nested_text_columns_are_inferred(tmp_path):
    fields = {"summary": "A report", "issuetype": {"description": "A problem in the product."}}
    records = [{"fields": fields | {"description": x, "labels": [y]}} for x, y in ROWS]
    (tmp_path / "a.json").write_text(json.dumps(records))
    texts, labels = classmark.read(tmp_path / "a.json")
    assert texts.columns == ["fields.summary", "fields.description"]
    assert labels == [[label] for label in LABELS]
