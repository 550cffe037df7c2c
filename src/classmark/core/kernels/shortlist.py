"""The loops of the `shortlist` family: term weighting, an SVM per class, and the reranker."""

import numpy as np
from numpy import float32, uint32, uint64

from classmark.core.kernels.compiler import (
    Array,
    Int,
    compile_fastmath_kernel,
    compile_inline,
    compile_kernel,
)
from classmark.core.kernels.sparse_products import Matrix, compute_dot_product, move_largest
from classmark.core.kernels.term_hashing import SUBLINEAR_TF
from classmark.core.kernels.tokenization import mix_bits

_TOLERANCE = 0.02  # a smaller gradient does not justify an update


@compile_kernel
def weight_counts(offsets: Array, counts: Array, position_weights: Array, values: Array) -> None:
    """Write to `values` the sublinear `counts` times the weight of their position in the row.

    `offsets` delimits the rows. The last of `position_weights` applies to all later positions.
    """
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            position = min(index - offsets[row], len(position_weights) - 1)
            values[index] = SUBLINEAR_TF[counts[index]] * position_weights[position]


@compile_inline
def _shuffle_indices(indices: Array, seed: Int) -> None:
    """Permute `indices` in place, in a way that depends only on their count and `seed`."""
    for index in range(1, len(indices)):
        other = mix_bits(mix_bits(uint64(index)) + uint64(seed)) % uint64(index + 1)
        indices[index], indices[other] = indices[other], indices[index]


@compile_kernel
def train_svms(
    examples: Matrix,
    vectors: Matrix,
    cost: float32,
    epochs: Int,
    threshold: float32,
    weights: Array,
    touched: Array,
    max_entries: Int,
    output: Matrix,
) -> None:
    """Write each class's SVM (squared hinge loss, dual coordinate descent) to a row of `output`.

    The intercept is fixed at -1, so a text that shares no term with a class is a negative.

    Args:
        examples: Classes by rows of `vectors`, with 1 for a positive and -1 for a negative.
        vectors: The training rows, with an L2 norm of at most 1.
        cost: The SVM's C.
        epochs: The number of passes over a class's examples.
        threshold: The magnitude that a weight must exceed to be written.
        weights: Scratch zeros, with one more element than `vectors` has columns.
        touched: Scratch of the same length.
        max_entries: The maximum number of weights per class.
        output: See `sparse_products`.
    """
    offsets, columns, values = vectors
    regularizer = float32(0.5) / cost
    for class_index in range(len(examples[0]) - 1):
        start, end = examples[0][class_index], examples[0][class_index + 1]
        rows, signs = examples[1][start:end], examples[2][start:end]
        duals, count = np.zeros(end - start, float32), uint64(0)
        order = np.arange(len(rows))
        for epoch in range(epochs):
            _shuffle_indices(order, epoch)
            for example in order:
                row, sign, dual = rows[example], signs[example], duals[example]
                score = compute_dot_product(vectors, row, weights) - float32(1)
                gradient = sign * score - float32(1) + regularizer * dual
                new_dual = max(dual - gradient / (float32(1) + regularizer), float32(0))
                if abs(new_dual - dual) < _TOLERANCE:
                    continue
                duals[example], step = new_dual, (new_dual - dual) * sign
                for index in range(uint64(offsets[row]), uint64(offsets[row + 1])):
                    column = uint32(columns[index])
                    previous = weights[column]
                    updated = previous + step * values[index]
                    # A touched weight is never exactly 0, so that it is listed only once.
                    touched[count], weights[column] = column, updated if updated else 1e-20
                    count += uint64(previous == 0)
        move_largest(weights, touched[:count], threshold, max_entries, output, class_index)


@compile_fastmath_kernel
def evaluate_network(
    inputs: Array, hidden_weights: Array, output_weights: Array, outputs: Array
) -> None:
    """Write `relu(inputs @ hidden_weights) @ output_weights` to `outputs`.

    Unlike with BLAS, a row's result does not depend on the other rows or on a thread count.
    """
    hidden = np.empty(len(output_weights), float32)
    for row in range(len(inputs)):
        hidden[:] = 0
        for feature in range(inputs.shape[1]):
            value = inputs[row, feature]
            for unit in range(len(hidden)):
                hidden[unit] += value * hidden_weights[feature, unit]
        total = float32(0)
        for unit in range(len(hidden)):
            total += (hidden[unit] + abs(hidden[unit])) * output_weights[unit]
        outputs[row] = total / 2
