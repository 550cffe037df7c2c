"""A CSR matrix with pruned products, which prediction can use without importing SciPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from classmark.core.kernels import sparse_products
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.features.sparse.term_counts import compute_offsets

_MAX_CHUNK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class CsrMatrix:
    """A sparse matrix. The columns of a row are distinct and in no particular order."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    column_count: int

    @classmethod
    def from_sizes(
        cls, row_sizes: np.ndarray, columns: np.ndarray, values: np.ndarray, column_count: int
    ) -> Self:
        """Build from consecutive rows with `row_sizes` entries of `columns` and `values`."""
        entries = (
            np.require(columns, np.int32, ["C", "W"]),
            np.require(values, np.float32, ["C", "W"]),
        )
        return cls(compute_offsets(row_sizes), *entries, column_count)

    @classmethod
    def from_entries(
        cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
    ) -> Self:
        """Build a matrix of `shape` from the coordinates and `values` of its entries."""
        order, row_sizes = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=shape[0])
        return cls.from_sizes(row_sizes, columns[order], values[order], shape[1])

    @classmethod
    def from_dense(cls, columns: np.ndarray, values: np.ndarray, column_count: int) -> Self:
        """Build from two-dimensional `columns` and `values`, in which the column -1 is padding."""
        mask = columns >= 0
        return cls.from_sizes(mask.sum(axis=1), columns[mask], values[mask], column_count)

    @classmethod
    def stack_rows(cls, matrices: Sequence[Self]) -> Self:
        """Return the rows of all `matrices`, in order."""
        parts = ((matrix.row_sizes, matrix.columns, matrix.values) for matrix in matrices)
        row_sizes, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return cls.from_sizes(row_sizes, columns, values, matrices[0].column_count)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def arrays(self) -> sparse_products.Matrix:
        """The matrix as kernels receive it."""
        return self.offsets, self.columns, self.values

    @property
    def row_sizes(self) -> np.ndarray:
        """The number of entries in each row."""
        return np.diff(self.offsets)

    @property
    def entry_rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.row_sizes)

    def validate_bounds(self, row_count: int) -> None:
        """Raise `ValueError` unless the arrays, which kernels read unchecked, are consistent."""
        if not (
            len(self) == row_count
            and self.offsets[-1] == len(self.columns) == len(self.values)
            and (self.row_sizes >= 0).all()
            and (self.columns.view(np.uint32) < self.column_count).all()
        ):
            raise ValueError(f"Expected a CSR matrix of shape {row_count, self.column_count}.")

    def with_values(self, values: np.ndarray) -> Self:
        """Return a matrix with the same entries and other `values`."""
        return replace(self, values=values.astype(np.float32, copy=False))

    def slice_rows(self, start: int, stop: int) -> Self:
        """Return a view of the rows from `start` to `stop`."""
        offsets = self.offsets[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        arrays = offsets - offsets[0], self.columns[entries], self.values[entries]
        return type(self)(*arrays, self.column_count)

    def take_rows(self, rows: np.ndarray) -> Self:
        """Return a copy of the rows at the indices `rows`."""
        sizes = self.row_sizes[rows]
        offsets = compute_offsets(sizes)
        entries = np.repeat(self.offsets[rows] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return type(self)(offsets, self.columns[entries], self.values[entries], self.column_count)

    def pad_columns(self, width: int) -> np.ndarray:
        """Return the columns of each row, padded with -1 to `width`, which no row may exceed."""
        columns = np.full((len(self), width), -1, np.int32)
        columns[np.arange(width) < self.row_sizes[:, None]] = self.columns
        return columns

    def reduce_rows(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce `values`, one per entry, with `operation` in each row. An empty row gives 0."""
        results, is_filled = np.zeros(len(self), np.float32), self.row_sizes > 0
        results[is_filled] = operation.reduceat(values, self.offsets[:-1][is_filled])
        return results

    def scale_rows(self, factors: np.ndarray) -> Self:
        """Return the matrix with each row multiplied by its element of `factors`."""
        return self.with_values(self.values * np.repeat(factors.astype(np.float32), self.row_sizes))

    def normalize_rows(self) -> Self:
        """Return the matrix with an L2 norm of 1 in each nonzero row."""
        return self.scale_rows(np.maximum(self.reduce_rows(np.add, self.values**2), 1e-12) ** -0.5)

    def transpose(self) -> Self:
        """Return the transpose, with ascending columns in each row."""
        offsets = compute_offsets(np.bincount(self.columns, minlength=self.column_count))
        output = offsets, np.empty_like(self.columns), np.empty_like(self.values)
        sparse_products.transpose(self.arrays, output)
        return type(self)(*output, len(self))

    def sort_columns(self) -> Self:
        """Return the same matrix with ascending columns in each row."""
        return self.transpose().transpose()

    def map_rows(
        self, kernel: Callable[..., None], column_count: int, max_entries: int, threads: int
    ) -> "CsrMatrix":
        """Return the matrix with `column_count` columns that `kernel` computes from row chunks.

        `kernel` receives a chunk, `sums`, `touched`, `max_entries` and `output`, as
        `sparse_products.multiply_top_k` does.
        """
        max_entries = min(max_entries, column_count)
        # Several chunks per thread balance the load, because rows differ in cost.
        chunk_rows = min(len(self) // (8 * (threads - 1) + 1) + 1, _MAX_CHUNK_ROWS)

        def map_chunk(start: int) -> CsrMatrix:
            chunk = self.slice_rows(start, start + chunk_rows)
            scratch = np.zeros(column_count + 1, np.float32), np.empty(column_count + 1, np.int32)
            offsets, capacity = np.zeros(len(chunk) + 1, np.int64), len(chunk) * max_entries
            columns, values = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
            kernel(chunk.arrays, *scratch, max_entries, (offsets, columns, values))
            entries = columns[: offsets[-1]].copy(), values[: offsets[-1]].copy()
            return CsrMatrix(offsets, *entries, column_count)

        chunks = map_in_threads(map_chunk, range(0, max(len(self), 1), chunk_rows), threads)
        return chunks[0] if len(chunks) == 1 else CsrMatrix.stack_rows(chunks)

    def multiply(self, right: "CsrMatrix", max_entries: int, threads: int = 1) -> "CsrMatrix":
        """Return the `max_entries` largest entries per row of the product with `right`.

        Neither matrix may have a negative value.
        """

        def multiply_chunk(chunk: sparse_products.Matrix, *arguments: object) -> None:
            sparse_products.multiply_top_k(chunk, right.arrays, *arguments)

        return self.map_rows(multiply_chunk, right.column_count, max_entries, threads)

    def prune_rows(self, max_entries: int, threads: int = 1) -> "CsrMatrix":
        """Return the `max_entries` largest entries of each row. No value may be negative."""
        return self.map_rows(sparse_products.prune_rows, self.column_count, max_entries, threads)

    def multiply_pairs(self, right: "CsrMatrix", pairs: "CsrMatrix") -> np.ndarray:
        """Return, for each entry `(i, j)` of `pairs`, the dot product of row i and `right`'s j."""
        vector = np.zeros(self.column_count, np.float32)
        products = np.empty(len(pairs.columns), np.float32)
        sparse_products.multiply_sampled(
            self.arrays, right.arrays, pairs.offsets, pairs.columns, vector, products
        )
        return products
