"""Corpus cleaning, embedding training and vector files."""

import gzip

import numpy as np
import polars as pl
import pytest

from classmark.core.data.documents import Documents
from classmark.core.runtime.deadline import Deadline
from classmark.features.sparse.term_counts import hash_words
from classmark.features.word_vectors.corpus import hash_stop_words, tokenize_corpus
from classmark.features.word_vectors.embedding_training import count_cooccurrences
from classmark.features.word_vectors.lexicon_builder import LexiconConfig, build_lexicon
from classmark.features.word_vectors.vector_files import read_vectors


def clean_corpus(texts, language="en"):
    """Return the corpus of `texts`, and a mask of the words that cleaning keeps."""
    corpus = tokenize_corpus(Documents.from_texts(texts), language, 1000)
    return corpus, corpus.compute_keep_mask(hash_stop_words(language))


def train_lexicon(texts, embedding, dimensions=16):
    config = LexiconConfig(embedding, "", dimensions, 50_000, None, 0)
    return build_lexicon(*clean_corpus(texts), config, Deadline())


def compute_similarity(lexicon, first_word, second_word):
    entry_ids = lexicon.find_entry_ids(hash_words([first_word, second_word]))
    first, second = lexicon.gather_inputs(entry_ids)
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "The FILM, a x film... is great! Plot?", [["film", "film"], ["great"], ["plot"]]),
        ("zh", "我的猫喜欢音乐。狗！", [["猫", "喜欢", "音乐"], ["狗"]]),
        ("tr", "IŞIK ve ışık", [["işik", "işik"]]),
    ],
)
def test_cleaning_removes_punctuation_stop_words_and_single_letters(language, text, expected):
    corpus, keep_mask = clean_corpus([text], language)
    words = np.array(corpus.words)[corpus.tokens]
    sentences = corpus.split_by_group(words, keep_mask[corpus.tokens], corpus.sentence_ids)
    assert [sentence.tolist() for sentence in sentences if len(sentence)] == expected


def test_cooccurrence_is_limited_to_sentence_and_window():
    counts = count_cooccurrences([np.arange(7), np.array([7, 0])], 8).toarray()
    assert counts[0].tolist() == pytest.approx([0, 1, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 0, 1])
    assert counts[6, 7] == 0
    assert np.array_equal(counts, counts.T)


@pytest.mark.parametrize("embedding", ["word2vec", "glove"])
def test_words_with_shared_contexts_get_similar_vectors(embedding):
    """The words of a group never occur in the same sentence; they only share context words."""
    contexts = {
        ("cat", "dog", "horse"): "fur tail feed stroke vet paws sleeps",
        ("car", "bus", "lorry"): "wheels engine road drive fuel brakes parked",
        ("apple", "pear", "plum"): "ripe sweet tree peel juice orchard pick",
    }
    rng = np.random.default_rng(0)
    texts = [
        " ".join(rng.permutation([rng.choice(group), *rng.choice(context.split(), 4)]))
        for group, context in list(contexts.items()) * 300
    ]
    lexicon = train_lexicon(texts, embedding)
    within_group = [
        compute_similarity(lexicon, group[0], word) for group in contexts for word in group[1:]
    ]
    between_groups = [
        compute_similarity(lexicon, first[0], second[1])
        for first in contexts
        for second in contexts
        if first != second
    ]
    assert min(within_group) > max(between_groups) + 0.3


@pytest.mark.parametrize("embedding", ["word2vec", "glove"])
def test_related_words_in_ag_news_get_similar_vectors(embedding, public_data):
    texts = pl.read_parquet(public_data / "ag_news/train.parquet")["text"][:3000]
    lexicon = train_lexicon(texts, embedding, 32)
    pairs = [("oil", "crude"), ("iraq", "baghdad"), ("microsoft", "windows"), ("olympic", "athens")]
    for word, related_word in pairs:
        unrelated_words = [second for first, second in pairs if first != word]
        baseline = max(compute_similarity(lexicon, word, other) for other in unrelated_words)
        assert compute_similarity(lexicon, word, related_word) > baseline


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("glove.txt", "café 1 -2e-1\n. . 0 3\n".encode()),
        ("word2vec.txt", "2 2\ncafé 1 -0.2\n. . 0 3".encode()),
        (
            "fasttext.vec",
            "3 2\r\ncafé 1 -0.2 \r\n\u00a0 5 5 \r\n. . 0 3 \r\n\r\n".encode("utf-8-sig"),
        ),
        ("tabs.txt.gz", gzip.compress("café\t1\t-0.2\n. .\t0\t3\n".encode(), mtime=0)),
    ],
)
def test_read_vectors_parses_each_text_format(file_name, content, tmp_path):
    path = tmp_path / file_name
    path.write_bytes(content)
    words, vectors = read_vectors(path, 9, set())
    assert words == ["café", ". ."]
    assert np.allclose(vectors, [[1, -0.2], [0, 3]])
    assert read_vectors(path, 1, set())[0] == ["café"]
    assert read_vectors(path, 1, {"."})[0] == words
