"""Tokenize texts into word IDs and sentences, and select the words that a network reads."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from unicodedata import normalize

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.text.segmentation import SEGMENTED_LANGUAGES, get_stop_words, segment_words
from classmark.core.text.spans import find_word_spans, is_unspaced, is_word
from classmark.features.encoders.windows import truncate_middle
from classmark.features.sparse.term_counts import hash_words

_SENTENCE_TERMINATORS = frozenset(".!?。！？।؟")
# Standard English lists also drop "not", "never", "only" and "who", which often determine a label.
_ENGLISH_STOP_WORDS = (
    "the an of to in on at by for with from into and or is are was were be been am it its this "
    "that these those he she his her him they them their we our us you your me my as"
)
_MAX_CHARACTERS_PER_WORD = 30  # a loose bound per retained word, adjacent stop words included


@dataclass(frozen=True)
class Corpus:
    """Texts as word IDs. Spellings that differ only in case or Unicode form share an ID."""

    words: list[str]
    """The first spelling of each word ID, in lower case."""
    keys: np.ndarray
    """The fingerprint of each word ID."""
    tokens: np.ndarray
    """The word IDs of all texts, concatenated, punctuation included."""
    text_ids: np.ndarray
    """The index of each token's text."""
    text_count: int

    @cached_property
    def sentence_ids(self) -> np.ndarray:
        """The index of each token's sentence."""
        is_terminator = np.array([word in _SENTENCE_TERMINATORS for word in self.words], bool)
        return is_terminator[self.tokens].cumsum() + self.text_ids

    @cached_property
    def first_occurrence_mask(self) -> np.ndarray:
        """True for each token that is the first occurrence of its word in its text."""
        mask = np.zeros(len(self.tokens), bool)
        mask[np.unique(self.text_ids * len(self.words) + self.tokens, return_index=True)[1]] = True
        return mask

    def compute_keep_mask(self, stop_keys: np.ndarray | None) -> np.ndarray:
        """Return a mask of word IDs without `stop_keys`, symbols and single letters.

        If `stop_keys` is None, cleaning is disabled and the mask is all True.
        """
        if stop_keys is None:
            return np.ones(len(self.words), bool)
        # In an unspaced script, one character can be a word.
        is_valid = [is_word(word) and (len(word) > 1 or is_unspaced(word)) for word in self.words]
        return np.array(is_valid, bool) & ~np.isin(self.keys, stop_keys)

    def split_by_group(
        self, values: np.ndarray, mask: np.ndarray, groups: np.ndarray
    ) -> list[np.ndarray]:
        """Return `values[mask]` as one array per group; `groups` has each token's ascending ID."""
        group_count = self.text_count if groups is self.text_ids else int(groups.max(initial=0)) + 1
        boundaries = np.searchsorted(groups[mask], range(1, group_count))
        return np.split(values[mask], boundaries)[:group_count]


def tokenize_corpus(documents: Documents, language: str, max_words: int) -> Corpus:
    """Return the corpus of `documents`, segmented according to `language`.

    A text far longer than `max_words` is truncated to its start and end.
    """

    def tokenize_text(text: str) -> list[str]:
        text = truncate_middle(text, max_words * _MAX_CHARACTERS_PER_WORD, " ")
        if language in SEGMENTED_LANGUAGES:
            return [word for word in segment_words(text, language) if word.strip()]
        return [text[start:end] for start, end in find_word_spans(text)]

    cache_key = "tokens", language, max_words
    rows = documents.map_cached(cache_key, lambda texts: list(map(tokenize_text, texts)))
    ids: dict[str, int] = {}
    spelling_ids = [ids.setdefault(token, len(ids)) for token in chain.from_iterable(rows)]
    spellings = list(ids)
    spelling_keys = hash_words(spellings)
    keys, first_indices, word_ids = np.unique(spelling_keys, return_index=True, return_inverse=True)
    words = [normalize("NFC", spellings[index]).lower() for index in first_indices]
    text_ids = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return Corpus(words, keys, word_ids[np.array(spelling_ids, int)], text_ids, len(rows))


def hash_stop_words(language: str) -> np.ndarray:
    """Return the keys of the stop words for the two-letter code `language`."""
    words = _ENGLISH_STOP_WORDS.split() if language == "en" else get_stop_words(language)
    return hash_words(sorted(words))
