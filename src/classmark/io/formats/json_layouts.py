"""Find the records in a JSON file that has one top-level value."""

import logging
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any

from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.label_studio import is_task
from classmark.io.tables.column_names import TEXT_NAMES, normalize_column_name, score_header_row
from classmark.io.tables.header_detection import Header
from classmark.io.tables.table import deduplicate_names, format_cell

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")

log = logging.getLogger(__name__)


def extract_records(root: Any, source: InputSource) -> list[Any]:
    """Return the records in `root`, the only top-level value of `source`.

    The layouts are a list, one record, a list under a key, and each `orient` of pandas.
    """
    if isinstance(root, list):
        return _convert_rows(root, source) if _is_list_of(root, list) else root
    if not isinstance(root, dict) or _is_record(root, source):
        return [root]
    fields = list(root.values())
    if isinstance(root.get("columns"), list) and _is_list_of(root.get("data"), list):
        records = _zip_records(list(map(format_cell, root["columns"])), root["data"])
        return _add_index(records, root.get("index"))
    if _are_similar_objects(fields):
        return _convert_mapping(root, source.requested_names)
    if _are_columns(root):
        return _zip_records(list(root), list(zip(*fields, strict=True)))
    if _is_list_of(fields, str) and _are_integers(root):  # a pandas Series
        return fields
    return _find_record_list(root, source) or [root]


def _is_list_of(value: Any, item_type: type) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {item_type}


def _are_similar_objects(fields: list[Any]) -> bool:
    """Return whether `fields` are objects with shared keys, and not one envelope of records."""
    if not _is_list_of(fields, dict) or any(map(fields[0].keys().isdisjoint, fields)):
        return False
    return len(fields) > 1 or not any(_is_list_of(cell, dict) for cell in fields[0].values())


def _are_columns(root: dict[str, Any]) -> bool:
    """Return whether `root` has lists of one length, of which some are not lists of records."""
    fields = list(root.values())
    if not _is_list_of(fields, list) or len(set(map(len, fields))) > 1:
        return False
    record_keys = [key for key in root if _is_list_of(root[key], dict)]
    return len(record_keys) < len(root) and "data" not in record_keys


def _are_integers(keys: Collection[str]) -> bool:
    return all(key.isdecimal() for key in keys)


def _is_record(root: dict[str, Any], source: InputSource) -> bool:
    """Return whether `root` has a text of its own, so that its lists are not the file's rows."""
    strings = {normalize_column_name(key): cell for key, cell in root.items() if type(cell) is str}
    text_keys = strings.keys() & {*TEXT_NAMES, *map(normalize_column_name, source.requested_names)}
    if source.suffix in JSON_LINES_SUFFIXES:
        return bool(text_keys) or "id" in root or is_task(root)
    # An envelope may also have a `title`, a `description` or a `message`.
    return "text" in text_keys or bool(text_keys and "id" in root) or is_task(root)


def _zip_records(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    padding = [""] * (max(map(len, rows), default=0) - len(names))
    names = deduplicate_names([*names, *padding])
    return [dict(zip_longest(names, row)) for row in rows]


def _convert_rows(rows: list[Any], source: InputSource) -> list[dict[str, Any]]:
    header = Header(rows, source.name, source.requested_names)
    return _zip_records(header.names, rows[header.first_data_index :])


def _convert_mapping(root: dict[str, Any], requested_names: Sequence[str]) -> list[dict[str, Any]]:
    """Return the records of an object of objects, keyed by row and then column, or the reverse."""
    fields = list(root.values())

    def score_names(keys: Collection[str]) -> tuple[bool, int, int]:
        return not _are_integers(keys), score_header_row(keys, requested_names), -len(keys)

    is_rectangular = all(field.keys() == fields[0].keys() for field in fields)
    if is_rectangular and score_names(root) >= score_names(fields[0]):
        rows = [[field[key] for field in fields] for key in fields[0]]
        return _add_index(_zip_records(list(root), rows), list(fields[0]))
    return _add_index(fields, list(root))


def _add_index(records: list[dict[str, Any]], index: Any) -> list[dict[str, Any]]:
    """Return `records` with their keys in a first column, unless `index` is 0, 1, 2, ..."""
    if not isinstance(index, list) or len(index) != len(records):
        return records
    if all(str(key) == str(number) for number, key in enumerate(index)):
        return records
    name = "_index" if any("index" in record for record in records) else "index"
    return [{name: key, **record} for key, record in zip(index, records, strict=True)]


def _find_record_list(root: dict[str, Any], source: InputSource) -> list[Any] | None:
    """Return the list of objects at the dotted path `options.sheet`, or the least nested one."""
    lists: dict[str, list[Any]] = {}
    level, requested_path = root, source.options.sheet
    while level and (requested_path or not lists):
        lists |= {
            path: value
            for path, value in level.items()
            if isinstance(value, list) and value and type(value[0]) is dict
        }
        objects = ((path, value) for path, value in level.items() if isinstance(value, dict))
        level = {f"{path}.{key}": item for path, value in objects for key, item in value.items()}
    if not lists:
        return None
    paths = [path for path in lists if path == requested_path] or list(lists)
    if len(paths) > 1:
        names = source.requested_names
        paths = [path for path in paths if score_header_row(lists[path][0], names)] or paths
    if len(paths) > 1:
        raise DataError(
            f"{source.name} has rows under {format_names(paths)}. Select one with --sheet."
        )
    log.info("%s: reading the rows under %r.", source.name, paths[0])
    return lists[paths[0]]
