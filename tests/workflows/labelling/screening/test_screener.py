"""The screening ranking and its features, on generated records."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from classmark.core.data.text_buffer import TextBuffer
from classmark.workflows.labelling.screening import features
from classmark.workflows.labelling.screening import screener as screener_module
from classmark.workflows.labelling.screening.screener import Screener

ROW_COUNT = 400
Y_TRUE = np.arange(ROW_COUNT) % 20 == 0
WORDS = [first + second + "o" for first in "bcdfghklmnprstvz" for second in "abcdefghiklmnoprs"]
TOPIC_WORDS = ["malaria", "mosquito", "bednet", "quinine", "parasite", "fever"]


def generate_texts(topic_word_count=4, word_count=30):
    rng = np.random.default_rng(0)
    return [
        " ".join([*rng.choice(TOPIC_WORDS, topic_word_count * y), *rng.choice(WORDS, word_count)])
        for y in Y_TRUE
    ]


def generate_vectors():
    vectors = np.random.default_rng(1).normal(size=(ROW_COUNT, 2, 16))
    vectors[Y_TRUE, 0, 0] += 8
    return vectors.astype(np.float16)


def count_reads(screener, prior_rows, **arguments):
    """Return the number of rows read, 5 at a time, until every include is found."""
    rows = np.array(prior_rows, int)
    while Y_TRUE[rows].sum() < Y_TRUE.sum():
        order = np.argsort(-screener.rank(rows, Y_TRUE[rows], **arguments))
        rows = np.append(rows, order[~np.isin(order, rows)][:5])
    return len(rows)


@pytest.mark.parametrize("prior_rows", [[0, 1], [0]])
def test_words_find_the_includes(prior_rows):
    assert count_reads(Screener(generate_texts()), prior_rows) < 40


def test_vectors_find_includes_that_share_no_words():
    screener = Screener(generate_texts(topic_word_count=0))
    assert count_reads(screener, [0, 1], vectors=generate_vectors()) < 60
    assert count_reads(screener, [0, 1]) > 250


@pytest.mark.parametrize("phrase", ["", "words that no text has"])
def test_cold_start_finds_the_includes(phrase):
    assert count_reads(Screener(generate_texts()), [], query_phrase=phrase) < 120


@pytest.mark.parametrize("exclude_rows", [[], [1, 2, 3]])
def test_query_ranks_until_the_first_include(exclude_rows):
    screener, decisions = Screener(generate_texts()), [False] * len(exclude_rows)
    scores = screener.rank(exclude_rows, decisions, query_phrase="Malaria and mosquito")
    assert Y_TRUE[np.argsort(-scores)[:10]].all()
    vectors = generate_vectors()
    scores = screener.rank(exclude_rows, decisions, vectors, None, "paludisme", vectors[0])
    assert roc_auc_score(Y_TRUE, scores) > 0.95
    labels = [0, *exclude_rows], [True, *decisions]
    assert np.array_equal(screener.rank(*labels, query_phrase=WORDS[0]), screener.rank(*labels))


@pytest.mark.parametrize("batch_size", [1, 10])
def test_misleading_query_does_not_delay_the_first_include_for_long(batch_size):
    texts = [text + " criteria" * (not y) for text, y in zip(generate_texts(), Y_TRUE, strict=True)]
    screener, rows = Screener(texts), np.empty(0, int)
    misleading_vectors = generate_vectors()
    query_vector = -misleading_vectors[0]
    while not Y_TRUE[rows].any():
        scores = screener.rank(
            rows, Y_TRUE[rows], misleading_vectors, None, "criteria", query_vector
        )
        rows = np.append(rows, np.argsort(-scores)[:batch_size])
    assert 20 < len(set(rows)) == len(rows) < 150


def test_rows_without_vectors_are_ranked_among_the_others():
    vector_rows = np.random.default_rng(0).permutation(ROW_COUNT // 2)
    rows = np.append(np.arange(100), ROW_COUNT - 20)  # the last is an include without a vector
    scores = Screener(generate_texts()).rank(
        rows, Y_TRUE[rows], generate_vectors()[vector_rows], vector_rows
    )
    unread_rows = np.setdiff1d(np.arange(ROW_COUNT), rows)
    assert roc_auc_score(Y_TRUE[unread_rows], scores[unread_rows]) > 0.99


def test_scores_depend_only_on_the_seed_and_the_set_of_labels():
    texts, vectors, rows = generate_texts(), generate_vectors(), np.arange(50)
    screener = Screener(texts, seed=3, threads=1)
    screener.rank([0, 5], [False, True], vectors[:9])
    expected = Screener(texts, seed=3, threads=2).rank(rows, Y_TRUE[rows], vectors)
    assert np.array_equal(screener.rank(rows[::-1], Y_TRUE[rows[::-1]], vectors), expected)
    orders = [np.argsort(Screener(texts, seed).rank([], [])) for seed in (0, 0, 1)]
    assert orders[0].tolist() == orders[1].tolist() != orders[2].tolist()


def test_copies_of_includes_come_first_and_copies_of_excludes_last():
    texts = generate_texts()
    scores = Screener([*texts, texts[7].upper(), texts[20]]).rank([0, 7, 20], [True, True, False])
    order = [row for row in np.argsort(-scores) if row not in (0, 7, 20)]
    assert (order[0], order[-1]) == (ROW_COUNT, ROW_COUNT + 1)


def test_labelled_copies_add_no_weight():
    texts = generate_texts()
    screener, copy_rows = Screener(texts + [texts[0]] * 9), list(range(ROW_COUNT, ROW_COUNT + 9))
    scores = screener.rank([1, 20, 0, *copy_rows], [False] + [True] * 11)
    np.testing.assert_allclose(scores, screener.rank([1, 20, 0], [False, True, True]), atol=1e-3)


def test_titles_are_not_ranked_last_for_their_length():
    texts = generate_texts(word_count=150)
    title_rows = np.arange(1, ROW_COUNT, 10)
    for row in title_rows:
        texts[row] = " ".join(texts[row].split()[:6])
    scores = Screener(texts).rank([0, 20, 40, 2], [True, True, True, False])
    assert 0.25 < (scores[title_rows, None] > scores).mean() < 0.75


@pytest.mark.parametrize(
    "texts", [["a"], ["", " "], ["a", "b", ""], ["same"] * 3, ["疟疾", "疟疾蚊"]]
)
@pytest.mark.parametrize("decisions", [[], [True], [False]])
def test_degenerate_texts_get_finite_scores(texts, decisions):
    vectors = np.ones((len(texts), 2, 4))
    scores = Screener(texts).rank([0][: len(decisions)], decisions, vectors, None, "a", vectors[0])
    assert scores.shape == (len(texts),)
    assert np.isfinite(scores).all()


def test_training_sample_is_capped_per_class(monkeypatch):
    rows, screener = np.arange(200), Screener(generate_texts())
    uncapped_scores = screener.rank(rows, Y_TRUE[rows])
    monkeypatch.setattr(screener_module, "_MAX_ROWS_PER_CLASS", 10)
    scores = screener.rank(rows, Y_TRUE[rows])
    assert not np.allclose(scores, uncapped_scores)
    assert roc_auc_score(Y_TRUE[200:], scores[200:]) > 0.99


def test_word_features_equal_scikit_learns_across_blocks(monkeypatch):
    monkeypatch.setattr(features, "_BLOCK_ROWS", 7)
    texts = [*generate_texts()[:60], "", "unique", "", ""]
    matrix = features.build_word_features(
        TextBuffer.from_texts(texts), np.ones(len(texts), bool), 1
    ).matrix

    def list_terms(text):  # the first word forms a bigram with the start of the text
        return [*text.split(), *map(" ".join, pairwise(["^", *text.split()]))]

    vectorizer = TfidfVectorizer(analyzer=list_terms, min_df=2, sublinear_tf=True, smooth_idf=False)
    expected = vectorizer.fit_transform(texts)
    np.testing.assert_allclose(
        (matrix @ matrix.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5
    )


def test_row_that_only_the_vectors_favour_is_ranked_early():
    scores, solo_scores = np.linspace(-1, 1, 100), np.append(9.0, np.zeros(99))
    raised_scores = screener_module._apply_score_floor(scores, solo_scores)
    assert raised_scores.argmax() == 0
    assert np.array_equal(raised_scores[30:], scores[30:])
