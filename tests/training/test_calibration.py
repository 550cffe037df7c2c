import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import generate_noisy_topics

from classmark import Classifier
from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.log_loss import compute_probabilities
from classmark.training.calibration_fit import fit_calibration
from classmark.training.folds import build_fit_context, reassign_folds


@pytest.mark.parametrize("multi_label", [False, True])
def test_fit_calibration_recovers_slopes_and_biases(multi_label):
    rng = np.random.default_rng(0)
    signal_scores, noise_scores = rng.normal(-1.5, 2, size=(2, 40_000, 3)).astype(np.float32)
    logits = 0.7 * signal_scores + [1, 0, -1]
    if multi_label:
        y_true = rng.random(logits.shape) < compute_probabilities(logits, True)
    else:
        y_true = np.eye(3, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    calibration = fit_calibration([signal_scores, noise_scores], y_true, multi_label)
    assert calibration.slopes == pytest.approx((0.7, 0.7, 0.7, 0, 0, 0), abs=0.1)
    assert calibration.bias == pytest.approx((1, 0, -1), abs=0.1)


def test_held_out_estimates_match_test_metrics():
    texts, labels = generate_noisy_topics(8000, signal=0.4)
    model = Classifier("fast").fit(texts[:3000], labels[:3000])
    metrics, estimates = (
        model.evaluate(texts[3000:], labels[3000:])["metrics"],
        model.info()["quality"],
    )
    assert 0.6 < metrics["accuracy"] < 0.9
    assert metrics["ece"] < 0.04
    assert metrics["accuracy"] == pytest.approx(estimates["accuracy"], abs=0.03)
    assert metrics["ok_error"] < 0.06
    assert metrics["ok_share"] == pytest.approx(estimates["ok_share"], abs=0.06)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 4)), min_size=1), st.integers(1, 50))
def test_duplicate_texts_share_a_fold(rows, held_out_count):
    words, labels = zip(*rows, strict=True)
    context = build_fit_context(
        Dataset.from_labelled_documents(
            Documents.from_texts([f"w{word}" for word in words]), labels
        ),
        0,
        1,
        held_out_count,
    )
    assert (
        len(set(zip(words, context.fold_ids, strict=True)))
        == len(set(words))
        == context.distinct_mask.sum()
    )


def test_near_duplicates_bias_neither_accuracy_nor_novelty(papers):
    labels = np.random.default_rng(0).integers(3, size=60).tolist()
    texts = [f"{text} #{copy}" for copy in range(4) for text in papers[0][:60]]
    model = Classifier("fast").fit(texts, labels * 4)
    assert model.info()["quality"]["accuracy"] < 0.55
    assert (model.classify(papers[0][60:])["status"] == "out_of_scope").mean() < 0.05


def test_groups_are_not_split_across_folds():
    """Each author has an arbitrary label and a distinct vocabulary."""
    texts, authors = generate_noisy_topics(600, classes=60, signal=0.9)
    ungrouped, grouped = (
        Classifier("fast").fit(texts, authors % 2, groups).info()["quality"]["accuracy"]
        for groups in (None, authors)
    )
    assert grouped < 0.65 < 0.9 < ungrouped


def test_reassigned_folds_keep_groups_and_held_out_rows():
    texts, labels = generate_noisy_topics(200)
    documents, groups = Documents.from_texts(texts), np.arange(200) // 4
    dataset = Dataset.from_labelled_documents(documents, [*labels[:-1], 9], groups)
    context = build_fit_context(dataset, 0, 1, 1000)
    other = reassign_folds(context, dataset.targets, 1)
    assert np.array_equal(other.held_out_rows, context.held_out_rows)
    assert len(set(zip(groups, other.fold_ids, strict=True))) == 50
    assert np.mean(other.fold_ids != context.fold_ids) > 0.5
