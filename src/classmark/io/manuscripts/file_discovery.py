"""List the documents in a directory tree."""

import os
from collections.abc import Iterator
from pathlib import Path

from classmark.core.errors import DataError
from classmark.core.text.sanitization import sanitize_text

_IGNORED_FILE_NAMES = {"thumbs.db", "desktop.ini", "__macosx"}


def list_files(directory: Path) -> Iterator[Path]:
    """Yield every file under `directory`, except hidden, Word lock and system metadata files.

    Raises `DataError` if there are none.
    """
    files = _walk_directory(directory)
    if (first_file := next(files, None)) is None:
        raise DataError(f"The directory {directory} contains no files.")
    yield first_file
    yield from files


def _walk_directory(directory: Path) -> Iterator[Path]:
    """Yield files depth-first in name order, with only the ancestors' listings in memory."""
    try:
        with os.scandir(directory) as entries:
            children = [(entry.name, entry.is_dir()) for entry in entries if not _is_ignored(entry)]
    except OSError as error:
        raise DataError(f"Cannot list {format_path(directory)}: {error.strerror}.") from None
    for name, is_directory in sorted(children):
        yield from _walk_directory(directory / name) if is_directory else [directory / name]


def _is_ignored(entry: os.DirEntry[str]) -> bool:
    return is_ignored_name(entry.name) or (entry.is_symlink() and entry.is_dir())


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is that of a hidden, Word lock or system metadata file."""
    return name.startswith((".", "~$")) or name.lower() in _IGNORED_FILE_NAMES


def format_path(path: Path) -> str:
    """Return `path` as valid Unicode, even if its name is not in the file system's encoding."""
    return sanitize_text(str(path))
