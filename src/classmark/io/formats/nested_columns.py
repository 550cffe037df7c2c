"""Derive a column with a dotted name, such as `data.text`, from each nested JSON value."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from classmark.io.tables.column_names import normalize_column_name

MAX_OBJECT_KEYS = 200
MAX_NESTED_PATHS = 500


def derive_nested_columns(
    columns: Mapping[str, list[Any]], requested_names: Sequence[str]
) -> dict[str, list[Any]]:
    """Return the cells at each dotted path inside `columns`.

    A path through a list gives a list of the values, or None if there are none. Past
    `MAX_OBJECT_KEYS` or `MAX_NESTED_PATHS`, only the paths in `requested_names` are derived.
    """
    requested_paths = [normalize_column_name(name) + "." for name in requested_names]

    def is_requested(path: str) -> bool:
        prefix = normalize_column_name(path) + "."
        return any(requested.startswith(prefix) for requested in requested_paths)

    derived: dict[str, list[Any]] = {}
    queue, path_count = deque(columns.items()), 0
    while queue:
        path, cells = queue.popleft()
        keys = _list_keys(cells)
        if not keys and path not in columns:
            derived[path] = cells
        if len(keys) > MAX_OBJECT_KEYS or path_count + len(keys) > MAX_NESTED_PATHS:
            keys = [key for key in keys if is_requested(f"{path}.{key}")]
        path_count += len(keys)
        queue.extend((f"{path}.{key}", [_get_value(cell, key) for cell in cells]) for key in keys)
    return derived


def _list_keys(cells: list[Any]) -> list[str]:
    cell_types = set(map(type, cells))
    if cell_types.isdisjoint((dict, list)):
        return []
    objects = _flatten_lists(cells) if list in cell_types else cells
    return list(dict.fromkeys(chain.from_iterable(item for item in objects if type(item) is dict)))


def _flatten_lists(values: Sequence[Any]) -> Iterator[Any]:
    return chain.from_iterable(value if type(value) is list else (value,) for value in values)


def _get_value(cell: Any, key: str) -> Any:
    if type(cell) is dict:
        return cell.get(key)
    if type(cell) is not list:
        return None
    values = [item[key] for item in cell if type(item) is dict and item.get(key) is not None]
    return list(_flatten_lists(values)) or None
