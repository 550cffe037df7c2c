"""An index of every single-word WordNet lemma and its inflected forms.

A model stores it, so it can encode words absent from training and needs no WordNet to predict.
"""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from classmark.core.runtime.cache import load_cached_arrays
from classmark.features.sparse.term_counts import hash_words
from classmark.features.word_vectors.wordnet import hypernyms

_CACHE_VERSION = 3  # increment when the trees, their vectors or the fields of `LemmaIndex` change
_EXCEPTION_FILES = {"n": "noun.exc", "v": "verb.exc", "a": "adj.exc", "r": "adv.exc"}

log = logging.getLogger(__name__)


class LemmaIndex(NamedTuple):
    """Maps word forms to lemma IDs. A lemma ID identifies a lemma with one part of speech."""

    form_keys: np.ndarray
    """The key of each form. An ambiguous form is listed once for each of its lemma IDs."""
    lemma_ids: np.ndarray
    """The lemma ID of each form."""
    lemma_keys: np.ndarray
    """The key of each lemma ID."""
    pos_codes: np.ndarray
    """The ASCII code of each lemma ID's part of speech."""
    trees: np.ndarray
    """The tree vector of each lemma ID, quantized in steps of 1 / 127."""


def load_lemma_index(depth: int) -> LemmaIndex:
    """Return the index with trees of `depth` levels, building and caching it on first use."""
    cache_key = f"wordnet/{hypernyms.load_wordnet().get_version()}-{depth}-{_CACHE_VERSION}"
    return LemmaIndex(**load_cached_arrays(cache_key, lambda: build_lemma_index(depth)._asdict()))


def build_lemma_index(depth: int) -> LemmaIndex:
    """Return the index with trees of `depth` levels, without reading or writing the cache."""
    log.warning("Indexing WordNet to depth %d. This takes a few seconds, once.", depth)
    lemmas = [
        (lemma, pos)
        for pos in hypernyms.POS_NAMES
        for lemma in sorted(hypernyms.load_wordnet().all_lemma_names(pos))
        if lemma.isalpha()
    ]
    ids = {entry: lemma_id for lemma_id, entry in enumerate(lemmas)}
    forms = [(lemma, lemma_id) for (lemma, _), lemma_id in ids.items()]
    forms += [(form, ids[entry]) for form, entry in _generate_inflections(lemmas) if entry in ids]
    builder = hypernyms.TreeBuilder(depth)
    tree_vectors = hypernyms.embed_trees([builder.build_tree(*entry) for entry in lemmas])
    return LemmaIndex(
        hash_words([form for form, _ in forms]),
        np.array([lemma_id for _, lemma_id in forms], np.int32),
        hash_words([lemma for lemma, _ in lemmas]),
        np.array([ord(pos) for _, pos in lemmas], np.uint8),
        np.rint(127 * tree_vectors).astype(np.int8),
    )


def _generate_inflections(lemmas: list[tuple[str, str]]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield `(form, (lemma, pos))` from WordNet's irregular forms and its inverted suffix rules."""
    wordnet = hypernyms.load_wordnet()
    for pos, file_name in _EXCEPTION_FILES.items():
        for form, lemma, *_ in map(str.split, wordnet.raw(file_name).splitlines()):
            yield form, (lemma, pos)
    for lemma, pos in lemmas:
        for form_suffix, lemma_suffix in wordnet.MORPHOLOGICAL_SUBSTITUTIONS[pos]:
            if lemma.endswith(lemma_suffix):
                yield lemma.removesuffix(lemma_suffix) + form_suffix, (lemma, pos)
