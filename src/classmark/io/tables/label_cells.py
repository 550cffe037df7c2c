"""Decode the forms in which tools write several labels into one cell."""

import ast
import contextlib
import json
import re
from collections.abc import Collection
from typing import Any

from classmark.io.tables.table import format_cell

_MAX_CELL_LENGTH = 20_000
_LABEL_KEYS = ("choices", "taxonomy", "labels", "label", "name")
_COLLECTION_REGEX = re.compile(r"(?s)\[(.*)\]|\{(.*)\}|c?\((.*)\)")
_QUOTED_REGEX = re.compile(r"""(?:u|np\.str_\()?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)?""")
_NUMBERS_REGEX = re.compile(r"(?:(?:\d++\.?\d*+|True|False)(?:[\s,]++|$))*+")
_URI_LIST_REGEX = re.compile(r"(?:<\w+:[^<>\s]+>\s*)+")


def decode_cells(cells: Collection[str]) -> dict[str, Any]:
    """Return the list or dict that each of the distinct `cells` encodes, omitting plain labels.

    The forms are JSON, the `repr` of a Python or NumPy collection, R's `c("a", "b")` and Annif's
    `<uri> <uri>`. Unquoted items, as in `[a, b]` or `{a,b}`, are decoded only if every cell is
    bracketed and one has a comma, because `[bug]` may be a class name.
    """
    texts = {cell: text for cell in cells if (text := cell.strip())}
    decoded = {cell: _decode_text(text) for cell, text in texts.items()}
    is_bracketed = all(text[0] + text[-1] in ("[]", "{}") for text in texts.values())
    if is_bracketed and any("," in text for text in texts.values()):
        for cell in [cell for cell, value in decoded.items() if value is None]:
            decoded[cell] = [item.strip().strip('"') for item in texts[cell][1:-1].split(",")]
    return {cell: value for cell, value in decoded.items() if value is not None}


def extract_labels(value: Any) -> list[str] | None:
    """Return the labels in the list, dict or scalar `value`, or None for an unknown dict.

    A dict has its labels under a key such as `choices`, or maps each class to 0 or 1.
    """
    if isinstance(value, list):
        if list(map(type, value)) == [int, int, str]:  # doccano's span: start, end and label
            return extract_labels(value[2])
        groups = list(map(extract_labels, value))
        return None if None in groups else [label for group in groups for label in group or ()]
    if not isinstance(value, dict):
        return [text] if (text := format_cell(value)).strip() else []
    if all(flag in (0, 1, None) for flag in value.values()) and value.keys() != {"label"}:
        return [name for name, flag in value.items() if flag]
    key = next((key for key in _LABEL_KEYS if value.get(key) is not None), None)
    if key == "taxonomy" and isinstance(value[key], list):
        return [" > ".join(extract_labels(path) or ()) for path in value[key]]
    return extract_labels(value[key]) if key else None


def _decode_text(text: str) -> Any:
    if len(text) > _MAX_CELL_LENGTH:
        return None
    if _URI_LIST_REGEX.fullmatch(text):
        return re.findall(r"<([^<>]+)>", text)
    if not (match := _COLLECTION_REGEX.fullmatch(text)):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    content = match[match.lastindex or 0].strip()
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy omits the commas, so `literal_eval` of the whole cell would join the items.
        if (items := _QUOTED_REGEX.findall(content)) and not _remove_items(content):
            return list(map(ast.literal_eval, items))
        is_single_number = text[0] != "[" and "," not in content  # "(1)" is a class name
        if _NUMBERS_REGEX.fullmatch(content) and not is_single_number:
            return list(map(ast.literal_eval, content.replace(",", " ").split()))
        if "{" in text and ":" in text:
            return json.loads(json.dumps(ast.literal_eval(text)))
    return None


def _remove_items(content: str) -> str:
    """Return `content` without its quoted strings, commas and whitespace."""
    return _QUOTED_REGEX.sub("", content).strip(", \r\n\t")
