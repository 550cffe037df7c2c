"""Bound the share of training texts with a word, from the IDF that a model stores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.kernels.term_hashing import BIGRAM, WORD
from classmark.core.text.segmentation import SEGMENTED_LANGUAGES
from classmark.features.sparse.term_counts import list_words
from classmark.models.families.ngram.family import NgramScorer
from classmark.models.model import Model

_MAX_UNSTORED_FREQUENCY = 2  # a model may omit a word that is in this many training texts


class Vocabulary(NamedTuple):
    """Sorted term keys, and upper bounds on the share of `text_count` texts with each."""

    keys: np.ndarray
    shares: np.ndarray
    text_count: float

    def get_frequencies(self, words: Sequence[str]) -> np.ndarray:
        """Return an upper bound on the number of training texts with each of `words`."""
        keys, key_counts = list_words(Documents.from_texts(words), 1)
        keys = _to_term_keys(keys)
        indices = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        shares = np.ones(len(words))
        # A word in an unspaced script has a key per character, and is no commoner than any.
        word_indices = np.repeat(np.arange(len(words)), key_counts)
        np.minimum.at(shares, word_indices, self.shares[indices] * (self.keys[indices] == keys))
        return (shares * self.text_count).clip(_MAX_UNSTORED_FREQUENCY)


def read_vocabulary(model: Model) -> Vocabulary | None:
    """Return the vocabulary of the first member of `model` that has a usable one, or None."""
    training = model.training
    for member in model.members:
        scorer, tfidf = member.scorer, getattr(member.scorer, "tfidf", None)
        if isinstance(scorer, NgramScorer):
            bigram_weight = training["settings"][member.family]["pair_weight"]
            keys, shares = scorer.keys, _compute_ngram_shares(scorer, bigram_weight)
        elif tfidf and tfidf.language not in SEGMENTED_LANGUAGES:
            keys, shares = _to_term_keys(tfidf.keys), np.ones(len(tfidf.keys))
            shares[: len(tfidf.idf)] = np.exp(1 - tfidf.idf)
        else:
            continue
        distinct_share, order = 1 - training["repeats"] / training["rows"], keys.argsort()
        text_count = training["family_rows"][member.family] * distinct_share
        return Vocabulary(keys[order], shares[order], text_count)
    return None


def _to_term_keys(word_hashes: np.ndarray) -> np.ndarray:
    return word_hashes << np.uint64(2) | np.uint64(WORD)


def _compute_ngram_shares(scorer: NgramScorer, bigram_weight: float) -> np.ndarray:
    """Only a bigram's norm is a function of its IDF alone, and the terms descend by frequency."""
    shares = np.ones(len(scorer.keys))
    if bigram_weight:
        is_bigram = scorer.keys & 3 == BIGRAM
        shares[is_bigram] = np.exp(1 - scorer.squared_norms[is_bigram] / bigram_weight**2)
    return np.minimum.accumulate(shares)
