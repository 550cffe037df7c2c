"""The changes that a person can request. Each is validated against the state that they saw."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.data.label_index import ClassEntry
from classmark.core.errors import ClassmarkError, DataError
from classmark.core.formatting import format_names
from classmark.core.text.sanitization import sanitize_text
from classmark.io.tables.column_names import normalize_name
from classmark.workflows.labelling.project.state import ProjectState

MAX_LABEL_LENGTH, MAX_DESCRIPTION_LENGTH = 200, 2000


class ConflictError(ClassmarkError):
    """The project changed after the requester read it, such as in another tab."""


class Action(Protocol):
    """A requested change."""

    kind: ClassVar[str]

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        """Return the payload of this action's event, or raise an error if `state` forbids it.

        `separator` joins several labels in a cell; it is None if a row has one label.
        """


@dataclass(frozen=True)
class LabelRows:
    """Give `labels` to some rows, or with None remove theirs."""

    kind: ClassVar[str] = "label"
    expected_labels: Mapping[str, Sequence[str] | None]
    """The labels that the requester saw on each row, by text key."""
    labels: Sequence[str] | None
    new_labels: Sequence[str] = ()
    """Those of `labels` that create a class. Any other unknown label is stale."""
    queried_key: str | None = None
    """The one row that the learner chose, if any."""

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        for key, expected_labels in self.expected_labels.items():
            labels = state.get_row(key).labels
            if labels != (None if expected_labels is None else tuple(expected_labels)):
                value = "no label" if labels is None else format_names(labels) or "no class"
                raise ConflictError(f"Not saved: another tab changed this row. It has {value}.")
        new_labels = [label for label in self.new_labels if label not in state.classes]
        names = dict(zip(new_labels, _parse_labels(new_labels, state, separator), strict=True))
        _require_classes((label for label in self.labels or () if label not in names), state)
        if self.labels is not None and separator is None and len(self.labels) != 1:
            raise DataError(f"A row of this project has one label, got {len(self.labels)}.")
        return {
            "keys": list(self.expected_labels),
            "labels": self.labels and list(dict.fromkeys(names.get(x, x) for x in self.labels)),
            "queried_key": self.queried_key,
        }


@dataclass(frozen=True)
class SkipRow:
    """Leave the text with `key` unlabelled, and stop offering it."""

    kind: ClassVar[str] = "skip"
    key: str

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        if state.get_row(self.key).labels is not None:
            raise ConflictError("Not skipped: another tab labelled this row.")
        return {"key": self.key}


@dataclass(frozen=True)
class AddClasses:
    """Add a class for each pair of a label and a description. Equal labels are merged."""

    kind: ClassVar[str] = "add_classes"
    classes: Sequence[tuple[str, str]]

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        groups: dict[str, list[tuple[str, str]]] = {}
        for label, text in self.classes:
            groups.setdefault(normalize_name(label), []).append((label, _parse_description(text)))
        labels = _parse_labels([group[0][0] for group in groups.values()], state, separator)
        descriptions = (
            "; ".join(text for _, text in group if text)[:MAX_DESCRIPTION_LENGTH]
            for group in groups.values()
        )
        return {"classes": [[x, "", y] for x, y in zip(labels, descriptions, strict=True)]}


@dataclass(frozen=True)
class EditClass:
    """Rename and describe the class `label`, or with `is_merge` move its rows to `new_label`."""

    kind: ClassVar[str] = "edit_class"
    label: str
    new_label: str
    description: str = ""
    expected_description: str = ""
    is_merge: bool = False

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        _require_classes([self.label, self.new_label] if self.is_merge else [self.label], state)
        if self.is_merge:
            return {"label": self.label, "entry": list(state.classes[self.new_label])}
        entry, new_label = state.classes[self.label], self.new_label
        if entry.description != self.expected_description:
            raise ConflictError(f"Not saved: another tab changed the class {self.label!r}.")
        if new_label != self.label:
            (new_label,) = _parse_labels([new_label], state, separator, self.label)
        entry = ClassEntry(new_label, entry.name, _parse_description(self.description))
        return {"label": self.label, "entry": list(entry)}


@dataclass(frozen=True)
class RemoveClass:
    """Remove the class `label`, which no row has."""

    kind: ClassVar[str] = "remove_class"
    label: str

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        _require_classes([self.label], state)
        if state.class_counts[self.label]:
            raise ConflictError(f"The class {self.label!r} has rows. Merge it into another one.")
        return {"label": self.label}


@dataclass(frozen=True)
class Undo:
    """Revert the event `event_id`, which must be the latest one that is still in effect."""

    kind: ClassVar[str] = "undo"
    event_id: int

    def build_payload(self, state: ProjectState, separator: str | None) -> dict[str, Any]:
        if not state.undo_stack or state.undo_stack[-1].event.id != self.event_id:
            raise ConflictError("Not undone: another tab made a later change.")
        return {"event_id": self.event_id}


def _require_classes(labels: Iterable[str], state: ProjectState) -> None:
    if missing := [label for label in labels if label not in state.classes]:
        raise ConflictError(f"Not saved: the class {format_names(missing)} no longer exists.")


def _parse_labels(
    labels: Sequence[str], state: ProjectState, separator: str | None, old_label: str | None = None
) -> list[str]:
    """Return the names of new classes with normalized spacing; one may replace `old_label`."""
    if not labels:
        return []
    # Training merges labels that differ only in case or spacing.
    known_labels = {normalize_name(label): label for label in state.classes if label != old_label}
    names = [" ".join(sanitize_text(label).split()) for label in labels]
    for name in names:
        has_control = any(unicodedata.category(character) == "Cc" for character in name)
        if has_control or not normalize_name(name) or len(name) > MAX_LABEL_LENGTH:
            raise DataError(f"A class name needs 1 to {MAX_LABEL_LENGTH} printable characters.")
        if separator and separator in name:
            raise DataError(f"A class name cannot contain {separator!r}, which separates labels.")
        if existing_label := known_labels.get(normalize_name(name)):
            raise DataError(f"The class {existing_label!r} already exists.")
        known_labels[normalize_name(name)] = name
    if len(known_labels) > MAX_DENSE_CLASSES:
        raise DataError(f"A project has at most {MAX_DENSE_CLASSES:,} classes.")
    return names


def _parse_description(description: str) -> str:
    if len(description) > MAX_DESCRIPTION_LENGTH:
        raise DataError(f"A description has at most {MAX_DESCRIPTION_LENGTH:,} characters.")
    return sanitize_text(description).strip()
