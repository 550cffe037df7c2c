"""Kernel ridge regression over encoder vectors, with an RBF kernel and the Nyström approximation.

Vectors have shape (row, pooled layer, dimension), with unit length in each of one or more layers.
Layer 0 is the encoder's sentence embedding.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from classmark.core.runtime.deadline import CLOCK
from classmark.models.families.base import Scores
from classmark.models.families.encoder.array_backend import Array, ArrayBackend, run_on_best_backend
from classmark.models.families.encoder.landmarks import Landmarks

# Other layers add lexical and syntactic information, and divide their weight equally.
_FIRST_LAYER_WEIGHT, _OTHER_LAYERS_WEIGHT = 0.8, 0.2
_GAMMA_SCALE = 1.5
_JITTER = 0.01
_BATCH_SIZE = 2048


@dataclass(frozen=True)
class KernelHead:
    """A linear model over the kernel values between a vector and the landmarks."""

    landmarks: np.ndarray
    """float16, of shape (layer, landmark, dimension)."""
    gamma: np.ndarray
    """The kernel coefficient of each layer."""
    weights: np.ndarray
    """Of shape (landmark, class)."""
    bias: np.ndarray
    novelty_uses_all_layers: bool = True
    """False in files before format 3, whose novelty thresholds apply to layer 0 alone."""

    def compute_scores(self, vectors: np.ndarray) -> Scores:
        """Return the class scores and the novelty of `vectors`."""
        return run_on_best_backend(partial(self._compute_scores, vectors))

    def _compute_scores(self, vectors: np.ndarray, backend: ArrayBackend) -> Scores:
        weights = backend.load_array(self.weights)
        batches = [
            (backend.to_numpy(kernel @ weights) + self.bias, novelty)
            for _, kernel, novelty in self.stream_kernel(backend.load_array(vectors), backend)
        ]
        return Scores(*map(np.concatenate, zip(*batches, strict=True)))

    def stream_kernel(
        self, vectors: Array, backend: ArrayBackend, fold_ids: tuple[Array, Array] | None = None
    ) -> Iterator[tuple[slice, Array, np.ndarray]]:
        """Yield each batch's slice of `vectors`, its kernel matrix and its novelty.

        Novelty is the kernel's distance to the nearest landmark, on the scale of a cosine distance.
        Given the `fold_ids` of the rows and of the landmarks, it ignores those of the row's fold.
        """
        landmarks, gamma, xp = self.get_unit_landmarks(backend), self.gamma.tolist(), backend.xp
        for start in range(0, len(vectors), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            cosines = vectors[rows, 0] @ landmarks[0].T
            exponent = cosines * gamma[0]
            for layer in range(1, len(gamma)):
                layer_cosines = vectors[rows, layer] @ landmarks[layer].T
                exponent += xp.multiply(layer_cosines, gamma[layer], out=layer_cosines)
            exponent -= sum(gamma)
            if self.novelty_uses_all_layers:
                candidates = exponent
                if fold_ids:
                    is_same_fold = fold_ids[0][rows, None] == fold_ids[1]
                    candidates = xp.where(is_same_fold, -np.inf, exponent)
                novelty = xp.amax(candidates, axis=1) * (-_FIRST_LAYER_WEIGHT / gamma[0])
            else:
                novelty = 1 - xp.amax(cosines, axis=1)
            yield rows, xp.exp(exponent, out=exponent), backend.to_numpy(novelty).clip(0, 1)

    def get_unit_landmarks(self, backend: ArrayBackend) -> Array:
        """Return the landmarks on `backend`, in float32 and with unit length."""
        if backend not in self._unit_landmarks:
            vectors = backend.load_array(self.landmarks, "float32")
            norms = backend.xp.linalg.norm(vectors, axis=2, keepdims=True)
            self._unit_landmarks[backend] = vectors / norms
        return self._unit_landmarks[backend]

    @cached_property
    def _unit_landmarks(self) -> dict[ArrayBackend, Array]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return vars(replace(self))  # omits the cached landmarks, which may be on a GPU


def limit_landmarks(row_count: int, max_count: int, seconds: float) -> int:
    """Return how many landmarks, up to `max_count`, `fit_head` can fit in `seconds` on this CPU."""
    matrix = np.ones((600, 600))
    start_time = CLOCK.now()
    matrix @ matrix
    flop_budget = seconds * 2 * len(matrix) ** 3 / max(CLOCK.now() - start_time, 1e-4)
    count = min(row_count, max_count)
    while count > 100 and count_fit_flops(row_count, count) > flop_budget:
        count = count * 9 // 10
    return count


def count_fit_flops(row_count: int, landmark_count: int) -> int:
    """Return the size in FLOPs of a float64 matrix product that takes as long as `fit_head`."""
    # The kernel, the Gram matrix and one solve per fold run at half the speed of a matrix product.
    return 2 * landmark_count * ((1000 + landmark_count) * row_count + 2 * landmark_count**2)


def _compute_gamma(vectors: np.ndarray) -> np.ndarray:
    """Return each layer's kernel coefficient: its weight divided by the variance of `vectors`."""
    variances = np.maximum(1 - (vectors.mean(axis=0) ** 2).sum(axis=1), 0.02)
    weights = np.ones(len(variances))
    if other_count := len(weights) - 1:
        weights[0], weights[1:] = _FIRST_LAYER_WEIGHT, _OTHER_LAYERS_WEIGHT / other_count
    return (_GAMMA_SCALE * weights / variances).astype(np.float32)


def fit_head(
    vectors: np.ndarray,
    y_true: np.ndarray,
    fold_ids: np.ndarray,
    landmarks: Landmarks,
    ridge: float,
) -> tuple[KernelHead, Scores]:
    """Regress `y_true` on `vectors` with penalty `ridge`; return the head and out-of-fold scores.

    A fold is scored without its rows and its `landmarks`. Rows whose `fold_ids` entry is -1 are
    never held out, and their scores are 0.
    """
    stored = np.ascontiguousarray(landmarks.vectors.swapaxes(0, 1), np.float16)
    head = KernelHead(stored, _compute_gamma(vectors), np.empty(0), y_true.mean(axis=0))
    arguments = head, vectors, y_true, fold_ids, landmarks.fold_ids, ridge
    return run_on_best_backend(partial(_fit_weights, *arguments))


def _fit_weights(
    head: KernelHead,
    vectors: np.ndarray,
    y_true: np.ndarray,
    fold_ids: np.ndarray,
    landmark_fold_ids: np.ndarray,
    ridge: float,
    backend: ArrayBackend,
) -> tuple[KernelHead, Scores]:
    load, rank = backend.load_array, len(landmark_fold_ids)
    # The whole kernel, the largest array, is kept only to score held-out rows.
    has_folds = bool((fold_ids >= 0).any())
    kernel = backend.allocate_zeros((len(vectors) if has_folds else 0, rank), "float32")
    novelty = np.empty(len(vectors), np.float32)
    batches = head.stream_kernel(load(vectors), backend, (load(fold_ids), load(landmark_fold_ids)))
    for batch, *results in batches if has_folds else ():
        kernel[batch], novelty[batch] = results

    def stream_blocks(fold: int) -> Iterator[tuple[slice | np.ndarray, Array]]:
        if has_folds:
            rows = np.flatnonzero(fold_ids == fold)
            for batch_rows in np.split(rows, range(_BATCH_SIZE, len(rows), _BATCH_SIZE)):
                yield batch_rows, kernel[load(batch_rows)]
        else:
            for batch, block, batch_novelty in batches:
                novelty[batch] = batch_novelty
                yield batch, block

    def build_equations(fold: int) -> tuple[Array, Array]:
        gram = backend.allocate_zeros((rank, rank), "float64")
        moments = backend.allocate_zeros((rank, y_true.shape[1]), "float64")
        for rows, block in stream_blocks(fold):
            block = load(block, "float64")
            gram += block.T @ block
            moments += block.T @ load(y_true[rows] - head.bias, "float64")
        return gram, moments

    def solve_equations(gram: Array, moments: Array) -> np.ndarray:
        return backend.to_numpy(backend.solve_positive_definite(gram, moments)).astype(np.float32)

    folds = {fold: build_equations(fold) for fold in np.unique(fold_ids)}
    gram, moments = (reduce(operator.add, terms) for terms in zip(*folds.values(), strict=True))
    penalty = backend.allocate_zeros((rank, rank), "float64")
    unit_landmarks = head.get_unit_landmarks(backend).swapaxes(0, 1)
    for batch, batch_kernel, _ in head.stream_kernel(unit_landmarks, backend):
        penalty[batch] = batch_kernel
    penalty.reshape(-1)[:: rank + 1] += _JITTER
    penalty *= ridge
    penalty += gram
    gram = penalty
    scores = np.zeros_like(y_true)
    for fold, (fold_gram, fold_moments) in folds.items():
        if fold >= 0:
            kept = np.flatnonzero(landmark_fold_ids != fold)
            weights = np.zeros(moments.shape, np.float32)
            kept_gram = backend.take_submatrix(gram - fold_gram, kept)
            weights[kept] = solve_equations(kept_gram, (moments - fold_moments)[load(kept)])
            fold_scores = kernel[load(fold_ids == fold)] @ load(weights)
            scores[fold_ids == fold] = backend.to_numpy(fold_scores) + head.bias
    return replace(head, weights=solve_equations(gram, moments)), Scores(scores, novelty)
