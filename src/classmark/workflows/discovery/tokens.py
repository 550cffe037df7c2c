"""Tokenize texts of any language into flat arrays, from which keywords are selected."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from classmark.core.data.text_buffer import TextBuffer
from classmark.core.text.filler_words import find_filler_words
from classmark.core.text.language import detect_language
from classmark.core.text.segmentation import find_segmented_spans, segment_words
from classmark.core.text.spans import Span, is_unspaced
from classmark.features.encoders.windows import normalize_text

BOUNDARY_ID = 0
"""The word ID of punctuation, numbers, codes and the end of a text. No phrase crosses it."""

_MAX_TOTAL_CHARACTERS = 3_000_000  # long texts are truncated to an equal part of this
_MIN_TEXT_CHARACTERS = 300
_MIN_COMPOUND_COUNT = 3
_APOSTROPHES = ("'", "’")
# URLs, e-mail addresses, user names, TeX commands, placeholders, and entities that lack their "&".
_NOISE_PATTERN = re.compile(
    r"(?:https?://|www\.)[!-~]+|[\w.+-]{0,64}@[\w.-]+|\\[a-z]+(?=[{\[])|\[[A-Z_]+\]"
    r"|\b(?:quot|amp|apos|nbsp|lt|gt);",
    re.ASCII,
)
_HIRAGANA_PATTERN = re.compile("[\u3041-\u309f]")  # Japanese particles and inflections


@dataclass(frozen=True)
class TokenIndex:
    """The tokens of `texts` in order, without hyphens. The first and the last are boundaries."""

    texts: list[str]
    words: list[str]
    """The lower-cased word of each word ID."""
    is_filler: np.ndarray
    """For each word ID, whether it is a stop word, an affix or a boundary."""
    word_ids: np.ndarray
    rows: np.ndarray
    spans: np.ndarray
    """The start and end offsets of each token in its text."""
    is_segmented: bool
    """Whether the texts are Chinese, whose tokens are words and not pairs of characters."""

    compounds: set[tuple[int, int]]
    """The pairs of word IDs that the texts often hyphenate, such as "top" and "up"."""

    def get_text(self, first_token: int, last_token: int) -> str:
        """Return the original text from the index `first_token` to `last_token`, inclusive."""
        start, end = self.spans[first_token, 0], self.spans[last_token, 1]
        return self.texts[self.rows[first_token]][start:end]


def clean_texts(texts: Sequence[str], max_length: int) -> list[str]:
    """Return about the first `max_length` characters of `texts` on one line, without markup."""
    # Escaped tags are still there after `Documents` has decoded the entities.
    texts = TextBuffer.from_texts([text[: 4 * max_length] for text in texts]).to_strings()
    return [_truncate_text(normalize_text(text), max_length) for text in texts]


def build_token_index(texts: Sequence[str]) -> TokenIndex:
    """Return the tokens of the start of each of one or more `texts`."""
    max_length = max(_MAX_TOTAL_CHARACTERS // len(texts), _MIN_TEXT_CHARACTERS)
    texts = [_NOISE_PATTERN.sub(" | ", text) for text in clean_texts(texts, max_length)]
    language = detect_language(texts[:: len(texts) // 100 + 1])
    vocabulary = {"": BOUNDARY_ID}
    word_ids, spans, filler_flags, token_counts = [BOUNDARY_ID], [(0, 0)], [True], []
    for text in texts:
        text_spans = sorted(
            _segment_vietnamese(text) if language == "vi" else find_segmented_spans(text)
        )
        # Unlike `str.lower` alone, this maps the Turkish capital İ to one character.
        words = [text[start:end].replace("İ", "i").lower() for start, end in text_spans]
        filler = find_filler_words(set(words)).union(_find_clitics(words, text_spans))
        word_ids += [vocabulary.setdefault(word, len(vocabulary)) for word in (*words, "")]
        filler_flags += [word in filler for word in (*words, "")]
        spans += [*text_spans, (0, 0)]
        token_counts.append(len(words) + 1)

    ids, words, span_array = np.array(word_ids), list(vocabulary), np.array(spans)
    rows = np.append(0, np.repeat(np.arange(len(texts)), token_counts))
    is_boundary = np.array([not _is_alphabetic(word) for word in words])
    # A short text can be taken for another language, so the occurrences of a word vote.
    is_filler = np.bincount(ids, filler_flags) > np.bincount(ids) / 2
    is_filler |= is_boundary | np.array(list(map(_is_fragment, words)))
    hyphens = np.flatnonzero(ids == vocabulary.get("-", -1))
    hyphens = hyphens[span_array[hyphens + 1, 0] - span_array[hyphens - 1, 1] == 1]
    ids[is_boundary[ids]] = BOUNDARY_ID
    pair_counts = Counter(zip(ids[hyphens - 1].tolist(), ids[hyphens + 1].tolist(), strict=True))
    compounds = {pair for pair, count in pair_counts.items() if count >= _MIN_COMPOUND_COUNT}
    ids, rows, span_array = (np.delete(array, hyphens, axis=0) for array in (ids, rows, span_array))
    return TokenIndex(texts, words, is_filler, ids, rows, span_array, language == "zh", compounds)


def _truncate_text(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    space_offset = text.rfind(" ", max_length - 30, max_length)
    return text[: space_offset if space_offset > 0 else max_length] + "…"


def _segment_vietnamese(text: str) -> Iterator[Span]:
    end = 0
    for word in segment_words(text, "vi"):
        if (start := text.find(word, end, end + len(word) + 10)) >= 0:
            end = start + len(word)
            yield start, end


def _find_clitics(words: list[str], spans: list[Span]) -> Iterator[str]:
    """Yield the shorter side of each apostrophe inside a word, as in "l'eau" or "İzmir'den"."""
    if any(apostrophe in words for apostrophe in _APOSTROPHES):
        for index in range(1, len(words) - 1):
            is_joined = all(a[1] == b[0] for a, b in pairwise(spans[index - 1 : index + 2]))
            if words[index] in _APOSTROPHES and is_joined:
                yield min(words[index + 1], words[index - 1], key=len)


def _is_alphabetic(word: str) -> bool:
    return word[:1].isalpha() and not any(map(str.isdigit, word))


def _is_fragment(word: str) -> bool:
    """Return whether `word` is too short to be a keyword, or has a Japanese particle."""
    if len(word) <= 1:
        return True
    return is_unspaced(word) and bool(_HIRAGANA_PATTERN.search(word))
