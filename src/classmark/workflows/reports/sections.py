"""The template values of each report section."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from classmark.models.families.base import LearningCurve
from classmark.training.evaluation.class_keywords import find_class_keywords
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.workflows.reports import charts, evaluation_tables, monitoring_summaries, summaries
from classmark.workflows.reports.summaries import TextTable, format_finding_title
from classmark.workflows.sources import AuditInput

_MAX_MATRIX_CLASSES = 15  # a larger confusion matrix does not fit the page as a table
_MAX_HEAT_MAP_CLASSES = 400  # about its width in pixels
_MAX_DISPLAYED_ROWS = 20
_MAX_MONITORING_ROWS = 2000
_MAX_CHARTED_CLASSES, _MAX_CHARTED_SERIES = 12, 6
_KEYWORD_SAMPLE_BYTES = 2_000_000
_METRIC_TITLES = {
    "accuracy": "Accuracy", "macro_f1": "Macro F1", "micro_f1": "Micro F1", "auc": "ROC AUC",
    "average_precision": "Average precision", "mcc": "MCC", "log_loss": "Log loss",
    "ece": "Calibration error", "mae": "MAE", "mrr": "MRR", "ndcg": "NDCG",
}  # fmt: skip
_QUALITY_CHARTS = {
    "Sorting automatically": (charts.plot_coverage, "Rows are taken from the surest down."),
    "Calibration": (
        charts.plot_calibration,
        "Near the dashed line, confidence can be taken at its word.",
    ),
    "ROC": (charts.plot_roc, "Each class against the rest; nearer the top left is better."),
    "Precision and recall": (charts.plot_precision_recall, "Nearer the top right is better."),
}
Chart = tuple[str, str, str]
"""A title, an SVG element and a caption."""


def build_quality_section(
    labelled: LabelledPredictions, result: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the metrics, charts, tables and errors of `labelled`, summarized in `result`."""
    titles = _METRIC_TITLES | (summaries.RANKING_TITLES if summaries.has_ranking(result) else {})
    metrics = {title: result["metrics"][key] for key, title in titles.items()}
    records = evaluation_tables.select_class_records(result, evaluation_tables.MAX_LISTED_CLASSES)
    return {
        "metrics": {title: f"{value:.3f}" for title, value in metrics.items() if value is not None},
        "charts": [(name, plot(labelled), text) for name, (plot, text) in _QUALITY_CHARTS.items()],
        "levels": evaluation_tables.build_level_table(result),
        "frequencies": evaluation_tables.build_frequency_table(result),
        "classes": _build_class_table(labelled, records),
        "classes_note": evaluation_tables.format_omitted_classes(result, len(records)),
        "confusion": None
        if labelled.predictions.rule.multi_label
        else _build_confusion_section(result),
        "errors": _build_error_table(
            labelled, labelled.rank_errors()[:_MAX_DISPLAYED_ROWS], _get_names(result)
        ),
    }


def _get_names(result: Mapping[str, Any]) -> dict[Any, str]:
    """Return the display name of each class of `result` that has a name besides its label."""
    return {x["class"]: f"{x['name']} ({x['class']})" for x in result["classes"] if x.get("name")}


def _build_class_table(
    labelled: LabelledPredictions, records: Sequence[Mapping[str, Any]]
) -> TextTable:
    """Return the class `records` with their keywords; the lowest F1 first, and empty ones last."""
    records = sorted(records, key=lambda record: (not record["rows"], record["f1"]))
    row_count, dataset, predictions = len(labelled.rows), labelled.dataset, labelled.predictions
    text_bytes = len(dataset.documents.texts.data) * row_count // len(dataset)
    sample = np.arange(0, row_count, text_bytes // _KEYWORD_SAMPLE_BYTES + 1)
    indices = {label: index for index, label in enumerate(predictions.classes.tolist())}
    columns = np.array([indices[record["class"]] for record in records])
    predicted_mask = predictions.predicted.contains(sample[:, None], columns)
    keywords = find_class_keywords(labelled.get_texts(sample), predicted_mask, 8)
    header, rows = evaluation_tables.build_class_table(records)
    rows = [[*row, ", ".join(words)] for row, words in zip(rows, keywords, strict=True)]
    return TextTable([*header, "telling words"], rows)


def _build_confusion_section(result: Mapping[str, Any]) -> dict[str, Any]:
    names, counts = _get_names(result), result["confusion"]
    rows = [
        [*(names.get(x, str(x)) for x in (pair["class"], pair["predicted"])), f"{pair['rows']:,}"]
        for pair in result["confused_pairs"]
    ]
    pairs = TextTable(["true class", "taken for", "rows"], rows)
    if counts is None or len(counts) > _MAX_HEAT_MAP_CLASSES:
        return {"pairs": pairs}
    shades = (counts / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)) ** 0.5
    if len(counts) > _MAX_MATRIX_CLASSES:
        return {"chart": charts.plot_confusion(shades), "pairs": pairs}
    headings = [names.get(record["class"], str(record["class"])) for record in result["classes"]]
    return {"names": headings, "counts": counts, "shades": shades.round(2).tolist()}


def _build_error_table(
    labelled: LabelledPredictions, indices: np.ndarray, names: Mapping[Any, str]
) -> TextTable:
    predictions, rows = labelled.predictions, []
    for index, text in zip(indices, labelled.get_texts(indices), strict=True):
        matrices = labelled.indicators, predictions.predicted
        label_lists = (predictions.classes[matrix.get_row(index)].tolist() for matrix in matrices)
        cells = (
            ", ".join(names.get(x, str(x)) for x in labels) or "(none)" for labels in label_lists
        )
        rows.append([_truncate_text(text), *cells, f"{predictions.confidence[index]:.0%}"])
    return TextTable(["text", "label", "predicted", "confidence"], rows)


def build_finding_section(
    finding: Mapping[str, Any], data: AuditInput, held_out: LabelledPredictions | None
) -> dict[str, Any]:
    """Return the title, message and first rows of `finding`, a JSON record of an audit of `data`.

    The rows of label errors include the `held_out` predictions.
    """
    dataset, is_label_error = data.dataset, finding["kind"] == "label_error"
    source_indices = finding["rows"][: _MAX_DISPLAYED_ROWS * (5 if is_label_error else 1)]
    indices = np.searchsorted(dataset.source_indices, source_indices)
    if is_label_error and held_out:
        header, rows = _build_error_table(held_out, np.searchsorted(held_out.rows, indices), {})
    else:
        targets = dataset.targets
        class_indices = map(targets.indicators.get_row, indices)
        labels = (", ".join(map(str, targets.classes[row])) for row in class_indices)
        texts = map(_truncate_text, dataset.documents.texts.take(indices).to_strings())
        header, rows = ["text", "label"], list(zip(texts, labels, strict=True))
    locations = map(data.format_location, source_indices)
    rows = [[location, *row] for location, row in zip(locations, rows, strict=True)]
    return {
        "title": format_finding_title(finding["kind"]),
        "message": finding["message"],
        "table": TextTable(["where", *header], rows),
        "omitted_count": len(finding["rows"]) - len(rows),
    }


def build_learning_charts(curves: Mapping[str, LearningCurve]) -> list[Chart]:
    """Return a chart for each metric of each of the named learning `curves`."""
    captions = {
        "loss": "A held-out loss that rises while the training loss falls shows overfitting.",
        "accuracy": "That on training rows is taken during each epoch, with any dropout on.",
    }
    return [
        (f"Learning: {name}, {metric}", charts.plot_learning_curve(curve, metric), caption)
        for name, curve in curves.items()
        for metric, caption in captions.items()
        if f"training_{metric}" in curve[0]
    ]


def build_grid_charts(results: Sequence[Mapping[str, Any]]) -> Iterator[Chart]:
    """Yield an accuracy chart for each setting that varies among the comparison `results`."""
    grid: dict[str, dict[Any, None]] = {}
    for result in results:
        for key, value in result["settings"].items():
            grid.setdefault(key, {})[value] = None
    varied_keys = [key for key, values in grid.items() if len(values) > 1]
    for key in varied_keys:
        series: dict[str, dict[Any, float]] = {}
        for result in results:
            if result["metrics"] and key in (settings := result["settings"]):
                other_keys = (name for name in varied_keys if name != key and name in settings)
                label = [result["family"], *(f"{name}={settings[name]}" for name in other_keys)]
                accuracies = series.setdefault(" ".join(label), {})
                accuracies[settings[key]] = result["metrics"]["accuracy"]
        caption = "The best of many tries is a little flattered; check it on other rows."
        yield f"Grid: {key}", charts.plot_grid(key, list(grid[key]), series), caption


def build_monitoring_charts(result: Mapping[str, Any]) -> list[Chart]:
    """Return charts of the largest classes in the monitoring `result`, in all and by month."""
    counts = result["counts"]
    order = sorted(range(len(counts)), key=lambda index: -counts[index]["estimate"])
    svg = charts.plot_class_counts([counts[index] for index in order[:_MAX_CHARTED_CLASSES]])
    figures: list[Chart] = [("The largest classes", svg, "Each line is a 95% interval.")]
    if len(months := [month for month in result["months"] if month["month"]]) > 1:
        svg = charts.plot_monthly_counts(months, order[:_MAX_CHARTED_SERIES])
        figures.append(("Month by month", svg, "Each band is a 95% interval."))
    return figures


def build_monitoring_sections(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the title, message and table of each part of the monitoring `result` with rows."""
    words = [[record["word"], f"{record['share']:.1%}"] for record in result["new_words"]]
    parts = {
        "Each class": (
            "Predicted counts the model's answers, and rows corrects that for its errors.",
            monitoring_summaries.build_count_table(result),
        ),
        "New words": (
            "These are frequent here, and were rare or absent in training.",
            TextTable(["word", "share of rows"], words),
        ),
        "New rows": (
            "Examples that are out of scope or have new words. A few occur in any input.",
            monitoring_summaries.build_example_table(result),
        ),
    }
    if result["months"]:
        month_table, count_table = monitoring_summaries.build_month_tables(result)
        parts["Each month"] = "Each is compared with the training rows.", month_table
        parts["Each class by month"] = "A class with no rows in a month is left out.", count_table
    return [
        {
            "title": title,
            "message": message,
            "table": TextTable(table.header, table.rows[:_MAX_MONITORING_ROWS]),
            "omitted_count": len(table.rows[_MAX_MONITORING_ROWS:]),
        }
        for title, (message, table) in parts.items()
        if table.rows
    ]


def _truncate_text(text: str) -> str:
    text = " ".join(text[:1000].split())
    return text if len(text) <= 240 else text[:240] + "…"
