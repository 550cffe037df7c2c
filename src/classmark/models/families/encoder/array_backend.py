"""The array operations in which NumPy and torch differ, so that the head is written once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from classmark.core.runtime.gpu import run_on_gpu

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")
Array = Any
"""A NumPy array or a torch tensor."""


@dataclass(frozen=True)
class ArrayBackend:
    """NumPy and SciPy on the CPU, or torch on `device`."""

    device: "torch.device | None" = None

    @property
    def xp(self) -> Any:
        """The module, for the functions that NumPy and torch share."""
        if self.device is None:
            return np
        import torch

        return torch

    def load_array(self, array: Array, dtype: str | None = None) -> Array:
        """Return `array` on this backend, converted to any `dtype`."""
        if self.device is not None and isinstance(array, np.ndarray):
            array = self.xp.tensor(array, device=self.device)
        return self.xp.asarray(array, dtype=dtype and getattr(self.xp, dtype), device=self.device)

    def allocate_zeros(self, shape: tuple[int, ...], dtype: str) -> Array:
        """Return zeros of `shape` and `dtype`."""
        return self.xp.zeros(shape, dtype=getattr(self.xp, dtype), device=self.device)

    def to_numpy(self, array: Array) -> np.ndarray:
        """Return `array` in the host's memory."""
        return array if self.device is None else array.cpu().numpy()

    def take_submatrix(self, matrix: Array, indices: np.ndarray) -> Array:
        """Return the rows and columns of the square `matrix` at `indices`."""
        if self.device is None:
            return matrix.take(indices, axis=0).take(indices, axis=1)  # faster than indexing
        device_indices = self.load_array(indices)
        return matrix[device_indices[:, None], device_indices]

    def solve_positive_definite(self, matrix: Array, right_side: Array) -> Array:
        """Solve `matrix @ x = right_side` by Cholesky factorization; may overwrite `matrix`."""
        if self.device is not None:
            return self.xp.cholesky_solve(right_side, self.xp.linalg.cholesky(matrix))
        from scipy.linalg import cho_factor, cho_solve

        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, right_side, check_finite=False)


def run_on_best_backend(function: Callable[[ArrayBackend], Result]) -> Result:
    """Return `function(backend)`, on the GPU if it is running and has the memory."""
    result = run_on_gpu(lambda device: function(ArrayBackend(device)), lambda: 0)
    return function(ArrayBackend()) if result is None else result
