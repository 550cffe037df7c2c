"""A document's header fields and text."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from classmark.core.errors import ClusterError, DataError
from classmark.core.runtime.executor import map_jobs
from classmark.core.runtime.progress import ProgressReporter
from classmark.io.manuscripts.archive import find_archive
from classmark.io.manuscripts.worker_pool import read_in_worker

FILES_PER_JOB = 8  # starting a worker process takes as long as parsing this many files


@dataclass(frozen=True)
class Manuscript:
    """The header fields of the document in `file`. A field that it lacks is None."""

    file: Path
    title: str | None = None
    authors: list[str] | None = None
    abstract: str | None = None
    keywords: list[str] | None = None
    error: str | None = None
    """Why the file could not be read."""
    _text: str | None = field(default=None, repr=False, compare=False)
    _error_code: int | None = field(default=None, repr=False, compare=False)
    """The `errno` value, if the operating system caused `error`."""

    @cached_property
    def text(self) -> str:
        """The full text. The remaining pages of a PDF are parsed on first access."""
        return self._text or _raise_on_error(_read_file(self.file, True, None))._text or ""

    @property
    def header_text(self) -> str:
        """The title, abstract and keywords, joined like the text columns of a table."""
        return "\n".join(filter(None, (self.title, self.abstract, ", ".join(self.keywords or ()))))

    def get_header_fields(self) -> dict[str, Any]:
        """Return the header fields and `error`, keyed by name."""
        names = ("title", "authors", "abstract", "keywords", "error")
        return {name: getattr(self, name) for name in names}

    def get_model_text(self, use_full_text: bool) -> str:
        """Return `text` if `use_full_text` or there is no abstract, and otherwise `header_text`.

        The result is empty if the file could not be read.
        """
        if self.error:
            return ""
        return self.text if use_full_text or not self.abstract else self.header_text


def extract(path: str | os.PathLike[str], *, encoding: str | None = None) -> Manuscript:
    """Read a document's title, authors, abstract and keywords.

    Args:
        path: The document. Its format is detected from its content.
        encoding: The encoding of a text-based format; detected if None.

    Returns:
        A `Manuscript`, in which missing fields are None.

    Raises:
        DataError: The file cannot be read.
    """
    return _raise_on_error(_read_file(Path(path), False, encoding, follow_inputs=True))


class ReadScope(Enum):
    """How much of a document is parsed eagerly."""

    HEADER = auto()
    HEADER_OR_TEXT = auto()  # the full text only if there is no abstract
    TEXT = auto()

    @classmethod
    def for_model(cls, use_full_text: bool) -> "ReadScope":
        """Return the scope that `Manuscript.get_model_text(use_full_text)` requires."""
        return cls.TEXT if use_full_text else cls.HEADER_OR_TEXT


def read_manuscript(
    path: Path, scope: ReadScope, encoding: str | None, follow_inputs: bool = False
) -> Manuscript:
    """Return the document at `path`, parsed up to `scope`, with `error` set on failure.

    `encoding` applies to text-based formats, and is detected if None. With `follow_inputs`,
    LaTeX may include files under the directory of `path`; never set it for an upload.
    """
    manuscript = _read_file(path, scope is ReadScope.TEXT, encoding, follow_inputs)
    lacks_text = not (manuscript.abstract or manuscript._text or manuscript.error)
    if scope is ReadScope.HEADER_OR_TEXT and lacks_text:
        return _read_file(path, True, encoding, follow_inputs)
    return manuscript


def read_manuscripts(
    paths: Sequence[Path],
    scope: ReadScope,
    encoding: str | None,
    threads: int | None,
    cluster: str | None = None,
) -> list[Manuscript]:
    """Return `read_manuscript(path, scope, encoding, follow_inputs=True)` for each of `paths`.

    Files are read in parallel on `threads` local threads, or on the Dask `cluster`.
    """
    jobs = (
        [path.absolute() for path in paths[start : start + FILES_PER_JOB]]
        for start in range(0, len(paths), FILES_PER_JOB)
    )
    manuscripts: list[Manuscript] = []
    with (
        ProgressReporter("files", len(paths)) as progress,
        map_jobs(partial(_read_batch, scope, encoding), jobs, threads, cluster) as results,
    ):
        for _, batch in results:
            for manuscript in batch:
                validate_worker_file_access(manuscript.file, manuscript._error_code)
                manuscripts.append(replace(manuscript, file=paths[len(manuscripts)]))
            progress.advance(len(batch))
    return manuscripts


def get_error_code(manuscript: Manuscript | None) -> int | None:
    """Return the `errno` value with which reading `manuscript` failed, or None."""
    return manuscript._error_code if manuscript else None


def validate_worker_file_access(path: Path | None, error_code: int | None) -> None:
    """Raise `ClusterError` if a worker's `error_code` is ENOENT but `path` exists on the client."""
    if path and error_code == errno.ENOENT and (find_archive(path) or path).exists():
        raise ClusterError(
            f"A worker cannot find {path.absolute()}, which exists on the client. "
            "Mount the input directory at the same path on every worker."
        )


def _read_batch(
    scope: ReadScope, encoding: str | None, paths: Sequence[Path], thread_count: int
) -> list[Manuscript]:
    return [read_manuscript(path, scope, encoding, follow_inputs=True) for path in paths]


def _read_file(
    path: Path, read_all_pages: bool, encoding: str | None, follow_inputs: bool = False
) -> Manuscript:
    fields = read_in_worker(path, read_all_pages, encoding, follow_inputs)
    text, error_code = fields.pop("text", None), fields.pop("error_code", None)
    return Manuscript(path, _text=text, _error_code=error_code, **fields)


def _raise_on_error(manuscript: Manuscript) -> Manuscript:
    if manuscript.error:
        raise DataError(f"{manuscript.file}: {manuscript.error}")
    return manuscript
