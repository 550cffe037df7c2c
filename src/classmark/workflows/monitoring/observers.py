"""The two levels of monitoring that a `PredictionJob` can have."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from classmark.core.data.class_limits import validate_dense_class_count
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.formatting import format_names
from classmark.io.tables.column_selection import require_column
from classmark.io.tables.table import Table
from classmark.models.model import Model
from classmark.workflows.monitoring.drift import detect_drift
from classmark.workflows.monitoring.reference import HeldOutRows
from classmark.workflows.monitoring.totals import Totals, TotalsAccumulator
from classmark.workflows.output_validation import PathLike, validate_report_path
from classmark.workflows.reports.monitoring_summaries import describe_signals

_MIN_LOGGED_ROWS = 20
_MAX_LOGGED_CLASSES = 20

log = logging.getLogger(__name__)


class TotalsObserver:
    """Counts the predictions of `model`, and tests them for drift, from three result columns."""

    needs_details = False

    def __init__(self, model: Model) -> None:
        self._model, self._accumulator = model, TotalsAccumulator(model)

    def observe_chunk(self, table: Table, texts: pl.Series, results: pl.DataFrame) -> None:
        """See `ChunkObserver.observe_chunk`."""
        self._accumulator.add_results(results)

    def finish(self) -> None:
        """Log the count of each predicted class and any drift, unless there are very few rows."""
        totals = self._accumulator.get_totals()
        if totals.scored_count >= _MIN_LOGGED_ROWS:
            drift = detect_drift(self._model, HeldOutRows.from_model(self._model), totals)
            _log_totals(self._model, totals, {k: x._asdict() for k, x in drift.signals.items()})


class MonitorObserver:
    """Monitors the predictions of `model`, by the months in `date_column` if that is set.

    `report` is the path of an HTML report, which must not overwrite any of `input_paths`.
    """

    needs_details = True

    def __init__(
        self,
        model: Model,
        report: PathLike | None,
        input_paths: Sequence[Path],
        date_column: str | None = None,
    ) -> None:
        from classmark.workflows.monitoring.monitor import Monitor

        validate_dense_class_count(len(model.classes), "A monitoring or prediction report")
        validate_report_path(report, input_paths)
        self.monitor, self._report, self._date_column = Monitor(model), report, date_column
        self._model = model

    def observe_chunk(self, table: Table, texts: pl.Series, results: pl.DataFrame) -> None:
        """See `ChunkObserver.observe_chunk`."""
        name = self._date_column
        dates = table.frame[require_column(table, name, "--date")] if name else None
        self.monitor.add_results(results, lambda rows: TextBuffer.from_texts(texts[rows]), dates)

    def build_result(self) -> dict[str, Any]:
        """Write the report, if there is one, and return the JSON result."""
        result = self.monitor.summarize()
        if self._report:
            from classmark.workflows.reports.html_reports import write_monitoring_report

            write_monitoring_report(Path(self._report), result)
        return result

    def finish(self) -> None:
        """Write the report, and log the count of each predicted class and any drift."""
        _log_totals(self._model, self.monitor.get_totals(), self.build_result()["signals"])


def build_observer(
    model: Model, report: PathLike | None, input_paths: Sequence[Path]
) -> TotalsObserver | MonitorObserver:
    """Return the observer of a prediction by `model`; see `MonitorObserver` for the parameters."""
    return MonitorObserver(model, report, input_paths) if report else TotalsObserver(model)


def _log_totals(model: Model, totals: Totals, signals: dict[str, Any]) -> None:
    counts = totals.predicted_counts.astype(int)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    items = [
        f"{counts[i]:,} {format_names([model.classes[i]])}" for i in order[:_MAX_LOGGED_CLASSES]
    ]
    omitted_count = len(order) - len(items)
    remainder = f" and {omitted_count:,} more" if omitted_count else ""
    if totals.scored_count:
        log.info("Predicted: %s%s.", ", ".join(items) or "no label", remainder)
    if sentences := describe_signals(signals):
        log.warning(
            "The input has drifted, so more `ok` rows may be wrong. %s `classmark monitor` shows "
            "what is new.",
            " ".join(sentences),
        )
