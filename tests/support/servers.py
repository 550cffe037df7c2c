"""Real server processes on the loopback address, and HTTP clients for them."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx


def find_free_port():
    """Return a TCP port that is unused on the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(predicate, timeout_seconds=60):
    """Poll `predicate` for up to `timeout_seconds`, and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"{predicate!r} was false for {timeout_seconds} s"
        time.sleep(0.05)
    return result


@dataclass
class Server:
    """A server's process, and its port on the loopback address."""

    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def create_client(self, token=None):
        """Return a client for this server that sends the bearer `token`, if any."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def is_healthy(self):
        """Return whether `/healthz` responds with 200."""
        with suppress(httpx.TransportError), self.create_client() as client:
            return client.get("/healthz").status_code == 200
        return False

    def kill_process_group(self):
        """Send SIGKILL to the server and all its descendants."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextmanager
def run_server(*arguments):
    """Run classmark with `arguments` on a free port, and yield its `Server` once it is healthy."""
    port = find_free_port()
    command = [sys.executable, "-m", "classmark", *map(str, arguments), "--port", str(port)]
    server = Server(subprocess.Popen(command, start_new_session=True), port)
    try:
        wait_until(lambda: server.process.poll() is not None or server.is_healthy())
        assert server.process.poll() is None
        yield server
    finally:
        server.kill_process_group()


def get_hidden_field(response, name):
    """Return the value of the form field `name` in the HTML of `response`."""
    return re.search(f'name="{name}" value="([^"]*)"', response.text)[1]


def post_form(client, path, files=None, **fields):
    """Post `fields` and `files` to `path` with a valid CSRF token, and return the response."""
    csrf_token = get_hidden_field(client.get("/sign-in"), "form_key")
    return client.post(path, data={"form_key": csrf_token, **fields}, files=files)


def get_prediction_count(client, status=r"\w+"):
    """Return the sum of `classmark_predictions_total` over statuses that match `status`."""
    response = client.get("/metrics").raise_for_status()
    pattern = rf'^classmark_predictions_total{{status="{status}"}} (.+)$'
    return sum(map(float, re.findall(pattern, response.text, re.MULTILINE)))


def assert_no_server_error(server, token, *extra_arguments):
    """Fuzz the API of `server` with Schemathesis, authenticated by `token`."""
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "0"]
    command += ["--max-examples", "15", "--phases", "coverage,fuzzing"]
    command += ["--generation-database", "none"]
    command += ["--header", f"Authorization: Bearer {token}", *extra_arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"\d{3,} generated", result.stdout)
