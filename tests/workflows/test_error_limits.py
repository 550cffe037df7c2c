import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.samples import generate_noisy_topics

import classmark
from classmark import Classifier

TRAINING_ROWS = 2000


@pytest.fixture(scope="module")
def screening():
    """Texts with 4% of the label `include`."""
    texts, labels = generate_noisy_topics(12_000, 2, 0.45, class_probabilities=[0.96, 0.04])
    return texts, np.array(["exclude", "include"], object)[labels]


@pytest.fixture(scope="module")
def screening_model(screening):
    texts, labels = screening
    return Classifier("fast").fit(texts[:TRAINING_ROWS], labels[:TRAINING_ROWS])


def compute_loss_rate(results, labels):
    is_lost = (results["status"] == "ok") & (results["predicted"] == "exclude")
    return is_lost.to_numpy()[labels == "include"].mean()


def test_rare_class_is_protected_by_default_and_by_recall(screening, screening_model):
    texts, labels = (values[TRAINING_ROWS:] for values in screening)
    default = screening_model.classify(texts)
    strict = screening_model.classify(texts, recall={"INCLUDE": 0.97})
    assert 0.03 < compute_loss_rate(default, labels) < 0.17
    assert compute_loss_rate(strict, labels) < 0.05
    assert 0.2 < (strict["status"] == "ok").mean() < (default["status"] == "ok").mean()
    assert strict.drop("status").equals(default.drop("status"))


@pytest.mark.parametrize("multi_label", [False, True])
def test_limits_at_prediction_time_equal_limits_in_training(multi_label, tmp_path):
    texts, labels = generate_noisy_topics(1500, signal=0.5)
    labels = [[label] for label in labels.tolist()] if multi_label else labels
    limits = {"max_error": 0.02, "recall": {1: 0.99}}
    trained = Classifier("fast", **limits).fit(texts[:1000], labels[:1000])
    model = Classifier("fast").fit(texts[:1000], labels[:1000])
    expected, default = trained.classify(texts[1000:]), model.classify(texts[1000:])
    assert not expected.equals(default)
    assert model.classify(texts[1000:], **limits).equals(expected)
    assert model.classify(texts[1000:]).equals(default)

    model.set_params(**limits).save(tmp_path / "m")
    assert model.classify(texts[1000:]).equals(expected)
    assert model.info() == trained.info()
    assert classmark.load(tmp_path / "m").classify(texts[1000:]).equals(expected)
    assert model.set_params(max_error=0.05, recall=None).classify(texts[1000:]).equals(default)


def test_command_line_options_match_python(cli, screening, screening_model):
    texts, labels = (values[-500:] for values in screening)
    screening_model.save("m")
    pl.DataFrame({"text": texts, "label": labels.tolist()}).write_csv("in.csv")
    options = "--max-error", "0.02", "--recall", "include=0.98"
    table = cli("predict", "m", "in.csv", "--probabilities", *options).table
    expected = screening_model.classify(texts, max_error=0.02, recall={"include": 0.98})
    assert table["status"].equals(expected["status"])
    probabilities = table.select("probability_exclude", "probability_include").cast(float)
    assert np.allclose(probabilities, screening_model.predict_proba(texts))
    result = json.loads(cli("evaluate", "m", "in.csv", "--json", *options).stdout)
    assert result["classes"][1]["loss_rate"] == compute_loss_rate(expected, labels)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--recall=Fod=0.9", "'Fod', which is not a class"),
        ("--recall=Food=95", "between 0 and 1"),
        ("--recall=Food", "include=0.95"),
        ("--max-error=5", "between 0 and 1"),
    ],
)
def test_invalid_limit_is_rejected(cli, model_file, option, message):
    assert message in cli("predict", model_file, "-s", "soup", option, exit_code=2).stderr
    assert message in cli("train", "samples.csv", "-o", "m", option, exit_code=2).stderr


def test_released_model_accepts_limits():
    model = classmark.load(Path(__file__).parents[1] / "saved_models/format-2-cascade.classmark")
    texts, _ = generate_noisy_topics(500, signal=0.5)
    for max_error, floor in ((0.01, 0.99), (None, 0.9), (0.2, 0.8)):
        confidence = model.classify(texts, max_error=max_error).filter(status="ok")["confidence"]
        assert floor <= confidence.min() < floor + 0.02


def train_on_subset(texts, labels, rows):
    partial_labels = np.full(len(texts), None)
    partial_labels[rows] = labels[rows]
    return Classifier("fast").fit(texts, partial_labels)


def test_random_labelled_rows_keep_their_accuracy_estimate():
    for seed in range(5):
        texts, labels = generate_noisy_topics(1500, signal=0.6, seed=seed)
        quality = train_on_subset(texts, labels, np.arange(400)).info()["quality"]
        assert quality["selection_bias"] == "none" and quality["accuracy"] > 0.8


def test_least_confident_labelled_rows_make_accuracy_unknown():
    texts, labels = generate_noisy_topics(3000, signal=0.6)
    confidence = train_on_subset(texts, labels, np.arange(300)).classify(texts)["confidence"]
    model = train_on_subset(texts, labels, np.union1d(np.arange(300), confidence.arg_sort()[:300]))
    assert model.info()["quality"]["accuracy"] is None
    assert model.classify(texts).filter(status="ok")["confidence"].min() >= 0.95


def test_missing_classes_withhold_ok(cli):
    texts, labels = generate_noisy_topics(2000, classes=10, signal=0.8)
    cells = [f"c{label}" if label < 2 and row % 2 else None for row, label in enumerate(labels)]
    pl.DataFrame({"text": texts, "label": cells}).write_csv("in.csv")
    stdout = cli("train", "in.csv", "-o", "m", "--effort", "fast", "--report", "r.html").stdout
    assert "Quality:  unknown" in stdout and "at random" in stdout
    assert "accuracy of this model is unknown" in Path("r.html").read_text("utf-8")
    assert "ok" not in cli("predict", "m", "in.csv", "--max-error", "0.2").table["status"]


def test_unchecked_predictions_never_measure_accuracy(cli, fast_model, papers):
    pl.DataFrame({"text": papers[0]}).hstack(fast_model.classify(papers[0])).write_csv("out.csv")
    arguments = "out.csv", "--label", "predicted"
    stdout = cli("train", *arguments, "-o", "m", "--effort", "fast").stdout
    assert "own predictions" in stdout and "accuracy" not in stdout
    assert "ok" not in classmark.load("m").classify(papers[0])["status"]
    for command in (("evaluate", "m"), ("compare",), ("audit",)):
        assert "is not accuracy" in cli(*command, *arguments, exit_code=1).stderr
