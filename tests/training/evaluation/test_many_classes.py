"""Metrics and reports of predictions that have candidates instead of a score for every class."""

import json

import numpy as np
import pytest
from sklearn import metrics
from support.samples import generate_noisy_topics, write_csv

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.indicators import Indicators
from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.models.predictions import DecisionRule, Predictions
from classmark.training.evaluation.breakdowns import TrainedClasses
from classmark.training.evaluation.evaluation import summarize_predictions
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.workflows.reports.html_reports import write_evaluation_report


def build_dataset(labels):
    return Dataset.from_labelled_documents(Documents.from_texts(["text"] * len(labels)), labels)


def build_predictions(classes, logits, multi_label, candidates=None):
    mask = np.zeros(len(logits), bool)
    return Predictions(classes, DecisionRule(multi_label), logits, mask, mask, candidates)


def generate_labelled_predictions(row_count, class_count, multi_label):
    """Each row has 12 candidates with tied logits; a true label is often outside them."""
    rng = np.random.default_rng(0)
    ranked = np.array([rng.choice(class_count, 16, replace=False) for _ in range(row_count)])
    candidates = np.pad(ranked[:, :12], ((0, 0), (0, 1)), constant_values=-1)
    candidates[::5, 3:] = -1
    logits = np.where(
        candidates < 0, -80, rng.permuted(np.tile(np.arange(13.0), (row_count, 1)), axis=1) - 10
    )
    logits[:, -1] = -1
    rows = np.repeat(np.arange(row_count), 3 if multi_label else 1)
    columns = ranked[rows, rng.integers(16, size=len(rows))]
    y_true = Indicators.from_pairs(rows, columns, (row_count, class_count))
    predictions = build_predictions(np.arange(class_count), logits, multi_label, candidates)
    dataset = build_dataset([0] * row_count)
    return LabelledPredictions(dataset, np.arange(row_count), predictions, y_true)


@pytest.mark.parametrize("multi_label", [False, True])
def test_sparse_metrics_agree_with_scikit_learn_on_dense_arrays(multi_label):
    labelled = generate_labelled_predictions(400, 20, multi_label)
    y_true, predictions = labelled.indicators.to_dense(), labelled.predictions
    scores, y_pred = (matrix.toarray() for matrix in predictions.to_sparse())
    decisions = [x.ravel() if multi_label else x.argmax(axis=1) for x in (y_true, y_pred)]
    other_scores = predictions.column_probabilities[:, -1:] / (scores == 0).sum(1, keepdims=True)
    likelihoods = np.where(y_true & (scores == 0), other_scores, scores)
    expected = {
        "auc": metrics.roc_auc_score(y_true, scores),
        "average_precision": metrics.average_precision_score(y_true, scores),
        "mae": metrics.mean_absolute_error(y_true, scores),
        "mcc": metrics.matthews_corrcoef(*decisions),
        "log_loss": metrics.log_loss(y_true.ravel(), likelihoods.ravel())
        if multi_label
        else -np.log(likelihoods[y_true]).mean(),
    }
    ranks = np.argsort(np.argsort(-scores, axis=1), axis=1)
    for rank in (1, 3, 5, 10):
        top = (ranks < rank) & (scores > 0)
        values = metrics.precision_recall_fscore_support(y_true, top, average="samples")
        expected |= {f"precision_at_{rank}": values[0], f"recall_at_{rank}": values[1]}
        expected |= {"f1_at_5": values[2]} if rank == 5 else {}
        # Ten more false classes outrank the true ones that are not candidates.
        padded_scores = np.pad(scores, ((0, 0), (0, 10)), constant_values=1e-20)
        padded_true = np.pad(y_true, ((0, 0), (0, 10)))
        expected[f"ndcg_at_{rank}"] = metrics.ndcg_score(padded_true, padded_scores, k=rank)
    actual = summarize_predictions(labelled)["metrics"]
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


def test_unseen_class_is_not_among_the_top_classes():
    predictions = build_predictions(np.array(["a", "b"], object), np.array([[2.0, 1]]), True)
    result = summarize_predictions(
        LabelledPredictions.align(build_dataset([["a", "c"]]), predictions)
    )
    assert (result["metrics"]["precision_at_5"], result["metrics"]["recall_at_5"]) == (0.5, 0.5)


def test_results_by_level_and_frequency():
    parents = {"a": None, "a1": "a", "a2": "a", "b1": "b"}
    entries = tuple(ClassEntry(label, label.upper(), parent=x) for label, x in parents.items())
    trained = TrainedClasses(LabelIndex(entries), {"a": 4, "a1": 100, "a2": 1, "b1": 5})
    predictions = build_predictions(
        np.array([*parents], object), np.eye(4)[[1, 1, 1, 1, 0, 1]], False
    )
    dataset = build_dataset(["a1", "a2", "b1", "a", "a1", "unseen"])
    result = summarize_predictions(LabelledPredictions.align(dataset, predictions), trained)
    assert result["levels"] == [
        {"level": 1, "rows": 6, "accuracy": 4 / 6},
        {"level": 2, "rows": 5, "accuracy": 1 / 5},
    ]
    assert [list(record.values()) for record in result["frequencies"]] == [
        [0, 0, 1, 1, 0, 0, 0, 0],
        [1, 4, 2, 2, 0, 0, 0, 1],
        [5, 19, 1, 1, 0, 0, 0, 1],
        [100, None, 1, 2, 1 / 5, 1 / 2, 2 / 7, 1],
    ]
    assert [record["name"] for record in result["classes"]] == ["A", "A1", "A2", "B1", ""]
    assert result["confused_pairs"][0] == {"class": "a", "predicted": "a1", "rows": 1}


@pytest.mark.parametrize("multi_label", [False, True])
def test_result_and_report_stay_small_with_100_000_classes(multi_label, tmp_path):
    labelled = generate_labelled_predictions(1100, 100_000, multi_label)  # too large to be dense
    trained = TrainedClasses(LabelIndex(), {label: label % 30 for label in range(100_000)})
    result = summarize_predictions(labelled, trained) | {"skipped": {}}
    result["metrics"]["training_accuracy"] = None
    assert len(json.dumps(result, allow_nan=False)) < 1_000_000
    write_evaluation_report(path := tmp_path / "r.html", result, labelled, [])
    page = path.read_text()
    assert page.count("<tr>") < 250
    assert all(
        text in page
        for text in ("nDCG@5", "first 5 suggestions", "By class frequency", "the 200 classes")
    )
    assert ("Most confused classes" in page) != multi_label


def test_training_report_and_evaluation_show_the_levels_of_columns(cli, tmp_path):
    texts, labels = generate_noisy_topics(200, 4)
    rows = [(text, f"top {x // 2}", f"leaf {x}") for text, x in zip(texts, labels, strict=True)]
    path = write_csv(tmp_path / "a.csv", [("text", "upper", "lower"), *rows])
    levels = "--level", "upper", "--level", "lower"
    cli("train", path, *levels, "-o", "m", "--effort", "fast", "--report", "r.html")
    assert "<h2>By level</h2>" in (tmp_path / "r.html").read_text()
    assert "at level 2." in cli("evaluate", "m", path).stdout
