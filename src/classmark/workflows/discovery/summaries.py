"""The terminal output of `classmark discover`."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from classmark.core.formatting import format_count
from classmark.workflows.reports.summaries import Section, TextTable

_MAX_TABLE_ROWS = 30


def build_class_table(result: Mapping[str, Any]) -> TextTable:
    """Return the largest categories in `result`, which is from `discover_in_files`."""
    text_count = result["rows"] - result["empty_rows"]
    rows = [
        (x["label"], f"{x['size']:,}", f"{x['size'] / text_count:.0%}", ", ".join(x["keywords"]))
        for x in result["classes"][:_MAX_TABLE_ROWS]
    ]
    return TextTable(("label", "size", "share", "keywords"), rows)


def summarize_discovery(result: Mapping[str, Any], inputs: Sequence[Path]) -> Iterator[Section]:
    """Yield the summary of `result`, which `discover_in_files` returned for `inputs`."""
    class_count, empty_count = len(result["classes"]), result["empty_rows"]
    categories = f"{class_count:,} {'category' if class_count == 1 else 'categories'}"
    sentences = [f"{categories} in {format_count(result['rows'] - empty_count, 'text')}."]
    if class_count > _MAX_TABLE_ROWS:
        sentences.append(f"The table shows the {_MAX_TABLE_ROWS} largest.")
    if result["sizes_are_estimates"]:
        sentences.append(f"Sizes are estimates, from a sample of {result['sampled_rows']:,} rows.")
    yield Section("Found", sentences)
    if empty_count:
        yield Section("Skipped", [f"{format_count(empty_count, 'row')}: empty or unreadable."])
    yield Section("Saved", [f"{result['output']}, with examples of each category."])
    source = shlex.quote(str(inputs[0])) if len(inputs) == 1 else "INPUT..."
    yield Section(
        "Next",
        [
            "Rename, merge or delete its rows, or set their number with --topics. Then run:",
            f"classmark label {source} --classes {shlex.quote(result['output'])}",
        ],
    )
