"""The entry point: command registration, logging to standard error, and the exit status.

Commands import the library inside their bodies, so that `--help` does not load it. A command's
docstring is its help text.
"""

import atexit
import gc
import io
import logging
import re
import sys
from typing import Annotated

import typer

from classmark.cli.commands import (
    audit,
    compare,
    demo,
    desk,
    discover,
    evaluate,
    extract,
    info,
    label,
    monitor,
    predict,
    serve,
    train,
    word_vectors,
)
from classmark.cli.console import strip_control_characters
from classmark.core.errors import ClassmarkError, UsageError
from classmark.core.runtime.temporary_directories import delete_stale_directories
from classmark.core.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.run_command)
app.command("discover")(discover.run_command)
app.command("label")(label.run_command)
app.command("train")(train.run_command)
app.command("predict")(predict.run_command)
app.command("monitor")(monitor.run_command)
app.command("evaluate")(evaluate.run_command)
app.command("compare")(compare.run_command)
app.command("audit")(audit.run_command)
app.command("serve")(serve.run_command)
app.command("extract")(extract.run_command)
app.command("info")(info.run_command)
app.command("wordnet")(word_vectors.print_word_trees)
app.command("vectors")(word_vectors.export_vectors)
app.add_typer(desk.app, name="desk")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"classmark {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Sort documents and short texts into your own categories."""


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(strip_control_characters(record.getMessage()), file=sys.stderr)


def main() -> None:
    """Run the command in `sys.argv`. The exit status is 2 for a usage error, and 1 for others."""
    # Garbage collection over the libraries' objects would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("classmark")
    log.handlers, log.propagate = [_StderrHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    delete_stale_directories()
    try:
        app(prog_name="classmark")
    except (ClassmarkError, OSError) as error:
        log.error("Error: %s", re.sub(r"^\[Errno \d+\] ", "", str(error)))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        log.error("Error: out of memory. Use fewer rows, or a computer with more memory.")
        sys.exit(1)
