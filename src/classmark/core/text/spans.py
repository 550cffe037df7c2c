"""Find the character offsets of words, with the same character table as the kernels."""

import re

import numpy as np

from classmark.core.kernels.tokenization import CHARACTER_TABLE, CODE_POINT_COUNT, SYMBOL, UNSPACED

Span = tuple[int, int]

# Indexed by category: SPACE, LETTER, SYMBOL, UNSPACED, MARK, IGNORED (as a mark) and EXPANDS (as
# a letter).
_CATEGORY_CODES = np.frombuffer(b" asumma", np.uint8)
# An unspaced script yields each pair of adjacent characters, or an isolated character.
_WORD_PATTERN = re.compile(rb"a[am]*|sm*|um*(?=(um*))|(?<![um])um*")


def find_word_spans(text: str) -> list[Span]:
    """Return the start and end offsets of each word and symbol in `text`."""
    code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32).clip(max=CODE_POINT_COUNT)
    matches = _WORD_PATTERN.finditer(_CATEGORY_CODES[CHARACTER_TABLE[code_points] & 7].tobytes())
    return [(match.start(), max(match.end(), match.end(1))) for match in matches]


def is_word(token: str) -> bool:
    """Return whether `token` is a word, rather than punctuation or another symbol."""
    return _get_category(token) != SYMBOL


def is_unspaced(token: str) -> bool:
    """Return whether `token` is in a script that has no spaces between words."""
    return _get_category(token) == UNSPACED


def _get_category(token: str) -> int:
    return int(CHARACTER_TABLE[min(ord(token[0]), CODE_POINT_COUNT)]) & 7
