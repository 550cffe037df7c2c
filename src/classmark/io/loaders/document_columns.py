"""Detect columns of document paths, and read the texts of those documents."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, Self

import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_count, format_names
from classmark.io.manuscripts.file_discovery import format_path
from classmark.io.manuscripts.format_detection import DOCUMENT_SUFFIXES
from classmark.io.manuscripts.manuscript import Manuscript, ReadScope, read_manuscripts
from classmark.io.tables.column_names import BODY_NAMES, normalize_column_name
from classmark.io.tables.column_selection import find_column, require_column
from classmark.io.tables.read_options import ColumnOptions, ExecutionOptions, SourceOptions
from classmark.io.tables.table import Table, format_column

_SAMPLE_ROW_COUNT = 200
_MAX_LOGGED_ERRORS = 20

log = logging.getLogger(__name__)


class DocumentTexts(NamedTuple):
    """Per row: the model's input text, the document's title, and its read error or null."""

    texts: pl.Series
    titles: pl.Series
    errors: pl.Series


class FailureLog:
    """A context manager that logs the first unreadable files, and on exit their total count."""

    def __init__(self) -> None:
        self._failure_count = 0

    def record_failure(self, file: Path | None, error: str | None) -> None:
        """Count and log a failure if both `file` and `error` are set."""
        if file and error:
            self._failure_count += 1
            if self._failure_count <= _MAX_LOGGED_ERRORS:
                log.warning("%s: %s", format_path(file), error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._failure_count > _MAX_LOGGED_ERRORS:
            log.warning("%s in all could not be read.", format_count(self._failure_count, "file"))


def read_document_texts(
    files: Sequence[Path | None], source: SourceOptions, execution: ExecutionOptions
) -> DocumentTexts:
    """Return one row per item of `files`, parsing each distinct file once and logging failures.

    `source` gives the encoding and the read scope; `execution` gives the threads or cluster.
    """
    paths = list(dict.fromkeys(filter(None, files)))
    scope = ReadScope.for_model(source.full_documents)
    results = read_manuscripts(paths, scope, source.encoding, execution.threads, execution.cluster)
    with FailureLog() as failures:
        for manuscript in results:
            failures.record_failure(manuscript.file, manuscript.error)
    manuscripts: dict[Path | None, Manuscript] = dict(zip(paths, results, strict=True))
    return extract_document_texts(list(map(manuscripts.get, files)), source.full_documents)


def extract_document_texts(
    manuscripts: Sequence[Manuscript | None], full_documents: bool
) -> DocumentTexts:
    """Return one row per item of `manuscripts`; None gives an empty text.

    Unless `full_documents`, a manuscript with an abstract gives its title, abstract and keywords.
    """
    rows = [
        (item.get_model_text(full_documents), item.title, item.error) if item else ("", None, None)
        for item in manuscripts
    ]
    schema = dict.fromkeys(("text", "title", "error"), pl.String)
    return DocumentTexts(*pl.DataFrame(rows, schema, orient="row").get_columns())


def find_path_column(table: Table, options: ColumnOptions) -> str | None:
    """Return the column of `table` with each row's document path, or None if it has the text.

    A column that is named in `options.text` must reference at least one existing file.
    """
    names = table.frame.columns
    if table.files or table.text_column or len(options.text) > 1:
        return None
    if options.text:
        name = require_column(table, options.text[0], "--text")
        return name if _contains_paths(table, name, must_exist=True) else None
    if options.trained_text:
        has_text = all(find_column(table, name) for name in options.trained_text)
    else:
        has_text = any(normalize_column_name(name) in BODY_NAMES for name in names)
    matches = [] if has_text else [name for name in names if _contains_paths(table, name)]
    if len(matches) > 1:
        columns = format_names(matches)
        raise DataError(f"{table.source}: {columns} all contain paths. Select one with --text.")
    return matches[0] if matches else None


def list_document_paths(table: Table, path_column: str | None) -> Sequence[Path | None] | None:
    """Return each row's path in `path_column` (None if blank), or without one `table.files`."""
    if not path_column:
        return table.files
    cells = format_column(table.frame[path_column]).str.strip_chars()
    return [_resolve_path(cell, table) if cell else None for cell in cells]


def _contains_paths(table: Table, name: str, must_exist: bool = False) -> bool:
    if table.frame[name].dtype != pl.String:
        return False
    cells = table.frame[name].str.strip_chars()
    sample = cells.filter(cells != "").head(_SAMPLE_ROW_COUNT).to_list()
    paths = list(filter(_is_document_path, sample))
    if 2 * len(paths) <= len(sample):
        return False
    if any(_is_file(_resolve_path(cell, table)) for cell in paths):
        return True
    example = _resolve_path(paths[0], table)
    message = f"{table.source}: None of the files in column {name!r} exists, such as {example}."
    if must_exist:
        raise DataError(message)
    log.warning("%s", message)
    return False


def _is_document_path(cell: str) -> bool:
    """Return whether `cell` has a document suffix and is not a URL or a sentence."""
    is_prose = "\n" in cell or cell.count(" ") >= 30 or len(cell) >= 1000
    return cell.lower().endswith(DOCUMENT_SUFFIXES) and "://" not in cell and not is_prose


def _resolve_path(cell: str, table: Table) -> Path:
    """Resolve `cell`, a POSIX or Windows path, against the table's or the working directory."""
    variants = Path(cell), Path(PureWindowsPath(cell).as_posix())
    candidates = [base / path for base in (Path(table.source).parent, Path()) for path in variants]
    return next(filter(_is_file, candidates), candidates[0])


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on a name that is too long
