"""The `classmark label` command."""

import logging
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmark.cli import options
from classmark.core.errors import UsageError

_HOST = "127.0.0.1"
# A request needs the GIL a dozen times, and waits this long each time while the learner has it.
_SWITCH_INTERVAL_SECONDS = 0.0005

log = logging.getLogger(__name__)


def run_command(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Tables, or folders of documents.", readable=False),
    ],
    classes: Annotated[
        Path | None,
        Option("--classes", metavar="FILE", help="The classes; without it, some are proposed."),
    ] = None,
    find: Annotated[
        str | None,
        Option("--find", metavar="CLASS", help="Screen for this class, likeliest rows first."),
    ] = None,
    recall: Annotated[
        float | None,
        Option(
            "--recall", metavar="SHARE", help="With --find, the share to find; 0.95 by default."
        ),
    ] = None,
    project_directory: Annotated[
        Path | None,
        Option("--project", metavar="DIR", help="Where labels are kept; beside INPUT by default."),
    ] = None,
    port: Annotated[
        int | None,
        Option("--port", min=1, max=65535, metavar="N", help="The port; a free one by default."),
    ] = None,
    text: options.Text = None,
    label: options.Labels = None,
    multi_label: options.MultiLabel = None,
    lines: options.Lines = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    threads: options.Threads = None,
) -> None:
    """Label the fewest rows in a web page, and leave with the file sorted."""
    from classmark.server.launcher import open_listener, require_serve_extra, run_app

    require_serve_extra("The labelling page")
    if recall is not None and not 0 < recall < 1:
        raise UsageError(f"--recall must be between 0 and 1, such as 0.95, got {recall}.")
    if find is not None and not find.strip():
        raise UsageError("--find needs the name of a class.")
    from classmark.core.runtime.secret_tokens import generate_secret
    from classmark.io.loaders.class_files import read_classes
    from classmark.server.labelling.app import create_app
    from classmark.workflows.labelling.project.project import open_project
    from classmark.workflows.labelling.project.settings import ProjectSettings
    from classmark.workflows.labelling.session.session import LabellingSession

    entries = [entry[:3] for entry in read_classes(classes)] if classes else None
    settings = ProjectSettings(
        entries, find and find.strip(), recall, text or None, label or None, multi_label or None,
        sheet, encoding, lines or None,
    )  # fmt: skip
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    with (
        closing(open_project(inputs, project_directory, settings, threads)) as project,
        open_listener(_HOST, port or 0) as listener,
        closing(LabellingSession(project, threads=threads)) as session,
    ):
        app = create_app(session, secret := generate_secret())
        log.info("Labels are saved in %s. Stop with Ctrl-C. Open this address:", project.directory)
        print(f"http://{_HOST}:{listener.getsockname()[1]}/#{secret}", flush=True)
        run_app(app, listener)
