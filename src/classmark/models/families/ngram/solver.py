"""Train one-vs-rest SVMs on all rows and without each fold, one SVM per SIMD lane."""

from typing import NamedTuple

import numpy as np

from classmark.core.data.targets import Targets
from classmark.core.kernels import simd, svm
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.features.sparse.ngrams import NgramFeatures, SparseRows
from classmark.models.families.base import FitContext

_NO_FOLD = -2  # no row has this fold ID, so excluding it trains on all rows
_MIN_STEPS = 4000  # a small data set needs more epochs, and they are cheap
_MAX_SHARDS = 4  # each has a copy of the solver's state
_MIN_ENTRIES_PER_COLUMN = 20  # in a shard; with fewer, adding up the copies takes longer
_DEFAULT_COST, _NOISY_COST = 1.5, 0.15
_NOISY_LOSS_RATIO = 0.7  # the held-out loss divided by the loss of predicting the class priors


class SvmSolution(NamedTuple):
    """The SVMs of all classes."""

    weights: np.ndarray
    """Shape (terms, classes). A word's row includes its character n-grams."""
    biases: np.ndarray
    margins: np.ndarray
    """Out-of-fold, with shape (held-out rows, classes)."""


def train_svms(
    features: NgramFeatures, targets: Targets, cost: float | None, epochs: int, context: FitContext
) -> SvmSolution:
    """Return SVMs trained on `features` and `targets` for at least `epochs` epochs.

    If `cost` is None and the loss on the folds of `context` indicates noisy labels, a lower cost is
    also tried, and the more accurate solution is returned.
    """
    solution = _train_with_cost(features, targets, cost or _DEFAULT_COST, epochs, context)
    y_true = targets.matrix[context.held_out_rows]
    if cost or len(y_true) < 1000:
        return solution
    hinge_losses = np.maximum(1 - np.where(y_true, solution.margins, -solution.margins), 0)
    priors = targets.class_counts / len(targets)
    prior_loss = (4 * priors * (1 - priors)).sum()
    if (hinge_losses**2).sum() < _NOISY_LOSS_RATIO * len(y_true) * prior_loss:
        return solution
    solutions = solution, _train_with_cost(features, targets, _NOISY_COST, epochs, context)
    rows = np.arange(len(y_true))
    return max(solutions, key=lambda svms: y_true[rows, svms.margins.argmax(axis=1)].sum())


def _train_with_cost(
    features: NgramFeatures, targets: Targets, cost: float, epochs: int, context: FitContext
) -> SvmSolution:
    row_count, term_count, class_count = len(targets), len(features.keys), len(targets.classes)
    rows, held_out_rows = features.rows, context.held_out_rows
    is_binary = class_count == 2 and not targets.multi_label  # one SVM scores both classes
    classes, folds = np.arange(is_binary, class_count), [_NO_FOLD, *range(context.fold_count)]
    # The folds of a class share a block, because the same rows then update all of its lanes.
    lane_classes, lane_folds = np.repeat(classes, len(folds)), np.tile(folds, len(classes))
    first_lanes = range(0, len(lane_classes), simd.LANE_COUNT)
    rng = np.random.default_rng(context.seed)
    epoch_count = max(epochs, min(_MIN_STEPS // row_count, 30))
    row_orders = [rng.permutation(row_count) for _ in range(epoch_count)]
    shapes = (term_count, class_count), class_count, (len(held_out_rows), class_count)
    solution = SvmSolution(*(np.zeros(shape, np.float32) for shape in shapes))

    def train_block(first_lane: int) -> None:
        block_classes = lane_classes[first_lane : first_lane + simd.LANE_COUNT]
        block_folds = lane_folds[first_lane : first_lane + simd.LANE_COUNT]
        signs = simd.allocate_zeros(row_count).reshape(row_count, -1)
        label_signs = targets.matrix[:, block_classes].view(np.int8) * 2 - 1
        signs[:, : len(block_classes)] = label_signs * (context.fold_ids[:, None] != block_folds)
        state, duals, bias = map(simd.allocate_zeros, (2 * term_count, 2 * row_count, 1))
        _count_signs(rows, signs, state, context.threads if len(first_lanes) == 1 else 1)
        svm.compute_log_count_ratios(signs, features.min_document_frequency, state)
        for order in row_orders:
            svm.run_coordinate_descent(order, *rows, signs, np.float32(cost), state, duals, bias)

        margins = np.empty((len(held_out_rows), simd.LANE_COUNT), np.float32)
        svm.score_rows(held_out_rows, *rows, state, bias, margins)
        row_indices, lanes = np.nonzero(context.fold_ids[held_out_rows, None] == block_folds)
        solution.margins[row_indices, block_classes[lanes]] = margins[row_indices, lanes]
        final_lanes = np.flatnonzero(block_folds == _NO_FOLD)
        final_weights = state.reshape(term_count, -1)[:, final_lanes]
        solution.weights[:, block_classes[final_lanes]] = features.term_expansion @ final_weights
        solution.biases[block_classes[final_lanes]] = bias[final_lanes]

    map_in_threads(train_block, first_lanes, context.threads)
    if is_binary:
        for array in solution:
            array[..., 0] = -array[..., 1]
    return solution


def _count_signs(rows: SparseRows, signs: np.ndarray, state: np.ndarray, threads: int) -> None:
    """Run `svm.count_signs` on shards of `rows`. Counts are exact, so `threads` has no effect."""
    vector_count = len(state) // simd.LANE_COUNT
    shard_count = 2 * len(rows.columns) // (_MIN_ENTRIES_PER_COLUMN * max(vector_count, 1))
    shard_count = max(min(shard_count, threads, _MAX_SHARDS), 1) if len(signs) < 2**24 else 1

    def count_shard(index: int) -> np.ndarray:
        shard = slice(index * len(signs) // shard_count, (index + 1) * len(signs) // shard_count)
        counts = simd.allocate_zeros(vector_count) if index else state
        svm.count_signs(rows.starts[shard], rows.ends[shard], rows.columns, signs[shard], counts)
        return counts

    for counts in map_in_threads(count_shard, range(shard_count), threads)[1:]:
        state += counts
