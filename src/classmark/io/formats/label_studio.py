"""The labels of Label Studio's full JSON export."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from classmark.core.formatting import format_count
from classmark.io.tables.table import format_cell

Choices = tuple[str, ...]

log = logging.getLogger(__name__)


def is_task(record: dict[str, Any]) -> bool:
    """Return whether `record` has the keys of a Label Studio task."""
    has_results = any(key in record for key in ("annotations", "completions", "predictions"))
    is_other_format = any("result" not in item for item in _list_annotations(record))
    return isinstance(record.get("data"), dict) and has_results and not is_other_format


def build_label_columns(tasks: Sequence[dict[str, Any]], source_name: str) -> dict[str, list[Any]]:
    """Return the columns of the labels that annotators chose for `tasks`.

    There is an `annotations.NAME` per control. If there is only one, it is also available as
    `label` and under its path in the export. `source_name` identifies the file in messages.
    """
    votes = list(map(_count_votes, tasks))
    columns: dict[str, list[Any]] = {}
    for control in dict.fromkeys(control for task_votes in votes for control in task_votes):
        counts = [task_votes.get(control, Counter()).most_common(2) for task_votes in votes]
        are_ties = [len(top) == 2 and top[0][1] == top[1][1] for top in counts]
        if tie_count := sum(are_ties):
            message = "%s: no %r label for %s on which the annotators are evenly split."
            log.warning(message, source_name, control, format_count(tie_count, "task"))
        pairs = zip(counts, are_ties, strict=True)
        rows = [list(top[0][0]) if top and not is_tie else None for top, is_tie in pairs]
        is_multi_label = any(row and len(row) > 1 for row in rows)
        cells = rows if is_multi_label else [row and row[0] for row in rows]
        columns[f"annotations.{control}"] = cells
    if len(columns) == 1:
        columns |= dict.fromkeys(["label", "annotations.result.value.choices"], *columns.values())
    return columns


def _list_objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _list_annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    return _list_objects(task.get("annotations") or task.get("completions"))


def _count_votes(task: dict[str, Any]) -> dict[str, Counter[Choices]]:
    """Count each control's answers. A ground truth annotation overrides the others."""
    annotations = [
        annotation
        for annotation in _list_annotations(task)
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    votes: dict[str, Counter[Choices]] = {}
    for annotation in [item for item in annotations if item.get("ground_truth")] or annotations:
        answers: dict[str, set[str]] = {}
        for result in _list_objects(annotation.get("result")):
            if choices := _parse_choices(result.get("value")):
                answers.setdefault(str(result.get("from_name", "choices")), set()).update(choices)
        for control, answer in answers.items():
            votes.setdefault(control, Counter())[tuple(sorted(answer))] += 1
    return votes


def _parse_choices(value: Any) -> list[str]:
    """Return the classes in a result's `value`; one with `start` describes only a span."""
    if not isinstance(value, dict) or "start" in value:
        return []
    choices = value.get("choices") or value.get("taxonomy") or value.get("rating") or []
    return [
        " > ".join(map(format_cell, choice)) if isinstance(choice, list) else format_cell(choice)
        for choice in (choices if isinstance(choices, list) else [choices])
    ]
