"""The sets of data checks that each workflow runs, and the checks of labels."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from classmark.core.data.dataset import Dataset
from classmark.core.data.schema import Schema
from classmark.core.formatting import format_count, format_names
from classmark.core.runtime.deadline import Deadline
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.features.duplicates import find_near_duplicates
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.evaluation.significance import compute_wilson_interval
from classmark.training.pipeline import train_model
from classmark.training.recipe import Recipe
from classmark.workflows.auditing import duplicates, leakage
from classmark.workflows.auditing.findings import Finding
from classmark.workflows.reports.summaries import MIN_CLASS_ROWS
from classmark.workflows.sources import AuditInput

_FEATURE_SAMPLE_ROWS = 20_000
_MIN_ALTERNATIVE_PROBABILITY = 0.6  # of another label, for a row to count as a label error


def run_basic_checks(dataset: Dataset, threads: int | None) -> list[Finding]:
    """Return the word leaks and label conflicts in `dataset`, using up to `threads` threads.

    Training and evaluation run these; their summaries already count duplicates and class sizes.
    """
    if not len(dataset):
        return []
    fingerprints = dataset.documents.compute_row_fingerprints(resolve_thread_count(threads))
    return [*leakage.find_word_leaks(dataset), *duplicates.find_conflicts(dataset, fingerprints)]


def run_training_checks(dataset: Dataset, schema: Schema, threads: int | None) -> list[Finding]:
    """Return the leaks in `schema`'s feature columns, then `run_basic_checks(dataset, threads)`."""
    rows = np.random.default_rng(0).permutation(len(dataset))[:_FEATURE_SAMPLE_ROWS]
    cells = {name: dataset.documents.cells[name][rows].tolist() for name in schema.feature_columns}
    features = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    column_leaks = leakage.find_column_leaks(dataset.targets.take(rows), features)
    return [*column_leaks, *run_basic_checks(dataset, threads)]


def run_all_checks(
    audit_input: AuditInput, recipe: Recipe
) -> tuple[list[Finding], LabelledPredictions | None]:
    """Return all findings in `audit_input`, and the held-out predictions of a `recipe` model."""
    dataset, columns = audit_input.dataset.with_cache(), audit_input.columns
    threads = resolve_thread_count(recipe.threads)
    fingerprints = dataset.documents.texts.compute_fingerprints(threads)
    group_ids = find_near_duplicates(dataset.documents, threads)
    dataset.validate_labels_are_checked()
    held_out = None
    if np.count_nonzero(dataset.targets.class_counts) >= 2:
        held_out = train_model(dataset, recipe, Deadline(), Schema(), hold_out_all=True).held_out
    columns = columns[dataset.source_indices] if columns.width else columns
    findings = [
        *leakage.find_column_leaks(dataset.targets, columns),
        *leakage.find_word_leaks(dataset),
        *duplicates.find_file_overlap(dataset, group_ids, audit_input.file_indices),
        *duplicates.find_conflicts(dataset, group_ids),
        *_find_label_errors(held_out),
        *duplicates.find_duplicate_rows(dataset, fingerprints, group_ids),
        *_find_tiny_classes(dataset),
    ]
    return findings, held_out


def _find_label_errors(held_out: LabelledPredictions | None) -> Iterator[Finding]:
    if held_out is None or not _is_above_baseline(held_out):
        message = "A model does no better here than guessing, so wrong labels could not be sought."
        yield Finding("no_signal", f"{message} Check the label column, or add rows.")
        return
    indices = held_out.rank_errors()
    # Only true labels can rank above a row's most likely other class.
    labels = held_out.indicators.take(indices)
    ranked, probabilities = held_out.predictions.rank_classes(labels.row_counts.max(initial=0) + 1)
    is_true = labels.contains(np.arange(len(indices))[:, None], ranked[indices])
    alternatives = probabilities[indices] * ~is_true
    indices = indices[alternatives.max(axis=1, initial=0) >= _MIN_ALTERNATIVE_PROBABILITY]
    if len(indices):
        message = (
            f"{format_count(len(indices), 'row')} may have the wrong label: a model that had not "
            "seen them favours another. The likeliest mistakes come first."
        )
        rows = held_out.dataset.source_indices[held_out.rows[indices]]
        yield Finding("label_error", message, rows=rows.tolist())


def _is_above_baseline(held_out: LabelledPredictions) -> bool:
    """Return whether top-1 accuracy is significantly above the majority-class baseline."""
    labels, top_indices = held_out.indicators, held_out.predictions.top_indices
    correct_count = int(labels.contains(np.arange(len(labels)), top_indices).sum())
    baseline = labels.class_counts.max() / len(labels)
    return bool(compute_wilson_interval(correct_count, len(labels))[0] > baseline)


def _find_tiny_classes(dataset: Dataset) -> Iterator[Finding]:
    targets = dataset.targets
    tiny_mask = (targets.class_counts > 0) & (targets.class_counts < MIN_CLASS_ROWS)
    if tiny_mask.any():
        message = (
            f"Under {MIN_CLASS_ROWS} rows, so hard to learn and to measure: "
            f"{format_names(targets.classes[tiny_mask].tolist())}. Add rows, or merge classes."
        )
        labels = targets.indicators
        rows = dataset.source_indices[np.unique(labels.row_indices[tiny_mask[labels.indices]])]
        yield Finding("tiny_class", message, rows=rows.tolist())
