"""Drift, estimated accuracy and class counts of unlabelled input."""

import json
from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.samples import LABELS, TEXTS, generate_noisy_topics, run_python, write_csv

import classmark
from classmark.workflows.batch import chunking
from classmark.workflows.monitoring import monitor
from classmark.workflows.monitoring.new_words import split_words
from classmark.workflows.monitoring.vocabulary import read_vocabulary

SAVED_MODELS = Path(__file__).parents[2] / "saved_models"
MANUSCRIPTS = Path(classmark.__file__).parent / "demo" / "manuscripts"
SHIFTED_SHARES = [0.6, 0.2, 0.2]


@pytest.fixture(scope="module")
def model():
    return classmark.Classifier("fast").fit(*generate_noisy_topics(3000, signal=0.35))


@pytest.fixture
def model_path(model, tmp_path):
    model.save(path := tmp_path / "m.classmark")
    return path


def generate_rows(row_count, seed=1, shares=None):
    return generate_noisy_topics(row_count, signal=0.35, seed=seed, class_probabilities=shares)


def generate_foreign_texts(row_count):
    words = np.random.default_rng(0).choice(list("qrstuvwxyz"), (row_count, 7))
    return [f"zyzzyx {''.join(word)} 2024" for word in words]


def write_texts(texts, **columns):
    pl.DataFrame({"text": texts, **columns}).write_csv("a.csv")
    return "a.csv"


def get_field(result, key):
    return np.array([record[key] for record in result["counts"]])


@pytest.mark.parametrize("row_count", [500, 30_000])
def test_like_rows_raise_no_alarm(model, row_count):
    texts, labels = generate_rows(row_count)
    result = model.monitor(texts)
    assert (result["rows"], result["drift"], result["class_shift"]) == (row_count, False, False)
    assert result["new_words"] == []
    assert result["estimated_accuracy"] == pytest.approx(model.score(texts, labels), abs=0.04)
    assert get_field(result, "estimate").sum() == row_count


def test_foreign_rows_are_found_and_left_out_of_counts_and_accuracy(model):
    texts, labels = generate_rows(400)
    result = model.monitor(texts + generate_foreign_texts(100))
    assert (result["drift"], result["class_shift"]) == (True, False)
    assert result["new_words"] == [{"word": "zyzzyx", "share": 0.2}]
    assert {example["index"] >= 400 for example in result["examples"]} == {True}
    assert result["foreign_rows"] == pytest.approx(100, abs=15)
    assert get_field(result, "estimate") == pytest.approx(np.bincount(labels), abs=25)
    assert result["estimated_accuracy"] == pytest.approx(0.8 * model.score(texts, labels), abs=0.04)


@pytest.mark.parametrize("sample_rows", [100_000, 1000])
def test_class_shift_is_not_drift_and_counts_are_corrected(model, monkeypatch, sample_rows):
    monkeypatch.setattr(monitor, "_MAX_SAMPLE_ROWS", sample_rows)
    texts, labels = generate_rows(8000, shares=SHIFTED_SHARES)
    result, true_counts = model.monitor(texts), np.bincount(labels)
    assert (result["drift"], result["class_shift"]) == (False, True)
    assert get_field(result, "predicted").tolist() == np.bincount(model.predict(texts)).tolist()
    error, naive_error = (
        np.abs(get_field(result, key) - true_counts).sum() for key in ("estimate", "predicted")
    )
    assert error < naive_error / 2
    assert (get_field(result, "low") <= true_counts).all()
    assert (true_counts <= get_field(result, "high")).all()
    assert (get_field(result, "high") - get_field(result, "low")).max() < 0.12 * len(texts)


def test_several_labels_a_row_are_counted_even_if_a_name_contains_the_separator():
    def generate_label_sets(row_count, seed, shares=None):
        (first, x), (second, y) = (generate_rows(row_count, seed + i, shares) for i in (0, 1))
        texts = [f"{a} {b}" for a, b in zip(first, second, strict=True)]
        return texts, [{["a|b", "c", "d"][k] for k in pair} for pair in zip(x, y, strict=True)]

    model = classmark.Classifier("fast").fit(*generate_label_sets(2000, 0))
    texts, label_sets = generate_label_sets(2000, 5, SHIFTED_SHARES)
    result = model.monitor(texts)
    true_counts, predicted_counts = (
        np.array([sum(name in row for row in rows) for name in model.classes_])
        for rows in (label_sets, model.predict(texts))
    )
    assert get_field(result, "predicted").tolist() == predicted_counts.tolist()
    error = np.abs(get_field(result, "estimate") - true_counts).sum()
    assert error < np.abs(predicted_counts - true_counts).sum() / 2
    assert (result["drift"], result["class_shift"]) == (False, True)


def test_known_words_that_become_far_commoner_are_new():
    texts, labels = generate_rows(2000, 0)
    texts = [f"{text} refund" if index < 20 else text for index, text in enumerate(texts)]
    model, like_texts = classmark.Classifier("fast").fit(texts, labels), generate_rows(500)[0]
    for refund_count, expected_words in ((10, []), (100, ["refund"])):
        marked = [f"{text} Refund" for text in like_texts[:refund_count]]
        result = model.monitor(marked + like_texts[refund_count:])
        assert [record["word"] for record in result["new_words"]] == expected_words
        assert result["drift"] == bool(expected_words)


@pytest.mark.parametrize("family", ["ngram", "svm"])
def test_stored_weights_bound_each_words_training_frequency(papers, family):
    vocabulary = read_vocabulary(classmark.Classifier(family=family).fit(*papers).model_)
    counts = Counter(word for text in set(papers[0]) for word in split_words(text))
    bounds, frequencies = vocabulary.get_frequencies(list(counts)), np.array([*counts.values()])
    assert (bounds >= frequencies - 0.1).all()
    assert np.median(bounds - frequencies) < 2


def test_command_line_in_chunks_equals_python(cli, model, model_path, monkeypatch):
    monkeypatch.setattr(chunking, "FAST_CHUNK_BYTES", 9000)
    monkeypatch.setattr(monitor, "_MAX_SAMPLE_ROWS", 300)
    monkeypatch.setattr(monitor, "_MAX_SAMPLE_TEXTS", 300)
    texts = ["", *generate_rows(800)[0], *generate_foreign_texts(199)]
    # The first chunks alone do not show that the month comes first.
    dates = [
        f"{1 + i % 3}/{1 + i // 50}/2024 10:{i % 60:02}" if i % 10 else "" for i in range(1000)
    ]
    arguments = "monitor", model_path, write_texts(texts, sent=dates), "--date", "sent"
    result = json.loads(cli(*arguments, "--json").stdout)
    assert result == model.monitor(texts, dates=dates)
    assert result == model.monitor(pl.DataFrame({"text": texts, "on": dates}), dates="on")
    row_counts = {month["month"]: month["rows"] for month in result["months"]}
    assert row_counts == {"2024-01": 300, "2024-02": 300, "2024-03": 300, None: 100}
    assert (result["rows"], result["unscored_rows"]) == (1000, 1)
    stdout = cli(*arguments).stdout
    assert all(part in stdout for part in ("has drifted", "'zyzzyx'", "2024-03", "no date"))


def test_each_month_has_its_own_shares_and_drift(model):
    (january, _), (february, labels) = generate_rows(500), generate_rows(1000, 2, SHIFTED_SHARES)
    texts = january + february + generate_foreign_texts(50)
    dates = np.repeat(
        np.array(["2024-01-31", "2024-02-01", "2025-01-01"], "M8[D]"), [500, 1000, 50]
    )
    months = model.monitor(texts, dates=dates)["months"]
    changes = [(month["class_shift"], month["drift"]) for month in months]
    assert changes == [(False, False), (True, False), (False, True)]
    assert get_field(months[1], "estimate") == pytest.approx(np.bincount(labels), abs=40)


@pytest.mark.parametrize(
    "cell",
    ["2024-03-25T23:10:00Z", "25.03.2024", "March 25, 2024 9:00 PM", "2024年3月25日", 20240325,
     "2024-03", date(2024, 3, 25), datetime(2024, 3, 25, 12)],
)  # fmt: skip
def test_dates_in_any_supported_format(model, cell):
    frame = pl.DataFrame({"text": generate_rows(2)[0], "on": [cell, None]})
    for dates in ("on", [cell, None]):
        months = model.monitor(frame, dates=dates)["months"]
        assert [month["month"] for month in months] == ["2024-03", None]


def test_invalid_or_ambiguous_dates_are_reported(cli, model, model_path):
    path = write_texts(texts := generate_rows(2)[0], on=["02/01/2024", "03/01/2024"])
    assert "day first" in cli("monitor", model_path, path, "--date", "on").stderr
    assert "no column 'x'" in cli("monitor", model_path, path, "--date", "x", exit_code=1).stderr
    assert "not a date" in cli("monitor", model_path, path, "--date", "text", exit_code=1).stderr
    with pytest.raises(classmark.DataError, match="Expected 2 `dates`, got 1"):
        model.monitor(texts, dates=["2024-01-01"])


@pytest.mark.parametrize("texts", [[], ["", " "]])
def test_input_without_text_has_zero_counts(model, texts, tmp_path):
    result = model.monitor(texts, dates=[None] * len(texts), report=tmp_path / "r.html")
    assert result["rows"] == result["unscored_rows"] == len(texts)
    assert (result["drift"], result["estimated_accuracy"]) == (False, None)
    assert not get_field(result, "high").any()


def test_file_without_rows_exits_with_status_1(cli, model_path):
    path = write_csv(Path("a.csv"), [("text", "on")])
    assert "no text" in cli("monitor", model_path, path, "--date", "on", exit_code=1).stdout


def test_model_without_held_out_rows_uses_its_stored_quality(model):
    old_model = classmark.Classifier("fast")
    old_model.model_ = replace(model.model_, held_out=None)
    texts, labels = generate_rows(2000, shares=SHIFTED_SHARES)
    result = old_model.monitor(texts)
    assert (result["drift"], result["class_shift"]) == (False, True)
    assert get_field(result, "estimate") == pytest.approx(np.bincount(labels), abs=70)
    assert old_model.monitor(texts[:400] + generate_foreign_texts(100))["signals"]["out_of_scope"][
        "drift"
    ]


@pytest.mark.parametrize("name", ["1-ngram", "1-svm", "2-multi-label", "2-cnn"])
def test_released_model_files_can_be_monitored(name):
    result = classmark.load(SAVED_MODELS / f"format-{name}.classmark").monitor(TEXTS)
    assert result["rows"] == len(TEXTS)
    assert (get_field(result, "low") <= get_field(result, "estimate")).all()
    assert (get_field(result, "estimate") <= get_field(result, "high")).all()
    json.dumps(result, allow_nan=False)


def test_unmeasured_model_has_unknown_accuracy_and_wide_intervals():
    result = classmark.Classifier("fast").fit(TEXTS, LABELS).monitor(TEXTS * 10)
    assert result["estimated_accuracy"] is None
    assert (get_field(result, "high") - get_field(result, "low")).min() > 45


def test_documents_are_quoted_and_unreadable_ones_counted(cli, model, model_path, tmp_path):
    (broken := tmp_path / "broken.pdf").write_bytes(b"%PDF-1.7 truncated")
    paths = [broken, MANUSCRIPTS / "spin-waves.tex"]
    result = json.loads(cli("monitor", model_path, *paths, "--json").stdout)
    assert (result["rows"], result["unscored_rows"]) == (2, 1)
    assert "spin" in result["examples"][0]["text"].lower()
    assert result == model.monitor(paths)


def test_predict_logs_counts_and_drift_without_changing_rows(cli, model, model_path):
    texts = generate_rows(400)[0]
    like = cli("predict", model_path, write_texts(texts))
    assert f"{np.sum(model.predict(texts) == 0)} '0'" in like.stderr
    assert "drifted" not in like.stderr
    for options in ([], ["--report", "r.html"]):
        path = write_texts(texts + generate_foreign_texts(100))
        mixed = cli("predict", model_path, path, *options)
        assert "has drifted" in mixed.stderr
        assert mixed.table.head(400).equals(like.table)
    assert "zyzzyx" in Path("r.html").read_text("utf-8")
    assert cli("predict", model_path, write_texts(texts[:5]), "--text", "text").stderr == ""
    assert ".html" in cli("predict", model_path, path, "--report", "r.txt", exit_code=2).stderr


def test_predict_checks_drift_without_importing_scipy_or_scikit_learn(model_path, tmp_path):
    path = write_csv(tmp_path / "a.csv", [["text"], *zip(generate_foreign_texts(50))])
    stderr = run_python("-X", "importtime", "-m", "classmark", "predict", model_path, path).stderr
    modules = {line.split("|")[-1].strip() for line in stderr.splitlines()}
    assert "has drifted" in stderr
    assert not modules & {"scipy.special", "scipy.sparse", "sklearn", "matplotlib"}


def test_signature_in_every_row_does_not_lower_estimated_accuracy(papers):
    texts, labels = papers
    model = classmark.Classifier("fast").fit(texts[:200], labels[:200])
    signed_texts = [f"{text} Regards" for text in texts[200:]]
    result = model.monitor(signed_texts)
    assert result["signals"]["new_words"]["drift"]
    expected = model.score(signed_texts, labels[200:])
    assert result["estimated_accuracy"] == pytest.approx(expected, abs=0.08)
