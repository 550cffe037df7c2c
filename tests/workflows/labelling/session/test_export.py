import re
import uuid
from contextlib import closing, contextmanager

import openpyxl
import polars as pl
import pytest
from support.samples import write_csv
from support.servers import wait_until

import classmark
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.workflows.labelling.project.actions import EditClass, LabelRows
from classmark.workflows.labelling.project.input import compute_text_key
from classmark.workflows.labelling.project.project import open_project
from classmark.workflows.labelling.project.settings import ProjectSettings
from classmark.workflows.labelling.session.export import export_labels
from classmark.workflows.labelling.session.session import LabellingSession

pytestmark = pytest.mark.usefixtures("english_encoder")

TEXTS = [
    "The team won the football match",
    "Shares fell on the stock market",
    "The striker scored a late goal",
    "The bank raised its interest rate",
    "The tennis final went to five sets",
    "Company profits doubled this quarter",
]


@contextmanager
def open_session(path, **settings):
    project = open_project([path], settings=ProjectSettings(**settings))
    with closing(LabellingSession(project, threads=1)) as session:
        yield session


def label_texts(session, labels_by_index):
    for index, labels in labels_by_index.items():
        key = compute_text_key(TEXTS[index])
        expected_labels = {key: session.project.state.get_row(key).labels}
        session.commit_action(uuid.uuid4().hex, LabelRows(expected_labels, labels, labels or ()))


def export_project(session):
    exporter = session.exporter
    exporter.start(exporter.default_suffix)
    wait_until(lambda: exporter.status.stage in ("done", "failed"), 120)
    assert exporter.status.error is None
    assert exporter.describe_status()["fraction"] > 0.8
    return exporter.status.files["sorted"]


def test_the_export_embeds_no_text_again(tmp_path, monkeypatch):
    encoded_texts, encode_batch = [], OnnxEncoder.encode_batch
    monkeypatch.setattr(
        OnnxEncoder,
        "encode_batch",
        lambda self, texts, threads: encoded_texts.extend(texts) or encode_batch(self, texts, 1),
    )
    write_csv(path := tmp_path / "in.csv", [("text",), *zip(TEXTS)])
    with open_session(path) as session:
        label_texts(session, {0: ["sport"], 1: ["money"]})
        export_project(session)
    assert [encoded_texts.count(text) for text in TEXTS] == [1] * len(TEXTS)


def test_labels_follow_their_texts_and_training_reads_only_those(tmp_path):
    rows = [(str(index), text) for index, text in enumerate([*TEXTS, TEXTS[0], ""])]
    write_csv(path := tmp_path / "in.csv", [("id", "text"), *rows])
    with open_session(path) as session:
        label_texts(session, {0: ["sport"], 1: ["=money"], 2: ["sport"]})
        write_csv(path, [("id", "text"), *rows[::-1]])  # sorted while the page is open
        output = export_project(session)
        model = classmark.load(session.exporter.status.files["model"])
        (labels_path := tmp_path / "labels.csv").write_bytes(export_labels(session.project))
    frame = pl.read_csv(output)
    assert frame.columns == ["id", "text", "label", "predicted", "confidence", "status"]
    assert classmark.read(output)[1][::-1] == [
        "sport",
        "=money",
        "sport",
        *[None] * 3,
        "sport",
        None,
    ]
    assert frame.filter(id=4)["predicted"].item() == model.predict([TEXTS[4]])[0] == "sport"
    texts, labels = classmark.read(labels_path)
    assert (texts["text"].to_list(), labels) == (TEXTS[:3], ["sport", "=money", "sport"])


def test_workbook_keeps_its_sheets_and_the_type_of_its_label_column(tmp_path):
    workbook = openpyxl.Workbook()
    markers = [None, None, 1, 0, None, None]
    rows = zip(TEXTS, [1, 0, 1, 0, 0, None], markers, strict=True)
    for row in [("text", "label", "classmark_filled"), *rows]:
        workbook.active.append(row)
    workbook.create_sheet("Notes")
    workbook.save(path := tmp_path / "in.xlsx")
    with open_session(path) as session:
        label_texts(session, {2: ["1"], 4: None, 5: ["0"]})  # the first confirms a prediction
        output = export_project(session)
    result = openpyxl.load_workbook(output)
    assert result.sheetnames == ["Sheet", "Notes"]
    assert [cell.value for cell in result.active["B"][1:]] == [1, 0, 1, 0, None, 0]
    assert classmark.read(output)[1] == ["1", "0", "1", None, None, "0"]


def test_multi_label_lists_are_renamed_and_may_be_empty(tmp_path):
    labels = [["sport"], ["money", "news"], None, None, None, None]
    pl.DataFrame({"text": TEXTS, "label": labels}).write_parquet(path := tmp_path / "in.parquet")
    with open_session(path) as session:
        label_texts(session, {2: [], 4: ["sport", "news"]})
        session.commit_action("rename", EditClass("money", "finance"))
        output = export_project(session)
    expected_labels = [["sport"], ["finance", "news"], [], None, ["sport", "news"], None]
    assert classmark.read(output)[1] == expected_labels


def test_ris_has_the_decisions_in_its_label_field_and_keywords(tmp_path):
    records = (f"TY  - JOUR\nTI  - {text}\nER  - \n\n" for text in TEXTS)
    (path := tmp_path / "in.ris").write_text("".join(records))
    with open_session(path, find="sport") as session:
        label_texts(session, {0: ["sport"], 1: ["not sport"]})
        output = export_project(session)
    texts, labels = classmark.read(output, features="keywords", text="title")
    assert labels == ["sport", "not sport", *[None] * 4]
    assert texts["keywords"][1] == "not sport; classmark:labelled"


@pytest.mark.parametrize("is_directory", [False, True])
def test_plain_text_input_gives_a_row_for_each_text(tmp_path, is_directory):
    if is_directory:
        (path := tmp_path / "documents").mkdir()
        for index, text in enumerate(TEXTS):
            (path / f"{index}.txt").write_text(text)
    else:
        (path := tmp_path / "in.txt").write_text("\n".join(TEXTS))
    with open_session(path) as session:
        label_texts(session, {0: ["sport"], 3: ["money"]})
        output = export_project(session)
    assert pl.read_csv(output)["label"].to_list() == ["sport", None, None, "money", None, None]


def test_unused_label_column_stays_and_deleted_rows_are_reported(tmp_path):
    write_csv(path := tmp_path / "in.csv", [("text", "label"), *((x, "urgent") for x in TEXTS)])
    with open_session(path, classes=[("sport", "", ""), ("money", "", "")]) as session:
        label_texts(session, {0: ["sport"], 5: ["money"]})
        write_csv(path, [("text", "label"), *((x, "urgent") for x in TEXTS[:5])])
        frame = pl.read_csv(export_project(session))
        assert session.exporter.status.omitted_count == 1
    assert frame["label"].to_list() == ["urgent"] * 5
    assert frame["classmark_label"].to_list() == ["sport", *[None] * 4]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".ris"])
def test_multi_label_export_is_read_with_no_option(tmp_path, suffix):
    cells = ["sport+news", "money", *[""] * 4]
    write_csv(path := tmp_path / "in.csv", [("title", "label"), *zip(TEXTS, cells, strict=True)])
    with open_session(path, label_separator="+") as session:
        label_texts(session, {2: [], 3: ["money", "Oil, crude"]})
        session.exporter.default_suffix = suffix
        output = export_project(session)
        (labels_path := tmp_path / "labels.csv").write_bytes(export_labels(session.project))
    expected_labels = [["sport", "news"], ["money"], [], ["money", "Oil, crude"]]
    assert classmark.read(output)[1] == [*expected_labels, None, None]
    assert classmark.read(labels_path)[1] == expected_labels
    if suffix == ".ris":
        assert "KW  - money\nKW  - Oil, crude\n" in output.read_text()


def test_ris_keeps_its_own_label_field_and_marks_predictions(tmp_path):
    records = (f"TY  - JOUR\nTI  - {x}\nLB  - Doe{i}\nER  - \n\n" for i, x in enumerate(TEXTS))
    (path := tmp_path / "in.ris").write_text("".join(records))
    with open_session(path, find="include") as session:
        label_texts(session, {0: ["include"], 1: ["exclude"]})
        output = export_project(session)
    texts, labels = classmark.read(
        output, label="classmark_label", features=["keywords", "LB"], text="title"
    )
    assert labels == ["include", "exclude", *[None] * 4]
    assert texts["LB"].to_list() == [f"Doe{index}" for index in range(6)]
    assert texts["keywords"][0] == "include; classmark:labelled"
    for keywords in texts["keywords"][2:]:
        assert re.fullmatch(r"classmark:predicted:(in|ex)clude; classmark:\w+", keywords)
