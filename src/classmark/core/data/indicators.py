"""Which classes each row has, in memory that is linear in the number of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from classmark.core.data.class_limits import validate_dense_shape

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True, eq=False)
class Indicators:
    """A boolean matrix of rows by classes in CSR format. Only `to_csr` imports SciPy."""

    indptr: np.ndarray
    indices: np.ndarray
    """The class indices of row `i` are `indices[indptr[i] : indptr[i + 1]]`, ascending."""
    class_count: int

    @classmethod
    def from_pairs(cls, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Self:
        """Build a matrix of `shape` that is True at `rows` and `columns`, which may repeat."""
        keys = rows.astype(np.int64) * shape[1] + columns
        if not (keys[1:] > keys[:-1]).all():
            keys.sort()
            rows, columns = np.divmod(keys[np.append(True, keys[1:] > keys[:-1])], shape[1])
        indptr = _accumulate_counts(np.bincount(rows, minlength=shape[0]))
        return cls(indptr, columns.astype(np.int32), shape[1])

    @classmethod
    def from_matrix(cls, matrix: "np.ndarray | Indicators") -> "Indicators":
        """Build from a dense `matrix`; return an `Indicators` unchanged."""
        if isinstance(matrix, Indicators):
            return matrix
        rows, columns = matrix.nonzero()
        return cls.from_pairs(rows, columns, (matrix.shape[0], matrix.shape[1]))

    @classmethod
    def concatenate(cls, parts: Sequence["Indicators"]) -> Self:
        """Stack the rows of `parts`, which have the same classes."""
        indptr = _accumulate_counts(np.concatenate([part.row_counts for part in parts]))
        return cls(indptr, np.concatenate([part.indices for part in parts]), parts[0].class_count)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and classes."""
        return len(self), self.class_count

    @cached_property
    def row_counts(self) -> np.ndarray:
        """The number of classes of each row."""
        return np.diff(self.indptr)

    @cached_property
    def class_counts(self) -> np.ndarray:
        """The number of rows of each class."""
        return np.bincount(self.indices, minlength=self.class_count)

    @cached_property
    def row_indices(self) -> np.ndarray:
        """The row of each element of `indices`."""
        return np.repeat(np.arange(len(self)), self.row_counts)

    @cached_property
    def first_indices(self) -> np.ndarray:
        """The lowest class index of each row, or 0 if it has no class."""
        first = np.append(self.indices, 0)[self.indptr[:-1]].astype(np.intp)
        return first * (self.row_counts > 0)

    def get_row(self, row: int) -> np.ndarray:
        """Return the class indices of `row`."""
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the matrix at `rows`: indices, a mask or a slice."""
        counts = self.row_counts[rows]
        indptr = _accumulate_counts(counts)
        offsets = np.repeat(self.indptr[:-1][rows] - indptr[:-1], counts)
        return type(self)(indptr, self.indices[offsets + np.arange(indptr[-1])], self.class_count)

    def map_classes(self, new_indices: np.ndarray, class_count: int) -> Self:
        """Return a matrix of `class_count` classes in which class `i` is `new_indices[i]`."""
        shape = len(self), class_count
        return self.from_pairs(self.row_indices, new_indices[self.indices], shape)

    def contains(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the values at `rows` and `columns`, which broadcast; False for column -1."""
        keys = np.append(self.row_indices * self.class_count + self.indices, np.iinfo(np.int64).max)
        queries = rows.astype(np.int64) * self.class_count + columns
        return (keys[keys.searchsorted(queries)] == queries) & (columns >= 0)

    def intersect(self, other: "Indicators") -> Self:
        """Return the elementwise AND with `other`, which has the same shape."""
        mask = other.contains(self.row_indices, self.indices)
        return self.from_pairs(self.row_indices[mask], self.indices[mask], self.shape)

    def to_dense(self) -> np.ndarray:
        """Return a boolean array; raise `UsageError` if `validate_dense_shape` does."""
        validate_dense_shape(self.shape)
        matrix = np.zeros(self.shape, bool)
        matrix[self.row_indices, self.indices] = True
        return matrix

    def to_csr(self) -> "sparse.csr_array":
        """Return a boolean SciPy array."""
        from scipy import sparse

        arrays = np.ones(len(self.indices), bool), self.indices, self.indptr
        return sparse.csr_array(arrays, self.shape, copy=True)


def _accumulate_counts(counts: np.ndarray) -> np.ndarray:
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr
