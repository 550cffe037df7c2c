"""Uploaded files. The client's file name is only displayed, and never used as a path."""

import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import UploadFile

from classmark.core.runtime.temporary_directories import create_temporary_directory
from classmark.core.text.sanitization import sanitize_text
from classmark.server import limits
from classmark.server.middleware import build_size_error


def get_display_name(upload: UploadFile) -> str:
    """Return the base name of `upload`, limited to 200 printable characters."""
    name = re.split(r"[/\\]", sanitize_text(upload.filename or ""))[-1]
    return "".join(filter(str.isprintable, name))[-200:].strip() or "file"


def match_suffix(upload: UploadFile, suffixes: Collection[str]) -> str:
    """Return the one of `suffixes` that ends the name of `upload`, or an empty string.

    Some formats can be detected only by their suffix.
    """
    name = get_display_name(upload).lower()
    return next((suffix for suffix in suffixes if name.endswith(suffix)), "")


def validate_size(upload: UploadFile) -> None:
    """Raise a 413 error if `upload` exceeds `MAX_UPLOAD_BYTES`."""
    if (upload.size or 0) > limits.MAX_UPLOAD_BYTES:
        raise build_size_error(limits.MAX_UPLOAD_BYTES)


@contextmanager
def save_temporary_file(upload: UploadFile, suffixes: Collection[str]) -> Iterator[Path]:
    """Yield the path of a temporary copy of `upload`, which keeps a suffix in `suffixes`."""
    validate_size(upload)
    with create_temporary_directory() as directory:
        path = directory / f"upload{match_suffix(upload, suffixes)}"
        with path.open("wb") as stream:
            shutil.copyfileobj(upload.file, stream)
        yield path
