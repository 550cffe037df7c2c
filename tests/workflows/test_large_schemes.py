"""Every workflow either works on a scheme with thousands of classes, or refuses it clearly."""

import json

import numpy as np
import polars as pl
import pytest

import classmark
from classmark.core.data import class_limits
from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.data.targets import MAX_CLASSES
from classmark.training.routing import MIN_SHORTLIST_CLASSES
from classmark.workflows.labelling.project.project import open_project

CLASS_COUNT = MAX_DENSE_CLASSES + 100


def spell_number(number):
    return "".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{number:04}")


def generate_rows(class_count, rows_per_class, seed=0):
    """Each text has two filler words and its class's keyword, which is random in 10% of rows."""
    rng = np.random.default_rng(seed)
    extra_classes = rng.integers(class_count, size=class_count * (rows_per_class - 1))
    classes = rng.permutation(np.append(np.arange(class_count), extra_classes))
    is_noise = rng.random(len(classes)) < 0.1
    keywords = np.where(is_noise, class_count + rng.integers(50, size=len(classes)), classes)
    fillers = rng.choice(["of", "the", "on", "and", "in"], (len(classes), 2))
    texts = [f"{a} {spell_number(x)} {b}" for x, (a, b) in zip(keywords, fillers, strict=True)]
    return pl.DataFrame({"text": texts, "label": [f"c{index}" for index in classes]})


@pytest.fixture(scope="module")
def rows():
    return generate_rows(CLASS_COUNT, 4)


@pytest.fixture(scope="module")
def test_rows():
    return generate_rows(CLASS_COUNT, 1, seed=1)[:600]


@pytest.fixture(scope="module")
def model(rows):
    return classmark.Classifier().fit(rows["text"], rows["label"])


@pytest.fixture
def forbid_dense_arrays(monkeypatch):
    monkeypatch.setattr(class_limits, "_MAX_DENSE_CELLS", 10 * CLASS_COUNT)


def test_default_effort_routes_to_the_shortlist_and_meets_the_error_limit(model, test_rows):
    info = model.info()
    assert (info["families"], info["recipe"]["family"]) == (["shortlist"], None)
    results = model.classify(test_rows["text"], top=3)
    is_correct = results["predicted"] == test_rows["label"]
    assert is_correct.mean() == pytest.approx(info["quality"]["accuracy"], abs=0.06)
    assert is_correct.mean() > 0.8
    assert (is_ok := results["status"] == "ok").mean() > 0.5
    assert is_correct.filter(is_ok).mean() > 0.95
    assert results["predicted_1"].equals(results["predicted"])
    probabilities = model.predict_proba(test_rows["text"])
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == results["predicted"].to_list()
    assert (
        np.abs(probabilities.max(axis=1) - results["confidence"].to_numpy()).max()
        <= 1 / CLASS_COUNT
    )


@pytest.mark.usefixtures("forbid_dense_arrays")
@pytest.mark.parametrize("options", [(), ("--multi-label", "|")])
def test_commands_build_no_dense_array(cli, tmp_path, rows, test_rows, options):
    rows.write_csv(tmp_path / "train.csv")
    test_rows.write_csv(tmp_path / "test.csv")
    cli("train", "train.csv", "-o", "m", *options)
    evaluation = json.loads(cli("evaluate", "m", "test.csv", "--json").stdout)
    assert evaluation["metrics"]["accuracy"] > 0.8
    arguments = "--explain", "--top", "2", "--fill", "answer", "--max-error", "0.1"
    cli("predict", "m", "test.csv", "-o", "out.csv", *arguments)
    results = pl.read_csv(tmp_path / "out.csv", infer_schema=False).drop_nulls("answer")
    assert len(results) > 300
    assert (results["answer"] == results["label"]).mean() > 0.9
    keywords = results["text"].str.split(" ").list.get(1)
    assert (results["explanation"].str.split(", ").list.first() == keywords).mean() > 0.9
    error = cli("predict", "m", "test.csv", "-o", "p.csv", "--probabilities", exit_code=2).stderr
    assert "at most 10 rows" in error


@pytest.mark.usefixtures("forbid_dense_arrays")
def test_audit_finds_a_wrong_label(cli, tmp_path, rows):
    wrong_row = pl.DataFrame({"text": [f"{spell_number(7)} {spell_number(7)}"], "label": ["c1234"]})
    pl.concat([wrong_row, rows]).write_csv(tmp_path / "train.csv")
    findings = json.loads(cli("audit", "train.csv", "--json").stdout)["findings"]
    assert 0 in next(x["rows"] for x in findings if x["kind"] == "label_error")


def test_dense_operations_are_refused(model, rows, tmp_path):
    # A labelling project keeps one label for equal texts.
    rows.with_columns(text=pl.col("text") + " " + pl.col("label")).write_csv(tmp_path / "train.csv")
    texts, labels = rows["text"], rows["label"]
    frame, names = rows.with_columns(venue=pl.lit("a")).drop("label"), labels.unique().to_list()
    for operation in (
        lambda: classmark.Classifier(family="ngram").fit(texts, labels),
        lambda: classmark.Classifier(features="venue").fit(frame, labels),
        lambda: classmark.Classifier(settings={"pair_weight": 0.5}).fit(texts, labels),
        lambda: classmark.Classifier("fast", classes=[f"the {x}" for x in names]).fit(texts),
        lambda: classmark.ActiveLearner(texts, classes=names),
        lambda: model.monitor(texts),
        lambda: open_project([tmp_path / "train.csv"]),
    ):
        with pytest.raises(classmark.UsageError, match="at most 2,000 classes, got 2,100"):
            operation()


@pytest.mark.parametrize("row_count", [CLASS_COUNT, MAX_CLASSES + 1])
def test_unique_labels_are_refused(row_count):
    with pytest.raises(classmark.DataError, match="really an ID"):
        classmark.Classifier().fit(["soup"] * row_count, np.arange(row_count))


def test_scheme_below_the_dense_limit_is_routed_by_size_and_can_be_monitored():
    rows = generate_rows(MIN_SHORTLIST_CLASSES, 8)
    model = classmark.Classifier("fast").fit(rows["text"], rows["label"])
    assert model.info()["families"] == ["shortlist"]
    new_rows = generate_rows(MIN_SHORTLIST_CLASSES, 3, seed=1)
    result, accuracy = model.monitor(new_rows["text"]), model.score(*new_rows.get_columns())
    assert not result["drift"]
    assert result["estimated_accuracy"] == pytest.approx(accuracy, abs=0.05)
    assert sum(record["estimate"] for record in result["counts"]) == len(new_rows)
    rows = rows.filter(pl.col("label") != "c0")
    model = classmark.Classifier("fast").fit(rows["text"], rows["label"])
    assert model.info()["families"] == ["ngram"]
