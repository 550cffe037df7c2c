"""Load the user's classes from a list, a dictionary, a data frame or a classes file.

Modules that import Polars are imported only for the sources that need them.
"""

import os
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

from classmark.core.data.hierarchy import infer_path_parents, validate_hierarchy
from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.core.data.sequences import is_missing, to_list
from classmark.core.data.targets import MAX_CLASSES
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.loaders.skos_files import SKOS_FORMATS, read_skos_file
from classmark.io.tables.column_names import normalize_name


def read_classes(source: Any) -> LabelIndex:
    """Return the classes in `source`.

    Args:
        source: A list of labels, a dictionary from label to description, the path of a classes
            file, a data frame with the columns of such a file, or a `LabelIndex`.

    Raises:
        DataError: `source` is unreadable or empty, has a label twice, or has an unknown parent
            or a cycle of parents.
    """
    if isinstance(source, LabelIndex):
        return source
    if isinstance(source, str | os.PathLike):
        return _build_index(_read_file(Path(source)), str(source))
    if hasattr(source, "columns"):
        from classmark.io.loaders.class_tables import parse_class_table
        from classmark.io.loaders.data_frames import convert_frame

        return _build_index(parse_class_table(convert_frame(source)), "classes")
    if not isinstance(source, Mapping):
        labels = list(source) if isinstance(source, Set) else to_list(source, "classes")
        return _build_index(map(ClassEntry, labels), "classes")
    for label, description in source.items():
        if not isinstance(description, str | None):
            raise DataError(f"The description of {label!r} must be a string, got {description!r}.")
    entries = (ClassEntry(label, "", description or "") for label, description in source.items())
    return _build_index(entries, "classes")


def _read_file(path: Path) -> list[ClassEntry]:
    if not path.is_file():
        raise DataError(
            f"The classes file {path} does not exist. It is a table with the column 'label' and "
            "optionally 'description', or a text file with one class per line."
        )
    if path.suffix.lower() in SKOS_FORMATS:
        return read_skos_file(path)
    from classmark.io.loaders.class_tables import read_class_file

    return read_class_file(path)


def _build_index(entries: Iterable[ClassEntry], source_name: str) -> LabelIndex:
    by_key: dict[str, ClassEntry] = {}
    for entry in entries:
        label = entry.label.item() if hasattr(entry.label, "item") else entry.label
        if not isinstance(label, str | int | float) or is_missing(label) or not str(label).strip():
            raise DataError(f"{source_name}: a class must be a string or a number, got {label!r}.")
        is_uri = "://" in str(label)  # which is case-sensitive
        if (key := str(label) if is_uri else normalize_name(str(label))) in by_key:
            raise DataError(
                f"{source_name} lists the class {format_names([label])} twice. To merge two "
                "classes, keep one row. To keep them apart, give each its own label."
            )
        by_key[key] = entry._replace(label=label)
        if len(by_key) > MAX_CLASSES:
            raise DataError(f"{source_name} exceeds the limit of {MAX_CLASSES:,} classes.")
    if not by_key:
        raise DataError(f"{source_name} lists no classes.")
    label_index = LabelIndex(tuple(by_key.values()))
    if label_index.has_parents:
        validate_hierarchy(
            {x.label: [x.parent] if x.parent else [] for x in label_index}, source_name
        )
    return infer_path_parents(label_index)
