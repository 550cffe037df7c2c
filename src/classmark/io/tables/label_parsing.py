"""Merge spelling variants of labels, and reject columns that are not labels."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from classmark.core.data.label_index import normalize_path
from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.core.text.constants import SPREADSHEET_ERRORS
from classmark.io.tables.column_names import normalize_name
from classmark.io.tables.table import format_cell

RowLabels = tuple[str, ...] | None
"""A row's labels. None means unlabelled; an empty tuple means that no class applies."""

_MIN_ID_COUNT = 100
_LIST_SEPARATORS = ("|", ";", "#", "\n", "\t")
_WORD_SEPARATORS = (",", "/", "+", " ")  # these also occur inside class names
_PLACEHOLDERS = ("-", "--", "–", "—", "?", "??", "n/a", "nan", "null", "tbd", "todo")

log = logging.getLogger(__name__)


def canonicalize_labels(
    rows: Sequence[RowLabels], column_name: str, classes: Sequence[Any], is_multi_label: bool
) -> list[RowLabels]:
    """Return `rows` with one spelling per class, and None for spreadsheet errors.

    Args:
        rows: Each row's labels as written.
        column_name: The label column's name, for messages.
        classes: A trained model's classes, whose spellings take precedence.
        is_multi_label: Whether a row may have several labels.

    Raises:
        DataError: If single-label data seems to contain IDs or unsplit lists.
    """
    row_counts = Counter(rows)
    error_rows = _find_formula_errors(row_counts, column_name)
    valid_rows = [row for row in row_counts if row is not None and row not in error_rows]
    label_counts: Counter[str] = Counter()
    for row in valid_rows:
        for label in dict.fromkeys(row):
            label_counts[label] += row_counts[row]
    class_names = _map_label_variants(label_counts, list(map(format_cell, classes)))
    if not is_multi_label:
        validate_labels_are_not_lists(label_counts, list(map(format_cell, classes)), column_name)
    if not is_multi_label and not classes:
        _validate_labels_are_not_ids(label_counts, column_name)
        _warn_about_placeholders(label_counts)
    canonical_rows: dict[RowLabels, RowLabels] = {
        row: tuple(class_names[label] for label in row) for row in valid_rows
    }
    return list(map(canonical_rows.get, rows))


def _find_formula_errors(rows: Iterable[RowLabels], column_name: str) -> set[tuple[str, ...]]:
    error_rows = {row for row in rows if row and {*map(str.lower, row)} <= {*SPREADSHEET_ERRORS}}
    if error_rows:
        message = "Column %r: rows with %s count as having no label. --exact-labels keeps them."
        log.info(message, column_name, format_names(sorted(row[0] for row in error_rows)))
    return error_rows


def _map_label_variants(counts: Mapping[str, int], classes: Sequence[str]) -> dict[str, str]:
    """Map each label in `counts` to its match in `classes`, or to its most frequent variant."""
    variants: dict[str, dict[str, int]] = defaultdict(dict)
    keys = {label: normalize_label(label) for label in {*counts, *classes}}
    for label, count in sorted(counts.items()):
        group, spelling = variants[keys[label]], unescape_label(label)
        group[spelling] = group.get(spelling, 0) + count
    names = {key: max(group, key=group.__getitem__) for key, group in variants.items()}
    names |= {key: normalize_path(x) for key, x in names.items() if len(variants[key]) > 1}
    if any(key.isdecimal() and len(group) > 1 for key, group in variants.items()):
        # Use one notation for all classes, not "0" and "1.0".
        names = {key: normalize_number(name) for key, name in names.items()}
    names |= {keys[name]: name for name in classes}
    mapping = {label: names[keys[label]] for label in counts}
    mapping |= {name: name for name in classes}
    if merges := sorted((label, name) for label, name in mapping.items() if label != name):
        examples = [f"{format_names([old])} into {format_names([new])}" for old, new in merges[:3]]
        message = "Merged %s of labels, such as %s. --exact-labels keeps them separate."
        log.info(message, format_count(len(merges), "other spelling"), "; ".join(examples))
    return mapping


def validate_labels_are_not_lists(
    labels: Collection[str], classes: Iterable[str], column_name: str
) -> None:
    """Reject `labels` such as `a|b` that are probably lists, unless they are in `classes`."""
    if set("".join(labels)).isdisjoint(_LIST_SEPARATORS + _WORD_SEPARATORS):
        return
    class_keys = set(map(normalize_name, classes))
    new_labels = [label for label in labels if normalize_name(label) not in class_keys]
    keys = class_keys.union(map(normalize_name, new_labels))
    warnings = []
    for separator in _LIST_SEPARATORS + _WORD_SEPARATORS:
        split_labels = _split_labels(new_labels, separator)
        extended_labels = _find_extended_labels(split_labels, keys)
        list_labels = _find_list_labels(split_labels, keys, separator)
        # Other separators also occur in paths, such as `a|Other` and `b|Other`.
        if list_labels := list_labels or (extended_labels if separator == ";" else []):
            raise DataError(_format_list_message(column_name, min(list_labels), separator))
        if extended_labels:
            warnings.append(_format_list_message(column_name, min(extended_labels), separator))
    if warnings:
        log.warning("Check: %s", warnings[0])


def _format_list_message(column_name: str, label: str, separator: str) -> str:
    quoted = f"${separator!r}" if separator in "\n\t" else repr(separator)
    return (
        f"Column {column_name!r} seems to have several labels per cell, such as {label!r}. Add "
        f"--multi-label {quoted} to split them, or --exact-labels to keep each cell as one class."
    )


def _split_labels(labels: Iterable[str], separator: str) -> dict[str, list[str]]:
    """Return the normalized parts of each of `labels` that `separator` splits."""
    return {
        label: parts
        for label in labels
        if separator in label
        and len(parts := list(filter(None, map(normalize_name, label.split(separator))))) > 1
    }


def _find_extended_labels(split_labels: Mapping[str, list[str]], keys: set[str]) -> list[str]:
    """Return the labels that append one tag to different `keys`, as `a;x` and `b;x` do."""
    labels_by_tag: dict[str, dict[str, str]] = defaultdict(dict)
    for label, parts in split_labels.items():
        if parts[0] in keys:
            labels_by_tag[parts[1]][parts[0]] = label
    return [x for labels in labels_by_tag.values() if len(labels) > 1 for x in labels.values()]


def _find_list_labels(
    split_labels: Mapping[str, list[str]], keys: set[str], separator: str
) -> list[str]:
    """Return the `split_labels` whose parts are other labels, whose keys are `keys`."""
    matches = [label for label, parts in split_labels.items() if keys.issuperset(parts)]
    if separator in _WORD_SEPARATORS:
        return matches if len(matches) >= 2 else []
    # In a path such as `a|b`, the lower level never comes first. In a list, it may.
    first_parts = keys | {parts[0] for parts in split_labels.values()}
    reordered = [x for x, parts in split_labels.items() if first_parts.intersection(parts[1:])]
    return matches or (reordered if len(reordered) > max(1, len(split_labels) / 2) else [])


def _validate_labels_are_not_ids(counts: Mapping[str, int], column_name: str) -> None:
    """Reject a column in which over 90% of labels are unique and, unlike topics, have a digit."""
    ids = [label for label, count in counts.items() if count == 1 and re.search(r"\d", label)]
    if len(ids) >= _MIN_ID_COUNT and len(ids) > 0.9 * sum(counts.values()):
        raise DataError(
            f"Column {column_name!r} seems to be an ID, not a label: nearly every value is unique, "
            f"such as {format_names(ids[:3])}. Name another column with --label, or add "
            "--exact-labels to make a class of each."
        )


def _warn_about_placeholders(counts: Mapping[str, int]) -> None:
    """Warn about rare placeholders. They stay classes, since "n/a" may be intentional."""
    max_count = sum(counts.values()) / 20
    rare_labels = (label for label, count in counts.items() if count < max_count)
    if labels := sorted(label for label in rare_labels if normalize_label(label) in _PLACEHOLDERS):
        message = "Check: each of %s becomes a class. If they mean 'no label', clear those cells."
        log.warning(message, format_names(labels))


def unescape_label(label: str) -> str:
    """Strip `label`, and remove the apostrophe with which the CSV writer escapes a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", label.strip())


def normalize_number(text: str) -> str:
    """Return `text` without the ".0" that a data frame appends to an integer."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def normalize_label(label: str) -> str:
    """Return a key that all spelling variants of `label` share."""
    return (
        normalize_number(normalize_name(normalize_path(unescape_label(label)))).removesuffix(".")
        or "."
    )
