"""Decorators that compile and cache kernels with Numba, and a warning when compilation starts."""

import contextlib
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numba
import numpy as np
from numba.core import event

from classmark.core.runtime.cache import get_cache_directory
from classmark.core.runtime.deadline import CLOCK

Function: TypeAlias = Callable[..., Any]
Array: TypeAlias = np.ndarray
Int: TypeAlias = Any  # signed or unsigned, of whichever width Numba infers

# Numba detects edits only in the file that defines a kernel, not in the files of its callees,
# so the cache key covers every source file in this directory.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE_DIRECTORY = get_cache_directory() / "kernels" / hashlib.sha256(_SOURCES).hexdigest()[:16]
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compile_kernel(function: Function, **options: Any) -> Function:
    """Return `function` compiled for calls from Python, and cached in the user's cache directory.

    `options` are passed to `numba.njit`.
    """
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    config: Any = numba.config
    original_directory, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE_DIRECTORY)
    with contextlib.suppress(RuntimeError):  # no writable directory: compile in each process
        dispatcher.enable_caching()
    config.CACHE_DIR = original_directory
    return dispatcher


def compile_fastmath_kernel(function: Function) -> Function:
    """Return `function` as a kernel that may reorder float additions, so that sums vectorize."""
    return compile_kernel(function, fastmath={"reassoc", "contract"})


def compile_inline(function: Function) -> Function:
    """Return `function` compiled for inlining into kernels; Python cannot call it.

    Reference counting is disabled, so `function` must not allocate.
    """
    options: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**_OPTIONS, **options)(function)


class _CompilationListener(event.Listener):
    """Excludes compilation time from deadlines, and warns about the first kernel compilation."""

    has_warned = False

    def on_start(self, compilation: Any) -> None:
        CLOCK.pause()
        module_name = compilation.data["dispatcher"].__module__
        if not self.has_warned and module_name.startswith(__package__):
            self.has_warned = True
            logging.getLogger(__name__).warning(
                "Compiling classmark's kernels for this CPU. This takes a few seconds, once."
            )

    def on_end(self, compilation: Any) -> None:
        CLOCK.resume()


event.register("numba:compile", _CompilationListener())
