"""Train a kernel head on labels, or on the scores that a semi-supervised model gives a pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from classmark.core.data.targets import Targets
from classmark.core.log_loss import compute_probabilities
from classmark.features.encoders.base import Encoder
from classmark.models.families.base import FitContext, PoolSummary, Scores
from classmark.models.families.encoder.array_backend import ArrayBackend
from classmark.models.families.encoder.kernel_ridge import KernelHead, fit_head, limit_landmarks
from classmark.models.families.encoder.landmarks import Landmarks, select_landmarks

_NEGATIVE_TARGET, _POSITIVE_TARGET = -4.0, 6.0  # regression targets, on the logit scale
_MAX_POOL_LOGIT = 6.0
# A pool's scores are smoother than labels, so they need a lower penalty and fewer landmarks.
_POOL_PENALTY_FACTOR, _MIN_GROUPED_POOL_ROWS, _MAX_POOL_LANDMARKS = 0.1, 2500, 2000


class HeadData(NamedTuple):
    """The vectors of the labelled texts, then of any unlabelled ones."""

    vectors: np.ndarray
    labels: np.ndarray
    """Labelled texts by classes, from 0 to 1."""
    fold_ids: np.ndarray
    """For each labelled text."""
    representative_rows: np.ndarray
    """The indices of one of `vectors` per group of near-duplicates."""


class HeadFit(NamedTuple):
    """A head, with the held-out scores of the labelled texts."""

    head: KernelHead
    group_size: int
    held_out_scores: Scores
    pool: PoolSummary | None = None


@dataclass(frozen=True)
class HeadTrainer:
    """Fits heads for the classes of `targets`, whose names are extra examples."""

    encoder: Encoder[str]
    targets: Targets
    max_landmarks: int
    penalty: float
    context: FitContext

    def fit_labels(self, data: HeadData) -> HeadFit:
        """Regress on `data.labels`."""
        vectors, y_true, fold_ids, landmarks = self._prepare_inputs(
            data, data.labels, _convert_to_logits(data.labels)
        )
        head, scores = fit_head(vectors, y_true, fold_ids, landmarks, self.penalty)
        return HeadFit(head, landmarks.group_size, scores)

    def fit_pool(self, data: HeadData, texts: Sequence[str], group_ids: np.ndarray) -> HeadFit:
        """Regress on the scores of a pool model, which extends that model to new texts.

        `texts` belong to `data.vectors`. Labels with equal `group_ids` are held out together.
        """
        # Deferred, because these import SciPy, which prediction does not need.
        from classmark.models.semi_supervised.label_coverage import select_pseudo_labels
        from classmark.models.semi_supervised.name_prior import compute_name_prior
        from classmark.models.semi_supervised.pool import Pool
        from classmark.models.semi_supervised.pool_regression import fit_pool_regression

        threads, multi_label = self.context.threads, self.targets.multi_label
        pool, rows = Pool(texts, data.vectors, threads), np.arange(len(data.labels))
        encode = partial(self.encoder.encode, threads=threads)
        prior = compute_name_prior(pool, self.targets.describe_classes(), encode, multi_label)
        fit_rows, labels = rows, data.labels
        if not multi_label:
            pseudo_rows, class_indices = select_pseudo_labels(prior, labels)
            fit_rows = np.append(rows, pseudo_rows)
            labels = np.vstack((labels, np.eye(labels.shape[1], dtype=np.float32)[class_indices]))
            group_ids = np.append(group_ids, -1 - pseudo_rows)
        fit = fit_pool_regression(pool, prior, fit_rows, labels, multi_label, group_ids)
        probabilities = compute_probabilities(fit.scores, multi_label)
        trainer = replace(self, max_landmarks=min(self.max_landmarks, _MAX_POOL_LANDMARKS))
        vectors, y_true, fold_ids, landmarks = trainer._prepare_inputs(
            data, probabilities, _clip_logits(fit.scores, multi_label), _MIN_GROUPED_POOL_ROWS
        )
        penalty = _POOL_PENALTY_FACTOR * self.penalty
        head, _ = fit_head(vectors, y_true, np.full_like(fold_ids, -1), landmarks, penalty)
        novelty = np.empty(len(rows), np.float32)
        folds = data.fold_ids, landmarks.fold_ids
        for batch, _, values in head.stream_kernel(vectors[rows], ArrayBackend(), folds):
            novelty[batch] = values
        scores = Scores(_clip_logits(fit.held_out_scores[rows], multi_label), novelty)
        summary = PoolSummary(
            len(pool) - len(rows), probabilities.mean(axis=0), len(fit_rows) > len(rows)
        )
        return HeadFit(head, landmarks.group_size, scores, summary)

    def _prepare_inputs(
        self,
        data: HeadData,
        memberships: np.ndarray,
        y_true: np.ndarray,
        min_grouped_rows: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, Landmarks]:
        """Return the arguments of `fit_head`, with a row added for each class that has words."""
        vectors, entries = data.vectors, self.targets.describe_classes()
        if phrases := {index: entry.phrase for index, entry in enumerate(entries) if entry.phrase}:
            name_vectors = self.encoder.encode(list(phrases.values()), self.context.threads)
            indicators = np.eye(len(entries), dtype=np.float32)[list(phrases)]
            vectors = np.concatenate((vectors, name_vectors))
            y_true = np.vstack((y_true, _convert_to_logits(indicators)))
        fold_ids = np.append(data.fold_ids, np.full(len(vectors) - len(data.fold_ids), -1))
        seconds = self.context.deadline.remaining_seconds
        max_count = limit_landmarks(len(vectors), self.max_landmarks, seconds)
        landmarks = select_landmarks(
            vectors, memberships, fold_ids, data.representative_rows, max_count, min_grouped_rows
        )
        return vectors, y_true, fold_ids, landmarks


def _convert_to_logits(labels: np.ndarray) -> np.ndarray:
    return _NEGATIVE_TARGET + (_POSITIVE_TARGET - _NEGATIVE_TARGET) * labels


def _clip_logits(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    """Bound `logits`, so that no capacity is spent on differences among implausible classes."""
    if not multi_label:
        logits = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True) + _MAX_POOL_LOGIT
    return logits.clip(-_MAX_POOL_LOGIT, _MAX_POOL_LOGIT).astype(np.float32)
