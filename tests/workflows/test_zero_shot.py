"""Training from class names, with few labels or none."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import classmark
from classmark import Classifier, DataError
from classmark.core.data.documents import Documents
from classmark.core.data.result_cache import ResultCache
from classmark.features.encoders.cached_encoder import load_cached_encoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.identifiers import mask_identifiers
from classmark.io.loaders.class_files import read_classes
from classmark.workflows.train import train_on_pool

pytestmark = pytest.mark.usefixtures("english_encoder")


@pytest.fixture(scope="module")
def titles(papers):
    """The demo's titles, which are quick to embed, their labels, and the classes."""
    texts, labels = papers
    return [text.partition("\n")[0] for text in texts], np.array(labels), sorted(set(labels))


@pytest.fixture(scope="module")
def zero_shot_model(titles, english_encoder):
    texts, _, classes = titles
    return Classifier(classes=classes).fit(texts[:240])


@pytest.fixture
def export(cli, tmp_path, titles):
    """Write classes.txt, and return a function that writes export.csv with extra columns."""
    texts, _, classes = titles
    (tmp_path / "classes.txt").write_text("\n".join(classes))
    return lambda **columns: pl.DataFrame({"title": texts, **columns}).write_csv("export.csv")


def train_export(cli, *options, exit_code=0):
    arguments = "export.csv", "--classes", "classes.txt", "-o", "model"
    return cli("train", *arguments, *options, exit_code=exit_code)


def hide_labels(labels, visible_mask):
    return np.where(visible_mask, labels.astype(object), None).tolist()


def test_names_alone_sort_the_pool_and_new_texts(zero_shot_model, titles):
    texts, labels, classes = titles
    assert zero_shot_model.classes_.tolist() == classes
    assert zero_shot_model.score(texts[:240], labels[:240]) > 0.8
    assert zero_shot_model.score(texts[240:], labels[240:]) > 0.75


def test_no_row_is_ok_without_labels(zero_shot_model, titles, tmp_path):
    zero_shot_model.save(tmp_path / "model")
    model = classmark.load(tmp_path / "model")
    assert model.classify(titles[0]).equals(zero_shot_model.classify(titles[0]))
    statuses = model.classify(titles[0], max_error=0.4, recall={"Physics": 0.5})["status"]
    assert "ok" not in statuses.to_list()
    assert model.info()["quality"] is None


def test_a_model_without_labels_counts_classes(zero_shot_model, titles):
    result = zero_shot_model.monitor(titles[0])
    assert result["estimated_accuracy"] is None
    assert not result["drift"]
    assert all(count["low"] <= 50 <= count["high"] for count in result["counts"])


def test_descriptions_stand_in_for_codes(titles):
    texts, labels, classes = titles
    model = Classifier(classes=dict(enumerate(classes))).fit(texts)
    assert model.predict(texts).dtype.kind == "i"
    assert np.mean(np.array(classes)[model.predict(texts)] == labels) > 0.8


def test_labels_overrule_misleading_names(titles):
    texts, labels, classes = titles
    swapped = np.array([classes[classes.index(label) - 1] for label in labels])
    is_visible = np.random.default_rng(0).random(len(texts)) < 0.3
    model = Classifier(classes=classes).fit(texts, hide_labels(swapped, is_visible))
    assert np.mean((model.predict(texts) == swapped)[~is_visible]) > 0.7


def test_a_class_without_labelled_rows_is_still_found(titles):
    texts, labels, classes = titles
    is_visible = (np.random.default_rng(0).random(len(texts)) < 0.15) & (labels != "Physics")
    model = Classifier(classes=classes).fit(texts, hide_labels(labels, is_visible))
    assert np.mean(model.predict(texts)[labels == "Physics"] == "Physics") > 0.5


@pytest.mark.parametrize("label_count", [4, 25])
def test_labels_of_one_class_do_not_erase_the_others(titles, label_count):
    texts, labels, classes = titles
    is_visible = (labels == "Physics") & ((labels == "Physics").cumsum() <= label_count)
    model = Classifier(classes=classes).fit(texts, np.where(is_visible, labels, ""))
    assert model.classes_.tolist() == classes
    assert model.score(texts, labels) > 0.8
    assert model.info()["labels_are_skewed"]
    assert "ok" not in model.classify(texts)["status"].to_list()


def test_a_loaded_model_keeps_its_classes_for_the_next_fit(titles, tmp_path):
    Classifier(classes={"P": "Physics", "M": "Medicine"}).fit(titles[0][:30]).save(tmp_path / "m")
    model = classmark.load(tmp_path / "m").fit(titles[0][:60])
    assert model.predict(["Quantum spin chains", "A clinical drug trial"]).tolist() == ["P", "M"]


def test_new_texts_of_the_same_kind_are_no_drift(titles):
    texts, labels, classes = titles
    model = Classifier(classes=classes).fit(
        texts[:150], hide_labels(labels[:150], np.arange(150) < 60)
    )
    result = model.monitor(texts[150:])
    assert not result["drift"]
    assert result["estimated_accuracy"] == pytest.approx(
        model.score(texts[150:], labels[150:]), abs=0.1
    )


@pytest.mark.parametrize("labels", [None, ["Physics", None], ["Physics", "Physics"]])
def test_two_texts_are_enough(labels):
    texts = ["Quantum spin chains", "Magnetic fields in superconductors"]
    model = Classifier(classes=["Physics", "Cooking"]).fit(texts, labels)
    assert model.predict(["Quantum magnets", "Cooking at home"]).tolist() == [
        "Physics",
        "Cooking",
    ]


def test_identical_texts_are_enough():
    model = Classifier(classes=["Physics", "Cooking"]).fit(["A recipe for soup"] * 30 + [""])
    assert model.predict(["A recipe for soup"]).tolist() == ["Cooking"]


@pytest.mark.parametrize("label_count", [0, 8])
def test_another_family_learns_the_zero_shot_labels(titles, label_count):
    texts, labels, classes = titles
    visible_labels = hide_labels(labels, np.arange(len(texts)) < label_count)
    model = Classifier("fast", classes=classes).fit(texts, visible_labels)
    assert model.info()["families"] == ["ngram"]
    assert model.score(texts, labels) > 0.8
    assert "ok" not in model.classify(texts)["status"].to_list()


def test_a_label_matrix_follows_the_order_of_the_classes(titles):
    texts, labels, classes = titles
    matrix = (labels[:, None] == np.array(classes[::-1])).astype(float)
    hidden = np.where(np.arange(len(texts))[:, None] % 3, np.nan, matrix)
    model = Classifier(classes=classes[::-1]).fit(texts, hidden)
    assert model.classes_.tolist() == classes[::-1]
    assert (model.predict(texts) == matrix).all(axis=1).mean() > 0.7


def test_the_estimator_clones_with_a_frame_of_classes():
    model = clone(Classifier(classes=pl.DataFrame({"label": ["Physics", "Cooking"]})))
    assert "Cooking" in repr(model)


@pytest.mark.parametrize(
    ("classes", "texts", "error", "message"),
    [
        (None, ["a"], DataError, "Expected labels, got None"),
        (["Physics"], ["a"], DataError, "at least 2 classes"),
        ([0, 1], ["a"], DataError, "a name in words"),
        (["Physics", "Cooking"], ["", " "], DataError, "every row is empty"),
        (["Physics", "Cooking"], [], DataError, "every row is empty"),
    ],
)
def test_an_impossible_fit_names_its_cause(classes, texts, error, message):
    with pytest.raises(error, match=message):
        Classifier(classes=classes).fit(texts)


def test_unlabelled_identifiers_do_not_reach_the_model_file(titles, tmp_path):
    texts, _, classes = titles
    for code in "48213977", "90511624":
        Classifier(classes=classes).fit([*texts[:40], f"Refund order {code}"]).save(tmp_path / code)
    assert (tmp_path / "48213977").read_bytes() == (tmp_path / "90511624").read_bytes()


def test_a_pool_is_embedded_once_and_measured_on_its_random_rows(titles, monkeypatch):
    texts, labels, classes = titles
    texts = [f"{text} (case {7919 * index})" for index, text in enumerate(texts, 1)]
    documents = Documents(Documents.from_texts(texts).texts, cache=ResultCache())
    masked = mask_identifiers(documents, 1)
    load_cached_encoder(masked).encode([*masked.texts.to_strings(), *classes], 1)
    encoded_texts, encode_batch = [], OnnxEncoder.encode_batch
    monkeypatch.setattr(
        OnnxEncoder,
        "encode_batch",
        lambda self, batch, threads: encoded_texts.extend(batch) or encode_batch(self, batch, 1),
    )
    indices = np.arange(len(texts))
    visible_labels = hide_labels(labels, indices % 3 == 0)
    model = train_on_pool(documents, visible_labels, read_classes(classes), indices % 12 == 0)
    assert not [text for text in encoded_texts if "(case" in text]
    assert model.training["quality"]["rows"] == 25


def test_the_command_says_that_no_row_is_ok(cli, export, titles):
    export(plan=["Medicine", "Education", "Personal"] * 100, category=["new", "old"] * 150)
    result = train_export(cli, "--report", "report.html")
    assert "0 labelled and 300 unlabelled" in result.stdout
    assert "no answer is marked ok" in result.stdout
    assert "'category' is not used as labels" in result.stderr
    predicted = cli("predict", "model", "export.csv").table["predicted"]
    assert (
        predicted.to_list()
        == Classifier(classes=titles[2]).fit(titles[0]).predict(titles[0]).tolist()
    )


def test_the_command_finds_the_column_that_has_the_classes(cli, export, titles):
    labels = hide_labels(np.char.lower(titles[1]), np.arange(300) % 4 == 0)
    export(channel=["email", "phone"] * 150, mine=["Poetry", *labels[1:]])
    result = train_export(cli, "--json")
    info = json.loads(result.stdout)
    assert (info["label_column"], info["rows"]) == ("mine", 75)
    assert info["classes"] == sorted([*titles[2], "Poetry"])
    assert "not listed: 'Poetry'" in result.stderr


def test_the_command_allows_several_labels_without_any(cli, export):
    export()
    assert json.loads(train_export(cli, "--multi-label", "|", "--json").stdout)["multi_label"]
    assert cli("predict", "model", "export.csv").table["predicted"].is_not_null().mean() > 0.5


def test_the_command_reads_a_directory_without_subdirectories(cli, export, titles, tmp_path):
    (tmp_path / "inbox").mkdir()
    for index, text in enumerate(titles[0][:5]):
        (tmp_path / "inbox" / f"{index}.txt").write_text(text)
    result = cli("train", "inbox", "--classes", "classes.txt", "-o", "model")
    assert "0 labelled and 5 unlabelled" in result.stdout


def test_the_classes_file_is_never_an_output(cli, export, tmp_path):
    export()
    cli("train", "export.csv", "--classes", "classes.txt", "-o", "classes.txt", exit_code=2)
    assert "Physics" in (tmp_path / "classes.txt").read_text()


def test_a_missing_encoder_is_an_error_without_labels(export, offline):
    export()
    arguments = ["train", "export.csv", "--classes", "classes.txt", "-o", "model"]
    command = [sys.executable, "-m", "classmark", *arguments]
    result = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert result.returncode == 1
    assert "could not be downloaded" in result.stderr
    assert "Traceback" not in result.stderr
