import corpora
import numpy as np
import pytest
from support.samples import generate_noisy_topics

from classmark import Classifier
from classmark.core.data.documents import Documents
from classmark.core.kernels import simd, svm
from classmark.features.sparse.ngrams import build_ngram_features
from classmark.models.families.ngram import solver


@pytest.mark.parametrize(
    ("first_word", "second_word", "templates"),
    [
        ("猫", "狗", ["我喜欢{}", "{}很可爱", "这是一只{}"]),
        ("C", "D", ["vitamin {} helps", "lack of vitamin {}", "we gave vitamin {} daily"]),
        ("ねこ", "いぬ", ["{}がすきです", "これは{}だ", "あの{}をみた"]),
        ("แมว", "หมา", ["ฉันชอบ{}มาก", "{}ตัวนี้น่ารัก", "เขาเลี้ยง{}ไว้"]),
        ("قطة", "كلب", ["عندي {} صغير", "رأيت {} هناك", "هذا {} جميل"]),
        ("कल", "काल", ["यह {} है", "{} आया", "वह {} था"]),
        ("bán", "bàn", ["tôi {} hàng", "{} ở đây", "cái {} này"]),
    ],
)
def test_single_word_separates_classes_in_any_script(first_word, second_word, templates):
    texts = [template.format(word) for template in templates for word in (first_word, second_word)]
    assert Classifier("fast").fit(texts[:4], [0, 1] * 2).predict(texts[4:]).tolist() == [0, 1]


def test_unseen_word_is_classified_by_char_ngrams():
    model = Classifier("fast").fit(["kütüphane", "hastane"], ["library", "hospital"])
    assert model.predict(["KÜTÜPHANELERDE", "hastalar"]).tolist() == ["library", "hospital"]


def test_word_order_affects_prediction():
    phrases = "dog bites man", "man bites dog"
    texts = [f"{phrase} {suffix}" for suffix in "abcd" for phrase in phrases]
    assert Classifier("fast").fit(texts[:6], [0, 1] * 3).predict(texts[6:]).tolist() == [0, 1]


def test_accuracy_with_1000_classes():
    texts, labels = generate_noisy_topics(6000, classes=1000, signal=0.9)
    model = Classifier("fast").fit(texts[:5500], labels[:5500])
    assert np.mean(model.predict(texts[5500:]) == labels[5500:]) > 0.95


def test_minority_class_has_high_recall():
    texts, labels = generate_noisy_topics(
        4000, classes=2, signal=0.9, class_probabilities=[0.98, 0.02]
    )
    predictions = Classifier("fast").fit(texts[:2000], labels[:2000]).predict(texts[2000:])
    assert predictions[labels[2000:] == 1].mean() > 0.8
    assert predictions[labels[2000:] == 0].mean() < 0.01


def test_fit_and_predict_accept_megabyte_texts(fast_model):
    texts = ["x" * 2_000_000, "wheat crop " * 200_000, " ".join(map(str, range(200_000)))]
    assert np.isfinite(fast_model.predict_proba(texts)).all()
    assert fast_model.predict(texts)[1] == "Agriculture"
    assert Classifier("fast").fit(texts, [0, 1, 2]).predict(texts).tolist() == [0, 1, 2]


def test_solver_converges_to_optimum(papers):
    """At the optimum of the squared hinge loss, each dual is 2 * cost * its row's slack."""
    row_count, cost = len(papers[0]), np.float32(1.5)
    documents, row_mask = Documents.from_texts(papers[0]), np.ones(row_count, bool)
    features = build_ngram_features(documents, row_mask, row_mask, 1, 1, 10**6, 1)
    rows = features.rows
    signs = np.random.default_rng(0).choice(np.float32([-1, 0, 1]), (row_count, simd.LANE_COUNT))
    state, duals, bias = map(simd.allocate_zeros, (2 * len(features.keys), 2 * row_count, 1))
    svm.count_signs(*rows[:3], signs, state)
    svm.compute_log_count_ratios(signs, features.min_document_frequency, state)
    for epoch in range(60):
        row_order = np.random.default_rng(epoch).permutation(row_count)
        svm.run_coordinate_descent(row_order, *rows, signs, cost, state, duals, bias)
    scores = np.empty_like(signs)
    svm.score_rows(np.arange(row_count), *rows, state, bias, scores)
    slack = np.maximum(1 - signs * scores, 0) * np.abs(signs)
    assert np.allclose(duals.reshape(row_count, 2, -1)[:, 0], 2 * cost * slack, atol=1e-3)


def test_accuracy_on_public_data(public_data):
    dataset = corpora.load_dataset(public_data, "ohsumed")
    model = Classifier("fast").fit(dataset.train_texts, dataset.train_labels)
    metrics = model.evaluate(dataset.test_texts, dataset.test_labels)["metrics"]
    assert metrics["accuracy"] > 0.706  # scikit-learn's word and character SVM
    assert metrics["ece"] < 0.05


def test_tuned_cost_outperforms_fixed_cost_on_noisy_labels():
    texts, labels = generate_noisy_topics(3000, classes=40, signal=0.12)
    tuned_accuracy, fixed_cost_accuracy = (
        Classifier("fast", settings=settings).fit(texts, labels).info()["quality"]["accuracy"]
        for settings in ({}, {"cost": 1.5})
    )
    assert tuned_accuracy > fixed_cost_accuracy


def test_sharded_counting_gives_the_same_model_on_any_thread_count(monkeypatch):
    texts, labels = generate_noisy_topics(3000, classes=2)
    count_signs, shard_sizes = svm.count_signs, []

    def record_shard(starts, *arguments):
        shard_sizes.append(len(starts))
        count_signs(starts, *arguments)

    monkeypatch.setattr(solver, "_MIN_ENTRIES_PER_COLUMN", 1)
    monkeypatch.setattr(svm, "count_signs", record_shard)
    expected, actual = (
        Classifier("fast", threads=threads).fit(texts, labels).predict_proba(texts)
        for threads in (1, 3)
    )
    assert set(shard_sizes) == {3000, 1000}
    assert np.array_equal(actual, expected)
