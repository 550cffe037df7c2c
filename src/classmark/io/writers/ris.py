"""RIS output for reference managers: each row is a record, with its labels as keywords."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from classmark.io.formats.bibliographic.records import Record, RisTable
from classmark.io.tables.column_names import FILLED_COLUMN, normalize_column_name
from classmark.io.tables.label_cells import decode_cells, extract_labels
from classmark.io.tables.table import Table, format_cell
from classmark.io.writers.ris_fields import convert_row, map_columns

_STATUS_KEYWORD_PREFIX = "classmark:"
_OTHER_LABEL_TAG = "XL"  # not a standard tag, so it replaces no field of the input
_NOTE_PREFIX = "classmark: "
_NOTE_PATTERN = re.compile(rf"(?:<p>)?{_NOTE_PREFIX}(\{{.*\}})(?:</p>)?")  # Zotero adds the tags
_WHITESPACE_PATTERN = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def write_ris(tables: Iterable[Table], stream: BinaryIO) -> None:
    """Write each row of `tables` to `stream` as one RIS record, in UTF-8 with CRLF."""
    for table in tables:
        stream.write("".join(map(_format_record, _build_records(table))).encode(errors="replace"))


def _build_records(table: Table) -> Iterator[Record]:
    names = table.frame.columns
    result_names = table.written_columns or names[table.first_result_index :]
    originals = table.records if isinstance(table, RisTable) else {}
    prefix = (table.status_column or "").removesuffix("status")
    column_tags = map_columns([name for name in names if name not in result_names])
    rows = table.frame.iter_rows(named=True)
    label_name = _find_label_column(table, f"{prefix}predicted")
    for row_number, row in zip(table.source_row_numbers, rows, strict=True):
        record = originals.get(row_number) or convert_row(row, column_tags)
        if table.status_column:
            results = {x.removeprefix(prefix): row[x] for x in result_names if x != label_name}
            label = format_cell(row[label_name]) if label_name else None
            if label_name:
                record = _replace_field(record, _select_label_tag(table, label_name), label or "")
            keywords = _list_keywords(results, label, table.label_separator)
            record = _add_results(_remove_results(record), results, keywords)
        yield record


def _find_label_column(table: Table, predicted_name: str) -> str | None:
    """Return the column of a person's labels that was written before `predicted_name`, if any."""
    name = next(iter(table.written_columns), predicted_name)
    # A filled column has predictions, which a reader would take for a person's labels.
    return None if name == predicted_name or FILLED_COLUMN in table.frame.columns else name


def _select_label_tag(table: Table, name: str) -> str:
    """Return the tag for the label column `name`, which replaces no other column of `table`."""
    if normalize_column_name(name) == "label":
        return "LB"
    return name if isinstance(table, RisTable) and len(name) == 2 else _OTHER_LABEL_TAG


def _replace_field(record: Record, tag: str, value: str) -> Record:
    """Return `record` with `value` as its `tag` field, or without one if `value` is empty."""
    if "; ".join(field[1] for field in record if field[0] == tag) == value:
        return record
    return [field for field in record if field[0] != tag] + ([(tag, value)] if value else [])


def _list_keywords(
    results: Mapping[str, Any], label: str | None, separator: str | None
) -> list[str]:
    """Return the keywords for a person's `label`, or else for the prediction in `results`.

    `label` is None if the file has no person's labels; otherwise predictions get a prefix.
    """
    cell = label or format_cell(results["predicted"])
    keywords = [cell]
    if separator:
        keywords = extract_labels(decode_cells([cell]).get(cell, cell.split(separator))) or []
    if label == "":
        keywords = [f"{_STATUS_KEYWORD_PREFIX}predicted:{word}" for word in keywords if word]
    status = "labelled" if label else results["status"]
    return keywords if status == "ok" else [*keywords, _STATUS_KEYWORD_PREFIX + status]


def _add_results(record: Record, results: Mapping[str, Any], keywords: list[str]) -> Record:
    """Return `record` with those of `keywords` that it lacks, and a note with `results`."""
    existing_keywords = {_normalize_value(value) for tag, value in record if tag == "KW"}
    keywords = [word for word in map(_normalize_value, keywords) if word not in existing_keywords]
    note = {name: value for name, value in results.items() if value is not None}
    note["added_keywords"] = keywords = list(filter(None, keywords))
    note_text = _NOTE_PREFIX + json.dumps(note, ensure_ascii=False, default=format_cell)
    return [*record, *(("KW", keyword) for keyword in keywords), ("N1", note_text)]


def _remove_results(record: Record) -> Record:
    """Return `record` without the note of an earlier run and the keywords that the note lists."""
    stale_fields: set[tuple[str, str]] = set()
    for tag, value in record:
        if tag == "N1" and (match := _NOTE_PATTERN.fullmatch(value)):
            with suppress(ValueError, KeyError, TypeError, RecursionError):  # an edited note stays
                keywords = json.loads(match[1])["added_keywords"]
                stale_fields |= {(tag, value), *(("KW", keyword) for keyword in keywords)}
    return [field for field in record if field not in stale_fields]


def _format_record(record: Sequence[tuple[str, str]]) -> str:
    record_type = next((value for tag, value in record if tag == "TY"), "GEN")
    fields = [("TY", record_type), *(field for field in record if field[0] != "TY"), ("ER", "")]
    return "".join(f"{tag}  - {_normalize_value(value)}\r\n" for tag, value in fields) + "\r\n"


def _normalize_value(value: str) -> str:
    """Return `value` on one line, so that no part of it can be parsed as a tag."""
    return _WHITESPACE_PATTERN.sub(" ", value).strip()
