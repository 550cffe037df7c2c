"""Store a job's predictions chunk by chunk, so that a rerun of the job need not recompute them.

The output file is always written from its first row, so no row can be lost or duplicated.
"""

import hashlib
import io
import logging
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl
from filelock import FileLock, Timeout

from classmark.core.errors import DataError
from classmark.core.runtime.atomic_write import get_storage_error_code
from classmark.core.version import __version__

_HEADER = struct.Struct("<32sQI")  # the chunk's key, and the size and checksum of its predictions

log = logging.getLogger(__name__)


class CheckpointLog:
    """The sequence of chunk predictions in `file`, valid only for the same `job_key`."""

    def __init__(self, file: BinaryIO, job_key: str, scratch_directory: Path) -> None:
        self._file, self._job_key = file, f"{__version__} {pl.__version__} {job_key}".encode()
        self.scratch_directory = scratch_directory
        """An empty directory on the same file system as the output."""
        self.entry_count = 0

    def read_next_entry(self, digest: bytes) -> pl.DataFrame | None:
        """Return the next entry if it is intact and matches the chunk's `digest`.

        Otherwise truncate the log at that entry, and return None.
        """
        offset, header = self._file.tell(), self._file.read(_HEADER.size)
        if len(header) == _HEADER.size:
            key, size, checksum = _HEADER.unpack(header)
            is_same_chunk = key == self._compute_key(digest)
            if is_same_chunk and zlib.crc32(body := self._file.read(size)) == checksum:
                self.entry_count += 1
                return pl.read_ipc_stream(body)
        self._file.truncate(self._file.seek(offset))
        return None

    def append_entry(self, digest: bytes, predictions: pl.DataFrame) -> None:
        """Append the `predictions` of the chunk with `digest`, and flush them."""
        predictions.write_ipc_stream(buffer := io.BytesIO(), compression="lz4")
        body, key = buffer.getvalue(), self._compute_key(digest)
        self._file.write(_HEADER.pack(key, len(body), zlib.crc32(body)) + body)
        self._file.flush()
        self.entry_count += 1

    def _compute_key(self, digest: bytes) -> bytes:
        return hashlib.sha256(self._job_key + digest).digest()


@contextmanager
def open_checkpoint_log(output: Path, job_key: str) -> Iterator[CheckpointLog]:
    """Lock and yield the log of the job `job_key`, in a hidden directory beside `output`.

    The directory is deleted if the job completes, or if a new job fails before its second entry.
    """
    output = output.resolve()
    name_hash = zlib.crc32(output.name.encode(errors="replace"))  # the full name may be too long
    directory = output.with_name(f".{output.stem[:40]}-{name_hash:08x}.unfinished")
    directory.mkdir(mode=0o700, exist_ok=True)
    scratch_directory, log_path = directory / "scratch", directory / "checkpoints"
    with ExitStack() as resources:
        try:
            resources.enter_context(FileLock(directory / "lock").acquire(blocking=False))
        except Timeout:
            raise DataError(f"Another job is writing {output}. Wait for it, or stop it.") from None
        shutil.rmtree(scratch_directory, ignore_errors=True)
        scratch_directory.mkdir()
        resources.callback(shutil.rmtree, scratch_directory, ignore_errors=True)
        log_path.touch()
        is_new, is_complete, is_disk_full = log_path.stat().st_size == 0, False, False
        file = resources.enter_context(log_path.open("r+b"))
        checkpoint_log = CheckpointLog(file, job_key, scratch_directory)
        try:
            yield checkpoint_log
            is_complete = True
        except OSError as error:
            is_disk_full = get_storage_error_code(error) is not None
            raise
        finally:
            with suppress(OSError):  # closing retries a write that has already failed
                resources.close()  # Windows cannot delete a directory that has open files
            if is_complete or (is_new and checkpoint_log.entry_count < 2):
                shutil.rmtree(directory, ignore_errors=True)
            elif not is_disk_full:
                log.info("The predictions so far are kept in %s, for the next run.", directory)
