"""Logistic regression on metadata features, ensembled with the families that read only text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from classmark.core.data.documents import Documents, MetadataFeature
from classmark.core.data.targets import Targets
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.models.families import base
from classmark.models.families.time_budget import fit_within_deadline

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_WEIGHTS = 2_000_000  # terms times classes
_PENALTIES = (30.0, 3.0, 0.3)
_LBFGS_OPTIONS = {"maxiter": 60, "maxcor": 5, "ftol": 1e-4}
_SALT = 0x9E3779B97F4A7C15  # gives each feature its own key space
_TENSOR_KEYS = {"keys": "term_keys", "weights": "weights", "bias": "bias"}


@dataclass(frozen=True)
class Settings:
    """The `metadata.` settings; see docs/features.md."""

    need: bool = False


@dataclass(frozen=True)
class MetadataScorer:
    """A linear `Scorer` over the hashed terms of `Documents.features`."""

    term_keys: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @property
    def retained_data_description(self) -> str:
        """See `Scorer.retained_data_description`."""
        return (
            f"Hashes and weights of {len(self.term_keys):,} values of the features. Whoever has the"
            " file can test whether a value was in the data, unless it is a rare number or code."
        )

    def score(self, documents: Documents, threads: int) -> base.Scores:
        """Return the logits of `documents`, with zero novelty; `threads` is unused."""
        logits = np.tile(self.bias, (len(documents), 1))
        for index, feature in enumerate(documents.features):
            terms = _extract_terms(index, feature)
            logits += _build_matrix(terms, self.term_keys, len(documents)) @ self.weights
        return base.Scores(logits, np.zeros(len(documents), np.float32))

    def get_state(self) -> base.ScorerState:
        """Return the tensors under their stored keys."""
        return base.ScorerState({}, base.export_attributes(self, _TENSOR_KEYS))


def restore(state: base.ScorerState) -> MetadataScorer:
    """Return the scorer that `state` serializes."""
    return MetadataScorer(**state.get_attributes(_TENSOR_KEYS))


def fit(documents: Documents, targets: Targets, context: base.FitContext) -> base.FitResult:
    """Return a head trained on `documents.features` and `targets` within `context.deadline`."""
    return fit_within_deadline(_fit_sample, documents, targets, context)


def _fit_sample(documents: Documents, targets: Targets, context: base.FitContext) -> base.FitResult:
    """Select the penalty on the first fold, score the other folds, then fit on all rows."""
    feature_terms = [_extract_terms(*item) for item in enumerate(documents.features)]
    all_keys = np.concatenate([keys for _, keys, _ in feature_terms])
    unique_keys, counts = np.unique(all_keys, return_counts=True)
    most_frequent = np.argsort(-counts, kind="stable")[: _MAX_WEIGHTS // len(targets.classes)]
    term_keys, held_out_rows = np.sort(unique_keys[most_frequent]), context.held_out_rows
    matrices = [_build_matrix(terms, term_keys, len(documents)) for terms in feature_terms]

    def score_fold(fold: int, penalty: float) -> np.ndarray:
        fold_mask, fold_matrices = context.fold_ids == fold, list(matrices)
        for index, feature in enumerate(documents.features):
            if (masked_feature := feature.mask_labels(np.flatnonzero(fold_mask))) is not feature:
                terms = _extract_terms(index, masked_feature)
                fold_matrices[index] = _build_matrix(terms, term_keys, len(documents))
        matrix: Any = sum(fold_matrices)
        weights, bias = _fit_weights(matrix[~fold_mask], targets.take(~fold_mask), penalty)
        return matrix[held_out_rows[fold_mask[held_out_rows]]] @ weights + bias

    logits = np.empty((len(held_out_rows), len(targets.classes)), np.float32)
    penalty, fold_ids = _PENALTIES[1], context.fold_ids[held_out_rows]
    if folds := np.unique(fold_ids).tolist():
        trials = map_in_threads(partial(score_fold, folds[0]), _PENALTIES, context.threads)
        fold_targets = targets.take(held_out_rows[fold_ids == folds[0]])
        prior = fold_targets.compute_prior_logits()
        losses = [fold_targets.compute_log_loss(trial + prior)[0] for trial in trials]
        best_index = np.argmin(losses)
        penalty = _PENALTIES[best_index]
        remaining = map_in_threads(partial(score_fold, penalty=penalty), folds[1:], context.threads)
        for fold, fold_logits in zip(folds, [trials[best_index], *remaining], strict=True):
            logits[fold_ids == fold] = fold_logits
    scorer = MetadataScorer(term_keys, *_fit_weights(sum(matrices), targets, penalty))
    scores = base.Scores(logits, np.zeros(len(logits), np.float32))
    return base.FitResult(scorer, len(documents), held_out_rows, scores)


def _extract_terms(feature_index: int, feature: MetadataFeature) -> Sequence[np.ndarray]:
    """Return the row indices, salted keys and values of the terms of `feature`."""
    rows, keys, values = map(np.concatenate, zip(*feature.to_terms(), strict=True))
    return rows, keys ^ np.uint64(_SALT * feature_index % 2**64), values


def _build_matrix(
    terms: Sequence[np.ndarray], term_keys: np.ndarray, row_count: int
) -> "csr_array":
    """Return `terms` as a matrix with a column per sorted key in `term_keys`; drop other terms."""
    from scipy.sparse import csr_array

    rows, keys, values = terms
    columns = np.searchsorted(term_keys, keys)
    mask = (np.append(term_keys, np.uint64(0))[columns] == keys) & (columns < len(term_keys))
    return csr_array((values[mask], (rows[mask], columns[mask])), (row_count, len(term_keys)))


def _fit_weights(matrix: "csr_array", targets: Targets, penalty: float) -> Sequence[np.ndarray]:
    """Return the weights and the bias, without the class priors, which the other members have."""
    from scipy.optimize import minimize

    prior, class_count = targets.compute_prior_logits(), len(targets.classes)
    # Diagonal preconditioning by term frequency takes far fewer iterations.
    squared_norms = np.append(matrix.power(2).sum(axis=0), len(targets))
    scale = ((squared_norms / (4 * class_count**0.5) + penalty) ** -0.5).astype(np.float32)[:, None]

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights = parameters.astype(np.float32).reshape(-1, class_count) * scale
        loss, residuals = targets.compute_log_loss(matrix @ weights[:-1] + weights[-1] + prior)
        gradient = np.vstack((matrix.T @ residuals, residuals.sum(axis=0))) + penalty * weights
        l2_loss = penalty * float(np.square(weights).sum(dtype=np.float64)) / 2
        return loss + l2_loss, (gradient * scale).ravel().astype(np.float64)

    initial = np.zeros(scale.size * class_count)
    solution = minimize(
        compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS
    )
    weights = solution.x.astype(np.float32).reshape(-1, class_count) * scale
    return weights[:-1], weights[-1]
