"""Additive statistics of result columns, whose size does not depend on the row count."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from classmark.io.tables.table import format_cell, format_column
from classmark.models.model import Model
from classmark.models.result_columns import DEFAULT_SEPARATOR

CONFIDENCE_BIN_COUNT = 176
_MIN_LOG_ODDS, _BINS_PER_LOG_ODDS = -6, 8


class Totals(NamedTuple):
    """Sums over rows. A pair is for the rows in scope, then for those that are `out_of_scope`."""

    unscored_count: np.ndarray
    """The rows with the status `empty` or `error`, which no other field includes."""
    ok_count: np.ndarray
    scope_counts: np.ndarray
    confidence_sums: np.ndarray
    confidence_histogram: np.ndarray
    predicted_counts: np.ndarray
    probability_sums: np.ndarray
    """A pair of sums for each class; zero unless probabilities were added."""

    @property
    def scored_count(self) -> int:
        """The number of rows that have a prediction."""
        return int(self.scope_counts.sum())


def bin_confidence(confidence: np.ndarray) -> np.ndarray:
    """Return the histogram bin of each `confidence`. The bins are uniform in log odds."""
    log_odds = np.log((confidence + 1e-12) / (1 - confidence + 1e-12))
    bins = (log_odds - _MIN_LOG_ODDS) * _BINS_PER_LOG_ODDS
    return bins.clip(0, CONFIDENCE_BIN_COUNT - 1).astype(np.intp)


class TotalsAccumulator:
    """The `Totals` of the results of `model`, for each group of rows."""

    def __init__(self, model: Model) -> None:
        self._multi_label, class_count = model.rule.multi_label, len(model.classes)
        self._separator = model.schema.label_separator or DEFAULT_SEPARATOR
        self._class_indices = {format_cell(x): i for i, x in enumerate(model.classes.tolist())}
        shapes = (), (), (2,), (2,), (CONFIDENCE_BIN_COUNT,), (class_count,), (2, class_count)
        self._groups = Totals(*(np.zeros((1, *shape)) for shape in shapes))

    def add_results(
        self,
        results: pl.DataFrame,
        group_ids: np.ndarray | None = None,
        probabilities: np.ndarray | None = None,
    ) -> None:
        """Add the rows of `results`, with their `group_ids` (0 by default) and `probabilities`."""
        group_ids = np.zeros(len(results), np.intp) if group_ids is None else group_ids
        if (missing_count := group_ids.max(initial=0) + 1 - len(self._groups.ok_count)) > 0:
            padding = (np.zeros((missing_count, *sums.shape[1:])) for sums in self._groups)
            self._groups = Totals(*map(np.concatenate, zip(self._groups, padding, strict=True)))
        groups, scored_mask = self._groups, results["confidence"].is_not_null().to_numpy()
        _add_at(groups.unscored_count, group_ids[~scored_mask])
        _add_at(groups.ok_count, group_ids[(results["status"] == "ok").to_numpy()])
        self._count_labels(results["predicted"], group_ids)

        scope_ids = (2 * group_ids + (results["status"] == "out_of_scope").to_numpy())[scored_mask]
        confidence = results["confidence"].drop_nulls().to_numpy()
        _add_at(groups.scope_counts, scope_ids)
        _add_at(groups.confidence_sums, scope_ids, confidence)
        bin_ids = group_ids[scored_mask] * CONFIDENCE_BIN_COUNT + bin_confidence(confidence)
        _add_at(groups.confidence_histogram, bin_ids)
        if probabilities is not None:
            sums = groups.probability_sums.reshape(-1, probabilities.shape[1])
            np.add.at(sums, scope_ids, probabilities[scored_mask])

    def get_totals(self, group_ids: np.ndarray | None = None) -> Totals:
        """Return the sums over the groups `group_ids`; by default over all rows."""
        groups = slice(None) if group_ids is None else group_ids
        return Totals(*(sums[groups].sum(axis=0) for sums in self._groups))

    def _count_labels(self, predicted: pl.Series, group_ids: np.ndarray) -> None:
        predicted = format_column(predicted) if predicted.dtype == pl.Object else predicted
        rows = pl.DataFrame({"group_id": group_ids, "cell": predicted})
        for group_id, cell, row_count in rows.group_by("group_id", "cell").len().iter_rows():
            for class_index in self._parse_labels(cell):
                self._groups.predicted_counts[group_id, class_index] += row_count

    def _parse_labels(self, cell: Any) -> Iterator[int]:
        """Yield the class indices in a `predicted` cell; a name may contain the separator."""
        text, parts = format_cell(cell), []
        is_list = self._multi_label and text not in self._class_indices
        for part in text.split(self._separator) if is_list else [text]:
            parts.append(part)
            if (class_index := self._class_indices.get(self._separator.join(parts))) is not None:
                parts.clear()
                yield class_index


def _add_at(sums: np.ndarray, flat_indices: np.ndarray, values: np.ndarray | None = None) -> None:
    sums += np.bincount(flat_indices, values, sums.size).reshape(sums.shape)
