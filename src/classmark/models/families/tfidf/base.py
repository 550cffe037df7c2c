"""The fit and the scorer that the TF-IDF families share. Each family supplies only its head."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.features.sparse.tfidf import TextSettings, Tfidf, fit_tfidf
from classmark.models.families import base
from classmark.models.families.time_budget import fit_within_deadline

Head = Mapping[str, np.ndarray]
"""A classifier's tensors. The keys are stored in model files, so they never change."""
_ABSENT_CLASS_LOGIT = -10.0
_MIN_HELD_OUT_ROWS = 400  # each additional fold costs another fit
_FIELD_KEYS = {"language": "language"}
_TENSOR_KEYS = {"keys": "keys", "rarity": "idf"}


class TfidfSamples(NamedTuple):
    """A TF-IDF matrix with the targets of its rows."""

    matrix: sparse.csr_array
    targets: Targets

    def take(self, rows: np.ndarray) -> "TfidfSamples":
        """Return the samples with the indices `rows`."""
        return TfidfSamples(self.matrix[rows], self.targets.take(rows))


@dataclass(frozen=True)
class TrainingJob:
    """The inputs for training one head."""

    samples: TfidfSamples
    settings: Any
    seed: int
    validation: TfidfSamples | None = None
    curve: base.LearningCurve = field(default_factory=list)
    """A head that trains in epochs appends to this, if `validation` is set."""


@dataclass(frozen=True)
class TfidfFamily:
    """A `Family` defined by a function that trains a head and one that computes its logits."""

    train: Callable[[TrainingJob], Head]
    compute_logits: Callable[[Head, sparse.csr_array], np.ndarray]
    head_description: str = "weights"
    """What the head retains of the training data, for `retained_data_description`."""

    def fit(
        self, documents: Documents, targets: Targets, settings: Any, context: base.FitContext
    ) -> base.FitResult:
        """Return a head trained on `documents` and `targets` under `settings`; see `Family.fit`."""
        return fit_within_deadline(partial(self._fit_sample, settings), documents, targets, context)

    def restore(self, state: base.ScorerState) -> "TfidfScorer":
        """Return the scorer that `state` serializes."""
        head = {key: state.arrays[key] for key in state.arrays if key not in _TENSOR_KEYS.values()}
        return TfidfScorer(self, Tfidf(**state.get_attributes(_FIELD_KEYS | _TENSOR_KEYS)), head)

    def _run_job(self, job: TrainingJob) -> Head:
        from sklearn import config_context

        with config_context(assume_finite=True, skip_parameter_validation=True):
            return self.train(job)

    def _fit_sample(
        self, settings: Any, documents: Documents, targets: Targets, context: base.FitContext
    ) -> base.FitResult:
        text_settings = TextSettings(*(getattr(settings, f.name) for f in fields(TextSettings)))
        masks = context.distinct_mask, context.representative_mask
        tfidf, vectors = documents.compute_cached(
            text_settings, lambda: fit_tfidf(documents, text_settings, *masks, context.threads)
        )
        samples = TfidfSamples(vectors.matrix, targets)
        held_out_rows = _select_held_out_rows(context)
        fold_ids, jobs = context.fold_ids[held_out_rows], []
        for fold in np.unique(fold_ids):
            training = samples.take(np.flatnonzero(context.fold_ids != fold))
            validation = samples.take(held_out_rows[fold_ids == fold])
            jobs.append(TrainingJob(training, settings, context.seed, validation))
        final_job = TrainingJob(samples, settings, context.seed)
        *fold_heads, final_head = map_in_threads(self._run_job, [*jobs, final_job], context.threads)
        curve = jobs[0].curve if jobs else []
        if curve and find_best_epoch(curve) < settings.epochs:  # the final head has overfitted
            best_settings = replace(settings, epochs=find_best_epoch(curve))
            final_head = self._run_job(replace(final_job, settings=best_settings))
        logits = np.empty((len(held_out_rows), len(targets.classes)), np.float32)
        for fold, head in zip(np.unique(fold_ids), fold_heads, strict=True):
            fold_mask = fold_ids == fold
            logits[fold_mask] = self.compute_logits(head, vectors.matrix[held_out_rows[fold_mask]])
        scorer = TfidfScorer(self, tfidf, final_head)
        scores = base.Scores(logits, vectors.novelty[held_out_rows])
        return base.FitResult(scorer, len(documents), held_out_rows, scores, curve)


@dataclass(frozen=True)
class TfidfScorer:
    """A `Scorer` that applies `head` to TF-IDF vectors."""

    family: TfidfFamily
    tfidf: Tfidf
    head: Head

    @property
    def retained_data_description(self) -> str:
        """See `Scorer.retained_data_description`."""
        return (
            f"Hashes of {len(self.tfidf.keys):,} words, and {self.family.head_description}. Whoever"
            " has the file can test whether an ordinary word or a name was in the data."
        )

    def score(self, documents: Documents, threads: int) -> base.Scores:
        """Return the scores of `documents`, using up to `threads` threads."""
        vectorize = partial(self.tfidf.transform, documents, threads)
        matrix, novelty = documents.compute_cached(self.tfidf, vectorize)
        logits = self.family.compute_logits(self.head, matrix)
        return base.Scores(logits.astype(np.float32), novelty)

    def get_state(self) -> base.ScorerState:
        """Return the fields and tensors under their stored keys."""
        arrays = {**base.export_attributes(self.tfidf, _TENSOR_KEYS), **self.head}
        return base.ScorerState(base.export_attributes(self.tfidf, _FIELD_KEYS), arrays)


def _select_held_out_rows(context: base.FitContext) -> np.ndarray:
    """Return the held-out rows of the first folds that together reach `_MIN_HELD_OUT_ROWS`."""
    fold_ids = context.fold_ids[context.held_out_rows]
    last_fold = np.searchsorted(np.bincount(fold_ids).cumsum(), _MIN_HELD_OUT_ROWS)
    return context.held_out_rows[fold_ids <= last_fold]


def find_best_epoch(curve: base.LearningCurve) -> int:
    """Return the epoch of `curve`, counted from 1, with the lowest held-out loss."""
    return int(min(curve, key=lambda point: point["held_out_loss"])["epoch"])


def train_linear_head(samples: TfidfSamples, train_binary: Callable[[np.ndarray], Any]) -> Head:
    """Return a one-vs-rest head for `samples`.

    `train_binary` takes the row mask of one class, and returns that class's weights and bias.
    """
    matrix, targets = samples
    class_counts = targets.class_counts
    weights = np.zeros((matrix.shape[1], len(class_counts)), np.float32)
    bias = np.where(class_counts > 0, -_ABSENT_CLASS_LOGIT, _ABSENT_CLASS_LOGIT).astype(np.float32)
    for class_index in np.flatnonzero((class_counts > 0) & (class_counts < len(targets))):
        weights[:, class_index], bias[class_index] = train_binary(targets.matrix[:, class_index])
    return {"weights": weights, "bias": bias}


def compute_linear_logits(head: Head, matrix: sparse.csr_array) -> np.ndarray:
    """Return the logits of the rows of `matrix` under a `head` from `train_linear_head`."""
    return matrix @ head["weights"] + head["bias"]


def convert_votes_to_logits(vote_fractions: np.ndarray) -> np.ndarray:
    """Return `vote_fractions` mapped linearly from [0, 1] to the scale of logits."""
    return 6 * vote_fractions - 3
