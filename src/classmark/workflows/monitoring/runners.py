"""The monitoring workflow of `classmark monitor` and `Classifier.monitor`."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from classmark.core.errors import DataError
from classmark.io.loaders.data_frames import read_date_cells
from classmark.io.loaders.python_inputs import read_python_input
from classmark.io.tables.read_options import ReadOptions
from classmark.models.model import Model
from classmark.models.result_columns import ResultOptions, classify_documents
from classmark.workflows.batch.chunking import MAX_CHUNK_SCORES
from classmark.workflows.batch.prediction_job import PredictionJob
from classmark.workflows.monitoring.observers import MonitorObserver
from classmark.workflows.output_validation import PathLike


def monitor_files(
    model: Model,
    paths: Sequence[Path],
    options: ReadOptions,
    date_column: str | None,
    report: PathLike | None,
) -> dict[str, Any]:
    """Stream the files in `paths` through `model`, write any `report`, and return the result."""
    observer = MonitorObserver(model, report, paths, date_column)
    job = PredictionJob(model, paths, (), options, ResultOptions(), observer)
    deque(job.stream_results(), maxlen=0)
    return observer.build_result()


def monitor_texts(
    model: Model, texts: Any, options: ReadOptions, dates: Any, report: PathLike | None
) -> dict[str, Any]:
    """Like `monitor_files`, for the `texts` and `dates` that `Classifier.monitor` accepts."""
    observer = MonitorObserver(model, report, ())
    documents, _, errors = read_python_input(texts, model.schema, options)
    date_cells = None if dates is None else read_date_cells(dates, texts)
    if date_cells is not None and len(date_cells) != len(documents):
        raise DataError(f"Expected {len(documents):,} `dates`, got {len(date_cells):,}.")
    result_options, threads = ResultOptions(probabilities=True), options.execution.threads
    chunk_size = MAX_CHUNK_SCORES // len(model.classes) + 1
    for start in range(0, len(documents), chunk_size):
        chunk = documents.take(rows := np.arange(start, min(start + chunk_size, len(documents))))
        chunk_errors, chunk_dates = (x if x is None else x[rows] for x in (errors, date_cells))
        results = classify_documents(model, chunk, chunk_errors, result_options, threads, True)
        observer.monitor.add_results(results, chunk.texts.take, chunk_dates)
    return observer.build_result()
