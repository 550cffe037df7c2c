"""JSON and JSON Lines."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from classmark.core.errors import DataError
from classmark.io.formats import annif_corpus, label_studio
from classmark.io.formats.chunked_stream import ChunkedStream
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.json_layouts import JSON_LINES_SUFFIXES, extract_records
from classmark.io.formats.nested_columns import derive_nested_columns
from classmark.io.tables.column_names import normalize_column_name
from classmark.io.tables.schema_unification import build_exact_frame
from classmark.io.tables.table import Table

MAX_KEYS = 1000
_NON_SPACE_REGEX = re.compile(r"\S")
_SURROGATE_REGEX = re.compile("[\ud800-\udfff]")
_LONE_SURROGATE_ESCAPE_REGEX = re.compile(
    r"(?i)\\ud(?:[89ab]..(?!\\ud[c-f])|[c-f](?<![^\\]\\ud[89ab]..\\ud.))"
)


def is_json(source: InputSource) -> bool:
    """Return whether `source` has a JSON suffix, or has no suffix and starts with an object."""
    if source.suffix:
        return source.suffix in (".json", *JSON_LINES_SUFFIXES)
    return source.head.startswith(('{"', "[{"))


def read_json(source: InputSource) -> Iterator[Table]:
    """Yield the records of `source` in batches.

    They are consecutive values, or inside one value. Nested values also get derived columns.
    """
    chunks = source.chunks
    records, byte_count = _parse_chunk(chunks)
    if len(records) <= 1 and not chunks.is_last:
        chunks.read_to_end()
        records, byte_count = _parse_chunk(chunks)
    if not (records := extract_records(records[0], source) if len(records) == 1 else records):
        raise DataError(f"{source.name} is empty.")
    are_strings, row_count = all(isinstance(record, str) for record in records), 0
    names: list[str] = []
    derived_names: list[str] = []
    while True:
        row_numbers = range(row_count + 1, (row_count := row_count + len(records)) + 1)
        for row_number, record in enumerate(records, row_numbers.start):
            if not isinstance(record, str if are_strings else dict):
                expected = "a string" if are_strings else 'an object such as {"text": "..."}'
                raise DataError(f"{source.name} row {row_number} is not {expected}.")
        columns = {"text": records} if are_strings else _build_columns(records, names, source.name)
        derived = {} if are_strings else _derive_columns(records, columns, source)
        names, derived_names = list(columns), sorted({*derived_names, *derived} - {*columns})
        columns |= {name: derived.get(name, [None] * len(records)) for name in derived_names}
        yield Table(
            build_exact_frame(columns),
            source.name,
            row_numbers,
            text_column="text" if are_strings else None,
            expected_row_count=chunks.estimate_row_count(row_count, byte_count),
            schema_may_change=not chunks.is_last,
            derived_columns=derived_names,
        )
        if chunks.is_last:
            return
        chunks.advance(byte_count)
        records, byte_count = _parse_chunk(chunks)


def _build_columns(
    records: Sequence[dict[str, Any]], previous_keys: Sequence[str], source_name: str
) -> dict[str, list[Any]]:
    """Transpose `records`. Keys such as "Label" and "label" merge unless a record has both."""
    columns: dict[str, list[Any]] = {}
    first_variants: dict[str, str] = {}
    keys = dict.fromkeys(chain(previous_keys, chain.from_iterable(records)))
    if len(keys) > MAX_KEYS:
        raise DataError(f"{source_name} has rows with over {MAX_KEYS:,} different keys, the limit.")
    for key in keys:
        cells = [record.get(key) for record in records]
        variant = first_variants.setdefault(normalize_column_name(key), key)
        is_separate = variant == key or key in previous_keys
        if is_separate or any(key in record and variant in record for record in records):
            columns[key] = cells
        else:
            pairs = zip(columns[variant], cells, strict=True)
            columns[variant] = [new if old is None else old for old, new in pairs]
    return columns


def _derive_columns(
    records: Sequence[dict[str, Any]], columns: dict[str, list[Any]], source: InputSource
) -> dict[str, list[Any]]:
    if "subjects" in columns and any(map(annif_corpus.is_json_document, records)):
        cells = annif_corpus.build_json_labels(records, source.name)
        return derive_nested_columns(columns, source.requested_names) | {"label": cells}
    if "data" not in columns or not any(map(label_studio.is_task, records)):
        return derive_nested_columns(columns, source.requested_names)
    # Cancelled annotations, drafts and predictions must not be reachable as labels.
    inputs = {name: cells for name, cells in columns.items() if name in ("data", "meta")}
    labels = label_studio.build_label_columns(records, source.name)
    return derive_nested_columns(inputs, source.requested_names) | labels


def _parse_chunk(chunks: ChunkedStream) -> tuple[list[Any], int]:
    """Return the complete values at the start of the current chunk, and their size in bytes."""
    text = chunks.chunk.decode()
    try:
        values, end = _parse_json_lines(text) or _parse_consecutive_values(text, chunks.is_last)
    except json.JSONDecodeError as error:
        line_number = chunks.line_number + error.lineno - 1
        cause = re.sub("( starting)? at$", "", error.msg)
        raise DataError(f"{chunks.name} line {line_number} is not valid JSON: {cause}.") from None
    except (RecursionError, ValueError):
        raise DataError(f"{chunks.name} has a value too deep or too long to parse.") from None
    if "\\u" in text and _LONE_SURROGATE_ESCAPE_REGEX.search(text):  # not encodable as UTF-8
        values = json.loads(_SURROGATE_REGEX.sub("\ufffd", json.dumps(values, ensure_ascii=False)))
    return values, len(chunks.chunk) - len(text[end:].encode())


def _parse_json_lines(text: str) -> tuple[list[Any], int] | None:
    """Fast path: parse `text` in one call, or return None unless it has one value per line."""
    if text.endswith("\n"):
        with contextlib.suppress(json.JSONDecodeError):
            values = json.loads("[" + text[:-1].replace("\n", "\n,") + "]")
            if len(values) == text.count("\n"):
                return values, len(text)
    return None


def _parse_consecutive_values(text: str, is_last_chunk: bool) -> tuple[list[Any], int]:
    """Return the complete values in `text`, and the offset of the unparsed remainder."""
    decoder = json.JSONDecoder(strict=False)
    values: list[Any] = []
    offset = 0
    while match := _NON_SPACE_REGEX.search(text, offset):
        try:
            value, offset = decoder.raw_decode(text, match.start())
        except json.JSONDecodeError as error:
            is_truncated = error.msg.startswith("Unterminated") or "\n" not in text[error.pos :]
            if is_last_chunk or not is_truncated:
                raise
            return values, match.start()
        values.append(value)
    return values, len(text)
