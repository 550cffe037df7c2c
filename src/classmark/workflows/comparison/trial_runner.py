"""Train and test one candidate on one split, locally or on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.errors import ClassmarkError, DataError
from classmark.core.runtime.deadline import CLOCK, Deadline
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.models.families.base import LearningCurve
from classmark.models.predictions import Predictions
from classmark.models.serialization import compute_model_size
from classmark.training.pipeline import train_model
from classmark.workflows.comparison.candidates import Candidate
from classmark.workflows.comparison.splits import Split


class TrialResult(NamedTuple):
    """The test predictions, measurements and learning curves of a trial."""

    predictions: Predictions
    measurements: tuple[float, float, int, float]
    """Training seconds, prediction seconds, model size in bytes, and training accuracy."""
    curves: Mapping[str, LearningCurve]


class TrialRunner:
    """A picklable callable that runs trials, which share one feature cache for `dataset`."""

    def __init__(
        self, dataset: Dataset, splits: Sequence[Split], candidates: Sequence[Candidate]
    ) -> None:
        self._dataset, self._splits, self._candidates = dataset.with_cache(), splits, candidates
        self._cached_split: dict[int, list[Dataset]] = {}

    def __call__(self, trial: tuple[int, int], threads: int) -> TrialResult | str:
        """Return the result or error message of `trial`, a split index and a candidate index."""
        split_index, candidate_index = trial
        if split_index not in self._cached_split:
            subsets = map(self._dataset.take, self._splits[split_index])
            self._cached_split = {split_index: list(subsets)}
        training_set, test_set = self._cached_split[split_index]
        try:
            return _run_trial(self._candidates[candidate_index], training_set, test_set, threads)
        except ClassmarkError as error:
            return str(error)
        except Exception as error:  # no failure of one candidate may stop the others
            return f"{type(error).__name__}: {error}"


def _run_trial(
    candidate: Candidate, training_set: Dataset, test_set: Dataset, threads: int
) -> TrialResult:
    cache, (recipe, schema, _) = training_set.documents.cache, candidate
    assert cache

    def read_clock() -> float:
        """Add the time that cache hits saved, so that each model is charged for its features."""
        return CLOCK.now() + cache.saved_seconds

    if threads != resolve_thread_count(recipe.threads):  # a worker's allocation of its host's cores
        recipe = replace(recipe, threads=threads)
    start_time = read_clock()
    model = train_model(training_set, recipe, Deadline(), schema).model
    training_end_time = read_clock()
    predictions = model.predict(test_set.documents, threads)
    durations = training_end_time - start_time, read_clock() - training_end_time
    if not np.isfinite(predictions.logits).all():
        raise DataError("Training diverged: the test scores are not finite.")
    measurements = *durations, compute_model_size(model), model.training["training_accuracy"]
    return TrialResult(predictions, measurements, model.training["curves"])
