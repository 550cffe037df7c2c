import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from classmark.cli import options
from classmark.cli.console import print_json, print_lines


def run_command(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Documents, or directories or ZIP archives of them.",
            readable=False,
        ),
    ],
    encoding: options.Encoding = None,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Show each document's title, authors, abstract and keywords."""
    from classmark.io.manuscripts.file_discovery import format_path
    from classmark.io.manuscripts.manuscript import ReadScope, read_manuscripts

    files = [file for path in paths for file in _list_documents(path)]
    manuscripts = read_manuscripts(files, ReadScope.HEADER, encoding, threads, cluster)
    records = []
    for manuscript in manuscripts:
        file_name, fields = format_path(manuscript.file), manuscript.get_header_fields()
        records.append({"file": file_name} | fields)
        if manuscript.error:
            logging.getLogger(__name__).warning("%s: %s", file_name, manuscript.error)
        elif not as_json:
            lines = (_format_field(name, fields[name]) for name in fields if name != "error")
            print_lines([file_name, *lines, ""])
    if as_json:
        print_json(records)
    if all(manuscript.error for manuscript in manuscripts):
        raise Exit(1)


def _list_documents(path: Path) -> list[Path]:
    from classmark.io.manuscripts import archive
    from classmark.io.manuscripts.file_discovery import list_files

    with suppress(OSError):  # an unreadable file gets its own error record
        if archive.is_archive(path):
            return [path / name for name in archive.list_members(path)]
    return list(list_files(path)) if path.is_dir() else [path]


def _format_field(name: str, value: str | list[str] | None) -> str:
    text = "; ".join(value) if isinstance(value, list) else value or "(not found)"
    return f"  {name.title() + ':':10}{text}"
