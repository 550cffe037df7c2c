"""Export a project in the background: the input with its labels and predictions, and the model."""

import io
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from classmark.core.data.result_cache import ResultCache
from classmark.core.errors import DataError
from classmark.io.loaders.prediction_batches import InputRows
from classmark.io.tables.table import Table, format_cell
from classmark.io.writers.delimited import write_csv_file
from classmark.io.writers.registry import WRITERS
from classmark.models.model import Model
from classmark.models.result_columns import ResultOptions
from classmark.models.serialization import save_model
from classmark.workflows.batch.column_fill import EMPTY_LIST, ColumnFiller
from classmark.workflows.batch.prediction_job import PredictionJob
from classmark.workflows.labelling.project.input import compute_text_key
from classmark.workflows.labelling.project.project import Project
from classmark.workflows.labelling.project.state import RowLabels
from classmark.workflows.labelling.session.learner import ProjectLearner
from classmark.workflows.labelling.session.worker import LearnerWorker, describe_error

_CANCEL_CHECK_SECONDS = 0.5
_NEAREST_SUFFIXES = {
    **dict.fromkeys((".xls", ".xlsm", ".xlsb", ".ods"), ".xlsx"),
    **dict.fromkeys((".json", ".ndjson"), ".jsonl"),
}


@dataclass(frozen=True)
class ExportStatus:
    """The progress of the latest export."""

    stage: str = "idle"
    """`idle`, `embedding`, `training`, `predicting`, `done` or `failed`."""
    row_count: int = 0
    """The number of rows predicted so far."""
    revision: int = 0
    """The project's revision that is exported."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """The finished files, as `sorted` and `model`."""
    omitted_count: int = 0
    """The number of labelled texts that the sorted file lacks, because the input does."""
    error: str | None = None


class Exporter:
    """Runs one export of `project` at a time, with a model that `worker` trains."""

    def __init__(self, project: Project, worker: LearnerWorker) -> None:
        self.status = ExportStatus()
        self._project, self._worker = project, worker
        self._thread: threading.Thread | None = None
        self._is_cancelled = False
        suffix = project.input.paths[0].suffix.lower()
        self.default_suffix = suffix if suffix in WRITERS else _NEAREST_SUFFIXES.get(suffix, ".csv")

    def describe_status(self) -> dict[str, Any]:
        """Return `status` as JSON values, with the output formats to choose from."""
        status = self.status
        return vars(status) | {
            "files": {k: {"name": x.name, "path": str(x)} for k, x in status.files.items()},
            "fraction": min(1, status.row_count / self._project.input.row_count),
            "label_column": self._project.input.schema.label_column,
            "suffixes": list(dict.fromkeys([self.default_suffix, *WRITERS])),
        }

    def start(self, suffix: str) -> None:
        """Start an export to a file with `suffix`, unless one is running."""
        if suffix not in WRITERS:
            raise DataError(f"The suffix must be one of {', '.join(WRITERS)}, got {suffix!r}.")
        with self._project.lock:
            if self.status.stage in ("idle", "done", "failed"):
                self.status = ExportStatus("embedding")
                self._thread = threading.Thread(target=self._run_export, args=[suffix], daemon=True)
                self._thread.start()

    def cancel(self, timeout_seconds: float) -> None:
        """Stop for good after the current chunk, waiting up to `timeout_seconds`."""
        self._is_cancelled = True
        if self._thread:
            self._thread.join(timeout_seconds)

    def _run_export(self, suffix: str) -> None:
        try:
            directory = self._project.directory.absolute() / "export"
            directory.mkdir(mode=0o700, exist_ok=True)
            stem = self._project.input.paths[0].resolve().stem
            model_path, path = directory / f"{stem}.classmark", directory / f"{stem}.sorted{suffix}"
            # Training would embed the rest itself, but without progress and without new queues.
            while not self._worker.wait_for_embedding(_CANCEL_CHECK_SECONDS):
                self._raise_if_cancelled()
            self.status = ExportStatus("training")
            revision, labels, model, cache = self._worker.submit(self._train_model).result()
            save_model(model, model_path)
            self.status = ExportStatus("predicting", 0, revision, {"model": model_path})
            self._worker.is_embedding_paused = True
            omitted_count = self._write_sorted_file(model, cache, labels, path)
            files = {"sorted": path, "model": model_path}
            self.status = replace(
                self.status, stage="done", files=files, omitted_count=omitted_count
            )
        except Exception as error:
            self.status = replace(self.status, stage="failed", error=describe_error(error))
        finally:
            self._worker.is_embedding_paused = False

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise DataError("The export was cancelled.")

    def _train_model(
        self, learner: ProjectLearner
    ) -> tuple[int, dict[str, RowLabels], Model, ResultCache]:
        """Return the project's revision, its labels by key, their model, and the vectors."""
        with self._project.lock:
            learner.apply_changes()
            labels = {key: row.labels for key, row in self._project.state.rows.items()}
        return learner.revision, labels, learner.train_model(), learner.cache

    def _write_sorted_file(
        self, model: Model, cache: ResultCache, labels: Mapping[str, RowLabels], path: Path
    ) -> int:
        """Write the input with `labels` and predictions, and return the count of unused labels."""
        omitted_keys = {key for key, row_labels in labels.items() if row_labels is not None}
        project, source = self._project, self._project.input
        filler = ColumnFiller(model, str(source.schema.label_column))
        existing_labels = source.labels if source.has_label_column else {}

        def write_labels(table: Table, rows: InputRows) -> Table:
            self._raise_if_cancelled()
            # Rows are matched by content, because the input may have changed since it was opened.
            if rows.files:
                keys = [source.document_keys.get(file, "") if file else "" for file in rows.files]
            else:
                keys = list(map(compute_text_key, rows.texts))
            omitted_keys.difference_update(keys)
            cells = [_format_labels(labels.get(key), project.separator) for key in keys]
            # The input's own `a|b` cells are also rewritten, as lists.
            mask = [
                labels.get(key) != existing_labels.get(key) or len(labels.get(key) or ()) > 1
                for key in keys
            ]
            self.status = replace(self.status, row_count=self.status.row_count + len(keys))
            return filler.write_labels(
                table, pl.Series(mask, dtype=pl.Boolean), pl.Series(cells, dtype=pl.String)
            )

        job = PredictionJob(
            model,
            source.paths,
            [],
            source.options,
            ResultOptions(),
            edit_table=write_labels,
            cache=cache,
        )
        job.write_results(path)
        return len(omitted_keys)


def export_labels(project: Project) -> bytes:
    """Return a CSV file of each labelled `text` of `project` and its `label`. It needs no model."""
    with project.lock:
        states = project.state.rows.copy()
    rows = [
        (project.get_text(key), format_cell([*row.labels] if project.separator else row.labels[0]))
        for key, row in states.items()
        if row.labels is not None
    ]
    frame = pl.DataFrame(rows, {"text": pl.String, "label": pl.String}, orient="row")
    write_csv_file([Table(frame, "labels", is_from_spreadsheet=True)], stream := io.BytesIO())
    return stream.getvalue()


def _format_labels(labels: RowLabels, separator: str | None) -> str | None:
    return None if labels is None else (separator or "").join(labels) or EMPTY_LIST
