"""An `ActiveLearner` that follows a project, and whose results identify rows by text key."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from classmark.core.data.documents import Documents
from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.core.data.result_cache import ResultCache
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.errors import DataError
from classmark.workflows.labelling.project.project import Project
from classmark.workflows.labelling.project.settings import DEFAULT_RECALL
from classmark.workflows.labelling.project.state import RowState

if TYPE_CHECKING:
    from classmark.models.model import Model

Suggestions = Sequence[tuple[str, float]]
"""Labels with their probabilities, likeliest first."""

_SUGGESTION_COUNT = 9  # one for each number key
_EXAMPLE_LENGTH = 200
_DISCOVERY_ROW_COUNT = 2000


class ProjectLearner:
    """The learner of `project`, with `seed`, on `threads` threads. One thread uses it."""

    def __init__(self, project: Project, seed: int, threads: int | None) -> None:
        # Imported here, in the background thread, so that the page opens sooner.
        from classmark.models.semi_supervised.pool import MAX_POOL_ROWS
        from classmark.workflows.labelling.learner.active_learner import ActiveLearner

        self._project, self._seed, self._keys = project, seed, project.rows["key"]
        with project.lock:
            self.classes: Mapping[str, ClassEntry] = project.state.classes
            project.state.changed_keys.update(project.state.rows)
        self.revision = -1
        """The project's revision that the learner has seen."""
        self.cache = ResultCache()
        """The vectors of the embedded texts."""
        self._learner = ActiveLearner(
            Documents(TextBuffer.from_texts(project.rows["text"]), cache=self.cache),
            self._select_given_classes(),
            project.settings.find,
            seed,
            multi_label=project.is_multi_label,
            recall=project.settings.recall or DEFAULT_RECALL,
            threads=threads,
        )
        self.discovery_share = min(1, _DISCOVERY_ROW_COUNT / min(len(self._keys), MAX_POOL_ROWS))
        """The result of `embed_next` from which the pool is large enough for discovery."""

    def embed_next(self, max_seconds: float) -> float:
        """Embed texts for about `max_seconds`, and return the fraction that is done."""
        return self._learner.embed_next(max_seconds)

    def estimate_quality(self) -> dict[str, Any]:
        """Return `ActiveLearner.estimate_quality`, without the slow `ok_share`."""
        return self._learner.estimate_quality(with_ok_share=False)

    def measure_ok_share(self) -> float | None:
        """Train the model and return its share of `ok` rows; None if there are too few labels."""
        with suppress(DataError):
            return self._learner.estimate_quality()["ok_share"]
        return None

    def apply_changes(self) -> None:
        """Pass the project's changes since the last call to the learner, in reading order."""
        project, state = self._project, self._project.state
        with project.lock:
            keys, state.changed_keys = state.changed_keys, set()
            rows = [(project.indices[x], state.get_row(x)) for x in keys if x in project.indices]
            classes, self.revision = state.classes, state.revision
        if classes is not self.classes:
            self.classes = classes
            self._learner.classes = self._select_given_classes()
        rows.sort(key=lambda item: (item[1].event_id, not item[1].was_queried, item[0]))
        for _, run in groupby(rows, lambda item: (item[1].is_skipped, item[1].was_queried)):
            indices, row_states = zip(*run, strict=True)
            if row_states[0].is_skipped:
                self._learner.update(indices, [None] * len(indices))
                self._learner.skip(indices)
            else:
                labels = list(map(self._convert_labels, row_states))
                self._learner.update(indices, labels, were_queried=row_states[0].was_queried)

    def _select_given_classes(self) -> LabelIndex:
        """Return `classes` without those that the learner derives from its labels."""
        unlisted = self._project.state.unlisted_labels - {self._project.settings.find}
        return LabelIndex(
            tuple(x for x in self.classes.values() if x.description or x.label not in unlisted)
        )

    def _convert_labels(self, row: RowState) -> Any:
        if row.labels is None:
            return None
        return list(row.labels) if self._project.is_multi_label else row.labels[0]

    def query_keys(self, count: int, current_key: str | None) -> list[str]:
        """Return up to `count` rows to label after the row `current_key`."""
        exclude = [self._project.indices[current_key]] if current_key else []
        return self._keys.gather(self._learner.query(count, wait=False, exclude=exclude)).to_list()

    def suggest_labels(self, keys: Sequence[str]) -> dict[str, Suggestions]:
        """Return the likeliest classes of each of `keys`."""
        indices = [self._project.indices[key] for key in keys]
        suggestions = self._learner.suggest(indices, _SUGGESTION_COUNT)
        return {
            key: [(str(label), float(probability)) for label, probability in pairs]
            for key, pairs in zip(keys, suggestions, strict=True)
        }

    def find_similar_keys(self, key: str, count: int) -> list[str]:
        """Return up to `count` unlabelled rows that resemble the row `key`, closest first."""
        indices = self._learner.find_similar(self._project.indices[key], count)
        return self._keys.gather(indices).to_list()

    def find_suspect_labels(self, count: int) -> list[tuple[str, str, float]]:
        """Return the key, suggested label and probability of up to `count` likely wrong labels."""
        suspects = self._learner.find_suspect_labels(count)
        return [(self._keys[int(index)], str(label), float(p)) for index, label, p in suspects]

    def propose_classes(self, class_count: int | None) -> list[dict[str, Any]]:
        """Return `class_count` discovered classes, or a fitting number if it is None."""
        from classmark.workflows.discovery.proposal import discover_in_pool

        if not (pool := self._learner.pool):
            raise DataError("The model has read no text yet.")
        # The learner's pool has texts with masked identifiers.
        texts = self._project.rows["text"].gather(self._learner.pool_indices).to_list()
        pool = replace(pool, texts=texts)
        discovery = discover_in_pool(pool, class_count, self._seed, self._learner.encode)
        return [
            {
                "label": entry["label"],
                "description": entry["description"],
                "share": entry["size"] / len(pool.texts),
                "examples": [x[:_EXAMPLE_LENGTH] for k, x in entry.items() if "example" in k and x],
            }
            for entry in discovery.classes.iter_rows(named=True)
        ]

    def train_model(self) -> "Model":
        """Return a model of the current labels that reads the columns of the project's input."""
        return replace(self._learner.model.model_, schema=self._project.input.schema)
