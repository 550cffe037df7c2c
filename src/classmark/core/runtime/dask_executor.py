"""Run jobs on the workers of a Dask scheduler."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import dask.config
from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError

from classmark.core.errors import ClusterError, UsageError
from classmark.core.runtime.extras import format_install_hint
from classmark.core.version import __version__

CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 5
_PLUGIN_PREFIX = "classmark-"
_DASK_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1GB"}
_DASK_LOGGERS = ("distributed", "distributed.client", "asyncio", "tornado.application")
_WORKER_LOCK = threading.Lock()

log = logging.getLogger(__name__)


class DaskExecutor:
    """Submits jobs to the function that `connect_cluster` installed on the workers."""

    def __init__(self, client: Any, threads: int | None, exclusive: bool) -> None:
        self._client, self._job_options = client, (threads, exclusive)
        self._thread_count, self._counted_at = 0, -float("inf")

    def submit(self, job: Any) -> Any:
        """Schedule `job`, and return its future."""
        # Pickled, or Dask would scan each job for tasks and convert its tuples to lists.
        name, pickled_job = _PLUGIN_PREFIX + self._client.id, pickle.dumps(job)
        return self._client.submit(_run_job, name, pickled_job, *self._job_options, pure=False)

    def wait_for_result(self, future: Any) -> Any:
        """Return the result of `future`; raise `ClusterError` if its job kills workers."""
        while True:
            try:
                return pickle.loads(future.result(timeout=_POLL_SECONDS))
            except TimeoutError:
                self.count_threads()
            except KilledWorker:
                message = "Several workers died on one part of the job. Give each more memory."
                raise ClusterError(message) from None

    def count_threads(self) -> int:
        """Return the total thread count of the current workers, at least 1."""
        if time.monotonic() > self._counted_at + _POLL_SECONDS:
            count = sum(self._client.nthreads().values())
            if not count and (self._thread_count or self._counted_at < 0):
                log.warning("The cluster has no workers. Waiting for one.")
            self._thread_count, self._counted_at = count, time.monotonic()
        return max(self._thread_count, 1)


@contextmanager
def connect_cluster(
    address: str, function: Callable[[Any, int], Any], threads: int | None, exclusive: bool
) -> Iterator[DaskExecutor]:
    """Install `function` on the workers of the scheduler at `address`, and yield an executor."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DASK_CONFIG))
        # Hide the tracebacks that Dask logs on a lost scheduler; `ClusterError` reports that.
        for logger in map(logging.getLogger, _DASK_LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        client = stack.enter_context(_create_client(address))
        name = _PLUGIN_PREFIX + client.id
        try:
            for plugin_name in client.run_on_scheduler(_find_stale_plugins):
                with suppress(ValueError):  # another client removed it
                    client.unregister_worker_plugin(plugin_name)
            client.register_plugin(_FunctionPlugin(function), name)
            yield DaskExecutor(client, threads, exclusive)
        except ModuleNotFoundError as error:
            raise ClusterError(
                f"The cluster lacks {error.name}. The scheduler and each worker need "
                f"classmark {__version__}. {format_install_hint('cluster')}"
            ) from None
        except Exception as error:  # the type depends on the interrupted operation
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                raise ClusterError(f"The scheduler at {address} has stopped.") from None
            raise
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(name)


def _create_client(address: str) -> Any:
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ValueError:
        message = f"A cluster's address is like tcp://127.0.0.1:8786, got {address!r}."
        raise UsageError(message) from None
    except (OSError, TypeError) as error:
        raise ClusterError(f"No Dask scheduler answers at {address} ({error}).") from None


class _FunctionPlugin(WorkerPlugin):
    """The scheduler sends a plugin once to each worker, including those that join later."""

    def __init__(self, function: Callable[[Any, int], Any]) -> None:
        self._version, self._pickled = __version__, pickle.dumps(function)
        self._function: Callable[[Any, int], Any] | None = None

    def load_function(self) -> Callable[[Any, int], Any]:
        """Unpickle inside a job, where errors are reported and slow loading stalls no worker."""
        if self._version != __version__:
            raise ClusterError(f"A worker has classmark {__version__}, not {self._version}.")
        with _WORKER_LOCK:
            if self._function is None:
                self._function, self._pickled = pickle.loads(self._pickled), b""
        return self._function


def _run_job(name: str, job: bytes, threads: int | None, exclusive: bool) -> bytes:
    worker: Any = get_worker()
    function = worker.plugins[name].load_function()
    with _WORKER_LOCK if exclusive else nullcontext():
        thread_count = (threads or worker.state.nthreads) if exclusive else 1
        return pickle.dumps(function(pickle.loads(job), thread_count))


def _find_stale_plugins(dask_scheduler: Any) -> list[str]:
    """Return the plugins of disconnected clients; a killed client cannot unregister its plugin."""
    active_names = {_PLUGIN_PREFIX + client_id for client_id in dask_scheduler.clients}
    names = dask_scheduler.worker_plugins.keys() - active_names
    return [name for name in names if name.startswith(_PLUGIN_PREFIX)]
