"""Convert any library's column to a Python list."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from classmark.core.errors import DataError


def to_list(values: Any, item_name: str) -> Sequence[Any]:
    """Return the items of an iterable or column; `item_name` names them in a `DataError`."""
    if isinstance(values, list):
        return values
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__iter__"):
        hint = " Call .collect() on it." if hasattr(values, "collect") else ""
        raise DataError(f"Expected a list of {item_name}, got one {type(values).__name__}.{hint}")
    for method_name in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method_name):
            return list(getattr(values, method_name)())
    return list(values)


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN or `pandas.NA`."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
