"""The `classmark desk` commands. Their docstrings are the help text."""

import getpass
import logging
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from classmark.cli import options
from classmark.cli.console import print_lines, print_summary
from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.io.tables.read_options import ColumnOptions, ReadOptions, SourceOptions, to_names
from classmark.server.launcher import is_loopback, require_serve_extra, run_server
from classmark.workflows.auditing.findings import log_findings
from classmark.workflows.reports.summaries import Section, summarize_training

if TYPE_CHECKING:
    from classmark.desk.desk import Desk

DeskDirectory = Annotated[Path, Argument(metavar="DIR", help="The desk's directory.")]
DatabaseUrl = Annotated[
    str | None,
    Option("--database", metavar="URL", help="An empty PostgreSQL database; SQLite by default."),
]
_APP_FACTORY = "classmark.server.desk.app:create_app"

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Run a journal's submission desk.")
log = logging.getLogger(__name__)


def _open_desk(directory: Path) -> "Desk":
    require_serve_extra()
    from classmark.desk.desk import Desk

    desk = Desk(directory)
    desk.get_progress()  # rejects an empty database
    return desk


@app.command("init")
def initialize_desk(
    directory: DeskDirectory,
    data_paths: Annotated[
        list[Path], Option("--data", metavar="DATA", help="The back catalogue; repeatable.")
    ],
    name: Annotated[
        str, Option("--name", metavar="NAME", help="The journal's name, shown on each page.")
    ] = "Submission desk",
    database_url: DatabaseUrl = None,
    effort: options.Effort = "balanced",
    text: options.Text = None,
    label: options.Label = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Create a desk in DIR, and train its first model."""
    require_serve_extra()
    from classmark.desk.initialization import create_desk
    from classmark.desk.settings import DeskSettings
    from classmark.io.loaders.labelled_files import read_labelled_files
    from classmark.workflows.auditing.checks import run_basic_checks

    settings = DeskSettings(name, database_url, effort)
    read_options = ReadOptions(ColumnOptions(to_names(text), label), SourceOptions(sheet, encoding))
    catalogue = read_labelled_files(data_paths, read_options)
    log_findings(run_basic_checks(dataset := catalogue.to_dataset(), None))
    info = create_desk(directory, catalogue, settings).describe()
    info["skipped"] = dataset.skipped_counts
    holdout = format_count(len(dataset) - info["rows"], "more paper")
    holdout_section = Section("Held out", [f"{holdout}, to evaluate later versions."])
    print_summary([*summarize_training(info), holdout_section])
    commands = f"classmark desk user {directory} NAME, then classmark desk serve {directory}"
    log.info("Next: %s", commands)


@app.command("serve")
def serve_desk(
    directory: DeskDirectory,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
    workers: options.Workers = 1,
    behind_proxy: Annotated[
        bool, Option("--behind-proxy", help="Take client addresses from a proxy on this machine.")
    ] = False,
) -> None:
    """Start the desk in DIR."""
    desk = _open_desk(directory)
    desk.get_active_model()  # reports an invalid model once, instead of once per worker
    desk.database.engine.dispose()
    if not is_loopback(host):
        log.warning("Without HTTPS, passwords cross the network unencrypted. See docs/desk.md.")
    run_server(_APP_FACTORY, [str(directory)], host, port, workers, behind_proxy)


@app.command("user")
def manage_user(
    directory: DeskDirectory,
    name: Annotated[str, Argument(metavar="NAME", help="The editor's name, to sign in with.")],
    remove: Annotated[bool, Option("--remove", help="Remove the editor.")] = False,
) -> None:
    """Add the editor NAME, or change their password. It is prompted for, or read from a pipe."""
    desk = _open_desk(directory)
    from classmark.desk import accounts

    if remove:
        accounts.remove_user(desk, name)
        return log.info("Removed %s.", name)
    if not sys.stdin.isatty():
        password = sys.stdin.readline().rstrip("\r\n")
    elif (password := getpass.getpass()) != getpass.getpass("Again: "):
        raise DataError("The two passwords differ.")
    accounts.set_password(desk, name, password)
    log.info("%s can now sign in.", name)


@app.command("token")
def manage_token(
    directory: DeskDirectory,
    name: Annotated[str, Option("--name", metavar="NAME", help="A label, for --revoke.")] = "api",
    revoke: Annotated[bool, Option("--revoke", help="Revoke the tokens named NAME.")] = False,
) -> None:
    """Print a new token for the API. It cannot be displayed again."""
    desk = _open_desk(directory)
    from classmark.desk import accounts

    if revoke:
        return log.info("Revoked %s.", format_count(accounts.revoke_tokens(desk, name), "token"))
    print(accounts.create_token(desk, name))


@app.command("reviewers")
def import_reviewers(
    directory: DeskDirectory,
    path: Annotated[Path, Argument(metavar="FILE", help="Names, interests and past papers.")],
    encoding: options.Encoding = None,
) -> None:
    """Import reviewers from the sheet FILE."""
    desk = _open_desk(directory)
    from classmark.desk.reviewers import repository, sheet_import

    sheet = sheet_import.read_reviewer_sheet(path, str(path), encoding)
    repository.import_reviewers(desk, sheet.reviewers)
    log.info("%s", sheet.format_summary())


@app.command("retrain")
def retrain_model(directory: DeskDirectory) -> None:
    """Retrain on the editors' decisions now. A running desk switches to the new model."""
    desk = _open_desk(directory)
    from classmark.desk.retraining import model_versions

    print_lines([model_versions.retrain_model(desk)])


@app.command("backup")
def create_backup(
    directory: DeskDirectory,
    backup_directory: Annotated[
        Path | None, Argument(metavar="[COPY]", help="A new directory; by default one beside DIR.")
    ] = None,
) -> None:
    """Create a consistent copy of DIR, even while the desk runs."""
    desk = _open_desk(directory)
    from classmark.desk.backup import copy_desk

    target = backup_directory or Path(f"{desk.directory}-backup-{datetime.now():%Y-%m-%d-%H%M%S}")
    copy_desk(desk, target)
    print_lines([str(target)])


@app.command("restore")
def restore_backup(
    backup_directory: Annotated[Path, Argument(metavar="COPY", help="A backup.")],
    directory: DeskDirectory,
    database_url: DatabaseUrl = None,
) -> None:
    """Create a new desk in DIR from the backup COPY."""
    desk = _open_desk(backup_directory)
    from classmark.desk.backup import copy_desk

    copy_desk(desk, directory, database_url)
    log.info("Restored. Start it with: classmark desk serve %s", directory)


@app.command("demo")
def serve_demo(directory: DeskDirectory, port: options.Port = 8000) -> None:
    """Start a desk on the bundled example, and print a password for it."""
    require_serve_extra()
    from classmark.core.runtime.secret_tokens import generate_secret
    from classmark.desk import accounts, demo, settings

    if not (directory / settings.SETTINGS_FILE_NAME).exists():
        demo.create_demo_desk(directory)
    if (desk := _open_desk(directory)).settings.name != demo.DEMO_NAME:
        raise DataError(f"{directory} is not a demo desk. Specify a new directory for the demo.")
    accounts.set_password(desk, "demo", password := generate_secret()[:16])
    url = f"http://127.0.0.1:{port}/inbox"
    print(f"Sign in at {url} as demo, with the password {password}", flush=True)
    run_server(_APP_FACTORY, [str(directory)], "127.0.0.1", port, 1, trust_proxy=False)
