"""The `shortlist` family, on texts whose classes each have their own keywords."""

from dataclasses import replace

import numpy as np
import pytest

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.core.runtime.deadline import Deadline
from classmark.models.families.shortlist import family
from classmark.training.folds import build_fit_context

CLASS_COUNT = 300
LETTERS = list("abcdefghijklmnopqrstuvwxyz")
WORDS = ["".join(row) for row in np.random.default_rng(0).choice(LETTERS, (2000, 8))]
UNSEEN_CLASSES = (
    ClassEntry(1000, "Volcanology"),
    ClassEntry(1001, "Bienenzucht", synonyms=("Imkerei", "beekeeping")),
    ClassEntry(1002, description="glaciers and icebergs"),
)


def generate_rows(row_count, seed, labels_per_row=1):
    rng = np.random.default_rng(seed)
    labels = [rng.choice(CLASS_COUNT, labels_per_row, False).tolist() for _ in range(row_count)]
    texts = []
    for classes in labels:
        keywords = [4 * index + k for index in classes for k in rng.choice(4, 3, False)]
        word_indices = rng.permutation([*keywords, *rng.integers(4 * CLASS_COUNT, 2000, 10)])
        texts.append(" ".join(WORDS[index] for index in word_indices))
    return texts, labels if labels_per_row > 1 else [classes[0] for classes in labels]


def fit_family(texts, labels, threads=1, **context_fields):
    dataset = Dataset.from_labelled_documents(Documents.from_texts(texts), labels)
    dataset = dataset.with_classes(LabelIndex(UNSEEN_CLASSES))
    context = replace(build_fit_context(dataset, 0, threads, len(texts) // 5), **context_fields)
    return family.fit(dataset.documents, dataset.targets, family.Settings(), context), dataset


def score_texts(scorer, texts, threads=1):
    return scorer.score(Documents.from_texts(texts), threads)


def assert_scores_equal(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert np.array_equal(actual_array, expected_array)


@pytest.fixture(scope="module")
def fitted():
    return fit_family(*generate_rows(2000, 0))


@pytest.mark.parametrize("labels_per_row", [1, 3])
def test_true_classes_rank_first(labels_per_row):
    result, dataset = fit_family(*generate_rows(2000, 0, labels_per_row))
    texts, labels = generate_rows(200, 1, labels_per_row)
    top_indices = score_texts(result.scorer, texts).candidates[:, :labels_per_row]
    predicted = np.sort(dataset.targets.classes[top_indices], axis=1)
    assert (predicted == np.sort(np.reshape(labels, (200, -1)), axis=1)).mean() > 0.9
    held_out_top = result.held_out_scores.candidates[:, 0]
    assert dataset.targets.indicators.contains(result.held_out_rows, held_out_top).mean() > 0.9


def test_held_out_scores_do_not_use_their_labels():
    texts, labels = generate_rows(2000, 0)
    fold_ids = np.arange(2000) % 5 - 2  # three folds
    shuffled_labels = np.random.default_rng(0).permutation(labels)
    result, dataset = fit_family(texts, shuffled_labels, fold_ids=fold_ids.clip(-1))
    top_indices = result.held_out_scores.candidates[:, 0]
    assert len(top_indices) == 1200
    assert dataset.targets.indicators.contains(result.held_out_rows, top_indices).mean() < 0.02


@pytest.mark.parametrize(
    ("text", "label"),
    [("a volcanological survey", 1000), ("beekeeping today", 1001), ("melting icebergs", 1002)],
)
def test_class_without_rows_is_suggested(fitted, text, label):
    result, dataset = fitted
    assert dataset.targets.classes[score_texts(result.scorer, [text]).candidates[0, 0]] == label


def test_candidates_are_distinct_and_sorted_for_any_text(fitted):
    scores = score_texts(fitted[0].scorer, ["", "?!", "未知", " ".join(WORDS), WORDS[0] * 500])
    assert np.isfinite(scores.values).all()
    for candidates, values in zip(scores.candidates, scores.values, strict=True):
        mask = candidates >= 0
        assert len(set(candidates[mask])) == mask.sum() >= 2
        assert (np.diff(values[mask]) <= 0).all()
    assert score_texts(fitted[0].scorer, []).values.shape == (0, scores.values.shape[1])


def test_novelty_measures_unknown_words(fitted):
    texts = [f"{WORDS[0]} {WORDS[1]}", f"{WORDS[0]} zebra", "zebra crossing"]
    known, mixed, unknown = score_texts(fitted[0].scorer, texts).novelty
    assert known == 0 < mixed < unknown == 1


def test_scores_do_not_depend_on_threads_batch_or_serialization(fitted):
    result, texts = fitted[0], generate_rows(1200, 1)[0]
    expected = score_texts(result.scorer, texts)
    threaded_result, _ = fit_family(*generate_rows(2000, 0), threads=3)
    assert_scores_equal(threaded_result.held_out_scores, result.held_out_scores)
    assert_scores_equal(score_texts(threaded_result.scorer, texts, 3), expected)
    assert_scores_equal(score_texts(family.restore(result.scorer.get_state()), texts), expected)
    assert_scores_equal(score_texts(result.scorer, texts[7:8]), expected.take(np.array([7])))


def test_state_does_not_reveal_the_word_order_of_a_single_row():
    texts, labels = generate_rows(100, 0)
    words = ["amber", "basil", "cedar", "delta", "ember", "fjord"]
    forward, backward = (
        fit_family([*texts, " ".join(order)], [*labels, 999], fold_ids=np.full(101, -1))[0]
        for order in (words, words[::-1])
    )
    for key, array in forward.scorer.get_state().arrays.items():
        assert np.array_equal(array, backward.scorer.get_state().arrays[key]), key


def test_texts_without_words_give_the_frequent_classes():
    documents = Documents.from_texts(["?", "!", "??"])
    dataset = Dataset.from_labelled_documents(documents, [1, 2, 2])
    context = build_fit_context(dataset, 0, 1, 3)
    result = family.fit(documents, dataset.targets, family.Settings(max_terms=1), context)
    assert set(score_texts(result.scorer, ["word"]).candidates[0]) == {-1, 0, 1}


@pytest.mark.parametrize("key", ["centroids_sizes", "svm_weights_columns", "names_columns"])
@pytest.mark.parametrize("offset", [-(10**6), 10**6])
def test_restore_rejects_out_of_range_indices(fitted, key, offset):
    state = fitted[0].scorer.get_state()
    arrays = {**state.arrays, key: state.arrays[key] + offset}
    with pytest.raises(ValueError, match="Expected a CSR matrix"):
        family.restore(state._replace(arrays=arrays))


def test_equal_class_sizes_do_not_lower_the_final_scores():
    texts, labels = generate_rows(8000, 0)
    rows = np.concatenate([np.flatnonzero(np.equal(labels, x))[:8] for x in range(CLASS_COUNT)])
    labels, fold_ids = np.array(labels)[rows], np.full(len(rows), -1)
    fold_ids[::16] = fold_ids[1::16] = 0  # only every second class has held-out rows
    noisy_rows = np.arange(0, len(rows), 5)
    rows[noisy_rows] = np.random.default_rng(0).permutation(rows[noisy_rows])
    result, _ = fit_family([texts[row] for row in rows], labels, fold_ids=fold_ids)
    final_logits = score_texts(result.scorer, generate_rows(300, 1)[0]).values[:, 0]
    assert np.median(final_logits) > np.median(result.held_out_scores.values[:, 0]) - 1
    assert not result.scorer.reranker.output_weights.any()


def test_char_ngrams_do_not_displace_words_from_the_vocabulary():
    texts, labels = generate_rows(2000, 0)
    dataset = Dataset.from_labelled_documents(Documents.from_texts(texts), labels)
    dataset = dataset.with_classes(LabelIndex(UNSEEN_CLASSES))
    context, settings = build_fit_context(dataset, 0, 1, 400), family.Settings(max_terms=7000)
    result = family.fit(dataset.documents, dataset.targets, settings, context)
    assert not score_texts(result.scorer, texts).novelty.any()


def test_fit_needs_no_held_out_rows():
    texts, labels = generate_rows(500, 0)
    result, dataset = fit_family(texts, labels, fold_ids=np.full(500, -1))
    top_indices = score_texts(result.scorer, texts).candidates[:, 0]
    assert len(result.held_out_scores.values) == 0
    assert (dataset.targets.classes[top_indices] == labels).mean() > 0.9


def test_expired_deadline_trains_on_a_sample():
    result, _ = fit_family(*generate_rows(3000, 0), deadline=Deadline(1e-9))
    assert 0 < result.trained_row_count < 3000
    assert len(result.held_out_scores.values) == len(result.held_out_rows)
