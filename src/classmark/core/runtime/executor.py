"""Run a stream of jobs on this computer's threads or on a cluster, and keep their order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from classmark.core.runtime.extras import require_extra
from classmark.core.runtime.thread_pool import Job, Result, resolve_thread_count

_QUEUED_JOBS_PER_THREAD = 2  # keeps every thread busy, and bounds memory


@contextmanager
def map_jobs(
    function: Callable[[Job, int], Result],
    jobs: Iterable[Job],
    threads: int | None,
    cluster: str | None,
    exclusive: bool = False,
) -> Iterator[Iterator[tuple[Job, Result]]]:
    """Yield an iterator of `(job, function(job, thread_count))` pairs, in the order of `jobs`.

    `function` is sent once to each worker of `cluster`. If `exclusive`, each process runs one job
    at a time, with all of its threads.
    """
    if cluster:
        require_extra("cluster", "A Dask cluster")
        from classmark.core.runtime.dask_executor import connect_cluster

        with connect_cluster(cluster, function, threads, exclusive) as client:
            yield _run_in_order(jobs, client.submit, client.wait_for_result, client.count_threads)
        return
    thread_count, pending = resolve_thread_count(threads), iter(jobs)
    initial_jobs = [] if exclusive else list(islice(pending, thread_count))
    if len(initial_jobs) <= 1:
        yield ((job, function(job, thread_count)) for job in chain(initial_jobs, pending))
        return
    pool, threads_per_job = ThreadPoolExecutor(thread_count), -(-thread_count // len(initial_jobs))
    try:
        yield _run_in_order(
            chain(initial_jobs, pending),
            lambda job: pool.submit(function, job, threads_per_job),
            Future.result,
            lambda: thread_count,
        )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_in_order(
    jobs: Iterable[Job],
    submit: Callable[[Job], Any],
    wait_for_result: Callable[[Any], Result],
    count_threads: Callable[[], int],
) -> Iterator[tuple[Job, Result]]:
    running: deque[tuple[Job, Any]] = deque()

    def collect_results(max_running: int) -> Iterator[tuple[Job, Result]]:
        while len(running) > max_running:
            job, future = running.popleft()
            yield job, wait_for_result(future)

    for job in jobs:
        running.append((job, submit(job)))
        yield from collect_results(_QUEUED_JOBS_PER_THREAD * count_threads())
    yield from collect_results(0)
