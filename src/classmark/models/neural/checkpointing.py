"""Save training state in the cache directory, so that an interrupted job can resume."""

import contextlib
import hashlib
import pickle
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from classmark.core.errors import UsageError
from classmark.core.runtime.atomic_write import write_atomically
from classmark.core.runtime.cache import get_cache_directory
from classmark.core.version import __version__

_STATE_VERSION = 2  # increment when the saved state changes, so that older files are ignored
_MIN_INTERVAL_SECONDS = 5.0
_MAX_SAVE_TIME_FRACTION = 0.02
_WRITE_BYTES_PER_SECOND = 1e9
_RETENTION_SECONDS = 7 * 24 * 3600


class TrainingCheckpoint:
    """The checkpoint file of one training job."""

    def __init__(self, description: str, arrays: Iterable[np.ndarray], state_bytes: int) -> None:
        """`description` and `arrays` identify the job, and must cover all that determines it.

        `state_bytes` is the size of the state, from which the first interval is estimated.
        """
        digest = hashlib.sha256(f"{__version__} {_STATE_VERSION} {description}".encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        self._path = get_cache_directory() / "runs" / f"{digest.hexdigest()[:32]}.pt"
        self._schedule_save(state_bytes / _WRITE_BYTES_PER_SECOND)

    def load_state(self) -> dict[str, Any] | None:
        """Delete expired checkpoints; return this job's state, or None if it is unreadable."""
        with contextlib.suppress(OSError):
            for path in self._path.parent.iterdir():
                if path.stat().st_mtime < time.time() - _RETENTION_SECONDS:
                    path.unlink()
        try:
            return torch.load(self._path, "cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
            return None

    def save_if_due(self, get_state: Callable[[], dict[str, Any]]) -> None:
        """Save the result of `get_state` if the interval has elapsed. A failed write is ignored."""
        if (start_time := time.monotonic()) < self._next_save_time:
            return
        with contextlib.suppress(OSError, RuntimeError, UsageError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with write_atomically(self._path) as stream:
                torch.save(get_state(), stream)
        self._schedule_save(time.monotonic() - start_time)

    def delete_file(self) -> None:
        """Delete the checkpoint file, if it exists."""
        with contextlib.suppress(OSError):
            self._path.unlink()

    def _schedule_save(self, save_seconds: float) -> None:
        interval = max(_MIN_INTERVAL_SECONDS, save_seconds / _MAX_SAVE_TIME_FRACTION)
        self._next_save_time = time.monotonic() + interval
