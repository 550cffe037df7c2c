"""Detect reviewers who are authors of a paper."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from classmark.io.tables.column_names import normalize_name

_HONORIFICS = {"dr", "prof", "professor", "mr", "mrs", "ms", "phd", "md", "jr", "sr"}


def parse_author_names(authors: str) -> list[list[str]]:
    """Return the tokens of each name in the byline `authors`.

    A comma may separate two authors or a family and a given name, so both readings are returned.
    """
    names: list[str] = []
    for segment in re.split(r";|\n|&|、|\band\b", authors):
        parts = [part for part in segment.split(",") if part.strip()]
        names += [*parts, *map(",".join, pairwise(parts))]
    return [tokens for name in names if (tokens := _tokenize_name(name))]


def is_paper_author(reviewer: Any, contact: str, author_names: Sequence[list[str]]) -> bool:
    """Return whether `reviewer` has the e-mail address `contact` or one of `author_names`.

    Names match regardless of token order, diacritics and abbreviation to initials.
    """
    if reviewer.email and reviewer.email.lower() == contact.lower():
        return True
    tokens = _tokenize_name(reviewer.name)
    return any(_is_same_name(tokens, author_tokens) for author_tokens in author_names)


def _is_same_name(first_tokens: list[str], second_tokens: list[str]) -> bool:
    if "".join(first_tokens) == "".join(second_tokens):
        return True
    tokens, full_tokens = sorted((first_tokens, second_tokens), key=len)
    if len(tokens) < 2 or not any(len(token) > 1 and token in full_tokens for token in tokens):
        return False
    extra_tokens = [token for token in full_tokens if token not in tokens]
    return all(
        any(token[0] == other[0] and 1 in (len(token), len(other)) for other in extra_tokens)
        for token in tokens
        if token not in full_tokens
    )


def _tokenize_name(name: str) -> list[str]:
    decomposed = unicodedata.normalize("NFKD", normalize_name(name).replace("đ", "d"))
    unaccented = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return [token for token in re.findall(r"[^\W\d_]+", unaccented) if token not in _HONORIFICS]
