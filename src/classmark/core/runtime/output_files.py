"""Write a user's output file, replacing only content that classmark itself wrote there.

The cache has a record per output: its name is a hash of the path, and it contains the digest of
the content. Without a record, such as after the cache is deleted, the existing file is kept.
"""

import hashlib
import logging
import os
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from classmark.core.runtime.atomic_write import replace_file, validate_writable, write_atomically
from classmark.core.runtime.cache import get_cache_directory

MAX_RECORD_COUNT = 1000
_MAX_STEM_BYTES = 200  # most file systems limit a name to 255 bytes

log = logging.getLogger(__name__)


def write_output(
    path: Path, scratch_directory: Path | None = None
) -> AbstractContextManager[BinaryIO]:
    """Return a context manager like `write_atomically` that ends with `_replace_output`."""
    return write_atomically(path, scratch_directory, _replace_output)


def _replace_output(source: Path, path: Path) -> None:
    """Move `source` to `path`, first renaming any file there other than an unchanged output."""
    validate_writable(path)
    digest = _compute_digest(source)
    if path.exists() and path.stat().st_size and not _has_known_content(path, digest):
        backup_path = path.rename(_find_backup_path(path))
        message = "%s was edited, or classmark has no record of writing it, so it is kept as %s."
        log.warning(message, path.name, backup_path)
    replace_file(source, path)
    with suppress(OSError):  # the cache is optional
        _write_record(path, digest)


def _has_known_content(path: Path, new_digest: bytes) -> bool:
    """Return whether the file at `path` has its recorded digest, or `new_digest`."""
    with suppress(OSError):
        digest = _compute_digest(path)
        return digest == new_digest or digest == _get_record_path(path).read_bytes()
    return False


def _compute_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _find_backup_path(path: Path) -> Path:
    stem = os.fsencode(path.stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
    candidates = (path.with_name(f"{stem}.kept-{number}{path.suffix}") for number in count(1))
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


def _get_record_path(path: Path) -> Path:
    return get_cache_directory() / "outputs" / hashlib.sha256(os.fsencode(path)).hexdigest()


def _write_record(path: Path, digest: bytes) -> None:
    """Record `digest` for `path`, and delete the oldest records beyond `MAX_RECORD_COUNT`."""
    record_path = _get_record_path(path)
    record_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    record_path.write_bytes(digest)
    with os.scandir(record_path.parent) as entries:
        records = list(entries)
    if len(records) > MAX_RECORD_COUNT:
        records.sort(key=lambda record: record.stat().st_mtime_ns)
        for record in records[:-MAX_RECORD_COUNT]:
            Path(record).unlink(missing_ok=True)
