"""`CsrMatrix` against dense NumPy arithmetic."""

import numpy as np
import pytest

from classmark.features.sparse.csr import CsrMatrix


def build_random_matrix(rng, shape):
    dense = (rng.random(shape) * (rng.random(shape) < 0.3)).astype(np.float32)
    dense[::4] = 0
    rows, columns = dense.nonzero()
    return CsrMatrix.from_entries(rows, columns, dense[rows, columns], shape), dense


def to_dense(matrix):
    dense = np.zeros((len(matrix), matrix.column_count), np.float32)
    np.add.at(dense, (matrix.entry_rows, matrix.columns), matrix.values)
    return dense


def keep_largest(dense, count):
    ranks = np.argsort(np.argsort(-dense, axis=1), axis=1)
    return dense * (ranks < count)


@pytest.mark.parametrize("max_entries", [1, 2, 7, 100])
@pytest.mark.parametrize("row_count", [0, 5, 2500])
def test_products_keep_the_largest_entries(row_count, max_entries):
    rng = np.random.default_rng(max_entries)
    left, dense_left = build_random_matrix(rng, (row_count, 30))
    right, dense_right = build_random_matrix(rng, (30, 40))
    product = to_dense(left.multiply(right, max_entries, threads=2))
    assert np.allclose(product, keep_largest(dense_left @ dense_right, max_entries), atol=1e-5)
    pruned = to_dense(left.prune_rows(max_entries))
    assert np.array_equal(pruned, keep_largest(dense_left, max_entries))


def test_multiply_pairs_matches_the_dense_product():
    rng = np.random.default_rng(0)
    left, dense_left = build_random_matrix(rng, (20, 30))
    right, dense_right = build_random_matrix(rng, (40, 30))
    pairs, _ = build_random_matrix(rng, (20, 40))
    expected = (dense_left @ dense_right.T)[pairs.entry_rows, pairs.columns]
    assert np.allclose(left.multiply_pairs(right, pairs), expected, atol=1e-5)


def test_row_operations_handle_empty_rows():
    matrix, dense = build_random_matrix(np.random.default_rng(0), (21, 30))
    rows = np.array([20, 3, 3, 0])
    assert np.array_equal(to_dense(matrix.transpose()), dense.T)
    assert np.array_equal(to_dense(matrix.take_rows(rows)), dense[rows])
    assert np.array_equal(matrix.reduce_rows(np.maximum, matrix.values), dense.max(axis=1))
    assert np.allclose(np.linalg.norm(to_dense(matrix.normalize_rows()), axis=1), dense.any(axis=1))
