"""The on-disk cache of compiled kernels, encoders and lookup tables."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from classmark.core.errors import UsageError
from classmark.core.runtime.atomic_write import write_atomically
from classmark.core.runtime.deadline import CLOCK


def get_cache_directory() -> Path:
    """Return `CLASSMARK_CACHE`, or the platform's cache directory for classmark."""
    return Path(os.environ.get("CLASSMARK_CACHE") or user_cache_path("classmark"))


def load_cached_arrays(
    name: str, build: Callable[[], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Return the arrays cached under `name`; on a miss, call `build` and store its result."""
    path = get_cache_directory() / f"{name}.safetensors"
    with contextlib.suppress(OSError, SafetensorError):
        return load_file(path)
    with CLOCK.exclude_time():
        arrays = build()
        with contextlib.suppress(OSError, UsageError):  # the cache is optional
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(path) as stream:
                stream.write(save(arrays))
    return arrays
