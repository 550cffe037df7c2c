"""Parse documents in subprocesses, so that a parser crash or hang affects only its file."""

import atexit
import contextlib
import json
import os
import sys
import threading
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from classmark.io.manuscripts import limits

_WORKER_COMMAND = [sys.executable, "-P", "-m", "classmark.io.manuscripts.worker_process"]
_idle_workers: list[Popen[bytes]] = []


def read_in_worker(
    path: Path, read_all_pages: bool, encoding: str | None, follow_inputs: bool = False
) -> dict[str, Any]:
    """Return the result of `read_document` for the same parameters, from a worker process.

    On failure the result has the key `error`, and `error_code` if there is an `errno` value.
    """
    request = json.dumps([str(path.absolute()), read_all_pages, encoding, follow_inputs])
    worker, timed_out = _acquire_worker(), threading.Event()
    assert worker.stdin and worker.stdout

    def handle_timeout() -> None:
        timed_out.set()
        worker.kill()

    response = b"\n"
    try:
        with contextlib.suppress(OSError):
            worker.stdin.write(request.encode() + b"\n")
            worker.stdin.flush()
        while response.isspace():  # each heartbeat restarts the timeout
            timer = threading.Timer(limits.TIMEOUT_SECONDS, handle_timeout)
            timer.daemon = True
            timer.start()
            response = worker.stdout.readline()
            timer.cancel()
    finally:
        has_response = response.rstrip().endswith(b"}") and not timed_out.is_set()
        _idle_workers.append(worker) if has_response else _stop_worker(worker)
    if has_response:
        return json.loads(response)
    if timed_out.is_set():
        return {"error": f"Reading the file took more than {limits.TIMEOUT_SECONDS:g} seconds."}
    return {"error": "The reader crashed on this file, which may be damaged or too large."}


def start_worker() -> None:
    """Ensure that one worker is idle, so that the first document does not wait for start-up."""
    _idle_workers.append(_acquire_worker())


def _acquire_worker() -> Popen[bytes]:
    with contextlib.suppress(IndexError):
        while (worker := _idle_workers.pop()).poll() is not None:
            _stop_worker(worker)
        return worker
    # The worker must import this copy of classmark. One BLAS thread keeps it in its memory limit.
    overrides = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | overrides
    return Popen(_WORKER_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)


def _stop_worker(worker: Popen[bytes]) -> None:
    worker.kill()
    with contextlib.suppress(OSError, ValueError):
        worker.communicate()


@atexit.register
def _stop_idle_workers() -> None:
    while _idle_workers:
        _stop_worker(_idle_workers.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_workers.clear)
