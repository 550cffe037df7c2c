"""Replace a file atomically, so that a reader sees either the old or the complete new content."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from classmark.core.errors import ClassmarkError, UsageError

_STORAGE_ERROR_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WRITE_PERMISSION_BITS = 0o222


def validate_writable(path: Path) -> None:
    """Raise `UsageError` unless a regular file can be created or replaced at `path`."""
    if path.is_dir():
        raise UsageError(f"{path} is a directory. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: the directory {path.parent} does not exist.")
    if path.exists() and not path.is_file():
        raise UsageError(f"Cannot write {path}: it is not a regular file.")
    # A rename ignores the file's permissions, and for root so does `os.access`.
    if path.exists() and not (
        path.stat().st_mode & _WRITE_PERMISSION_BITS and os.access(path, os.W_OK)
    ):
        raise UsageError(f"Cannot write {path}: it is read-only. Give the output another name.")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: the directory {path.parent} is read-only.")


def validate_destination(output: Path, inputs: Iterable[Path]) -> None:
    """Raise `UsageError` if `output` is not writable or is one of `inputs`; `-` is stdin."""
    validate_writable(output)
    if any(_is_same_file(path, output) for path in inputs):
        raise UsageError(f"{output} is also an input. Give the output another name.")


def _is_same_file(input_path: Path, output: Path) -> bool:
    try:
        input_stat = os.fstat(0) if input_path == Path("-") else input_path.stat()
        return os.path.samestat(input_stat, output.stat())
    except OSError:
        return False


def replace_file(source: Path, path: Path) -> None:
    """Rename `source` to `path` durably."""
    source.replace(path)
    with suppress(OSError):  # platforms that cannot open a directory do not require the sync
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def write_atomically(
    path: Path,
    scratch_directory: Path | None = None,
    replace: Callable[[Path, Path], None] = replace_file,
) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success.

    Args:
        path: The destination. A symbolic link is followed.
        scratch_directory: A directory on the same file system; by default that of `path`.
        replace: Moves the complete temporary file to the destination.
    """
    validate_writable(path)
    target = path.resolve()
    temporary_path = (scratch_directory or target.parent) / f".{secrets.token_hex(6)}.part"
    try:
        with translate_storage_errors(path):
            with temporary_path.open("x+b") as stream:
                if target.exists():
                    shutil.copymode(target, temporary_path)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            replace(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def translate_storage_errors(path: Path) -> Iterator[None]:
    """Re-raise a full disk, quota or file size error as an `OSError` that names `path`."""
    try:
        yield
    except Exception as error:
        if (code := get_storage_error_code(error)) is None:
            raise
        raise OSError(code, f"Cannot write {path}: {os.strerror(code)}.") from None


def get_storage_error_code(error: BaseException) -> int | None:
    """Return the errno of `error` if it reports a full disk, quota or file size limit."""
    if isinstance(error, ClassmarkError):
        return None
    for code in _STORAGE_ERROR_CODES:
        # Polars reports an errno only in the message, under several exception types.
        if getattr(error, "errno", None) == code or os.strerror(code) in str(error):
            return code
    return None
