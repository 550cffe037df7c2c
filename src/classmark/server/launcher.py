"""Run an application in one or several Uvicorn worker processes."""

import contextlib
import ipaddress
import json
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from pkgutil import resolve_name
from typing import Any

from classmark.core.errors import DataError
from classmark.core.runtime.extras import require_extra
from classmark.core.runtime.temporary_directories import create_temporary_directory
from classmark.core.runtime.thread_pool import limit_blas_threads

_FACTORY_VARIABLE = "CLASSMARK_SERVER"  # passes the factory and its arguments to each worker
_UVICORN_OPTIONS: dict[str, Any] = {
    "log_level": "warning",
    "access_log": False,
    "server_header": False,
}

log = logging.getLogger(__name__)


def require_serve_extra(feature: str = "Serving a model or a desk") -> None:
    """Raise an error with installation instructions for `feature` without the `serve` extra."""
    require_extra("serve", feature)


def is_loopback(host: str) -> bool:
    """Return whether `host` is a loopback address or "localhost"."""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def open_listener(host: str, port: int) -> socket.socket:
    """Return a socket that listens on `host` and `port`; port 0 selects a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise DataError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None


def run_app(app: Any, listener: socket.socket) -> None:
    """Serve `app` on `listener` in this process, until the process is interrupted."""
    import uvicorn

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Uvicorn re-raises it after shutdown
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app, proxy_headers=False, timeout_graceful_shutdown=2, **_UVICORN_OPTIONS
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def run_server(
    factory: str, arguments: list[Any], host: str, port: int, worker_count: int, trust_proxy: bool
) -> None:
    """Serve an application until the process is interrupted.

    Args:
        factory: The `module:function` that creates the application in each worker.
        arguments: The JSON-serializable positional arguments of `factory`.
        host: The address to listen on.
        port: The port to listen on.
        worker_count: The number of worker processes.
        trust_proxy: Take the client's address from a local proxy's `X-Forwarded-*` headers.
    """
    import uvicorn

    open_listener(host, port).close()
    url_host = f"[{host}]" if ":" in host else host
    log.info("Serving on http://%s:%d. Stop it with Ctrl-C.", url_host, port)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Uvicorn re-raises it after shutdown
    with create_temporary_directory() as metrics_directory:
        os.environ[_FACTORY_VARIABLE] = json.dumps([factory, arguments])
        if worker_count > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(metrics_directory)
        uvicorn.run(
            f"{__name__}:create_worker_app", factory=True, host=host, port=port,
            workers=worker_count, proxy_headers=trust_proxy, timeout_worker_healthcheck=120,
            timeout_graceful_shutdown=30, **_UVICORN_OPTIONS,
        )  # fmt: skip


def create_worker_app() -> Any:
    """Return the application that `run_server` configured; Uvicorn calls this in each worker."""
    if parent := multiprocessing.parent_process():

        def exit_with_parent() -> None:  # an orphaned worker would keep the port open
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=exit_with_parent, daemon=True).start()
    factory, arguments = json.loads(os.environ[_FACTORY_VARIABLE])
    app = resolve_name(factory)(*arguments)
    # Permanent: requests run concurrently, and BLAS threads would oversubscribe the cores.
    limit_blas_threads(1)
    return app
