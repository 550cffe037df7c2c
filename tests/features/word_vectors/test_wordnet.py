"""These tests require the WordNet corpus and NLTK's tagger, and skip without them."""

import json

import numpy as np
import pytest

import classmark
from classmark.core.data.documents import Documents
from classmark.core.runtime.deadline import Deadline
from classmark.features.word_vectors.corpus import tokenize_corpus
from classmark.features.word_vectors.lexicon_builder import link_to_wordnet
from classmark.features.word_vectors.wordnet import hypernyms

pytestmark = pytest.mark.usefixtures("wordnet")


def link_texts(*texts):
    """Return the lemmas and the tree vectors of the words in `texts`, each as a dict by word."""
    corpus = tokenize_corpus(Documents.from_texts(texts), "en", 1000)
    links = link_to_wordnet(corpus, corpus.compute_keep_mask(np.empty(0, np.uint64)), 3, Deadline())
    lemmas = dict(zip(corpus.words, links.lemmas, strict=True))
    return lemmas, dict(zip(corpus.words, links.trees / 127, strict=True))


def test_inflected_forms_have_the_same_lemma():
    lemmas, vectors = link_texts("He eats bread.", "She is eating mice.", "They have eaten zzyzx.")
    assert [lemmas[word] for word in ("eats", "eating", "eaten")] == ["eat"] * 3
    assert (lemmas["mice"], lemmas["zzyzx"]) == ("mouse", "zzyzx")
    assert np.array_equal(vectors["eats"], vectors["eaten"])
    assert not vectors["zzyzx"].any()


def test_part_of_speech_selects_senses():
    noun_vector = link_texts("We saw the play.")[1]["play"]
    verb_vector = link_texts("They will play a game.")[1]["play"]
    trees = [hypernyms.TreeBuilder(3).build_tree("play", pos) for pos in "nv"]
    assert np.allclose([noun_vector, verb_vector], hypernyms.embed_trees(trees), atol=0.01)
    assert noun_vector @ verb_vector < 0.4


def test_related_words_have_similar_tree_vectors():
    _, vectors = link_texts(
        "The car, the truck, the violin, the cello, a sparrow, a finch.",
        "It was superb and excellent.",
    )
    left_vectors = np.array([vectors[word] for word in ("car", "violin", "sparrow")])
    right_vectors = np.array([vectors[word] for word in ("truck", "cello", "finch")])
    similarities, is_related = left_vectors @ right_vectors.T, np.eye(3, dtype=bool)
    assert similarities[is_related].mean() > similarities[~is_related].mean() + 0.25


def test_each_distinct_word_is_looked_up_once(monkeypatch):
    queries, find_lemmas = [], hypernyms.find_lemmas

    def record_query(word):
        queries.append(word)
        return find_lemmas(word)

    monkeypatch.setattr(hypernyms, "find_lemmas", record_query)
    link_texts(*["Dogs chase DOGS"] * 50)
    assert sorted(queries) == ["chase", "dogs"]


def test_wordnet_command_prints_tree_to_requested_depth(cli):
    lines = cli("wordnet", "Oranges", "zzyzx", "--depth", "2").stdout.splitlines()
    node_names = [line.partition(":")[0] for line in lines[1:4]]
    assert node_names == ["  orange.n.01", "    citrus.n.01", "      edible_fruit.n.01"]
    assert (lines[0], lines[-1]) == ("Oranges: orange (noun)", "zzyzx: not in WordNet")
    cli_trees = json.loads(cli("wordnet", "eaten", "--json").stdout)["eaten"]
    assert cli_trees == classmark.word_trees("eaten")
    assert max(node["level"] for node in classmark.word_trees("dog")[0]["nodes"]) == 3


@pytest.mark.parametrize("embedding", ["learned", "word2vec", "glove"])
def test_tree_vectors_classify_words_absent_from_training(embedding, tmp_path, monkeypatch):
    words_by_class = {
        "tree": "oak elm birch maple willow pine beech poplar",
        "tune": "violin cello guitar banjo viola harp lute zither",
    }
    texts = [f"saw the {word} today" for words in words_by_class.values() for word in words.split()]
    settings = {"embedding": embedding, "wordnet": True, "dimensions": 8, "language": "en"}
    model = classmark.Classifier(family="cnn", settings=settings)
    model.fit(texts, np.repeat(list(words_by_class), 8)).save(tmp_path / "m")
    monkeypatch.delattr(hypernyms, "load_wordnet")  # a saved model must not need WordNet
    new_texts = [f"saw the {word} today" for word in ("alders", "larch", "fiddles", "mandolin")]
    predictions = classmark.load(tmp_path / "m").predict(new_texts)
    assert predictions.tolist() == ["tree", "tree", "tune", "tune"]
