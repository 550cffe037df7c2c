"""`InputSource`: the argument of every format's detection predicate and read function."""

import io
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from classmark.core.errors import DataError
from classmark.io.formats import chunked_stream
from classmark.io.formats.gzip_stream import GzipStream
from classmark.io.manuscripts.format_detection import OLE_SIGNATURE, ZIP_SIGNATURE
from classmark.io.tables.read_options import SourceOptions

_GZIP_SUFFIXES = (".csv.gz", ".tsv.gz", ".json.gz", ".jsonl.gz")


@dataclass
class InputSource:
    """A file, a directory or standard input, which is opened and decoded on first use.

    A predicate may use any attribute, but must not advance `stream` or `chunks`.
    """

    path: Path
    is_stdin: bool
    options: SourceOptions
    requested_names: Sequence[str]
    """The column names that the caller expects; they identify the header row and the sheet."""
    text_is_document: bool
    """Whether a `.txt` file without a header or labels is one document."""
    exit_stack: ExitStack
    """Closes `stream`."""

    @property
    def name(self) -> str:
        """The name to use in messages and as `Table.source`."""
        return "standard input" if self.is_stdin else str(self.path)

    @property
    def suffix(self) -> str:
        """The lowercase file extension, with its dot; if `is_gzipped`, the one before `.gz`."""
        return (self.path.with_suffix("") if self.is_gzipped else self.path).suffix.lower()

    @property
    def is_gzipped(self) -> bool:
        """Whether the name is that of a compressed text table, which `stream` decompresses."""
        return self.path.name.lower().endswith(_GZIP_SUFFIXES)

    @cached_property
    def stream(self) -> io.BufferedReader:
        """The open file. Read `first_bytes` before the remainder."""
        file = sys.stdin.fileno() if self.is_stdin else self.path
        stream = self.exit_stack.enter_context(open(file, "rb", closefd=not self.is_stdin))  # noqa: SIM115
        return io.BufferedReader(GzipStream(stream, self.name)) if self.is_gzipped else stream

    @cached_property
    def first_bytes(self) -> bytes:
        """The first chunk, undecoded; all of a ZIP or OLE container, which needs random access."""
        content = chunked_stream.read_chunk(self.stream, chunked_stream.FIRST_CHUNK_BYTES)
        return (
            content + self.stream.read()
            if content.startswith((ZIP_SIGNATURE, OLE_SIGNATURE))
            else content
        )

    @cached_property
    def chunks(self) -> chunked_stream.ChunkedStream:
        """The content from its start, as UTF-8 chunks. Raises `DataError` if it is not text."""
        encoding = self.options.encoding
        return chunked_stream.ChunkedStream(self.first_bytes, self.stream, self.name, encoding)

    @cached_property
    def head(self) -> str:
        """The first chunk, decoded and without a BOM; "" if the input is not readable text."""
        try:
            return self.chunks.chunk.decode()
        except (DataError, OSError):  # a reader that needs text gets this error from `chunks`
            return ""
