"""Match the labels of rows to listed classes: by ID, `<URI>`, name, synonym or path."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from classmark.core.data.label_index import ClassEntry, LabelIndex, split_path
from classmark.core.data.targets import COLLECTION_TYPES
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.tables.column_names import normalize_name


class ClassMatcher:
    """Finds the class or group of `label_index` that a text refers to."""

    def __init__(self, label_index: LabelIndex) -> None:
        self._entries = label_index.nodes
        self._results: dict[str, Any] = {str(x.label): str(x.label) for x in self._entries}

    def list_aliases(self) -> list[str]:
        """Return every ID, name and synonym."""
        return [alias for x in self._entries for aliases in _group_aliases(x) for alias in aliases]

    def match_label(self, label: Any) -> Any:
        """Return the ID that `label` refers to; an unknown `label`, or an ID, is unchanged.

        Raises:
            DataError: `label` is the name of several classes.
        """
        if not isinstance(label, str):
            return label
        if label not in self._results:
            self._results[label] = self._find_label(label)
        return self._results[label]

    def match_rows(self, rows: Iterable[Any]) -> list[Any]:
        """Apply `match_label` to `rows`, each a label or a collection that becomes a tuple."""
        match = self.match_label
        return [tuple(map(match, x)) if isinstance(x, COLLECTION_TYPES) else match(x) for x in rows]

    @cached_property
    def _lookup_tables(self) -> tuple[dict[str, list[Any]], ...]:
        """The labels by normalized ID, by name and by synonym."""
        tables: tuple[dict[str, list[Any]], ...] = tuple(defaultdict(list) for _ in range(3))
        for entry in self._entries:
            for table, aliases in zip(tables, _group_aliases(entry), strict=True):
                for key in set(map(normalize_name, aliases)):
                    table[key].append(entry.label)
        return tables

    def _find_label(self, text: str) -> Any:
        if normalize_name(text) in self._lookup_tables[0]:
            return text  # other spellings of an ID are merged with the rest of the labels
        labels = self._look_up(text) or self._look_up_path(split_path(text))
        if not labels and is_decimal_number(text):  # a spreadsheet saves 05.10 as 5.1
            labels = self._labels_by_number.get(Decimal(text), [])
        if len(labels) > 1:
            raise DataError(
                f"The label {text!r} is the name of {len(labels):,} classes: "
                f"{format_names(labels, 5)}. Use an ID or a whole path, such as 'a > b'."
            )
        return labels[0] if labels else text

    def _look_up(self, text: str) -> list[Any]:
        """Return the labels of the first kind of alias that matches `text`."""
        if (text := text.strip()).startswith("<") and text[1:-1] in self._results:
            return [self._results[text[1:-1]]]
        key = normalize_name(text)
        return next((table[key] for table in self._lookup_tables if key in table), [])

    def _look_up_path(self, levels: Sequence[str]) -> list[Any]:
        """Return the labels that match the last of `levels` and whose ancestors match the rest."""
        labels: list[Any] = []
        for depth, level in enumerate(levels):
            key = normalize_name(level.strip("<>"))
            if depth:
                labels = [x for parent in labels for x in self._children.get((parent, key), ())]
            else:
                labels = [*{x: None for table in self._lookup_tables for x in table.get(key, ())}]
        return labels

    @cached_property
    def _labels_by_number(self) -> dict[Decimal, list[Any]]:
        """The labels by the value of each ID or notation that is a number."""
        labels = defaultdict(list)
        for entry in self._entries:
            aliases = filter(is_decimal_number, (str(entry.label), *entry.synonyms))
            for value in set(map(Decimal, aliases)):
                labels[value].append(entry.label)
        return labels

    @cached_property
    def _children(self) -> dict[tuple[Any, str], list[Any]]:
        """The labels by their parent and each normalized alias."""
        children = defaultdict(list)
        for entry in self._entries:
            for key in {normalize_name(x) for aliases in _group_aliases(entry) for x in aliases}:
                children[entry.parent, key].append(entry.label)
        return children


def is_decimal_number(text: str) -> bool:
    """Return whether `text` is digits with at most one decimal point between them."""
    return bool(re.fullmatch(r"[0-9]+(\.[0-9]+)?", text))


def select_classes(label_index: LabelIndex, labels: Iterable[Any], multi_label: bool) -> LabelIndex:
    """Return the entries of `label_index` that a model may predict.

    A single-label model predicts a class with children only if it is among the rows' `labels`.
    """
    entries = label_index.nodes
    parents, keys = {x.parent for x in entries}, {normalize_name(str(x)) for x in labels}
    included = set(label_index.labels) if multi_label else set(label_index.labels) - parents
    return label_index.select(
        [x.label for x in entries if x.label in included or normalize_name(str(x.label)) in keys]
    )


def _group_aliases(entry: ClassEntry) -> tuple[Sequence[str], ...]:
    """Return the ID, the preferred names and the synonyms of `entry`, in order of precedence."""
    names = [
        entry.name,
        *(name for _, name in entry.translations),
        *split_path(entry.label)[1:][-1:],
    ]
    return [str(entry.label)], [name for name in names if name], entry.synonyms
