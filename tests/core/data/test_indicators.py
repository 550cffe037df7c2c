"""Sparse labels behave like the dense matrix that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from classmark.core.data.indicators import Indicators
from classmark.core.data.targets import Targets
from classmark.core.errors import DataError, UsageError


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)))
def test_operations_equal_those_of_the_dense_matrix(matrix):
    indicators, rows = Indicators.from_matrix(matrix), np.arange(len(matrix))
    assert np.array_equal(indicators.to_csr().toarray(), matrix)
    assert np.array_equal(indicators.class_counts, matrix.sum(axis=0))
    assert np.array_equal(indicators.first_indices, matrix.argmax(axis=1))
    for selection in (rows[::-1].repeat(2), rows % 2 == 1, rows[:0]):
        assert np.array_equal(indicators.take(selection).to_dense(), matrix[selection])
    flipped = Indicators.from_matrix(matrix[::-1])
    assert np.array_equal(indicators.intersect(flipped).to_dense(), matrix & matrix[::-1])
    merged = indicators.map_classes(np.zeros(matrix.shape[1], int), 1)
    assert np.array_equal(merged.row_counts, matrix.any(axis=1))
    found = indicators.contains(rows[:, None], np.arange(-1, matrix.shape[1]))
    assert np.array_equal(found, np.pad(matrix, ((0, 0), (1, 0))))


def test_large_scipy_label_matrix_stays_sparse():
    targets = Targets.from_labels(sparse.eye_array(2_000_000, 2000, format="csr"))
    assert targets.class_counts.tolist() == [1] * 2000
    assert targets.labelled_mask.all()


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_label_matrix_has_only_flags_or_unlabelled_rows(convert):
    targets = Targets.from_labels(convert(np.array([[0, 1], [np.nan, np.nan], [0, 0]])))
    assert targets.labelled_mask.tolist() == [True, False, True]
    assert targets.matrix.tolist() == [[False, True], [False, False], [False, False]]
    for row in ([2, 0], [np.nan, 1]):
        with pytest.raises(DataError, match="only 0 and 1"):
            Targets.from_labels(convert(np.array([[0, 1], row])))


def test_dense_view_of_a_large_scheme_is_refused():
    indices = np.arange(50_000)
    with pytest.raises(UsageError, match="at most 2,000 rows"):
        Indicators.from_pairs(indices, indices, (50_000, 50_000)).to_dense()
