"""Annif's corpus formats. Each gives a `label` column with the URIs of a document's subjects."""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.core.text.decoding import decode_text
from classmark.core.text.sanitization import sanitize_text
from classmark.io.formats import text_lines
from classmark.io.formats.directory import FILES_PER_BATCH
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.nested_columns import derive_nested_columns
from classmark.io.manuscripts.file_discovery import format_path, is_ignored_name
from classmark.io.tables.column_names import LABEL_NAME_GROUPS, filter_names, normalize_column_name
from classmark.io.tables.schema_unification import build_exact_frame
from classmark.io.tables.table import Table, build_frame

_SAMPLE_LINE_COUNT = 100
_TSV_LINE_PATTERN = re.compile(r"[^\t]*\t\s*+((?:<\w+:[^\s<>]+>\s*+)*+)")
_URI_PATTERN = re.compile(r"[^\s<>]+")
_SUBJECT_SUFFIXES = (".tsv", ".key")  # in descending priority
_DOCUMENT_KEYS = ("document_id", "text", "metadata", "subjects")

Subject = tuple[str | None, str | None]
"""A URI and a name; either may be missing."""

log = logging.getLogger(__name__)


def is_tsv(source: InputSource) -> bool:
    """Return whether the first lines of `source` are each a text, a tab and any `<URI>`s."""
    lines = filter(str.strip, source.head.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT])
    matches = list(map(_TSV_LINE_PATTERN.fullmatch, lines))
    return all(matches) and any(match and match[1] for match in matches)


def read_tsv(source: InputSource) -> Iterator[Table]:
    """Yield the lines of `source` in batches. Unlike in other TSV files, no cell spans lines."""

    def split_lines(lines: pl.Series) -> pl.DataFrame:
        cells = [line.partition("\t") for line in lines]
        texts = [text_lines.unquote_text(text) for text, _, _ in cells]
        return build_frame(["text", "label"], [texts, [uris for _, _, uris in cells]])

    return text_lines.read_line_batches(source, split_lines)


def derive_csv_labels(table: Table) -> Table:
    """Return `table` with a `label` column from its `subject_uris`, if it has only the latter."""
    names = filter_names(table.frame.columns, [normalize_column_name("subject_uris")])
    if not names or filter_names(table.frame.columns, LABEL_NAME_GROUPS[0]):
        return table
    labels = [_encode_labels(_URI_PATTERN.findall(cell or "")) for cell in table.frame[names[0]]]
    frame = table.frame.with_columns(pl.Series("label", labels, pl.String))
    return replace(table, frame=frame, derived_columns=["label"])


def is_json_document(record: Any) -> bool:
    """Return whether `record` has only the keys of a JSON document, and subjects as objects."""
    return (
        isinstance(record, dict)
        and record.keys() <= {*_DOCUMENT_KEYS}
        and bool(_list_json_subjects(record))
    )


def build_json_labels(records: Sequence[dict[str, Any]], source_name: str) -> list[str | None]:
    """Return the label cell of each JSON document in `records`, from the input `source_name`."""
    return _build_labels(list(map(_list_json_subjects, records)), source_name)


def is_text_directory(source: InputSource) -> bool:
    """Return whether most entries of `source` are `.txt` files or their subject files."""
    names = _list_names(source)
    labelled_count = sum(bool(_find_subject_file(name, names)) for name in names)
    return 4 * labelled_count > len(names)


def read_text_directory(source: InputSource) -> Iterator[Table]:
    """Yield a row per `.txt` file of `source`; one without a subject file is unlabelled."""
    names = _list_names(source)
    if json_name := next((name for name in names if name.endswith(".json")), None):
        log.warning("%s: only .txt files are read, not %s.", source.name, sanitize_text(json_name))
    text_names = sorted(name for name in names if name.endswith(".txt"))
    subject_names = (_find_subject_file(name, names) for name in text_names)
    subjects = [_read_subject_file(source, name) if name else [] for name in subject_names]
    files = [source.path / name for name in text_names]
    columns = list(map(format_path, files)), _build_labels(subjects, source.name)
    table = Table(
        build_frame(["file", "label"], columns),
        source.name,
        files=files,
        derived_columns=["label"],
        expected_row_count=len(files),
    )
    return (
        table.take(slice(x, x + FILES_PER_BATCH)) for x in range(0, len(files), FILES_PER_BATCH)
    )


def is_json_directory(source: InputSource) -> bool:
    """Return whether most entries of `source` are `.json` files."""
    names = _list_names(source)
    return 2 * sum(name.endswith(".json") for name in names) > len(names)


def read_json_directory(source: InputSource) -> Iterator[Table]:
    """Yield a row per `.json` file of `source`, each of which has one document."""
    names = sorted(name for name in _list_names(source) if name.endswith(".json"))
    paths, row_count = map(source.path.joinpath, names), 0
    while files := list(islice(paths, FILES_PER_BATCH)):
        records = list(map(_read_json_file, files))
        columns: dict[str, list[Any]] = {"file": list(map(format_path, files))}
        columns |= {key: [record.get(key) for record in records] for key in _DOCUMENT_KEYS}
        derived = derive_nested_columns(columns, source.requested_names)
        derived["label"] = build_json_labels(records, source.name)
        yield Table(
            build_exact_frame(columns | derived),
            source.name,
            range(row_count + 1, (row_count := row_count + len(files)) + 1),
            derived_columns=list(derived),
            expected_row_count=len(names),
            schema_may_change=row_count < len(names),
        )


def _list_names(source: InputSource) -> set[str]:
    """Return the names in the directory `source`, except the output file; none for a file."""
    if source.is_stdin or not source.path.is_dir():
        return set()
    names = {name for name in os.listdir(source.path) if not is_ignored_name(name)}  # noqa: PTH208
    excluded = source.options.excluded_path
    if excluded and excluded.parent.resolve() == source.path.resolve():
        names.discard(excluded.name)
    return names


def _find_subject_file(name: str, names: set[str]) -> str | None:
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 - ten times as fast as Path
    suffixes = _SUBJECT_SUFFIXES if suffix == ".txt" else ()
    return next((stem + x for x in suffixes if stem + x in names), None)


def _read_subject_file(source: InputSource, name: str) -> list[Subject]:
    """Each line is a `<URI>`, a name, or both with a tab between them."""
    path, subjects = source.path / name, list[Subject]()
    text = decode_text(path.read_bytes(), format_path(path), source.options.encoding or "utf-8")
    for line in text.splitlines():
        if cells := list(filter(None, map(str.strip, line.split("\t")))):
            uri = cells.pop(0)[1:-1] if re.fullmatch("<.+>", cells[0]) else None
            subjects.append((uri, cells[0] if cells else None))
    return subjects


def _read_json_file(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes().strip() or "{}")
        json.dumps(record, ensure_ascii=False).encode()  # rejects lone surrogates
    except (RecursionError, ValueError) as error:
        raise DataError(f"{format_path(path)} is not valid JSON: {error}.") from None
    if not isinstance(record, dict) or (record and record.keys().isdisjoint(("text", "metadata"))):
        raise DataError(
            f'{format_path(path)} is not one document, such as {{"text": "..."}}. '
            "To read files with many rows, pass each file instead of the directory."
        )
    return record


def _list_json_subjects(record: dict[str, Any]) -> list[Subject]:
    items = record["subjects"] if isinstance(record.get("subjects"), list) else []
    pairs = ((item.get("uri"), item.get("label")) for item in items if isinstance(item, dict))
    return [(uri and str(uri), name and str(name)) for uri, name in pairs if uri or name]


def _build_labels(rows: Sequence[Sequence[Subject]], source_name: str) -> list[str | None]:
    """A subject without a URI gets the one that its name has in another row, or else its name."""
    uris = {name: uri for row in rows for uri, name in row if uri}
    unresolved = {name for row in rows for uri, name in row if not uri and name not in uris}
    if uris and unresolved:
        message = "%s: no URI for %s, such as %r, so the name is the label."
        count = format_count(len(unresolved), "subject")
        log.warning(message, source_name, count, min(map(str, unresolved)))
    return [_encode_labels(uri or uris.get(name, name) for uri, name in row) for row in rows]


def _encode_labels(labels: Iterable[str | None]) -> str | None:
    """Return a JSON list; unlike a native one, it is multi-label only if a row has several."""
    distinct_labels = list(dict.fromkeys(labels))
    return json.dumps(distinct_labels, ensure_ascii=False) if distinct_labels else None
