"""A directory or ZIP archive of documents: one row per file, labelled by its top subdirectory."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from classmark.core.errors import DataError
from classmark.io.formats.input_source import InputSource
from classmark.io.manuscripts import archive
from classmark.io.manuscripts.file_discovery import format_path, list_files
from classmark.io.tables.table import Table, build_frame

FILES_PER_BATCH = 2000


def read_directory(source: InputSource) -> Iterator[Table]:
    """Yield the files under `source` in batches, with a `label` column if any has a label."""
    root = source.path
    return _build_tables(source, root, lambda: _list_documents(root, source.options.excluded_path))


def is_archive(source: InputSource) -> bool:
    """Return whether `source` is a ZIP file other than an office document or workbook."""
    return not source.is_stdin and archive.is_archive(source.path)


def read_archive(source: InputSource) -> Iterator[Table]:
    """Yield the members of `source` like a directory's files, from their common ancestor down."""
    names = archive.list_members(source.path)  # sorted, so the first and last differ most
    root = source.path / os.path.commonpath([Path(names[0]).parent, Path(names[-1]).parent])
    return _build_tables(source, root, lambda: map(source.path.joinpath, names))


def _build_tables(
    source: InputSource, root: Path, list_documents: Callable[[], Iterator[Path]]
) -> Iterator[Table]:
    depth = len(root.parts)

    def get_label(path: Path) -> str | None:
        return format_path(Path(path.parts[depth])) if len(path.parts) > depth + 1 else None

    file_count, is_nested, label_names = 0, False, set[str]()
    for path in list_documents():
        file_count, is_nested = file_count + 1, is_nested or len(path.parts) > depth + 2
        if label := get_label(path):
            label_names.add(label.lower())
    if {"train", "test"} <= label_names and is_nested:
        raise DataError(f"{root} contains train and test splits, not classes. Pass one of them.")
    if not file_count:
        raise DataError(f"{root} contains no files except the output file.")
    pending_files = list_documents()
    while files := list(islice(pending_files, FILES_PER_BATCH)):
        paths, labels = list(map(format_path, files)), list(map(get_label, files))
        frame = build_frame(["file", "label"], [paths, labels])
        frame = frame if label_names else frame.drop("label")
        yield Table(frame, source.name, files=files, expected_row_count=file_count)


def _list_documents(root: Path, excluded: Path | None) -> Iterator[Path]:
    files = list_files(root)
    if excluded and excluded.exists():
        return (file for file in files if file.name != excluded.name or not file.samefile(excluded))
    return files
