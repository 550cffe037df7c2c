"""Decompress a gzipped input while it is read."""

import gzip
import io
import zlib
from typing import IO, Any

from classmark.core.errors import DataError


class GzipStream(io.RawIOBase):
    """The content of `file`, called `name` in errors. It has no size and is not seekable."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = gzip.GzipFile(fileobj=file), name

    def readable(self) -> bool:
        """Return True."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Copy the next bytes into `buffer` and return their count, which is 0 at the end."""
        try:
            return self._file.readinto(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"Cannot decompress {self._name}: {error}.") from None
