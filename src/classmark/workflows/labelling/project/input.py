"""The distinct texts of a project's input, identified by content rather than by position."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from classmark.core.data.schema import Schema
from classmark.core.errors import DataError, UsageError
from classmark.io.formats.registry import read_batches
from classmark.io.loaders.document_columns import find_path_column, list_document_paths
from classmark.io.loaders.labelled_files import LabelledInput, read_labelled_files
from classmark.io.tables.column_names import LABEL_NAME_GROUPS, OUTPUT_PREFIX, filter_names
from classmark.io.tables.column_selection import join_text_columns
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import format_column
from classmark.workflows.labelling.project.state import RowLabels


def compute_text_key(text: str) -> str:
    """Return a hash of `text` that ignores spacing, which saving in a spreadsheet may change."""
    content = " ".join(text.split()).encode(errors="replace")
    return hashlib.blake2b(content, digest_size=12).hexdigest()


@dataclass(frozen=True)
class ProjectInput:
    """The input files, with what the export needs to read them again."""

    paths: Sequence[Path]
    options: ReadOptions
    schema: Schema
    """Its label column is the one that the export writes."""
    row_count: int
    labels: Mapping[str, RowLabels]
    """The input's own labels, by text key."""
    has_label_column: bool
    """Whether `labels` are the cells of the schema's label column."""
    is_multi_label: bool
    document_keys: Mapping[Path, str]
    """The text key of each document file, by absolute path."""


def read_project_input(
    paths: Sequence[Path], options: ReadOptions, classes: Sequence[str]
) -> tuple[ProjectInput, pl.DataFrame]:
    """Read `paths` with `options`, and match their labels to `classes`.

    Returns:
        The input, and a frame with the `key`, `text` and 1-based `number` of the first row of each
        distinct text that is not blank.
    """
    options = _resolve_plain_text(paths, options)
    data = read_labelled_files(paths, options, classes=classes, labels_are_optional=True)
    texts = join_text_columns(data.texts)
    keys = list(map(compute_text_key, texts))
    blank_key = compute_text_key("")
    rows = pl.DataFrame({"key": keys, "text": texts}).with_row_index("number", 1)
    rows = rows.filter(pl.col("key") != blank_key).unique("key", keep="first")
    if rows.is_empty():
        raise DataError(f"{data.tables[0].source} has no text to label.")
    labels: dict[str, RowLabels] = {}
    for key, label in zip(keys, data.labels, strict=True):
        if label is not None and key != blank_key and not data.labels_are_predictions:
            labels.setdefault(key, tuple(label) if isinstance(label, list) else (label,))
    has_lists = any(isinstance(label, list) for label in data.labels)
    label_column = _find_writable_label_column(data)
    schema = replace(
        data.schema, label_column=label_column or _name_label_column(data), other_label_columns=()
    )
    project_input = ProjectInput(
        paths,
        options,
        schema,
        len(keys),
        labels,
        has_label_column=label_column is not None,
        is_multi_label=has_lists or bool(options.columns.label_separator),
        document_keys=_map_document_keys(data, options, keys),
    )
    return project_input, rows


def _resolve_plain_text(paths: Sequence[Path], options: ReadOptions) -> ReadOptions:
    """Return `options` with `lines` set for one `.txt` file that is not a table.

    Training would read that file as a table, and the export's prediction as one document.
    """
    for path in (path for path in paths if path.suffix.lower() == ".txt" and path.is_file()):
        with closing(read_batches(path, options, text_is_document=True)) as tables:  # type: ignore[type-var]
            if not next(tables).files:
                continue
        if len(paths) > 1:
            raise UsageError(
                f"{path} is plain text. Add --lines for one text per line, "
                "or name the directory of the files for one text per file."
            )
        return replace(options, source=replace(options.source, lines=True))
    return options


def _find_writable_label_column(data: LabelledInput) -> str | None:
    """Return the label column, if it is a single real column with a person's labels."""
    names = data.schema.label_columns
    if len(names) != 1 or data.labels_are_predictions:
        return None
    is_real = all(names[0] in x.frame and names[0] not in x.derived_columns for x in data.tables)
    return names[0] if is_real else None


def _name_label_column(data: LabelledInput) -> str:
    """Return the name for a new label column: `label`, unless other values have that name."""
    is_taken = any(
        (format_column(table.frame[name]) != "").any()
        for table in data.tables
        for name in filter_names(table.frame.columns, LABEL_NAME_GROUPS[0])
    )
    return f"{OUTPUT_PREFIX}label" if is_taken else "label"


def _map_document_keys(
    data: LabelledInput, options: ReadOptions, keys: Sequence[str]
) -> dict[Path, str]:
    paths: list[Path | None] = []
    for table in data.tables:
        files = list_document_paths(table, find_path_column(table, options.columns))
        paths += files or [None] * len(table.frame)
    return {path.absolute(): key for path, key in zip(paths, keys, strict=True) if path}
