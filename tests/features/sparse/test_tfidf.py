"""The TF-IDF vectorizer."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from support.samples import generate_noisy_topics

from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.features.sparse.tfidf import TextSettings, fit_tfidf


def fit_vectorizer(texts, **settings):
    """Return the vectorizer and the vectors of `texts`, with every row treated as distinct."""
    row_mask = np.ones(len(texts), bool)
    return fit_tfidf(Documents.from_texts(texts), TextSettings(**settings), row_mask, row_mask, 1)


def select_features(texts, words, **settings):
    """Return the `words` that are features of a vectorizer fitted on `texts`."""
    tfidf, _ = fit_vectorizer(texts, **settings)
    keys = TextBuffer.from_texts(words).compute_fingerprints(1)
    feature_keys = tfidf.keys[: len(tfidf.idf)]
    return [word for word, key in zip(words, keys, strict=True) if key in feature_keys]


def test_cosine_similarities_match_scikit_learn():
    texts = generate_noisy_topics(80)[0]
    tfidf, vectors = fit_vectorizer(texts[:60], stop_words="none")
    similarities = tfidf.transform(Documents.from_texts(texts[60:]), 1).matrix @ vectors.matrix.T
    reference = TfidfVectorizer(sublinear_tf=True).fit(texts[:60])
    expected = reference.transform(texts[60:]) @ reference.transform(texts[:60]).T
    assert np.allclose(similarities.toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["study", "soil", "maize"]),
        ({"stop_words": "none"}, ["the", "study", "soil", "maize"]),
        ({"min_df": 2}, ["study", "soil"]),
        ({"max_df": 0.9}, ["soil", "maize"]),
        ({"max_features": 1}, ["study"]),
    ],
)
def test_settings_filter_vocabulary(settings, expected):
    texts = ["The study of soil.", "The study of the soil.", "The STUDY of maize."]
    words = ["the", "study", "soil", "maize", "."]
    assert select_features(texts, words, language="en", **settings) == expected


def test_vietnamese_and_chinese_are_detected_and_segmented():
    vietnamese = ["Học sinh và giáo viên của trường đang nghiên cứu khoa học"]
    assert select_features(vietnamese, ["học sinh", "sinh", "của"]) == ["học sinh"]
    assert select_features(vietnamese, ["học sinh", "sinh"], language="en") == ["sinh"]
    assert select_features(["我们在大学里研究经济问题"], ["经济", "济", "我们"]) == ["经济"]
