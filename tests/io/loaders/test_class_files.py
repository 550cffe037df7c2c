import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from classmark import DataError
from classmark.core.data.label_index import ClassEntry
from classmark.core.data.targets import MAX_CLASSES, Targets
from classmark.io.loaders.class_files import read_classes

DESCRIPTIONS = {"Sports": "Games, teams and scores", "Économie": "", "Signs, symptoms": "Pain"}
EXPECTED = tuple(ClassEntry(label, "", text) for label, text in DESCRIPTIONS.items())
BARE = tuple(map(ClassEntry, DESCRIPTIONS))
COLUMNS = {"label": list(DESCRIPTIONS), "description": list(DESCRIPTIONS.values())}


def read_content(tmp_path, name, content, encoding="utf-8"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return read_classes(tmp_path / name).entries


def test_python_objects_give_the_same_classes():
    for source in DESCRIPTIONS, pl.DataFrame(COLUMNS), pd.DataFrame(COLUMNS):
        assert read_classes(source).entries == EXPECTED
    for source in DESCRIPTIONS.keys(), np.array(COLUMNS["label"]), pl.Series(COLUMNS["label"]):
        assert read_classes(source).entries == BARE


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "ndjson"])
def test_a_table_is_read_in_any_format(tmp_path, suffix):
    frame = pl.DataFrame(COLUMNS).with_columns(size=3)
    getattr(frame, f"write_{suffix.replace('xlsx', 'excel')}")(path := tmp_path / f"c.{suffix}")
    assert read_classes(str(path)).entries == EXPECTED


@pytest.mark.parametrize("name", ["classes.csv", "classes.txt"])
@pytest.mark.parametrize("header", ["Label;Description", "CATEGORY ;definition", "name;keywords"])
def test_a_table_may_have_other_spellings(tmp_path, name, header):
    rows = "".join(f" {label} ;{text}\r\n;\r\n" for label, text in DESCRIPTIONS.items())
    assert read_content(tmp_path, name, f"{header}\r\n{rows}", "utf-16") == EXPECTED


@pytest.mark.parametrize("name", ["classes.csv", "classes.txt"])
@pytest.mark.parametrize("header", ["", "label\n", "Categories\n"])
def test_a_list_has_one_class_per_line(tmp_path, name, header):
    assert read_content(tmp_path, name, header + "\n\n".join(DESCRIPTIONS)) == BARE


def test_a_list_may_start_with_a_comma_in_a_name(tmp_path):
    entries = read_content(tmp_path, "classes.txt", "Signs, symptoms\nSports\n")
    assert [entry.label for entry in entries] == ["Signs, symptoms", "Sports"]


def test_a_line_may_have_a_description(tmp_path):
    lines = "Sports: Games, teams and scores\nÉconomie\nSigns, symptoms\tPain\n"
    assert read_content(tmp_path, "classes.txt", lines) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "# Mine\n- Sports - Games, teams and scores\n- Économie\n- Signs, symptoms – Pain",
        "1. Sports：Games, teams and scores\n2. Économie\n3) Signs, symptoms: Pain",
        "Sports:\n  Games, teams and scores\nÉconomie\nSigns, symptoms:\n  Pain",
    ],
)
def test_a_typed_list_may_have_markers(tmp_path, content):
    assert read_content(tmp_path, "classes.txt", content) == EXPECTED


def test_a_single_column_keeps_its_cells_whole(tmp_path):
    entries = read_content(tmp_path, "classes.csv", 'Mine\nlabel\n"Two\nlines"\nCard: lost\n')
    assert entries == (ClassEntry("Two\nlines"), ClassEntry("Card: lost"))


def test_a_shared_prefix_is_part_of_the_labels(tmp_path):
    entries = read_content(tmp_path, "classes.txt", "Card: lost\nCard: expired\nRefund\n")
    assert entries == tuple(map(ClassEntry, ["Card: lost", "Card: expired", "Refund"]))


def test_json_may_be_a_list_or_an_object(tmp_path):
    assert read_content(tmp_path, "classes.json", json.dumps(DESCRIPTIONS)) == EXPECTED
    assert read_content(tmp_path, "classes.json", json.dumps(list(DESCRIPTIONS))) == BARE


def test_a_name_stands_for_a_code(tmp_path):
    (entry,) = read_content(tmp_path, "c.csv", "code,name,description\n007,Spy films,With gadgets")
    assert (entry.label, entry.phrase) == ("007", "Spy films: With gadgets")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label\nSports\nsports \n", "lists the class 'sports' twice"),
        ("label,description\nSports,Games\n,Money\n", "row 3 has no 'label'"),
        ("Sports,Games\nBusiness,Money\n", "needs a header with the column 'label'"),
        ("label,description\n", "lists no classes"),
        ("label\n" + "\n".join(f"c{n}" for n in range(MAX_CLASSES + 1)), "exceeds the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read_content(tmp_path, "classes.csv", content)


@pytest.mark.parametrize("source", ["Sports,Business", [], ["a", None], [["a"]], {"a": 1}, 3])
def test_a_bad_argument_is_refused(source):
    with pytest.raises(DataError):
        read_classes(source)


def test_a_class_matches_a_label_of_another_type_or_case():
    targets = Targets.from_labels(["sports", None, "Other"])
    targets = targets.add_classes(read_classes({"Sports": "Games", "Arts": "Music"}))
    assert targets.classes.tolist() == ["Arts", "Other", "sports"]
    assert [entry.description for entry in targets.label_index] == ["Music", "", "Games"]
    assert targets.matrix.tolist() == [[0, 0, 1], [0, 0, 0], [0, 1, 0]]
    numbers = Targets.from_labels(np.array([2, 1])).add_classes(read_classes({"1": "A", "2": "B"}))
    assert numbers.label_index.entries == (ClassEntry(1, "", "A"), ClassEntry(2, "", "B"))
