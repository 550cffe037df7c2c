"""Number formats that pad with zeros, such as `00000`: their cells hold codes, not quantities."""

import re

from classmark.io.formats.workbook_package import Package

_TOKEN = re.compile(r'"[^"]*"|\\.|_.|\[[^\]]*\]|.')
_UNQUOTED_LITERALS = frozenset("-+()/: ")


def read_padding_formats(package: Package) -> dict[str, list[str]]:
    """Return the tokens of each zero-padding format in `package`, by a cell's `s` attribute."""
    if not (part := package.find_related_part(package.workbook_part, "styles")):
        return {}
    styles = package.parse_part(part)
    formats = {
        number_format.get("numFmtId"): _parse_format(number_format.get("formatCode", ""))
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return {
        str(index): tokens
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (tokens := formats.get(style.get("numFmtId")))
    }


def _parse_format(code: str) -> list[str] | None:
    """Return the tokens of the first section of `code`, or None unless it pads an integer."""
    tokens = []
    for token in _TOKEN.findall(code):
        if token == ";":
            break
        if token in ("0", "#") or token in _UNQUOTED_LITERALS or token[0] in '"\\':
            tokens.append(token)
        elif token[0] not in "_[" or token[1:2] in "<>=":  # spacing and colours show no text
            return None
    digits = "".join(token for token in tokens if token in ("0", "#"))
    return tokens if len(digits.lstrip("#")) > 1 else None


def format_padded_number(number: int, tokens: list[str]) -> str:
    """Return the non-negative `number` as the format `tokens` shows it."""
    if tokens.count("0") == len(tokens):
        return str(number).zfill(len(tokens))
    digits, pieces = list(str(number)), []
    first_index = next(index for index, token in enumerate(tokens) if token in ("0", "#"))
    pad_index = tokens.index("0")
    for index, token in reversed(list(enumerate(tokens))):
        if token not in ("0", "#"):
            pieces.append(token[1:] if token[0] == "\\" else token.strip('"'))
        elif digits:
            pieces.append("".join(digits) if index == first_index else digits.pop())
        elif index >= pad_index:
            pieces.append("0")
    return "".join(reversed(pieces))
