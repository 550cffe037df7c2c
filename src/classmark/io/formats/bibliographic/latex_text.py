"""Convert the LaTeX in a BibTeX value to text, one macro at a time.

Exports leave `%`, `&` and `$` unescaped, so parsing a whole value as LaTeX would drop text.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

_MATH_PATTERN = re.compile(r"(?<!\\)\$(?=[^$\s]{0,40}[\\^_])([^$]{1,200})\$")
_TOKEN_PATTERN = re.compile(
    r"""\\(?:[`'^"~=.]|[uvHcdbkr](?![a-zA-Z]))\s?(?:\{\\?[a-zA-Z]\}|\\[ij]\b\s?|[a-zA-Z])"""
    r"|\\[a-zA-Z]+\s?|\\.|[{}]|---?|(?<=\S)~|``|''"
)
_REPLACEMENTS = {"{": "", "}": "", "~": " ", r"\\": " ", r"\textless": "<", r"\textgreater": ">"}


def convert_latex(value: str) -> str:
    """Return `value` on one line, with accents and symbols as Unicode and without braces."""
    text = _TOKEN_PATTERN.sub(
        lambda match: _convert_token(match[0]), _MATH_PATTERN.sub(r"{\1}", value)
    )
    return " ".join(text.split())


@lru_cache(maxsize=4096)
def _convert_token(token: str) -> str:
    if (replacement := _REPLACEMENTS.get(token.rstrip())) is not None:
        return replacement
    text = _get_converter().latex_to_text(token + "{}{}")  # empty arguments, if it takes any
    return unicodedata.normalize("NFC", text)


@cache
def _get_converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()
