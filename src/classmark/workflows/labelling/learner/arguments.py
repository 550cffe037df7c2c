"""Validate and normalize the arguments of `ActiveLearner`."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from classmark.core.data.sequences import is_missing, to_list
from classmark.core.data.targets import COLLECTION_TYPES, build_label_matcher
from classmark.core.errors import DataError, UsageError
from classmark.io.tables.column_names import normalize_name


def validate_count(value: Any, name: str, minimum: int = 0) -> int:
    """Return `value` as an int, or raise a `UsageError` that names the parameter `name`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise UsageError(f"`{name}` must be an integer of at least {minimum}, got {value!r}.")
    return int(value)


def parse_indices(indices: Any, row_count: int) -> list[int]:
    """Return `indices`, a collection of row indices below `row_count`, as a list."""
    items = list(indices) if isinstance(indices, set | frozenset) else to_list(indices, "indices")
    for index in items:
        if not isinstance(index, Integral) or isinstance(index, bool):
            raise UsageError(f"A row index must be an integer, got {index!r}.")
        if not 0 <= int(index) < row_count:
            raise UsageError(f"The row index {index} is out of range for {row_count:,} texts.")
    return list(map(int, items))


def build_spelling_matcher(classes: Sequence[Any]) -> Callable[[Any], Any]:
    """Like `build_label_matcher`, but a string also matches in any case, as does a later one."""
    match_label, exact_labels = build_label_matcher(classes), set(classes)
    spellings = {normalize_name(x): x for x in reversed(classes) if isinstance(x, str)}

    def match_spelling(label: Any) -> Any:
        if (label := match_label(label)) in exact_labels or not isinstance(label, str):
            return label
        return spellings.setdefault(normalize_name(label), label)

    return match_spelling


def parse_label(label: Any, multi_label: bool, match_label: Callable[[Any], Any]) -> Any:
    """Return None for a missing `label`, else one class, or with `multi_label` a list of them.

    `match_label` maps a value to its spelling among the existing classes.
    """
    if not isinstance(label, COLLECTION_TYPES):
        if is_missing(label):
            return None
        label = _parse_class(label, match_label)
        return [label] if multi_label else label
    if not multi_label:
        raise DataError(
            f"Expected one label per row, got {label!r}. For several, set `multi_label=True`."
        )
    items = sorted(label, key=str) if isinstance(label, set | frozenset) else label
    return list(dict.fromkeys(_parse_class(item, match_label) for item in items))


def _parse_class(label: Any, match_label: Callable[[Any], Any]) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float) or is_missing(label) or not str(label).strip():
        raise DataError(f"A label must be a non-empty string or a number, got {label!r}.")
    return match_label(label)
