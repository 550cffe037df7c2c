"""A monitoring result as sentences and tables, for the terminal and the HTML report."""

from collections.abc import Iterator, Mapping
from typing import Any

from classmark.core.formatting import format_count, format_names
from classmark.workflows.reports.summaries import Section, TextTable

_SIGNAL_TEMPLATES = {
    "out_of_scope": "{observed:.1%} of the rows are out_of_scope; {expected:.1%} is usual.",
    "low_confidence": "{observed:.1%} of the rows have a low confidence; {expected:.1%} is usual.",
    "expected_error": "By their confidence, {observed:.1%} are wrong; {expected:.1%} is usual.",
    "new_words": "{observed:.1%} of the rows have words that were rare or absent in training.",
}
_MAX_DISPLAYED_NAMES = 10
_MIN_INFORMATIVE_ROWS = 100

Result = Mapping[str, Any]


def format_verdict(result: Result) -> str:
    """Return one sentence on whether the rows of `result` have drifted."""
    if result["rows"] == result["unscored_rows"]:
        return "There is no text to compare with the training rows."
    if result["drift"]:
        return "The input has drifted: some rows are unlike the training rows."
    if months := [month["month"] or "no date" for month in result["months"] if month["drift"]]:
        names = format_names(months, _MAX_DISPLAYED_NAMES)
        return f"The input as a whole is like the training rows, but has drifted in {names}."
    if result["rows"] - result["unscored_rows"] < _MIN_INFORMATIVE_ROWS:
        return "No drift was found, but so few rows show only a large change."
    if result["class_shift"]:
        return "The class shares have changed; no other difference was found."
    return "There is no sign that these rows differ from the training rows."


def describe_signals(signals: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Return a sentence for each of `signals` that shows drift."""
    return [_SIGNAL_TEMPLATES[name].format(**x) for name, x in signals.items() if x["drift"]]


def summarize_monitoring(result: Result) -> Iterator[Section]:
    """Yield the sections of `classmark monitor` for `result`, from `Monitor.summarize`."""
    unscored = f"; {count:,} empty or unreadable" if (count := result["unscored_rows"]) else ""
    yield Section("Rows", [f"{result['rows']:,}{unscored}."])
    yield Section("Drift", [format_verdict(result), *describe_signals(result["signals"])])
    if result["rows"] == result["unscored_rows"]:
        return
    yield Section("Accuracy", list(_describe_accuracy(result)))
    if words := [record["word"] for record in result["new_words"]]:
        yield Section("Words", [f"New: {format_names(words, _MAX_DISPLAYED_NAMES)}."])
    yield Section("Counts", list(_describe_counts(result)))


def build_count_table(result: Result) -> TextTable:
    """Return the estimated count of each class in `result`, the largest first."""
    scored_count = max(result["rows"] - result["unscored_rows"] - result["foreign_rows"], 1)
    rows = [
        [
            str(record["class"]),
            f"{record['estimate']:,}",
            _format_interval(record),
            f"{record['predicted']:,}",
            f"{record['estimate'] / scored_count:.1%}",
            f"{record['training_share']:.1%}",
        ]
        for record in _sort_counts(result)
    ]
    return TextTable(["class", "rows", "95% interval", "predicted", "share", "in training"], rows)


def build_month_tables(result: Result) -> tuple[TextTable, TextTable]:
    """Return a table with a row per month of `result`, and one with a row per month and class."""
    month_rows, count_rows = [], []
    for month in result["months"]:
        name, accuracy = month["month"] or "no date", month["estimated_accuracy"]
        change = "drift" if month["drift"] else "class shares" if month["class_shift"] else "none"
        accuracy = "unknown" if accuracy is None else f"{accuracy:.0%}"
        month_rows.append([name, f"{month['rows']:,}", change, accuracy])
        count_rows += [
            [name, str(record["class"]), f"{record['estimate']:,}", _format_interval(record)]
            for record in _sort_counts(month)
            if record["estimate"]
        ]
    return (
        TextTable(["month", "rows", "change", "estimated accuracy"], month_rows),
        TextTable(["month", "class", "rows", "95% interval"], count_rows),
    )


def build_example_table(result: Result) -> TextTable:
    """Return the example rows of `result`, numbered from 1 across all inputs."""
    rows = [[f"{x['index'] + 1:,}", x["text"], x["status"]] for x in result["examples"]]
    return TextTable(["row", "new text", "status"], rows)


def _describe_accuracy(result: Result) -> Iterator[str]:
    if (accuracy := result["estimated_accuracy"]) is None:
        yield "unknown, because the model's own accuracy is unknown."
        return
    yield f"about {accuracy:.0%}, against {result['held_out_accuracy']:.0%} on held-out rows."
    if result["drift"]:
        yield "Under drift it may be lower still."
        yield "To measure it, label some of these rows at random and run `classmark evaluate`."


def _describe_counts(result: Result) -> Iterator[str]:
    if result["estimated_accuracy"] is None:
        yield "summed from probabilities, so they differ from those of `predicted`."
    else:
        yield "corrected for the model's errors, so they differ from those of `predicted`."
    if shifted := [record["class"] for record in _sort_counts(result) if record["shifted"]]:
        yield f"Changed in share since training: {format_names(shifted, _MAX_DISPLAYED_NAMES)}."
    if result["foreign_rows"]:
        yield f"They leave out about {format_count(result['foreign_rows'], 'row')} of no class."
    if result["drift"] or result["estimated_accuracy"] is None:
        yield "The intervals are widened, and rough: the model is untested on such rows."


def _sort_counts(result: Result) -> list[Result]:
    return sorted(result["counts"], key=lambda record: -record["estimate"])


def _format_interval(record: Result) -> str:
    return f"{record['low']:,} to {record['high']:,}"
