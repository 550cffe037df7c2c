"""The tables of an evaluation result, for the terminal and the HTML reports."""

from collections.abc import Mapping, Sequence
from typing import Any

from classmark.workflows.reports.summaries import TextTable, has_ranking

MAX_LISTED_CLASSES = 200


def select_class_records(result: Mapping[str, Any], limit: int) -> list[dict[str, Any]]:
    """Return all classes of `result`, or past `MAX_LISTED_CLASSES` the `limit` with most rows."""
    if len(records := result["classes"]) <= MAX_LISTED_CLASSES:
        return records
    return sorted(records, key=lambda record: -record["rows"])[:limit]


def format_omitted_classes(result: Mapping[str, Any], listed_count: int) -> str:
    """Return a note if `result` has more than `listed_count` classes, or else an empty string."""
    if listed_count == len(result["classes"]):
        return ""
    return f"These are the {listed_count} classes with most rows; `evaluate --json` has the others."


def build_class_table(records: Sequence[Mapping[str, Any]]) -> TextTable:
    """Return the metrics of the class `records` of an evaluation result."""
    keys, rows = [key for key in ("class", "name") if key in records[0]], []
    for record in records:
        scores = (f"{record[key]:.1%}" for key in ("precision", "recall", "f1", "loss_rate"))
        rows.append([*(str(record[key]) for key in keys), f"{record['rows']:,}", *scores])
    return TextTable([*keys, "rows", "precision", "recall", "F1", "ok as another"], rows)


def build_frequency_table(result: Mapping[str, Any]) -> TextTable | None:
    """Return the metrics of `result` by class frequency, or None if they would add nothing."""
    if len(result["frequencies"]) < 2 or not has_ranking(result):
        return None
    rows = []
    for record in result["frequencies"]:
        low, high = record["min_training_rows"], record["max_training_rows"]
        band = f"{low} or more" if high is None else f"{low} to {high}" if high else "0"
        scores = (f"{record[key]:.1%}" for key in ("precision", "recall", "f1", "recall_at_5"))
        rows.append([band, f"{record['classes']:,}", f"{record['labels']:,}", *scores])
    header = ["training rows", "classes", "true labels", "precision", "recall", "F1", "in top 5"]
    return TextTable(header, rows)


def build_level_table(result: Mapping[str, Any]) -> TextTable | None:
    """Return the accuracy of `result` at each level, or None without a hierarchy."""
    rows = [[str(x["level"]), f"{x['rows']:,}", f"{x['accuracy']:.1%}"] for x in result["levels"]]
    return TextTable(["level", "rows", "accuracy"], rows) if rows else None
