"""Validate the parents of classes, and infer parents from labels that are paths."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from classmark.core.data.label_index import ClassEntry, LabelIndex, join_path, split_path
from classmark.core.errors import DataError
from classmark.core.formatting import format_names

MAX_LEVELS = 50


def validate_hierarchy(parents: Mapping[Any, Iterable[Any]], source_name: str) -> None:
    """Raise `DataError` for an unknown parent, a cycle or more than `MAX_LEVELS` levels.

    Args:
        parents: The labels of the parents of each label.
        source_name: The origin of the classes, for messages.
    """
    for label, labels in parents.items():
        if unknown := [parent for parent in labels if parent not in parents]:
            raise DataError(
                f"{source_name}: the class {label!r} has the parent {unknown[0]!r}, which is not "
                "listed. Add that class, or remove the parent."
            )
    try:
        ordered_labels = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise DataError(
            f"{source_name}: the parents form a cycle: {format_names(error.args[1])}."
        ) from None
    depths: dict[Any, int] = {}
    for label in ordered_labels:
        depths[label] = 1 + max(map(depths.__getitem__, parents[label]), default=0)
        _validate_depth(label, depths[label], source_name)


def infer_path_parents(label_index: LabelIndex, is_declared: bool = False) -> LabelIndex:
    """Return `label_index` with "a" as the parent of "a > b", unless it already has parents.

    Unless the labels are `is_declared` to be paths, two must start with the same top level:
    "age > 65" beside "other" is no path.
    """
    paths = [levels for label in label_index.labels if len(levels := split_path(label)) > 1]
    if label_index.has_parents or not paths:
        return label_index
    top_counts = Counter(split_path(label)[0] for label in label_index.labels)
    if not is_declared and all(top_counts[levels[0]] == 1 for levels in paths):
        return label_index
    nodes: dict[Any, ClassEntry] = {}
    for label in label_index.labels:
        _validate_depth(label, len(split_path(label)), "The labels")
        while label is not None and label not in nodes:
            parent = join_path(split_path(label)[:-1]) or None
            nodes[label], label = label_index.get_entry(label)._replace(parent=parent), parent
    return replace(label_index, entries=tuple(nodes.values()), groups=()).select(label_index.labels)


def build_model_index(
    listed: LabelIndex | None, labels: list[Any], has_levels: bool
) -> LabelIndex | None:
    """Return the index that a model stores for its `labels`, or None if it would add nothing.

    Args:
        listed: The user's classes, with an entry for each of `labels`.
        labels: The model's classes.
        has_levels: The labels were read from level columns.
    """
    label_index = listed or LabelIndex(is_inferred=True).select(labels)
    label_index = infer_path_parents(label_index, has_levels)
    return label_index if listed or label_index.has_parents else None


def _validate_depth(label: Any, depth: int, source_name: str) -> None:
    if depth > MAX_LEVELS:
        raise DataError(
            f"{source_name}: {format_names([label])} exceeds the limit of {MAX_LEVELS} levels."
        )
