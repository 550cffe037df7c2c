"""Read a text file of any size as a sequence of UTF-8 chunks."""

import codecs
import io
import logging
import os
import re

import numpy as np

from classmark.core.errors import DataError
from classmark.core.text.decoding import Decoder

FIRST_CHUNK_BYTES = 500_000
CHUNK_BYTES = 4_000_000
MAX_ROW_BYTES = 100_000_000
# Freeing one allocation of this size raises glibc's mmap threshold, so chunks reuse heap memory
# instead of faulting in new pages. That saves a quarter of a large job's time.
_ALLOCATOR_WARMUP_BYTES = 30_000_000
# Text that was copied from Markdown may be enclosed in a code fence.
_OPENING_FENCE_REGEX = re.compile(rb"`{3,}\w*[ \t]*(\r\n?|\n)")
_CLOSING_FENCE_REGEX = re.compile(rb"(?<![^\r\n])`{3,}\s*\Z")
_MAX_CLOSING_FENCE_BYTES = 100

log = logging.getLogger(__name__)


def read_chunk(stream: io.BufferedReader, size: int) -> bytes:
    """Return `size` bytes of `stream`, plus up to `size` more to complete the last line."""
    chunk = stream.read(size)
    return chunk + stream.readline(size) if len(chunk) == size else chunk


class ChunkedStream:
    """A UTF-8 buffer over `first_bytes` and then `stream`; `encoding` is detected if None.

    A reader parses the complete rows at the start of `chunk`, then calls `advance`.
    """

    def __init__(
        self, first_bytes: bytes, stream: io.BufferedReader, name: str, encoding: str | None
    ) -> None:
        self.name, self.chunk, self.is_last = name, b"", False
        self.line_number = 1
        """The line on which `chunk` starts."""
        self.is_plain_utf8 = True
        """False after a BOM or another encoding, which indicate a spreadsheet export."""
        self._stream, self._encoding = stream, encoding
        self._decoder: Decoder | None = None
        self._file_size = os.fstat(stream.fileno()).st_size if stream.seekable() else 0
        self._consumed_bytes = self._decoded_bytes = 0
        self._append_bytes(first_bytes)
        np.empty(_ALLOCATOR_WARMUP_BYTES, np.uint8)
        self.chunk = self.chunk.removeprefix(codecs.BOM_UTF8)
        if fence := _OPENING_FENCE_REGEX.match(self.chunk):
            self.chunk, self.line_number = self.chunk[fence.end() :], 2

    @property
    def is_first(self) -> bool:
        """Whether `chunk` starts at the start of the content."""
        return not self._consumed_bytes

    @property
    def is_full(self) -> bool:
        """Whether `chunk` exceeds `MAX_ROW_BYTES`."""
        return len(self.chunk) > MAX_ROW_BYTES

    def split_complete_lines(self) -> list[bytes]:
        """Return the lines of `chunk` with their terminators, except one that may continue."""
        lines = self.chunk.splitlines(keepends=True)
        if not self.is_last and lines and not lines[-1].endswith(b"\n"):
            lines.pop()
        return lines

    def advance(self, byte_count: int) -> None:
        """Discard `byte_count` bytes and read more. `chunk` doubles until a long row fits."""
        self.line_number += int(np.count_nonzero(compute_line_end_mask(self.chunk, byte_count)))
        self.chunk = self.chunk[byte_count:]
        self._consumed_bytes += byte_count
        if self.is_full:
            raise DataError(
                f"{self.name} line {self.line_number} starts a row of over "
                f"{MAX_ROW_BYTES // 10**6} MB, the limit. Check it for an unclosed double quote."
            )
        self._append_bytes(read_chunk(self._stream, max(CHUNK_BYTES, len(self.chunk))))

    def read_to_end(self) -> None:
        """Append the remainder of the file to `chunk`."""
        if not self.is_last:
            self._append_bytes(self._stream.read())

    def estimate_row_count(self, row_count: int, offset: int) -> int | None:
        """Extrapolate the file's row count from `row_count` rows up to `offset` in `chunk`.

        Returns None if the file size is unknown.
        """
        if self.is_last:
            return row_count
        if not self._file_size:
            return None
        decoded_row_count = row_count * self._decoded_bytes / (self._consumed_bytes + offset)
        return round(decoded_row_count * self._file_size / self._stream.tell())

    def _append_bytes(self, content: bytes) -> None:
        self.is_last = not self._stream.peek(1)
        # NUL and ESC can indicate UTF-16 and ISO 2022, whose bytes may all be ASCII.
        needs_decoding = self._decoder or self._encoding or not content.isascii()
        if needs_decoding or b"\0" in content or b"\x1b" in content:
            content = self._transcode_to_utf8(content)
        self.chunk += content
        self._decoded_bytes += len(content)
        tail_offset = max(0, len(self.chunk) - _MAX_CLOSING_FENCE_BYTES)
        if self.is_last and (fence := _CLOSING_FENCE_REGEX.search(self.chunk, tail_offset)):
            self.chunk = self.chunk[: fence.start()]

    def _transcode_to_utf8(self, content: bytes) -> bytes:
        """The first `content` that is not plain ASCII determines the file's encoding."""
        decoder = self._decoder or Decoder(content, self.name, self._encoding)
        line_number = self.line_number + int(np.count_nonzero(compute_line_end_mask(self.chunk)))
        utf8_content = decoder.decode(content, self.is_last, line_number).encode(errors="replace")
        if not self._decoder and not (utf8_content == content and content.isascii()):
            self._decoder, codec_name = decoder, codecs.lookup(decoder.encoding).name
            self.is_plain_utf8 = codec_name == "utf-8"
            if not (self._encoding or codec_name.startswith("utf")):
                message = "%s: read as %s. If characters look wrong, specify --encoding."
                log.info(message, self.name, decoder.encoding)
        return utf8_content


def compute_line_end_mask(chunk: bytes, size: int = -1) -> np.ndarray:
    """Return whether each of the first `size` bytes of `chunk` (-1 for all) ends a line."""
    byte_values = np.frombuffer(chunk, np.uint8, size)
    is_line_end = byte_values == ord("\n")
    if b"\r" in chunk:
        return_offsets = np.flatnonzero(byte_values == ord("\r"))
        is_line_end[return_offsets] = ~is_line_end.take(return_offsets + 1, mode="clip")
    return is_line_end
