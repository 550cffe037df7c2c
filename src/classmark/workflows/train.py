"""The training workflow of `classmark train` and `Classifier.fit`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.label_index import LabelIndex
from classmark.core.data.schema import Schema
from classmark.core.errors import UsageError
from classmark.core.runtime.deadline import Deadline
from classmark.models.model import Model
from classmark.models.serialization import save_model
from classmark.training.pipeline import train_model
from classmark.training.pseudo_labels import add_pseudo_labels
from classmark.training.recipe import Recipe
from classmark.workflows.auditing.findings import log_findings
from classmark.workflows.output_validation import (
    PathLike,
    validate_report_path,
    validate_training_output,
)
from classmark.workflows.sources import DataSource

_REPORT_SECONDS = 3.0  # reserved from the time budget


def run_training(
    source: DataSource,
    recipe: Recipe,
    deadline: Deadline,
    report: PathLike | None = None,
    model_path: Path | None = None,
) -> Model:
    """Validate the options, load the data, train a model and write the requested files.

    The data checks import Polars and tokenize a sample of the texts, so they run, and log their
    findings, only if a file is written. An in-memory `fit` pays for training alone.

    Args:
        source: The training data.
        recipe: The families and settings to train.
        deadline: The time budget, which includes writing the report.
        report: The path of the HTML report, if any.
        model_path: The path of the model file, if any.

    Returns:
        The trained model.
    """
    if source.dates is not None and not source.options.columns.history:
        raise UsageError(
            "In training, dates only order an author's history. "
            "Add --history COL (in Python, `history`)."
        )
    if model_path:
        validate_training_output(model_path, source.paths)
    if report and model_path and Path(report).resolve() == model_path.resolve():
        raise UsageError(f"{report} is both the model and the report. Give each its own name.")
    validate_report_path(report, filter(None, [*source.paths, model_path]))
    dataset, schema, _ = source.load()
    findings = []
    if (report or model_path) and len(dataset):
        from classmark.workflows.auditing import checks

        findings = checks.run_training_checks(dataset, schema, recipe.threads)
        log_findings(findings)
    if report:
        deadline = replace(deadline, seconds=deadline.seconds - _REPORT_SECONDS)
    dataset = add_pseudo_labels(dataset, recipe, deadline)
    result = train_model(dataset, recipe, deadline, schema, [path.name for path in source.paths])
    if model_path:
        save_model(result.model, model_path)
    if report:
        from classmark.workflows.reports.html_reports import write_training_report

        write_training_report(Path(report), result, [finding.message for finding in findings])
    return result.model


def train_on_pool(
    documents: Documents,
    labels: Sequence[Any],
    label_index: LabelIndex,
    random_mask: np.ndarray,
    schema: Schema | None = None,
    seed: int = 0,
    threads: int | None = None,
    multi_label: bool = False,
) -> Model:
    """Train the default model on rows whose labels were chosen by a query strategy.

    Args:
        documents: The labelled and the unlabelled rows.
        labels: An item per row; None if it is unlabelled.
        label_index: The classes; `labels` may add others.
        random_mask: True for each row of a uniform random sample. Only those measure the model.
        schema: The columns that `documents` were read from.
        seed: The random seed.
        threads: The number of CPU cores to use; all by default.
        multi_label: Whether a row may have several labels.
    """
    dataset = Dataset.from_labelled_documents(documents, labels)
    dataset = replace(dataset, random_mask=np.asarray(random_mask)[dataset.source_indices])
    dataset, recipe = (
        dataset.with_classes(label_index, multi_label),
        Recipe(seed=seed, threads=threads),
    )
    return train_model(dataset, recipe, Deadline(), schema or Schema()).model
