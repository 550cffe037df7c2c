"""Run each candidate on each split, pool the predictions, and test differences for significance."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.core.runtime.executor import map_jobs
from classmark.models.predictions import Predictions
from classmark.training.evaluation.evaluation import summarize_predictions
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.evaluation.significance import compute_mcnemar_p_value
from classmark.workflows.comparison.candidates import Candidate
from classmark.workflows.comparison.splits import Split
from classmark.workflows.comparison.trial_runner import TrialResult, TrialRunner

_SIGNIFICANCE_LEVEL = 0.05

log = logging.getLogger(__name__)


class ComparisonResult(NamedTuple):
    """The JSON summary, with `results` in candidate order, and the best model's predictions."""

    summary: dict[str, Any]
    best_predictions: LabelledPredictions


@dataclass
class _CandidateResult:
    candidate: Candidate
    trials: list[TrialResult] = field(default_factory=list)
    error: str | None = None


def compare_on_splits(
    dataset: Dataset,
    splits: Sequence[Split],
    candidates: Sequence[Candidate],
    method: str,
    cluster: str | None = None,
) -> ComparisonResult:
    """Train and test all `candidates` on all `splits` of `dataset`, and return the comparison.

    `method` describes the splits in the summary. `cluster` is the address of a Dask scheduler.
    """
    results = _run_trials(dataset, splits, candidates, cluster)
    rows = np.concatenate([split.test for split in splits])
    labels = dataset.targets.indicators
    # Pooling the splits measures a class even if some of them lack it.
    pooled = {}
    for index, result in enumerate(results):
        if not result.error:
            predictions = Predictions.concatenate([trial.predictions for trial in result.trials])
            pooled[index] = LabelledPredictions(dataset, rows, predictions, labels.take(rows))
    if not pooled:
        raise DataError(f"No model could be trained. The first failure: {results[0].error}")
    best_index = max(pooled, key=lambda index: pooled[index].correct_mask.sum())
    unseen_masks = [
        (labels.take(test).class_counts > 0) & (labels.take(train).class_counts == 0)
        for train, test in splits
    ]
    summary = {
        "method": method,
        "rows": len(rows),
        "skipped": dataset.skipped_counts,
        "untested_rows": len(dataset) - len(np.union1d(splits[0].train, rows)),
        "commonest_share": float(labels.take(rows).class_counts.max() / len(rows)),
        "unseen_labels": dataset.targets.classes[np.any(unseen_masks, axis=0)].tolist(),
        "best": candidates[best_index].name,
        "results": [
            _summarize_candidate(result, pooled.get(index), pooled[best_index])
            for index, result in enumerate(results)
        ],
    }
    return ComparisonResult(summary, pooled[best_index])


def _run_trials(
    dataset: Dataset, splits: Sequence[Split], candidates: Sequence[Candidate], cluster: str | None
) -> list[_CandidateResult]:
    """Run all trials, skipping the remaining splits of a candidate after its first failure."""
    results, model_count = list(map(_CandidateResult, candidates)), len(candidates)

    def generate_trials() -> Iterator[tuple[int, int]]:
        for split_index in range(len(splits)):
            models = format_count(model_count, "model")
            log.info("Split %d of %d: %s.", split_index + 1, len(splits), models)
            yield from ((split_index, i) for i in range(model_count) if not results[i].error)

    runner, threads = TrialRunner(dataset, splits, candidates), candidates[0].recipe.threads
    with map_jobs(runner, generate_trials(), threads, cluster, exclusive=True) as completed_trials:
        for (_, candidate_index), trial_result in completed_trials:
            result = results[candidate_index]
            if isinstance(trial_result, TrialResult):
                result.trials.append(trial_result)
            elif not result.error:
                result.error = trial_result
                log.warning("%s failed: %s", result.candidate.name, result.error)
    return results


def _summarize_candidate(
    result: _CandidateResult, pooled: LabelledPredictions | None, best: LabelledPredictions
) -> dict[str, Any]:
    """Return the JSON record of `result`, whose `pooled` predictions are None if it failed."""
    recipe, schema, _ = result.candidate
    record = {
        "name": result.candidate.name,
        "family": recipe.family or recipe.effort,
        "settings": recipe.parse_settings(),
        "features": list(schema.feature_columns),
        "history": schema.history_column,
        "metrics": None,
        "error": result.error,
    }
    if not pooled:
        return record
    evaluation = summarize_predictions(pooled)
    means = np.mean([trial.measurements for trial in result.trials], axis=0).tolist()
    train_seconds, predict_seconds, model_bytes, training_accuracy = means
    # McNemar's exact test uses only the rows that exactly one of the two models gets right.
    win_count = int((pooled.correct_mask & ~best.correct_mask).sum())
    loss_count = int((best.correct_mask & ~pooled.correct_mask).sum())
    p_value = min(2 * compute_mcnemar_p_value(win_count, loss_count), 1.0)
    return record | {
        "metrics": evaluation["metrics"] | {"training_accuracy": training_accuracy},
        "accuracy_interval": evaluation["accuracy_interval"],
        "p_value": p_value,
        "within_noise": p_value > _SIGNIFICANCE_LEVEL,
        "train_seconds": train_seconds,
        "predict_seconds": predict_seconds,
        "bytes": int(model_bytes),
        "curves": result.trials[0].curves,
    }
