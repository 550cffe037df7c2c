"""The labels and classes that result from the input's labels and a project's history."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from classmark.core.data.label_index import ClassEntry
from classmark.workflows.labelling.project.store import Event

RowLabels = tuple[str, ...] | None
"""A row's classes; None if it is unlabelled, and empty if no class applies."""


class RowState(NamedTuple):
    """What a person decided about one text. The default is a text that nobody has seen."""

    labels: RowLabels = None
    is_skipped: bool = False
    was_queried: bool = False
    """The learner chose the row, so it can count for the random sample or the stopping rule."""
    event_id: int = 0
    """The event that first labelled the row, which gives the reading order; 0 for the input."""
    is_reviewed: bool = False
    """A person saw the label again, and corrected or confirmed it."""


class UndoRecord(NamedTuple):
    """An event, and the state that it replaced."""

    event: Event
    rows: Mapping[str, RowState]
    classes: Mapping[str, ClassEntry]


class ProjectState:
    """Starts from `classes` and from `input_labels` by text key, and changes only through events.

    Every event applies to any starting state, because the input may change between runs.
    """

    def __init__(
        self, classes: Iterable[ClassEntry], input_labels: Mapping[str, RowLabels]
    ) -> None:
        self.classes: Mapping[str, ClassEntry] = {entry.label: entry for entry in classes}
        """Replaced on each change and never mutated, so a reference is a snapshot."""
        self.unlisted_labels: set[str] = set()
        """The classes that a row's label created."""
        self.rows: dict[str, RowState] = {}
        self.class_counts: Counter[str] = Counter()
        self.labelled_count = self.revision = 0
        self.undo_stack: list[UndoRecord] = []
        self.changed_keys: set[str] = set()
        """The rows that changed since a consumer last cleared this set."""
        self._set_rows({key: RowState(labels) for key, labels in input_labels.items()})

    def get_row(self, key: str) -> RowState:
        """Return the state of the text with `key`."""
        return self.rows.get(key) or RowState()

    def apply_event(self, event: Event) -> None:
        """Apply `event`, the next one of the history."""
        self.revision, payload = event.id, event.payload
        if event.kind == "undo":
            record = self.undo_stack.pop()
            self.classes = record.classes
            return self._set_rows(record.rows)
        old_classes, rows = self.classes, {}
        match event.kind:
            case "label":
                rows = {key: self._build_labelled_row(key, event) for key in payload["keys"]}
            case "skip" if self.get_row(payload["key"]).labels is None:
                rows = {payload["key"]: RowState(is_skipped=True, event_id=event.id)}
            case "add_classes":
                entries = (ClassEntry(*fields) for fields in payload["classes"])
                self.classes = {**self.classes, **{entry.label: entry for entry in entries}}
            case "edit_class":
                rows = self._edit_class(payload["label"], ClassEntry(*payload["entry"]))
            case "remove_class" if not self.class_counts[payload["label"]]:
                self.classes = {k: v for k, v in self.classes.items() if k != payload["label"]}
        self.undo_stack.append(UndoRecord(event, {x: self.get_row(x) for x in rows}, old_classes))
        self._set_rows(rows)

    def _build_labelled_row(self, key: str, event: Event) -> RowState:
        row, labels = self.get_row(key), event.payload["labels"]
        if labels is None:
            return RowState()
        was_queried = key == event.payload["queried_key"]
        # A queried row has a label here only if the input gained it later, such as from an export.
        if row.labels is not None and not was_queried:
            return row._replace(labels=tuple(labels), is_reviewed=True)
        return RowState(tuple(labels), False, was_queried, event.id)

    def _edit_class(self, label: str, entry: ClassEntry) -> dict[str, RowState]:
        """Replace the class `label` with `entry`, and return the rows that this changes.

        If another class has the label of `entry`, the two are merged and that one is kept.
        """
        if entry.label != label and entry.label in self.classes:
            self.classes = {k: v for k, v in self.classes.items() if k != label}
        else:
            entries = (entry if x.label == label else x for x in self.classes.values())
            self.classes = {x.label: x for x in entries}
        return {
            key: row._replace(
                labels=tuple(dict.fromkeys(entry.label if x == label else x for x in row.labels))
            )
            for key, row in self.rows.items()
            if entry.label != label and row.labels and label in row.labels
        }

    def _set_rows(self, rows: Mapping[str, RowState]) -> None:
        for key, row in rows.items():
            old_labels = self.rows.pop(key, RowState()).labels
            if row.labels is not None or row.is_skipped:
                self.rows[key] = row
            self.labelled_count += (row.labels is not None) - (old_labels is not None)
            for label in old_labels or ():
                self.class_counts[label] -= 1
            for label in row.labels or ():
                self.class_counts[label] += 1
                if label not in self.classes:
                    self.classes = {**self.classes, label: ClassEntry(label)}
                    self.unlisted_labels.add(label)
        self.changed_keys.update(rows)
