import numpy as np
import pytest
from scipy.special import softmax
from support.samples import generate_noisy_topics

from classmark.models.semi_supervised import pool_regression
from classmark.models.semi_supervised.pool import Pool, normalize_rows
from classmark.models.semi_supervised.pool_regression import PoolRegression, fit_pool_regression

ROW_COUNT = 400
CLASSES = np.arange(ROW_COUNT) % 3
Y_TRUE = np.eye(3)[CLASSES]
ROWS = np.arange(60)


def build_pool(vector_signal, texts=("same words",) * ROW_COUNT):
    rng = np.random.default_rng(0)
    vectors = vector_signal * rng.normal(size=(3, 2, 24))[CLASSES]
    vectors += rng.normal(size=vectors.shape)
    return Pool(list(texts), normalize_rows(vectors).astype(np.float32))


def compute_accuracy(scores):
    return (scores.argmax(axis=1) == CLASSES)[len(ROWS) :].mean()


def test_without_labels_the_scores_are_the_prior():
    prior = np.random.default_rng(0).normal(size=Y_TRUE.shape).astype(np.float32)
    fit = fit_pool_regression(build_pool(1), prior, ROWS[:0], Y_TRUE[:0], False)
    np.testing.assert_array_equal(fit.scores, prior)
    assert fit.held_out_scores.shape == (0, 3)


def test_labels_select_the_kernel_that_has_the_signal():
    texts = [("red apple", "green leaf", "blue sky")[index] for index in CLASSES]
    by_words = fit_pool_regression(build_pool(0, texts), None, ROWS, Y_TRUE[ROWS], False)
    by_vectors = fit_pool_regression(build_pool(1), None, ROWS, Y_TRUE[ROWS], False)
    assert compute_accuracy(by_words.scores) == 1
    assert compute_accuracy(by_vectors.scores) > 0.95
    assert by_words.settings["words"] > 5 * by_vectors.settings["words"]


def test_a_correct_prior_is_kept_and_a_wrong_one_is_overruled():
    prior = 4 * Y_TRUE.astype(np.float32)
    correct = fit_pool_regression(build_pool(0), prior, ROWS, Y_TRUE[ROWS], False)
    wrong = fit_pool_regression(build_pool(1), np.roll(prior, 1, 1), ROWS, Y_TRUE[ROWS], False)
    assert compute_accuracy(correct.scores) == 1
    assert compute_accuracy(wrong.scores) > 0.95


def test_a_class_without_labels_is_predicted_from_the_prior():
    rows = ROWS[CLASSES[ROWS] != 2]
    fit = fit_pool_regression(build_pool(1), 4 * Y_TRUE.astype("f"), rows, Y_TRUE[rows], False)
    assert compute_accuracy(fit.scores) > 0.95


@pytest.mark.parametrize("multi_label", [False, True])
def test_held_out_scores_equal_a_fit_without_the_group(multi_label):
    pool, group_ids = build_pool(0.4), np.maximum(ROWS, 4)
    prior = np.random.default_rng(1).normal(size=Y_TRUE.shape).astype(np.float32)
    fit = fit_pool_regression(pool, prior, ROWS, Y_TRUE[ROWS], multi_label, group_ids)
    for group_id in (4, 30):
        held_out, kept = ROWS[group_ids == group_id], ROWS[group_ids != group_id]
        refit = PoolRegression(pool, prior, kept, Y_TRUE[kept], multi_label, settings=fit.settings)
        expected = refit.compute_scores(held_out)
        np.testing.assert_allclose(fit.held_out_scores[held_out], expected, atol=1e-2)


def test_rows_beyond_the_fit_limit_are_held_out_too(monkeypatch):
    monkeypatch.setattr(pool_regression, "_MAX_FIT_ROWS", 30)
    for signal, lowest, highest in ((0, 0.1, 0.55), (1, 0.9, 1)):
        fit = fit_pool_regression(build_pool(signal), None, ROWS, Y_TRUE[ROWS], False)
        assert lowest <= (fit.held_out_scores.argmax(axis=1) == CLASSES[ROWS]).mean() <= highest


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("row_count", [1, 2, 50])
def test_identical_rows_with_conflicting_labels_have_finite_scores(row_count, multi_label):
    pool = Pool(["a"] * row_count, np.full((row_count, 1, 4), 0.5, np.float32))
    fit = fit_pool_regression(pool, None, np.arange(row_count), Y_TRUE[:row_count], multi_label)
    assert np.isfinite(fit.scores).all()
    assert np.isfinite(fit.held_out_scores).all()


def test_self_training_adds_accuracy_and_keeps_the_confidence():
    texts, classes = generate_noisy_topics(1500, signal=0.5)
    pool = Pool(texts, np.full((len(texts), 1, 4), 0.5, np.float32))
    arguments = pool, None, ROWS[:30], np.eye(3)[classes[:30]], False
    before = PoolRegression(*arguments).compute_scores(np.arange(30, len(texts)))
    after = fit_pool_regression(*arguments).scores[30:]
    accuracies = [(scores.argmax(axis=1) == classes[30:]).mean() for scores in (before, after)]
    confidences = [softmax(scores, axis=1).max(axis=1).mean() for scores in (before, after)]
    assert accuracies[1] > accuracies[0] + 0.02
    assert confidences[1] == pytest.approx(confidences[0], abs=0.01)
