"""Train 16 linear SVMs (squared hinge loss) in SIMD lanes, by dual coordinate descent.

`starts`, `ends`, `columns` and `values` are the fields of `SparseRows`.
`signs` has a vector per row: 1 or -1 in each lane, or 0 where the lane excludes the row.
`state` has two vectors per column: its weights and its feature scales. A column with a large
log-count ratio gets a large scale and so larger updates, as in NB-SVM (Wang and Manning, 2012).
"""

from numpy import float32, uint64

from classmark.core.kernels import simd
from classmark.core.kernels.compiler import Array, Int, compile_inline, compile_kernel
from classmark.core.kernels.simd import (
    LANE_COUNT,
    Float32x16,
    broadcast,
    load,
    maximum,
    prefetch,
    store,
)

_SMOOTHING = 1.5  # pseudo-count added to a column's positive and negative row counts
_BIAS_SCALE = 0.3
_PREFETCH_THRESHOLD = 50_000  # with more columns, `state` exceeds the CPU cache


@compile_kernel
def count_signs(starts: Array, ends: Array, columns: Array, signs: Array, state: Array) -> None:
    """Add each column's number of positive rows and of negative rows to its vectors in `state`."""
    zero = broadcast(0)
    for row in range(len(starts)):
        positive, negative = maximum(load(signs, row), zero), maximum(zero - load(signs, row), zero)
        for index in range(starts[row], ends[row]):
            offset = 2 * columns[uint64(index)]
            store(state, offset, load(state, offset) + positive)
            store(state, offset + 1, load(state, offset + 1) + negative)


@compile_kernel
def compute_log_count_ratios(signs: Array, min_row_counts: Array, state: Array) -> None:
    """Replace the counts from `count_signs` in `state` with zero weights and feature scales.

    The scale is zero in a lane where the column occurs in fewer rows than its `min_row_counts`.
    """
    zero, one, epsilon = broadcast(0), broadcast(1), broadcast(1e-6)
    positive_count = negative_count = epsilon
    for row in range(len(signs)):
        positive, negative = maximum(load(signs, row), zero), maximum(zero - load(signs, row), zero)
        positive_count, negative_count = positive_count + positive, negative_count + negative

    row_count, prior = positive_count + negative_count, broadcast(_SMOOTHING)
    positive_weight, negative_weight = row_count / positive_count, row_count / negative_count
    squared_ratio_sum = entry_count = epsilon
    for column in range(len(min_row_counts)):
        positive, negative = load(state, 2 * column), load(state, 2 * column + 1)
        log_positive = simd.approximate_log2(positive * positive_weight + prior)
        log_ratio = log_positive - simd.approximate_log2(negative * negative_weight + prior)
        store(state, 2 * column, positive + negative)
        store(state, 2 * column + 1, log_ratio * log_ratio)
        squared_ratio_sum = squared_ratio_sum + log_ratio * log_ratio * (positive + negative)
        entry_count = entry_count + positive + negative

    for column in range(len(min_row_counts)):
        row_deficit = maximum(broadcast(min_row_counts[column]) - load(state, 2 * column), zero)
        scale = one + load(state, 2 * column + 1) * entry_count / squared_ratio_sum
        store(state, 2 * column, zero)
        store(state, 2 * column + 1, scale * broadcast(0.5) * maximum(one - row_deficit, zero))


@compile_inline
def _score_row(start: Int, end: Int, columns: Array, values: Array, state: Array) -> Float32x16:
    # Two accumulators, so that an addition does not depend on the result of the previous one.
    even_sum = odd_sum = broadcast(0)
    for index in range(start, end):
        product = broadcast(values[uint64(index)]) * load(state, 2 * columns[uint64(index)])
        even_sum, odd_sum = odd_sum, even_sum + product
    return even_sum + odd_sum


@compile_inline
def _prefetch_rows(
    row_order: Array,
    position: Int,
    starts: Array,
    ends: Array,
    columns: Array,
    values: Array,
    signs: Array,
    state: Array,
    duals: Array,
) -> None:
    """Prefetch for the 3 rows after `position`; each stage reads what the previous one loaded."""
    row = row_order[position + 3]
    prefetch(starts, row)
    prefetch(ends, row)
    prefetch(signs, LANE_COUNT * row)
    prefetch(duals, 2 * LANE_COUNT * row)
    row = row_order[position + 2]
    for index in range(starts[row], ends[row], LANE_COUNT):
        prefetch(columns, index)
        prefetch(values, index)
    row = row_order[position + 1]
    for index in range(starts[row], ends[row]):
        prefetch(state, 2 * LANE_COUNT * columns[uint64(index)])


@compile_kernel
def run_coordinate_descent(
    row_order: Array,
    starts: Array,
    ends: Array,
    columns: Array,
    values: Array,
    signs: Array,
    cost: float32,
    state: Array,
    duals: Array,
    bias: Array,
) -> None:
    """Run one epoch over the rows in `row_order`, updating `state`, `duals` and `bias`.

    `cost` is the SVM's C. `duals` starts as zeros and has two vectors per row: its dual variables
    and its diagonal element of the Hessian.
    """
    zero, regularizer = broadcast(0), broadcast(float32(0.5) / cost)
    for position in range(len(row_order)):
        if len(state) > 2 * LANE_COUNT * _PREFETCH_THRESHOLD and position + 3 < len(row_order):
            _prefetch_rows(row_order, position, starts, ends, columns, values, signs, state, duals)
        row = row_order[position]
        start, end = starts[row], ends[row]
        sign, dual, hessian = load(signs, row), load(duals, 2 * row), load(duals, 2 * row + 1)
        if not simd.has_nonzero_lane(hessian):  # not computed yet
            hessian = regularizer + broadcast(_BIAS_SCALE)
            for index in range(start, end):
                value, offset = values[uint64(index)], 2 * columns[uint64(index)]
                hessian = hessian + broadcast(value * value) * load(state, offset + 1)
            store(duals, 2 * row + 1, hessian)
        score = _score_row(start, end, columns, values, state) + load(bias, 0)
        new_dual = maximum(dual - (sign * (score - sign) + regularizer * dual) / hessian, zero)
        delta = (new_dual - dual) * sign
        if simd.has_nonzero_lane(delta):
            store(duals, 2 * row, new_dual)
            store(bias, 0, load(bias, 0) + delta * broadcast(_BIAS_SCALE))
            for index in range(start, end):
                offset = 2 * columns[uint64(index)]
                step = delta * broadcast(values[uint64(index)]) * load(state, offset + 1)
                store(state, offset, load(state, offset) + step)


@compile_kernel
def score_rows(
    row_indices: Array,
    starts: Array,
    ends: Array,
    columns: Array,
    values: Array,
    state: Array,
    bias: Array,
    scores: Array,
) -> None:
    """Write a vector of decision values to `scores` for each row in `row_indices`."""
    for index in range(len(row_indices)):
        start, end = starts[row_indices[index]], ends[row_indices[index]]
        store(scores, index, _score_row(start, end, columns, values, state) + load(bias, 0))
