"""Training and predicting with levels, paths and named classes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.servers import run_server

import classmark
from classmark.core.data.documents import Documents
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions

TOPS, CHILDREN = ("Physics", "Biology", "Law"), ("Theory", "Other")
PATHS = [f"{top} > {child}" for top in TOPS for child in CHILDREN]


def generate_rows(row_count, seed=0):
    """Most texts reveal their top level, and only half of those reveal the level below."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(row_count):
        top, child, level_count = (
            rng.choice(TOPS),
            rng.choice(CHILDREN),
            rng.choice([0, 1, 1, 2, 2]),
        )
        words = [top.lower(), (top + child).lower()][:level_count]
        filler = ("".join(rng.choice(list("abcdefg"), 2)) + "x" for _ in range(5))
        rows.append((" ".join([*words, *filler]), str(top), str(child)))
    return pl.DataFrame(rows, ["text", "area", "topic"], orient="row")


def join_levels(rows):
    return rows["area"] + " > " + rows["topic"]


@pytest.fixture(scope="module")
def level_model():
    return classmark.Classifier("fast", levels=["area", "topic"]).fit(generate_rows(1200))


@pytest.mark.parametrize("family", ["ngram", "shortlist"])
def test_ok_path_backs_off_within_the_error_limit(family):
    level_model = classmark.Classifier(family=family, levels=["area", "topic"])
    level_model.fit(generate_rows(1200))
    rows = generate_rows(1000, seed=1)
    results = level_model.classify(rows).with_columns(truth=join_levels(rows))
    assert level_model.classes_.tolist() == sorted(PATHS)
    assert results["predicted_path"].equals(results["predicted"])
    assert (results["ok_path"] == results["predicted"]).equals(results["status"] == "ok")
    answered = results.filter(pl.col("ok_path") != "")
    assert answered["predicted"].str.starts_with(answered["ok_path"]).all()
    assert answered["truth"].str.starts_with(answered["ok_path"]).mean() >= 0.95
    assert (answered["status"] == "unsure").sum() > 0.2 * len(results)
    assert (
        level_model.score(rows["text"], rows) == (results["truth"] == results["predicted"]).mean()
    )


def test_sibling_evidence_lowers_the_log_loss(level_model):
    rows, model = generate_rows(1000, seed=1), level_model.model_
    documents = Documents.from_texts(rows["text"].to_list())
    y_true = model.classes == join_levels(rows).to_numpy()[:, None]
    shared, flat = (
        -np.log(variant.predict(documents).probabilities[y_true]).mean()
        for variant in (model, replace(model, path_weights=()))
    )
    assert shared < flat - 0.01


def test_ok_path_follows_the_limits_of_the_call(level_model):
    rows = generate_rows(300, seed=2)
    counts = [
        (level_model.classify(rows, max_error=x)["ok_path"] != "").sum() for x in (1e-4, 0.05, 0.4)
    ]
    assert 0 == counts[0] < counts[1] < counts[2]
    rows = generate_rows(3000, seed=2).filter(area="Law", topic="Other")
    lost_fractions = [
        level_model.classify(rows, max_error=0.4, recall=recall)["ok_path"]
        .str.contains("Phys|Bio")
        .mean()
        for recall in ({"Law > Other": 0.5}, {"Law > Other": 0.98})
    ]
    assert lost_fractions[1] <= 0.02 < lost_fractions[0]


def test_out_of_scope_and_empty_rows_have_no_ok_path(level_model):
    results = level_model.classify(["量子力学と光の研究", ""], max_error=0.4)
    assert results["status"].to_list() == ["out_of_scope", "empty"]
    assert results["ok_path"].to_list() == ["", None]


def test_a_saved_model_keeps_its_hierarchy(level_model, tmp_path):
    level_model.save(tmp_path / "m")
    loaded, rows = classmark.load(tmp_path / "m"), generate_rows(100, seed=3)
    assert loaded.classify(rows).equals(level_model.classify(rows))
    assert (loaded.levels, loaded.classes) == (["area", "topic"], None)


def test_paths_in_one_cell_equal_level_columns(level_model):
    rows = generate_rows(1200)
    model = classmark.Classifier("fast").fit(rows["text"], join_levels(rows))
    assert model.classify(rows["text"]).equals(level_model.classify(rows))


def test_a_comparison_in_a_label_is_not_a_path():
    model = classmark.Classifier("fast").fit(["old", "young"] * 2, ["age > 65", "other"] * 2)
    assert model.classify(["old"]).columns == ["predicted", "confidence", "status"]


def test_levels_keep_partial_rows_and_merge_spellings(tmp_path):
    (path := tmp_path / "d.csv").write_text("text,a,b\nt,Law,X\nt,law ,Y\nt,Law,\nt,,\nt,Art,X\n")
    labels = classmark.read(path, levels=["a", "b"])[1]
    assert labels == ["Law > X", "Law > Y", "Law", None, "Art > X"]
    path.write_text("text,a,b\nt,Law|Art,X|Y\nt,Law,X|Y\n")
    labels = classmark.read(path, levels=["a", "b"], multi_label="|")[1]
    assert labels == [["Law > X", "Art > Y"], ["Law > X", "Law > Y"]]
    path.write_text("text,a,b\nt,Law,X\nt,,Y\n")
    with pytest.raises(classmark.DataError, match="row 3: the level 'a' is blank"):
        classmark.read(path, levels=["a", "b"])
    with pytest.raises(classmark.UsageError, match="cannot be used with --label"):
        classmark.read(path, levels=["a"], label="b")


def test_several_labels_back_off_one_by_one():
    first, second = generate_rows(800), generate_rows(800, seed=1)
    labels = [list(pair) for pair in zip(join_levels(first), join_levels(second), strict=True)]
    model = classmark.Classifier("fast").fit(first["text"] + " " + second["text"], labels)
    row = model.classify(["physics physicstheory law abx cdx efx gax bbx"]).row(0, named=True)
    assert row["predicted_path"] == row["predicted"]
    assert row["ok_path"][0] == "Physics > Theory"
    assert all(any(x.startswith(path) for x in row["predicted"]) for path in row["ok_path"])


def test_named_classes_survive_the_workbook_round_trip(cli, tmp_path):
    classes = [(str(n), top, None) for n, top in enumerate(TOPS, 1)]
    classes += [(f"{n}.{m}", x, str(n)) for n in (1, 2, 3) for m, x in enumerate(CHILDREN, 1)]
    pl.DataFrame(classes, ["label", "name", "parent"], orient="row").write_csv(tmp_path / "c.csv")
    rows = generate_rows(400)
    rows.write_excel(tmp_path / "d.xlsx")
    options = ["--classes", "c.csv", "--level", "area", "--level", "topic", "--effort", "fast"]
    cli("train", "d.xlsx", *options, "-o", "m")
    cli("predict", "m", "d.xlsx", "--top", "1", "--fill", "label", "-o", "1.xlsx")
    cli("predict", "m", "1.xlsx", "-o", "2.xlsx")
    results = read_table(tmp_path / "2.xlsx", ReadOptions()).frame
    assert results["label"].equals(join_levels(rows))
    assert results["classmark_ok_path"].equals(results["ok_path"])
    names = {label: name for label, name, _ in classes}
    for row in results.iter_rows(named=True):
        assert row["predicted_name"] == row["predicted_name_1"] == names[row["predicted"]]
        assert row["predicted_path"] == f"{row['predicted'][0]} > {row['predicted']}"
    metrics = json.loads(cli("evaluate", "m", "2.xlsx", "--json").stdout)["metrics"]
    paths = [f"{names[x[0]]} > {names[x]}" for x in results["predicted"]]
    assert metrics["accuracy"] == pytest.approx((join_levels(rows) == pl.Series(paths)).mean())
    results.drop("area", "topic", "label", "status").write_csv(tmp_path / "output.csv")
    assert "no labels found" in cli("train", "output.csv", "-o", "n", exit_code=1).stderr


def test_numeric_labels_keep_the_parents_of_a_classes_file():
    classes = pl.DataFrame({"label": ["1", "2", "3", "4"], "parent": [None, "1", "2", "2"]})
    model = classmark.Classifier("fast", classes=classes)
    model.fit(["red", "green", "blue"] * 3, [2, 3, 4] * 3)
    assert model.classify(["red", "blue"])["predicted_path"].to_list() == ["1 > 2", "1 > 2 > 4"]


def test_http_returns_names_and_paths():
    path = Path(__file__).parents[1] / "saved_models/format-4-hierarchy.classmark"
    texts = [row["text"] for row in json.loads(path.with_suffix(".json").read_text())]
    expected = classmark.load(path).classify(texts, max_error=0.1)
    with run_server("serve", path) as server, server.create_client() as client:
        response = client.post("/v1/predict", json={"texts": texts, "max_error": 0.1})
    assert response.json()["predictions"] == expected.to_dicts()
    assert {"a", "a > 0"} <= set(expected["ok_path"])
