"""A file object over a text input, for parsers that pull bytes or lines."""

import io
from collections.abc import Iterator
from typing import Any

from classmark.core.errors import DataError
from classmark.io.formats.input_source import InputSource

MAX_RECORD_BYTES = 20_000_000


class RecordStream(io.RawIOBase):
    """The content of `source` as UTF-8, with a limit on the bytes read for one record."""

    def __init__(self, source: InputSource) -> None:
        self.source_name = source.name
        self.record_count = 0
        self._chunks = source.chunks
        self._offset = self._record_bytes = 0

    def readable(self) -> bool:
        """Return True."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Copy the next bytes into `buffer` and return their count, which is 0 at the end."""
        while self._offset == len(self._chunks.chunk) and not self._chunks.is_last:
            self._chunks.advance(self._offset)
            self._offset = 0
        content = self._chunks.chunk[self._offset : self._offset + len(buffer)]
        buffer[: len(content)] = content
        self._offset += len(content)
        self.add_record_bytes(len(content))
        return len(content)

    def add_record_bytes(self, byte_count: int) -> None:
        """Add `byte_count` to the current record's size; raise `DataError` above the limit."""
        self._record_bytes += byte_count
        if self._record_bytes > MAX_RECORD_BYTES:
            raise DataError(
                f"{self.source_name} record {self.record_count + 1} has over "
                f"{MAX_RECORD_BYTES // 10**6} MB, the limit."
            )

    def end_record(self) -> int:
        """Count one record, and return the bytes read since the previous one."""
        self.record_count += 1
        byte_count, self._record_bytes = self._record_bytes, 0
        return byte_count

    def iterate_lines(self) -> Iterator[str]:
        """Yield each line without its terminator, or a BOM left by concatenating files."""
        for line in io.TextIOWrapper(io.BufferedReader(self), "utf-8"):
            yield line.rstrip("\n").lstrip("\ufeff")
