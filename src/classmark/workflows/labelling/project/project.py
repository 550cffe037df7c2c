"""An open labelling project: the input's texts, the history on disk, and the resulting state."""

import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import polars as pl

from classmark.core.data.class_limits import validate_dense_class_count
from classmark.core.data.label_index import ClassEntry
from classmark.core.errors import UsageError
from classmark.core.formatting import format_count, format_names
from classmark.models.result_columns import DEFAULT_SEPARATOR
from classmark.workflows.labelling.project.actions import Action, ConflictError
from classmark.workflows.labelling.project.input import ProjectInput, read_project_input
from classmark.workflows.labelling.project.settings import (
    ProjectSettings,
    resolve_project_directory,
)
from classmark.workflows.labelling.project.state import ProjectState
from classmark.workflows.labelling.project.store import DATABASE_NAME, Event, ProjectStore

log = logging.getLogger(__name__)


class Project:
    """Replays the history in `store` on `classes` and on `project_input`, with its `rows`."""

    def __init__(
        self,
        store: ProjectStore,
        settings: ProjectSettings,
        project_input: ProjectInput,
        rows: pl.DataFrame,
        classes: Sequence[ClassEntry],
    ) -> None:
        self._store, self.directory = store, store.directory
        self.settings, self.input = settings, project_input
        self.lock = threading.RLock()
        """Guards `state` and the store."""
        self.state = ProjectState(classes, project_input.labels)
        events = store.read_events()
        self._request_ids = {event.request_id for event in events}
        for event in events:
            self.state.apply_event(event)
        self.rows = pl.concat([rows, self._list_removed_rows(rows)], how="diagonal").sort("key")
        """`key`, `text` and `number`, which is null for a text that left the input. They are in
        order of key, so that sorting the input changes nothing."""
        self.indices = {key: index for index, key in enumerate(self.rows["key"])}
        self.is_multi_label = project_input.is_multi_label or any(
            len(row.labels) != 1 for row in self.state.rows.values() if row.labels is not None
        )
        self.exclude_label = settings.find and _select_exclude_label(settings.find, classes)
        """With `find`, the label of the rows that are not in that class."""

    def _list_removed_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the labelled texts that `rows` lacks. They remain examples of their classes."""
        events = (record.event for record in self.state.undo_stack)
        keys = {key for event in events for key in event.payload.get("keys", ())}
        keys.difference_update(rows["key"])
        texts = [(key, text) for key, text in self._store.read_texts().items() if key in keys]
        if texts:
            message = "The input no longer has %s that you labelled. Their labels are kept."
            log.warning(message, format_count(len(texts), "text"))
        return pl.DataFrame(texts, {"key": pl.String, "text": pl.String}, orient="row")

    @property
    def separator(self) -> str | None:
        """The string that joins a row's labels in a cell; None if a row has one label."""
        separator = self.input.schema.label_separator or DEFAULT_SEPARATOR
        return separator if self.is_multi_label else None

    def get_text(self, key: str) -> str:
        """Return the text with `key`, or raise `ConflictError` if there is none."""
        if key not in self.indices:
            raise ConflictError("This row is no longer in the input.")
        return self.rows["text"][self.indices[key]]

    def commit_action(self, request_id: str, action: Action) -> bool:
        """Validate `action`, sync it to disk and apply it.

        Returns:
            False, with no change, if `request_id` was committed before.

        Raises:
            ConflictError: If `action` is based on a state that has changed.
            DataError: If it is invalid, or cannot be stored.
        """
        with self.lock:
            if request_id in self._request_ids:
                return False
            payload = action.build_payload(self.state, self.separator)
            event = Event(self.state.revision + 1, request_id, action.kind, payload)
            self._store.append_event(event, {x: self.get_text(x) for x in payload.get("keys", ())})
            self._request_ids.add(request_id)
            self.state.apply_event(event)
            return True

    def close(self) -> None:
        """Release the project for other processes."""
        with self.lock:
            self._store.close()


def open_project(
    paths: Sequence[Path],
    directory: Path | None = None,
    settings: ProjectSettings | None = None,
    threads: int | None = None,
) -> Project:
    """Open or create the project for the input at `paths`.

    Args:
        paths: The input files or directories, which are only read.
        directory: The project's directory; by default, one beside the first input.
        settings: The options of this run. The others keep the values of the previous run.
        threads: The number of threads for reading documents.

    Raises:
        DataError: If the input is unreadable, or the project is damaged or in use.
        UsageError: If `settings` contradict the project's history, or there are too many classes.
    """
    directory, settings = resolve_project_directory(paths, directory), settings or ProjectSettings()
    with ExitStack() as cleanup:
        store = None  # a new project is created only once its input has been read
        if (directory / DATABASE_NAME).exists():
            store = cleanup.enter_context(closing(ProjectStore(directory)))
            settings = settings.apply_defaults(store.read_settings())
            _validate_mode(settings, store)
        if settings.recall is not None and not settings.find:
            raise UsageError("--recall needs --find.")
        labels = [entry[0] for entry in settings.classes or ()]
        labels += [settings.find] if settings.find and settings.find not in labels else []
        project_input, rows = read_project_input(
            paths, settings.build_read_options(threads), labels
        )
        if settings.find and project_input.is_multi_label:
            raise UsageError("--find needs one label a row, and this input has several.")
        text_columns = list(project_input.schema.text_columns)
        if store:
            _validate_text_columns(text_columns, rows, store)
        classes = _list_initial_classes(settings, project_input)
        validate_dense_class_count(len(classes), "A labelling project")
        store = store or cleanup.enter_context(closing(ProjectStore(directory)))
        project = Project(store, settings, project_input, rows, classes)
        store.write_settings(asdict(settings) | {"text_columns": text_columns})
        cleanup.pop_all()
    return project


def _validate_mode(settings: ProjectSettings, store: ProjectStore) -> None:
    """Raise `UsageError` if `settings` change the kind of labels that `store` has."""
    stored_settings = store.read_settings()
    if settings.find != stored_settings.get("find"):
        option, value = "--find", settings.find
    elif settings.label_separator and not stored_settings.get("label_separator"):
        option, value = "--multi-label", settings.label_separator
    else:
        return
    if store.read_events():
        raise UsageError(
            f"The project {store.directory} was not labelled with {option} {value!r}. "
            f"Omit {option}, or name a new directory with --project."
        )


def _validate_text_columns(names: list[str], rows: pl.DataFrame, store: ProjectStore) -> None:
    """Raise `UsageError` if the columns `names` are new, and their `rows` lack labelled texts."""
    stored_names = store.read_settings().get("text_columns", names)
    if names != stored_names and store.read_texts().keys() - set(rows["key"]):
        raise UsageError(
            f"The labels in {store.directory} belong to the texts in {format_names(stored_names)}, "
            f"not in {format_names(names)}. Name the earlier columns with --text, "
            "or a new directory with --project."
        )


def _list_initial_classes(
    settings: ProjectSettings, project_input: ProjectInput
) -> list[ClassEntry]:
    """Return the classes of the classes file, then those of the input, then those of `find`."""
    entries = {fields[0]: ClassEntry(*fields) for fields in settings.classes or ()}
    for label in sorted({x for labels in project_input.labels.values() for x in labels or ()}):
        entries.setdefault(label, ClassEntry(label))
    if find := settings.find:
        if find not in entries and len(entries) > 1:
            raise UsageError(f"--find {find!r} is none of the classes: {format_names(entries)}.")
        entries.setdefault(find, ClassEntry(find))
        exclude_label = _select_exclude_label(find, list(entries.values()))
        entries.setdefault(exclude_label, ClassEntry(exclude_label))
    return list(entries.values())


def _select_exclude_label(find: str, classes: Sequence[ClassEntry]) -> str:
    """Return the only class other than `find`, or else a name for all the others."""
    other_labels = [entry.label for entry in classes if entry.label != find]
    if len(other_labels) == 1:
        return other_labels[0]
    return "exclude" if find == "include" else f"not {find}"
