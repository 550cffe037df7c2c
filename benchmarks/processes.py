"""Run a command or a server in a subprocess, and measure its time and peak memory (on Linux)."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

PORT = 8765
_POLL_INTERVAL_SECONDS = 0.05


class ProcessResult(NamedTuple):
    """The wall-clock time, peak memory and combined stdout and stderr of a process."""

    seconds: float
    peak_megabytes: float
    output: str = ""


def read_peak_megabytes(pid: int) -> float:
    """Return the summed peak resident memory so far of process `pid` and its descendants."""
    with suppress(OSError, TypeError):  # the process has just exited
        kibibytes = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        child_files = Path(f"/proc/{pid}/task").glob("*/children")
        child_pids = [int(child) for path in child_files for child in path.read_text().split()]
        return kibibytes * 1024 / 1e6 + sum(map(read_peak_megabytes, child_pids))
    return 0


def run_python(*arguments: object, expected_exit_code: int = 0) -> ProcessResult:
    """Run Python with `arguments` and return its result; raise unless `expected_exit_code`."""
    os.sync()  # exclude the previous process's pending writes from the timing
    memory_samples, exit_event = [0.0], threading.Event()

    def sample_memory() -> None:
        while not exit_event.wait(_POLL_INTERVAL_SECONDS):
            memory_samples.append(read_peak_megabytes(process.pid))

    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output_file:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdout=output_file, stderr=output_file)
        threading.Thread(target=sample_memory).start()
        exit_code = process.wait()
        seconds = time.perf_counter() - start_time
        exit_event.set()
        output_file.seek(0)
        output = output_file.read()
    if exit_code != expected_exit_code:
        raise RuntimeError(
            f"{arguments} exited with {exit_code}, expected {expected_exit_code}: {output[-2000:]}"
        )
    return ProcessResult(seconds, max(memory_samples), output)


def run_classmark(*arguments: object) -> ProcessResult:
    """Run the `classmark` command with `arguments` and return its result."""
    return run_python("-m", "classmark", *arguments)


@contextmanager
def run_server(*arguments: object, workers: int = 1, **environment: str) -> Iterator[httpx.Client]:
    """Start the server `python -m ARGUMENTS`, and yield a client whose `pid` is the server's.

    `workers` is its number of processes, and `environment` has extra environment variables.
    """
    command = [sys.executable, "-m", *map(str, (*arguments, "--port", PORT, "--workers", workers))]
    with (
        subprocess.Popen(
            command, env=os.environ | environment, cwd=Path(__file__).parent
        ) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{PORT}", timeout=120, trust_env=False) as client,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/healthz")
                    break
                time.sleep(0.2)
            time.sleep(3 * (workers > 1))  # /healthz confirms only the first worker
            client.pid = server.pid
            yield client
        finally:
            server.terminate()
