"""Run work on a CUDA GPU, once there is enough of it to repay importing torch and starting CUDA.

The decision depends on operation counts and not on timings, so that training is reproducible.
"""

import ctypes
import logging
import math
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from classmark.core.runtime.thread_pool import resolve_thread_count

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")

_START_SECONDS = 4.0  # to import torch, create a CUDA context and load its kernels
_INT8_OPERATIONS_PER_SECOND = 2e11  # on one CPU core

log = logging.getLogger(__name__)


class _GpuState:
    """The GPU of one process."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.has_started = False
        self.device: torch.device | None = None
        self.has_reported_memory = False
        self._cpu_seconds = 0.0

    def add_cpu_work(self, operation_count: float) -> float:
        """Return the estimated CPU time of `operation_count` and of all earlier calls."""
        self._cpu_seconds += _estimate_cpu_seconds(operation_count)
        return self._cpu_seconds


@cache
def _get_state() -> _GpuState:
    return _GpuState()


def run_on_gpu(
    function: Callable[["torch.device"], Result], count_operations: Callable[[], float]
) -> Result | None:
    """Return `function(device)`, or None if the caller should do the work on the CPU.

    `count_operations` returns the cost of the work in int8 operations. The GPU starts when the
    total of this process would take a CPU longer than the start does. Calls run one at a time.
    """
    state = _get_state()
    with state.lock:
        _start_if_worthwhile(state, lambda: state.add_cpu_work(count_operations()))
        if state.device is None:
            return None
        import torch

        try:
            with torch.inference_mode():
                return function(state.device)
        except torch.OutOfMemoryError:
            if not state.has_reported_memory:
                log.warning("The GPU is out of memory, so the CPU does the work that does not fit.")
            state.has_reported_memory = True
        except RuntimeError as error:  # a CUDA error can leave the context unusable
            log.warning("Using the CPU, because the GPU failed: %s", str(error).split("\n")[0])
            state.device = None
        return None


def prepare_gpu(count_operations: Callable[[], float], max_seconds: float = math.inf) -> bool:
    """Start the GPU ahead of a job that would repay it, and return whether the GPU is in use.

    The job costs `count_operations()` int8 operations, but ends after `max_seconds`.
    """
    state = _get_state()
    with state.lock:
        _start_if_worthwhile(
            state, lambda: min(_estimate_cpu_seconds(count_operations()), max_seconds)
        )
        return state.device is not None


def _estimate_cpu_seconds(operation_count: float) -> float:
    # All cores count, so that results do not depend on `--threads`.
    return operation_count / (_INT8_OPERATIONS_PER_SECOND * resolve_thread_count(None) ** 0.8)


def _start_if_worthwhile(state: _GpuState, estimate_cpu_seconds: Callable[[], float]) -> None:
    if state.has_started or not _is_cuda_installed():
        return
    is_cuda_running = getattr(sys.modules.get("torch.cuda"), "is_initialized", bool)()
    if is_cuda_running or estimate_cpu_seconds() >= _START_SECONDS:
        state.device, state.has_started = _start_device(), True


def _start_device() -> "torch.device | None":
    """Return the current CUDA device, or None if none is visible or torch cannot use it."""
    driver = _load_driver()
    if driver is None or driver.cuInit(0):  # also fails in a process forked after CUDA started
        return None
    try:
        import torch

        device = torch.ones(1, device="cuda").add(1).device  # fails on an unsupported GPU
    except (ImportError, OSError, RuntimeError) as error:
        log.warning("Using the CPU, because CUDA failed to start: %s", str(error).split("\n")[0])
        return None
    log.info("Using the GPU %s.", torch.cuda.get_device_name(device))
    return device


@cache
def _is_cuda_installed() -> bool:
    """Return whether there is a driver and a CUDA build of torch, without importing torch."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or _load_driver() is None:
        return False
    spec = find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda*")))


def _load_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_state.cache_clear)
