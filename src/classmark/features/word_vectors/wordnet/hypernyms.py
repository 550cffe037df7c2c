"""A word's lemmas and hypernym trees, from WordNet through NLTK."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from classmark.core.errors import DataError, UsageError
from classmark.core.runtime.extras import require_extra

POS_NAMES = {"n": "noun", "v": "verb", "a": "adjective", "r": "adverb"}
"""The parts of speech (POS), by WordNet's one-letter code."""
_DOWNLOAD_COMMAND = "python -m nltk.downloader wordnet averaged_perceptron_tagger_eng"
_DIMENSIONS = 48  # of a tree vector
_MAX_SENSES = 2  # WordNet lists the most frequent first
_LEVEL_DECAY = 0.7  # a hypernym's weight, relative to its hyponym's
_SENSE_DECAY = 0.4  # a sense's weight, relative to the previous sense's


class Node(NamedTuple):
    """A synset in a hypernym tree."""

    name: str
    """The synset's name, such as `dog.n.01`."""
    level: int
    """0 for a sense of the word, 1 for its hypernym, and so on."""


Tree = list[list[Node]]
"""For each sense of a lemma, its node followed by its hypernyms in depth-first order."""


@cache
def load_wordnet() -> Any:
    """Return NLTK's WordNet reader; raise `DataError` if the corpus is not installed."""
    require_extra("neural", "WordNet")
    from nltk.corpus import wordnet

    try:
        with warnings.catch_warnings(action="ignore"):  # NLTK warns about missing multilingual data
            wordnet.ensure_loaded()
    except LookupError:
        raise build_missing_resource_error("WordNet") from None
    return wordnet


def build_missing_resource_error(name: str) -> DataError:
    """Return an error that gives the command to download the NLTK resource `name`."""
    return DataError(f"{name} is not installed, nor found in NLTK_DATA. Run: {_DOWNLOAD_COMMAND}")


def find_lemmas(word: str) -> dict[str, str]:
    """Return the lemma of `word` for each part of speech that it can have."""
    wordnet, form = load_wordnet(), "_".join(word.lower().split())
    return {pos: lemma for pos in POS_NAMES if (lemma := wordnet.morphy(form, pos))}


class TreeBuilder:
    """Builds hypernym trees of `depth` levels, traversing each sense only once."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._list_nodes = cache(lambda sense: list(self._traverse_hypernyms(sense, 0)))

    def build_tree(self, lemma: str, pos: str) -> Tree:
        """Return the tree of `lemma` as the part of speech `pos`."""
        return [self._list_nodes(sense) for sense in _iterate_senses(lemma, pos)]

    def _traverse_hypernyms(self, synset: Any, level: int) -> Iterator[Node]:
        yield Node(synset.name(), level)
        for hypernym in _get_hypernyms(synset) if level < self._depth else ():
            yield from self._traverse_hypernyms(hypernym, level + 1)


def _iterate_senses(lemma: str, pos: str) -> Iterator[Any]:
    from nltk.corpus.reader.wordnet import WordNetError

    for sense_number in range(1, _MAX_SENSES + 1):  # by name; `synsets` would parse every sense
        try:
            yield load_wordnet().synset(f"{lemma}.{pos}.{sense_number}")
        except WordNetError:
            return


@cache
def _get_hypernyms(synset: Any) -> list[Any]:
    """Adjectives and adverbs have no hypernyms, so use their head adjective or pertainym."""
    if synset.pos() == "s":
        return sorted(synset.similar_tos())
    if synset.pos() == "r":
        return sorted(adjective.synset() for adjective in synset.lemmas()[0].pertainyms())
    return sorted(synset.hypernyms() or synset.instance_hypernyms())


def embed_trees(trees: Sequence[Tree]) -> np.ndarray:
    """Return a unit vector for each of `trees`; trees with more common nodes are more similar.

    Each synset has a fixed pseudo-random sign vector, and a tree's vector is their weighted sum.
    """
    from scipy import sparse

    node_ids: dict[str, int] = {}
    entries = [
        (row, node_ids.setdefault(name, len(node_ids)), _SENSE_DECAY**rank * _LEVEL_DECAY**level)
        for row, tree in enumerate(trees)
        for rank, nodes in enumerate(tree)
        for name, level in nodes
    ]
    rows, columns, weights = np.array(entries).reshape(-1, 3).T
    matrix = sparse.csr_array((weights, (rows, columns)), (len(trees), len(node_ids)), np.float32)
    digests = (hashlib.shake_128(name.encode()).digest(_DIMENSIONS // 8) for name in node_ids)
    bits = np.unpackbits(np.frombuffer(b"".join(digests), np.uint8)).reshape(-1, _DIMENSIONS)
    vectors = matrix @ (bits * np.float32(2) - 1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def word_trees(word: str, depth: int = 3) -> list[dict[str, Any]]:
    """Look up a word's lemma and hypernym tree in WordNet, for each part of speech.

    Args:
        word: An English word or phrase, in any case and inflection, such as "Oranges".
        depth: The number of hypernym levels above each sense; 0 gives only the senses.

    Returns:
        A dict for each part of speech that `word` can have, or an empty list if it is not in
        WordNet. Each dict has the keys:

        - "part_of_speech": "noun", "verb", "adjective" or "adverb".
        - "root": The lemma, such as "orange".
        - "nodes": The two most frequent senses, each followed by its hypernyms in depth-first
          order. A node has "name" (the synset, such as "citrus.n.01"), "level" (0 for a sense,
          1 for its hypernym, and so on) and "meaning" (the synset's definition).

    Raises:
        UsageError: `depth` is negative.
        DataError: The WordNet corpus is not installed; the message gives the download command.
    """
    if depth < 0:
        raise UsageError(f"depth must be a non-negative integer, got {depth!r}.")
    builder = TreeBuilder(depth)
    return [
        {
            "part_of_speech": POS_NAMES[pos],
            "root": lemma.replace("_", " "),
            "nodes": [
                {"name": name, "level": level, "meaning": load_wordnet().synset(name).definition()}
                for nodes in builder.build_tree(lemma, pos)
                for name, level in nodes
            ],
        }
        for pos, lemma in find_lemmas(word).items()
    ]
