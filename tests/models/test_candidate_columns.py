"""Predictions over a shortlist agree with dense ones, and account for the missed labels."""

from dataclasses import replace

import numpy as np
import pytest

from classmark.core.data.indicators import Indicators
from classmark.core.data.targets import Targets
from classmark.models.families.base import FitResult, Scores
from classmark.models.held_out_sample import HeldOutSample
from classmark.models.predictions import DecisionRule, Predictions
from classmark.training.ensemble_selection import select_ensemble
from classmark.training.evaluation.core_metrics import summarize_held_out

CLASS_COUNT = 12


def build_predictions(logits, candidates, rule, class_count=CLASS_COUNT):
    no_rows = np.zeros(len(logits), bool)
    return Predictions(np.arange(class_count), rule, logits, no_rows, no_rows, candidates)


@pytest.mark.parametrize("multi_label", [False, True])
def test_shortlist_equals_dense_predictions_with_improbable_other_classes(multi_label):
    rng, shape = np.random.default_rng(0), (300, CLASS_COUNT)
    candidates = np.argsort(rng.random(shape), axis=1)[:, :6].astype(np.int32)
    candidates[:, -1], candidates[::2, 1] = -1, -1
    logits = np.where(candidates < 0, -70, rng.normal(-2, 4, candidates.shape)).astype(np.float32)
    dense_logits = np.full((300, CLASS_COUNT + 1), -70, np.float32)
    np.put_along_axis(dense_logits, candidates, logits, axis=1)
    thresholds = tuple(rng.uniform(0.01, 0.3, CLASS_COUNT))
    rule = DecisionRule(multi_label, min_confidence=0.5, class_thresholds=thresholds)
    actual = build_predictions(logits, candidates, rule)
    expected = build_predictions(dense_logits[:, :-1], None, rule)

    assert actual.labels.tolist() == expected.labels.tolist()
    assert actual.status.tolist() == expected.status.tolist()
    assert set(actual.status) == {"ok", "unsure"}
    np.testing.assert_allclose(actual.confidence, expected.confidence, atol=1e-9)
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-9)
    for pair in zip(actual.rank_classes(5), expected.rank_classes(5), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-9)
    for matrix, dense in zip(actual.to_sparse(), expected.to_sparse(), strict=True):
        np.testing.assert_allclose(matrix.toarray(), dense.toarray(), atol=1e-9)
    y_true = np.where(rng.random((300, 1)) < 0.7, expected.predicted_mask, rng.random(shape) < 0.1)
    summary = summarize_held_out(actual, y_true)
    for name, value in summarize_held_out(expected, y_true).items():
        assert summary[name] == pytest.approx(value)

    # A recall that only a threshold of 0 meets also binds where its class is not a candidate.
    rule = replace(rule, class_thresholds=(0.0, *thresholds[1:]))
    assert np.array_equal(actual.with_rule(rule).ok_mask, expected.with_rule(rule).ok_mask)


def test_row_without_candidates_has_no_confidence():
    logits = np.float32([[-70, -70, 3]])
    predictions = build_predictions(logits, np.full((1, 3), -1, np.int32), DecisionRule(False))
    assert predictions.confidence.tolist() == [0]
    assert predictions.rank_classes(5)[0].tolist() == [[0, 1]]
    np.testing.assert_allclose(predictions.probabilities, 1 / CLASS_COUNT)


@pytest.mark.parametrize("multi_label", [False, True])
def test_confidence_accounts_for_labels_outside_the_shortlist(multi_label):
    rng, row_count, class_count = np.random.default_rng(0), 4000, 50_000
    rows = np.arange(row_count)
    candidates = (rng.integers(class_count - 10, size=(row_count, 1)) + np.arange(8)).astype("i4")
    # The first candidate always leads by far, but is right only as often as its score implies.
    top_scores = rng.uniform(-2, 6, row_count)
    values = np.column_stack((top_scores, np.full((row_count, 7), -12))).astype(np.float32)
    is_found = rng.random(row_count) < 1 / (1 + np.exp(-top_scores))
    true_classes = np.where(is_found, candidates[:, 0], class_count - 1)
    labels = Indicators.from_pairs(rows, true_classes, (row_count, class_count))
    targets = Targets(np.arange(class_count), labels, np.ones(row_count, bool), multi_label)
    fit = FitResult(None, row_count, rows, Scores(values, np.zeros(row_count), candidates))

    ensemble = select_ensemble({"shortlist": fit}, None, targets, np.ones(row_count))
    logits, no_rows = ensemble.logits.astype(np.float16), np.zeros(row_count, bool)
    sample = HeldOutSample(logits, labels, no_rows, candidates=ensemble.candidates)
    sample = HeldOutSample.restore(*sample.get_state())
    predictions = sample.to_predictions(targets.classes, DecisionRule(multi_label))
    summary = summarize_held_out(predictions, sample.indicators)
    assert not predictions.get_correct_mask(sample.indicators)[~is_found].any()
    assert summary["accuracy"] < 0.8
    assert summary["ece"] < 0.05
    assert len(ensemble.calibration.bias) == 2
