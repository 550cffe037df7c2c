"""Adapt the state of a labelling loop to `Screener`, for `ActiveLearner(find=...)`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.label_index import ClassEntry
from classmark.workflows.labelling.learner.embedding import RowEmbedder
from classmark.workflows.labelling.learner.history import LabelHistory
from classmark.workflows.labelling.screening.screener import Screener


class FindQueue:
    """Orders the open rows by how likely they are to have one class."""

    def __init__(
        self, documents: Documents, history: LabelHistory, embedder: RowEmbedder, seed: int
    ) -> None:
        self._screener = Screener(documents, seed, embedder.threads)
        self._history, self._embedder = history, embedder
        self._latest_ranking: np.ndarray | None = None

    def rank_for_embedding(self, target: ClassEntry) -> np.ndarray:
        """Return the latest result of `rank_open_rows`, which is computed if there is none."""
        return self.rank_open_rows(target) if self._latest_ranking is None else self._latest_ranking

    def rank_open_rows(self, target: ClassEntry, excluded_rows: Iterable[int] = ()) -> np.ndarray:
        """Return the open rows without `excluded_rows`, the likeliest to have `target` first."""
        rows, is_included = self._get_decisions(target.label)
        vectors = vector_rows = query_vector = None
        if self._embedder.count:
            vectors, vector_rows = self._embedder.get_all_vectors()
            query_vector = self._embedder.encode([target.phrase])[0] if target.phrase else None
        rows = self._history.first_occurrences[rows]
        scores = self._screener.rank(
            rows, is_included, vectors, vector_rows, target.phrase, query_vector
        )
        open_rows = self._history.find_open_rows(excluded_rows)
        self._latest_ranking = open_rows[np.argsort(-scores[open_rows], kind="stable")]
        return self._latest_ranking

    def describe_progress(self, label: Any, recall: float) -> dict[str, Any]:
        """Return the result of `Screener.describe` for `label`; duplicates count once."""
        history, (rows, is_included) = self._history, self._get_decisions(label)
        skipped_count = len(history.order) - len(rows) - len(history.find_open_rows())
        is_ranked = np.isin(rows, list(history.queried_rows))
        return Screener.describe(is_included, len(history.order), recall, is_ranked, skipped_count)

    def _get_decisions(self, label: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the first labelled row of each text in reading order, and which have `label`."""
        rows = self._history.get_labelled_rows()
        _, indices = np.unique(self._history.first_occurrences[rows], return_index=True)
        rows = rows[np.sort(indices)]
        values = map(self._history.labels.get, rows.tolist())
        is_included = [label in x if isinstance(x, list) else x == label for x in values]
        return rows, np.array(is_included, bool)
