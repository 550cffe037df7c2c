"""Multiply and transpose CSR matrices, computing only the entries that a ranking needs.

A matrix is a tuple of int64 row offsets, int32 columns and float32 values. An `output` matrix has
capacity for `max_entries` per row, and is filled without gaps.
"""

from typing import TypeAlias

import numpy as np
from numpy import float32, uint32, uint64

from classmark.core.kernels.compiler import (
    Array,
    Int,
    compile_fastmath_kernel,
    compile_inline,
    compile_kernel,
)

Matrix: TypeAlias = tuple[Array, Array, Array]


@compile_inline
def _sift_down(columns: Array, values: Array, size: Int, parent: Int) -> None:
    """Restore the min-heap by magnitude of the first `size` entries, below the index `parent`."""
    column, value = columns[parent], values[parent]
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        child += abs(values[min(child + 1, size - 1)]) < abs(values[child])
        if abs(values[child]) >= abs(value):
            break
        columns[parent], values[parent] = columns[child], values[child]
        parent = child
    columns[parent], values[parent] = column, value


@compile_inline
def move_largest(
    sums: Array, touched: Array, threshold: float32, max_entries: Int, output: Matrix, row: Int
) -> None:
    """Write the `max_entries` largest `sums` by magnitude to `row` of `output`, and zero `sums`.

    `touched` lists every nonzero index of `sums`. A magnitude must exceed `threshold`.
    """
    start, size = output[0][row], 0
    columns, values = output[1][start:], output[2][start:]
    for column in touched:
        value = sums[uint32(column)]
        sums[uint32(column)] = 0
        if abs(value) <= threshold:
            continue
        if size < max_entries:
            columns[size], values[size] = column, value
            size += 1
            if size < max_entries:
                continue
            for parent in range(size // 2, -1, -1):
                _sift_down(columns, values, size, parent)
        else:
            columns[0], values[0] = column, value
            _sift_down(columns, values, size, 0)
        threshold = abs(values[0])
    output[0][row + 1] = start + size


@compile_kernel
def multiply_top_k(
    left: Matrix, right: Matrix, sums: Array, touched: Array, max_entries: Int, output: Matrix
) -> None:
    """Write the `max_entries` largest entries of each row of `left @ right` to `output`.

    No value may be negative. `sums` (zeros) and `touched` are scratch arrays with one more element
    than `right` has columns.
    """
    offsets, columns, values = right
    for row in range(len(left[0]) - 1):
        count = uint64(0)
        for index in range(left[0][row], left[0][row + 1]):
            inner, factor = left[1][index], left[2][index]
            for entry in range(uint64(offsets[inner]), uint64(offsets[inner + 1])):
                column = uint32(columns[entry])
                previous, product = sums[column], factor * values[entry]
                touched[count], sums[column] = column, previous + product
                count += uint64((previous == 0) & (product > 0))
        move_largest(sums, touched[:count], float32(0), max_entries, output, row)


@compile_kernel
def prune_rows(
    matrix: Matrix, sums: Array, touched: Array, max_entries: Int, output: Matrix
) -> None:
    """Like `multiply_top_k`, for the product of `matrix` and the identity matrix."""
    offsets, columns, values = matrix
    for row in range(len(offsets) - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        for index in range(size):
            touched[index] = columns[start + index]
            sums[touched[index]] = values[start + index]
        move_largest(sums, touched[:size], float32(0), max_entries, output, row)


@compile_inline
def compute_dot_product(matrix: Matrix, row: Int, vector: Array) -> float32:
    """Return the dot product of `row` of `matrix` and the dense `vector`."""
    offsets, columns, values = matrix
    index, end = uint64(offsets[row]), uint64(offsets[row + 1])
    even_sum = odd_sum = float32(0)  # two, so that consecutive additions are independent
    while index + uint64(1) < end:
        even_sum += values[index] * vector[uint32(columns[index])]
        odd_sum += values[index + uint64(1)] * vector[uint32(columns[index + uint64(1)])]
        index += uint64(2)
    if index < end:
        even_sum += values[index] * vector[uint32(columns[index])]
    return even_sum + odd_sum


@compile_fastmath_kernel
def multiply_sampled(
    left: Matrix, right: Matrix, pair_offsets: Array, pairs: Array, vector: Array, products: Array
) -> None:
    """Write to `products` the dot products of each row of `left` with some rows of `right`.

    `pairs` lists those rows of `right`, and `pair_offsets` delimits it for each row of `left`.
    `vector` is a scratch array of zeros, with an element per column.
    """
    offsets, columns, values = left
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            vector[columns[index]] = values[index]
        for pair in range(pair_offsets[row], pair_offsets[row + 1]):
            products[pair] = compute_dot_product(right, pairs[pair], vector)
        for index in range(offsets[row], offsets[row + 1]):
            vector[columns[index]] = 0


@compile_kernel
def transpose(matrix: Matrix, output: Matrix) -> None:
    """Write the transpose of `matrix` to `output`, whose row offsets are already computed."""
    offsets, columns, values = matrix
    positions = np.copy(output[0])
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            position = positions[columns[index]]
            output[1][position], output[2][position] = row, values[index]
            positions[columns[index]] = position + 1
