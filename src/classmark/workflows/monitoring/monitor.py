"""Collect result columns chunk by chunk, and derive what `classmark monitor --json` prints."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from classmark.core.data.text_buffer import TextBuffer
from classmark.models.model import Model
from classmark.workflows.batch.chunking import PROBABILITY_COLUMNS
from classmark.workflows.monitoring.estimates import RowEstimator
from classmark.workflows.monitoring.months import DateIndex
from classmark.workflows.monitoring.new_words import split_words
from classmark.workflows.monitoring.reference import get_known_accuracy
from classmark.workflows.monitoring.row_sample import Columns, RowSample
from classmark.workflows.monitoring.totals import Totals, TotalsAccumulator

_MAX_SAMPLE_SCORES, _MAX_SAMPLE_ROWS = 2_000_000, 100_000
_MAX_SAMPLE_TEXTS, _MAX_TEXT_LENGTH = 4000, 1000
_MAX_EXAMPLES, _MAX_EXAMPLE_LENGTH = 20, 240


class Monitor:
    """A summary, in bounded memory, of the rows that `model` has predicted."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._accumulator, self._row_count = TotalsAccumulator(model), 0
        self._scores = RowSample(min(_MAX_SAMPLE_SCORES // len(model.classes), _MAX_SAMPLE_ROWS))
        self._texts = RowSample(_MAX_SAMPLE_TEXTS)
        self._dates: DateIndex | None = None

    def add_results(
        self,
        results: pl.DataFrame,
        take_texts: Callable[[np.ndarray], TextBuffer],
        dates: pl.Series | None = None,
    ) -> None:
        """Add the next rows.

        Args:
            results: Their result columns, including the probabilities.
            take_texts: Returns the texts at the given indices of `results`.
            dates: Their date cells.
        """
        group_ids = np.zeros(len(results), np.intp)
        if dates is not None:
            self._dates = self._dates or DateIndex()
            group_ids = self._dates.assign_groups(dates)
        probabilities = results.select(PROBABILITY_COLUMNS).to_numpy(order="c")
        self._accumulator.add_results(results, group_ids, probabilities)
        scored = np.flatnonzero(results["confidence"].is_not_null().to_numpy())
        out_of_scope = (results["status"] == "out_of_scope").to_numpy()

        def read_scores(offsets: np.ndarray) -> Columns:
            values = probabilities[rows := scored[offsets]].astype(np.float32)
            return {"probabilities": values, "out_of_scope": out_of_scope[rows]}

        def read_texts(offsets: np.ndarray) -> Columns:
            rows = scored[offsets]
            texts = [text[:_MAX_TEXT_LENGTH] for text in take_texts(rows).to_strings()]
            columns = {name: results[name].gather(rows) for name in ("confidence", "status")}
            return {"text": np.array(texts, object)} | {k: x.to_numpy() for k, x in columns.items()}

        self._scores.add_rows(self._row_count + scored, group_ids[scored], read_scores)
        self._texts.add_rows(self._row_count + scored, group_ids[scored], read_texts)
        self._row_count += len(results)

    def get_totals(self) -> Totals:
        """Return the sums over all rows so far."""
        return self._accumulator.get_totals()

    def summarize(self) -> dict[str, Any]:
        """Return the JSON result for the rows so far; docs/monitoring.md describes its keys."""
        estimator = RowEstimator(self._model)
        row_words = list(map(split_words, self._texts.columns.get("text", ())))

        def summarize_groups(group_ids: np.ndarray | None) -> dict[str, Any]:
            mask = self._scores.select_groups(group_ids)
            sample = {name: values[mask] for name, values in self._scores.columns.items()}
            words = list(compress(row_words, self._texts.select_groups(group_ids)))
            return estimator.summarize_rows(self._accumulator.get_totals(group_ids), sample, words)

        result, groups = summarize_groups(None), self._dates.group_by_month() if self._dates else {}
        months = [{"month": month} | summarize_groups(ids) for month, ids in groups.items()]
        new_words = {record["word"] for part in (result, *months) for record in part["new_words"]}
        has_new_word = np.array([not new_words.isdisjoint(words) for words in row_words])
        return result | {
            "held_out_accuracy": get_known_accuracy(self._model),
            "examples": self._select_examples(has_new_word) if row_words else [],
            "months": months,
        }

    def _select_examples(self, has_new_word: np.ndarray) -> list[dict[str, Any]]:
        """Return sampled rows that are out of scope or have new words, those with both first."""
        columns = self._texts.columns
        symptom_counts = (columns["status"] == "out_of_scope").astype(int) + has_new_word
        examples: dict[str, dict[str, Any]] = {}
        for index in np.lexsort((columns["confidence"], -symptom_counts)):
            if not symptom_counts[index] or len(examples) == _MAX_EXAMPLES:
                break
            text = " ".join(columns["text"][index].split())
            text = text if len(text) <= _MAX_EXAMPLE_LENGTH else text[:_MAX_EXAMPLE_LENGTH] + "…"
            row_index, status = int(columns["row_index"][index]), columns["status"][index]
            examples.setdefault(text, {"index": row_index, "text": text, "status": status})
        return list(examples.values())
