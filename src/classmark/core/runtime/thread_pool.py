"""Run functions that release the GIL on a shared thread pool."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, or the number of available cores if it is None."""
    if threads:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_blas_threads(threads: int | None) -> AbstractContextManager[object]:
    """Return a context that limits BLAS to `threads` threads, unless that is None."""
    return nullcontext() if threads is None else _get_blas_controller().limit(limits=threads)


@cache
def _get_blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def map_in_threads(
    function: Callable[[Job], Result], jobs: Sequence[Job], threads: int
) -> list[Result]:
    """Return `function(job)` for each of `jobs`, in order. Calls must not be nested."""
    if threads == 1 or len(jobs) <= 1:
        return [function(job) for job in jobs]
    pending_indices = iter(range(len(jobs)))
    results: dict[int, Result] = {}

    def run_pending_jobs() -> None:
        try:
            for index in pending_indices:
                results[index] = function(jobs[index])
        finally:
            list(pending_indices)  # after an error or Ctrl-C, the other threads take no more jobs

    futures = [_get_pool().submit(run_pending_jobs) for _ in range(min(threads, len(jobs)) - 1)]
    run_pending_jobs()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[index] for index in range(len(jobs))]


@cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="classmark")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)
