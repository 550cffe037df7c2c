import pytest

from classmark.core.runtime.thread_pool import map_in_threads


def test_results_are_in_job_order():
    assert map_in_threads(lambda job: job * 2, range(500), 4) == list(range(0, 1000, 2))


def test_exception_in_worker_thread_propagates():
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda job: 1 / (job - 7), range(500), 4)
