"""The `classmark serve` command."""

import logging
from typing import Annotated

from typer import Option

from classmark.cli import options
from classmark.core.errors import UsageError

_APP_FACTORY = "classmark.server.prediction.app:create_app"


def run_command(
    model_path: options.ModelPath,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
    workers: options.Workers = 1,
    token: Annotated[
        str | None,
        Option("--token", envvar="CLASSMARK_TOKEN", metavar="TOKEN", help="Clients must send it."),
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Serve predictions over HTTP."""
    from classmark.server.launcher import is_loopback, require_serve_extra, run_server

    require_serve_extra()
    from classmark.core.runtime.secret_tokens import hash_secret
    from classmark.models.serialization import load_model

    if token is not None and not token.strip():
        raise UsageError("The token is empty. Provide a value, or omit --token.")
    load_model(model_path)  # reports an invalid file once, instead of once per worker
    if not token and not is_loopback(host):
        logging.getLogger(__name__).warning("Without --token, any client can use this server.")
    arguments = [str(model_path), token and hash_secret(token.strip()), threads]
    run_server(_APP_FACTORY, arguments, host, port, workers, trust_proxy=False)
