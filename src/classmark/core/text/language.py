"""Detect the language of a sample of texts."""

from collections import Counter
from collections.abc import Sequence

import chardet

_PREFIX_LENGTH = 300  # characters read from each text
_MAX_OTHER_LANGUAGE_FRACTION = 0.2  # a smaller fraction may be misdetected short texts


def is_english(texts: Sequence[str]) -> bool:
    """Return whether `texts` are English, with no large fraction in any one other language."""
    languages = (_detect_text_language(text[:_PREFIX_LENGTH]) for text in texts)
    other_counts = Counter(language for language in languages if language != "en")
    max_count = max(2, _MAX_OTHER_LANGUAGE_FRACTION * len(texts))
    overall_language = _detect_text_language(_join_prefixes(texts))
    return overall_language == "en" and max(other_counts.values(), default=0) <= max_count


def detect_language(texts: Sequence[str]) -> str:
    """Return the two-letter code of the language of `texts`, or "en" if detection fails."""
    return _detect_text_language(_join_prefixes(texts)) or "en"


def _join_prefixes(texts: Sequence[str]) -> str:
    return " ".join(text[:_PREFIX_LENGTH] for text in texts)


def _detect_text_language(text: str) -> str | None:
    return chardet.detect(
        text.encode(), include_encodings=["ascii", "utf-8"], no_match_encoding="utf-8"
    )["language"]
