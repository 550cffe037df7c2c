"""Stream input rows with their predictions, in input order and in bounded memory."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Protocol

import polars as pl

from classmark.core.data.class_limits import validate_dense_shape
from classmark.core.data.result_cache import ResultCache
from classmark.core.formatting import format_count
from classmark.core.runtime.atomic_write import translate_storage_errors
from classmark.core.runtime.executor import map_jobs
from classmark.core.runtime.progress import ProgressReporter
from classmark.io.loaders.document_columns import FailureLog
from classmark.io.loaders.prediction_batches import InputBatch, InputRows, read_input_batches
from classmark.io.manuscripts.manuscript import validate_worker_file_access
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import Table
from classmark.io.writers.registry import has_row_limit, write_tables
from classmark.io.writers.workbook import validate_sheet_size
from classmark.models.model import Model
from classmark.models.result_columns import ResultOptions, get_label_separator
from classmark.models.serialization import compute_model_checksum
from classmark.workflows.batch.checkpoint_log import CheckpointLog, open_checkpoint_log
from classmark.workflows.batch.chunking import PROBABILITY_COLUMNS, ChunkPredictor, compute_digest
from classmark.workflows.batch.column_fill import ColumnFiller
from classmark.workflows.batch.result_table import append_results
from classmark.workflows.output_validation import validate_results_path

log = logging.getLogger(__name__)


class ChunkObserver(Protocol):
    """Receives every chunk of a job in input order, including those of a resumed run."""

    needs_details: bool
    """Whether it needs the probability columns, and the texts of document files."""

    def observe_chunk(self, table: Table, texts: pl.Series, results: pl.DataFrame) -> None:
        """Record the input rows in `table`, their `texts`, and their result columns."""


@dataclass(frozen=True)
class PredictionJob:
    """The prediction of the files in `paths` and the texts in `strings` by `model`."""

    model: Model
    paths: Sequence[Path]
    strings: Sequence[str]
    options: ReadOptions
    result_options: ResultOptions
    observer: ChunkObserver | None = None
    fill_column: str | None = None
    """The column whose blank cells get the `ok` predictions."""
    edit_table: Callable[[Table, InputRows], Table] | None = None
    """Changes the input's columns of each chunk before the results are added."""
    cache: ResultCache | None = None
    """Vectors that are already computed for some of the texts."""
    status_counts: Counter[str] = field(default_factory=Counter)
    """The number of rows with each status so far."""

    def stream_results(self) -> Generator[Table]:
        """Return a generator of the input rows with their result columns, a chunk at a time."""
        filler = self._create_filler()
        return self._build_tables(self._read_batches(None, None), None, filler)

    def write_results(self, output: Path) -> None:
        """Write the results to `output`, resuming an interrupted run of the same job."""
        validate_results_path(output, self.paths)
        filler = self._create_filler()
        checksum, encoding = compute_model_checksum(self.model), self.options.source.encoding
        job_key = repr((checksum, self.result_options, encoding, self._needs_details))
        with translate_storage_errors(output), open_checkpoint_log(output, job_key) as checkpoints:
            scratch = checkpoints.scratch_directory
            batches, is_workbook = self._read_batches(output, scratch), has_row_limit(output)
            with closing(self._build_tables(batches, checkpoints, filler, is_workbook)) as tables:
                write_tables(tables, output, scratch)

    def _create_filler(self) -> ColumnFiller | None:
        return None if self.fill_column is None else ColumnFiller(self.model, self.fill_column)

    @property
    def _needs_details(self) -> bool:
        return self.observer is not None and self.observer.needs_details

    def _read_batches(self, output: Path | None, scratch: Path | None) -> Iterator[InputBatch]:
        """Read the first batch eagerly, so that bad input fails before a cluster is contacted."""
        options = replace(self.options, source=replace(self.options.source, excluded_path=output))
        needs_row_count = has_row_limit(output)
        batches = read_input_batches(
            self.paths, self.strings, options, self.model.schema, scratch, needs_row_count
        )
        first_batch = next(batches)
        if self.result_options.probabilities:
            row_count = first_batch.table.expected_row_count or len(first_batch.table.frame)
            validate_dense_shape((row_count, len(self.model.classes)))
        if needs_row_count:
            validate_sheet_size(
                first_batch.table.expected_row_count or 0, first_batch.table.frame.width
            )
        return chain([first_batch], batches)

    def _build_tables(
        self,
        batches: Iterable[InputBatch],
        checkpoints: CheckpointLog | None,
        filler: ColumnFiller | None,
        is_workbook: bool = False,
    ) -> Generator[Table]:
        separator = get_label_separator(self.model) if self.model.rule.multi_label else None
        with ProgressReporter("rows") as progress, FailureLog() as failures:
            for (table, rows), predictions in self._predict_chunks(batches, checkpoints, progress):
                texts = predictions.get_column("text", default=rows.texts)
                if rows.files:
                    files = table.files or rows.files
                    errors = predictions.select("error", "error_code").iter_rows()
                    for file, (error, error_code) in zip(files, errors, strict=True):
                        validate_worker_file_access(file, error_code)
                        failures.record_failure(file, error)
                    table = _replace_titles(table, predictions["title"]) if table.files else table
                    predictions = predictions.drop("title", "error_code", "text", strict=False)
                if self.observer:
                    self.observer.observe_chunk(table, texts, predictions)
                if self._needs_details and not self.result_options.probabilities:
                    predictions = predictions.drop(PROBABILITY_COLUMNS)
                self.status_counts.update(dict(predictions["status"].value_counts().iter_rows()))
                table = self.edit_table(table, rows) if self.edit_table else table
                table, markers = filler.fill_table(table, predictions) if filler else (table, None)
                table = replace(table, label_separator=separator)
                yield append_results(table, predictions, markers, ignore_case=is_workbook)

    def _predict_chunks(
        self,
        batches: Iterable[InputBatch],
        checkpoints: CheckpointLog | None,
        progress: ProgressReporter,
    ) -> Iterator[tuple[InputBatch, pl.DataFrame]]:
        """Yield each chunk with its predictions: from `checkpoints` while they match, then new."""
        options, encoding = self.result_options, self.options.source.encoding
        options = replace(options, probabilities=options.probabilities or self._needs_details)
        predictor = ChunkPredictor(
            self.model, options, encoding, self._needs_details, cache=self.cache
        )
        chunks = chain.from_iterable(map(predictor.split_batch, batches))
        if checkpoints:
            for chunk in chunks:
                if (predictions := checkpoints.read_next_entry(compute_digest(chunk.rows))) is None:
                    chunks = chain([chunk], chunks)
                    break
                progress.skip(len(predictions))
                yield chunk, predictions
            if row_count := self.status_counts.total():
                log.info(
                    "Resuming: %s predicted by an earlier run.", format_count(row_count, "row")
                )

        pending: deque[tuple[InputBatch, bytes]] = deque()

        def generate_jobs() -> Iterator[InputRows]:
            for chunk in chunks:
                pending.append((chunk, compute_digest(chunk.rows) if checkpoints else b""))
                yield chunk.rows

        execution = self.options.execution
        with map_jobs(predictor, generate_jobs(), execution.threads, execution.cluster) as results:
            for _, predictions in results:
                chunk, digest = pending.popleft()
                if checkpoints:
                    checkpoints.append_entry(digest, predictions)
                progress.total = chunk.table.expected_row_count
                progress.advance(len(predictions))
                yield chunk, predictions


def _replace_titles(table: Table, titles: pl.Series) -> Table:
    column = pl.Series("title", titles.to_list(), table.frame["title"].dtype)
    return replace(table, frame=table.frame.with_columns(column))
