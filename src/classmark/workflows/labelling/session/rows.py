"""Search a project's rows, and describe them as JSON values."""

from typing import Any, Literal

import polars as pl

from classmark.workflows.labelling.project.project import Project

RowStatus = Literal["all", "unlabelled", "labelled", "skipped"]

PAGE_SIZE = 30
PREVIEW_LENGTH = 400
_MAX_WORD_COUNT = 20


def describe_row(project: Project, key: str, max_length: int | None) -> dict[str, Any]:
    """Return the row `key` of `project`, with up to `max_length` characters of its text."""
    text, row = project.get_text(key), project.state.get_row(key)
    return {
        "key": key,
        "number": project.rows["number"][project.indices[key]],
        "text": text[:max_length],
        "is_truncated": max_length is not None and len(text) > max_length,
        "labels": row.labels,
        "is_skipped": row.is_skipped,
    }


def search_rows(
    project: Project, query: str, status: RowStatus, label: str | None, offset: int
) -> dict[str, Any]:
    """Return the `total` number of matching rows, and one page of them as `rows`, in input order.

    Args:
        project: The project to search.
        query: Words that a text must all contain, in any letter case.
        status: The state that a row must have.
        label: A class that a row must have, if any.
        offset: The number of matches before the page.
    """
    with project.lock:
        states = project.state.rows.copy()
    matches = project.rows
    if status != "all":
        is_skipped = status == "skipped"
        is_listed = pl.col("key").is_in(
            [k for k, x in states.items() if x.is_skipped == is_skipped]
        )
        matches = matches.filter(~is_listed if status == "unlabelled" else is_listed)
    if label is not None:
        keys = [key for key, row in states.items() if label in (row.labels or ())]
        matches = matches.filter(pl.col("key").is_in(keys))
    for word in query.split()[:_MAX_WORD_COUNT]:
        matches = matches.filter(pl.col("text").str.contains(f"(?i){pl.escape_regex(word)}"))
    page = matches.select("key", "number").sort("number", "key", nulls_last=True)["key"]
    rows = [describe_row(project, key, PREVIEW_LENGTH) for key in page.slice(offset, PAGE_SIZE)]
    return {"total": len(matches), "rows": rows}
