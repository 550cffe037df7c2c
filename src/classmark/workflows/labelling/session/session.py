"""One run of `classmark label`: what the page reads and changes, as JSON values.

Only `find_similar_rows` and `propose_classes` wait for the learner's work.
"""

from dataclasses import replace
from typing import Any

from classmark.core.formatting import format_count
from classmark.workflows.labelling.project.actions import Action, LabelRows, Undo
from classmark.workflows.labelling.project.project import Project
from classmark.workflows.labelling.project.store import Event
from classmark.workflows.labelling.session.export import Exporter
from classmark.workflows.labelling.session.learner import Suggestions
from classmark.workflows.labelling.session.rows import PREVIEW_LENGTH, describe_row
from classmark.workflows.labelling.session.worker import LearnerWorker

_CARD_LENGTH = 20_000
_MAX_SIMILAR_ROWS = 9  # one for each number key
_MAX_LONG_SIMILAR_ROWS, _MAX_SHORT_TEXT_LENGTH = 6, 200  # so that all fit on one screen
_SUGGESTION_TIMEOUT_SECONDS = 1.5
_STOP_TIMEOUT_SECONDS = 10


class LabellingSession:
    """Serves `project` from any number of threads; `seed` and `threads` are the learner's."""

    def __init__(self, project: Project, seed: int = 0, threads: int | None = None) -> None:
        self.project = project
        self.worker = LearnerWorker(project, seed, threads)
        self.exporter = Exporter(project, self.worker)
        self._queried_keys: set[str] = set()
        """The rows that were shown because the learner chose them."""
        self._shown_suggestions: dict[str, Suggestions] = {}
        self._undone_key: str | None = None
        """The row that the latest action restored. It gets the suggestions that it had."""
        self._typical_length = project.rows["text"].str.len_chars().quantile(0.9) or 0

    def close(self) -> None:
        """Release the project, and stop the background work."""
        self.project.close()
        self.exporter.cancel(_STOP_TIMEOUT_SECONDS)
        self.worker.stop(_STOP_TIMEOUT_SECONDS)

    def describe_state(self) -> dict[str, Any]:
        """Return the classes, counts and estimates, and the progress of background work."""
        project, state, snapshot = self.project, self.project.state, self.worker.snapshot
        with project.lock:
            event = state.undo_stack[-1].event if state.undo_stack else None
            counts = state.class_counts
            return {
                "name": project.input.paths[0].resolve().name,
                "revision": state.revision,
                "classes": [x._asdict() | {"count": counts[k]} for k, x in state.classes.items()],
                "is_multi_label": project.is_multi_label,
                "has_titles": len(project.input.schema.text_columns) > 1,
                "typical_length": self._typical_length,
                "find": project.settings.find,
                "exclude_label": project.exclude_label,
                "row_count": len(project.rows),
                "labelled_count": state.labelled_count,
                "skipped_count": len(state.rows) - state.labelled_count,
                "undo": event and {"event_id": event.id, "summary": _summarize_event(event)},
                "embedded_fraction": snapshot.embedded_fraction,
                "discovery_fraction": snapshot.discovery_fraction,
                "quality": snapshot.quality and {**snapshot.quality, "ok_share": snapshot.ok_share},
                "is_quality_current": snapshot.quality_revision == state.revision,
                "suspect_count": len(self._list_suspects()),
                "error": snapshot.error,
                "export": self.exporter.describe_status(),
            }

    def load_card(self) -> dict[str, Any] | None:
        """Return `select_card()`, after a short wait if the classes have no suggestions yet."""
        self.worker.wait_for_suggestions(_SUGGESTION_TIMEOUT_SECONDS)
        return self.select_card()

    def select_card(self) -> dict[str, Any] | None:
        """Return the row to label with its suggestions, or None if no row is left.

        It is the same row until that is labelled or skipped.
        """
        state, snapshot = self.project.state, self.worker.snapshot
        with self.project.lock:
            key = self.worker.current_key
            if key is None or key in state.rows:
                if key := next((x for x in snapshot.queue if x not in state.rows), None):
                    self._queried_keys.add(key)
                else:  # the order of the keys is random
                    key = next((x for x in self.project.indices if x not in state.rows), None)
                self.worker.current_key = key
                self.worker.notify()
            if key is None:
                return None
            if key != self._undone_key or not self._shown_suggestions.get(key):
                self._shown_suggestions[key] = snapshot.suggestions.get(key, ())
            suggestions = [x for x in self._shown_suggestions[key] if x[0] in state.classes]
            return describe_row(self.project, key, _CARD_LENGTH) | {"suggestions": suggestions}

    def commit_action(self, request_id: str, action: Action) -> None:
        """Commit `action` as `Project.commit_action` does. An undone row becomes the card.

        `LabelRows.queried_key` is the requester's card. It is kept only if the learner chose it.
        """
        project, state = self.project, self.project.state
        with project.lock:
            if isinstance(action, LabelRows) and (key := action.queried_key):
                is_queried = key in self._queried_keys and key not in state.rows
                action = replace(action, queried_key=key if is_queried else None)
            record = state.undo_stack[-1] if state.undo_stack else None
            if not project.commit_action(request_id, action):
                return
            self._undone_key = None
            if isinstance(action, Undo) and record:
                key = next(iter(record.rows), None)
                if key and key in project.indices and key not in state.rows:
                    self.worker.current_key = self._undone_key = key
                    if key == record.event.payload.get("queried_key"):
                        self._queried_keys.add(key)
        self.worker.notify()
        if (key := self._undone_key) and key not in self._shown_suggestions:  # from an earlier run
            self.worker.wait_for_row(key, _SUGGESTION_TIMEOUT_SECONDS)

    def find_similar_rows(self, key: str) -> list[dict[str, Any]]:
        """Return the row `key`, and then the unlabelled rows that resemble it most."""
        self.project.get_text(key)
        is_short = self._typical_length <= _MAX_SHORT_TEXT_LENGTH
        count = _MAX_SIMILAR_ROWS if is_short else _MAX_LONG_SIMILAR_ROWS
        future = self.worker.submit(lambda learner: learner.find_similar_keys(key, count))
        keys = [key, *(x for x in future.result() if x != key and x not in self.project.state.rows)]
        return [describe_row(self.project, x, PREVIEW_LENGTH) for x in keys[:count]]

    def describe_suspects(self) -> list[dict[str, Any]]:
        """Return the rows whose label is likely wrong, each with the model's suggestion."""
        with self.project.lock:
            return [
                describe_row(self.project, key, PREVIEW_LENGTH) | {"suggestions": [(label, p)]}
                for key, label, p in self._list_suspects()
            ]

    def _list_suspects(self) -> list[tuple[str, str, float]]:
        """Return the suspects that a person has not corrected or confirmed."""
        state = self.project.state
        return [
            (key, label, probability)
            for key, label, probability in self.worker.snapshot.suspects
            if (row := state.get_row(key)).labels is not None
            and not row.is_reviewed
            and label in state.classes
        ]

    def propose_classes(self, class_count: int | None) -> list[dict[str, Any]]:
        """Return `ProjectLearner.propose_classes(class_count)`."""
        return self.worker.submit(lambda learner: learner.propose_classes(class_count)).result()


def _summarize_event(event: Event) -> str:
    payload = event.payload
    match event.kind:
        case "label":
            labels, row_count = payload["labels"], len(payload["keys"])
            summary = "Label removed" if labels is None else ", ".join(labels) or "No class"
            return summary if row_count == 1 else f"{summary} ({row_count} rows)"
        case "add_classes":
            return f"Added {format_count(len(payload['classes']), 'class')}"
        case "edit_class":
            return f"Changed {payload['label']}"
        case "remove_class":
            return f"Removed {payload['label']}"
    return "Skipped"
