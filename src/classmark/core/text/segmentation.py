"""Word segmentation for Vietnamese and Chinese, where spaces do not delimit words; stop words."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise

from classmark.core.text.spans import Span, find_word_spans

SEGMENTED_LANGUAGES = ("vi", "zh")
_CHUNK_LENGTH = 20_000  # characters per call; the Vietnamese segmenter's memory grows with it
_HAN_PATTERN = re.compile(f"[\u4e00-\u9fff]{{1,{_CHUNK_LENGTH}}}")
_KANA_PATTERN = re.compile("[\u3041-\u30fa]")


def segment_words(text: str, language: str) -> list[str]:
    """Return the words of `text`; `language` must be in `SEGMENTED_LANGUAGES`."""
    segmenter, text = _load_segmenter(language), unicodedata.normalize("NFC", text)
    chunks = (text[start : start + _CHUNK_LENGTH] for start in range(0, len(text), _CHUNK_LENGTH))
    return [word for chunk in chunks for word in segmenter(" ".join(chunk.split()))]


def find_segmented_spans(text: str) -> list[Span]:
    """Return `find_word_spans(text)`, but with Chinese words, listed last, in place of bigrams."""
    if text.isascii() or _KANA_PATTERN.search(text):
        return find_word_spans(text)
    masked_text = _HAN_PATTERN.sub(lambda match: " " * len(match[0]), text)
    spans = [] if masked_text.isspace() else find_word_spans(masked_text)
    for match in _HAN_PATTERN.finditer(text):
        lengths = map(len, _load_segmenter("zh")(match[0]))
        spans += pairwise(accumulate(lengths, initial=match.start()))
    return spans


@cache
def _load_segmenter(language: str) -> Callable[[str], list[str]]:
    if language == "zh":
        import rjieba

        return lambda text: rjieba.cut(text)
    with warnings.catch_warnings(action="ignore"):
        from pyvi import ViTokenizer

    return lambda text: [word.replace("_", " ") for word in ViTokenizer.tokenize(text).split()]


def get_stop_words(language: str) -> list[str]:
    """Return the stop words for the two-letter code `language`; empty if there is no list."""
    if language == "en":  # the ISO list for English has words such as "computer" and "research"
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return list(ENGLISH_STOP_WORDS)
    import stopwordsiso

    return list(stopwordsiso.stopwords(language))
