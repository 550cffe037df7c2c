"""The HTML report of each workflow."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from classmark.core.runtime.output_files import write_output
from classmark.core.version import __version__
from classmark.training.evaluation.breakdowns import TrainedClasses
from classmark.training.evaluation.evaluation import summarize_predictions
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.pipeline import TrainingResult
from classmark.workflows.reports import monitoring_summaries, sections, summaries
from classmark.workflows.sources import AuditInput

_MAX_LEARNING_CURVES = 6


def write_training_report(path: Path, result: TrainingResult, warnings: Sequence[str]) -> None:
    """Write the report of a training `result`, with `warnings` about the data, to `path`."""
    info = result.model.describe()
    summary = summaries.summarize_training(info)
    charts = sections.build_learning_charts(info["curves"])
    headings = "Training report", "On held-out rows"
    context: dict[str, Any] = {"summary": summary, "warnings": warnings, "charts": charts}
    if info["labels_are_predictions"] or (info["quality"] and info["quality"]["accuracy"] is None):
        context["verdict"] = ["The accuracy of this model is unknown. The summary says why."]
        return _write_page(path, headings, None, **context)
    trained = TrainedClasses.from_model(result.model)
    evaluation = summarize_predictions(result.held_out, trained) if result.held_out else None
    _write_page(path, headings, result.held_out, evaluation, **context)


def write_evaluation_report(
    path: Path, result: Mapping[str, Any], labelled: LabelledPredictions, warnings: Sequence[str]
) -> None:
    """Write an evaluation `result`, its `labelled` predictions and `warnings` to `path`."""
    summary = summaries.summarize_evaluation(result, labelled.predictions.rule.multi_label)
    headings = "Evaluation report", "On the test rows"
    _write_page(path, headings, labelled, result, summary=summary, warnings=warnings)


def write_comparison_report(
    path: Path, summary: Mapping[str, Any], best_predictions: LabelledPredictions
) -> None:
    """Write a comparison `summary`, and the quality of `best_predictions`, to `path`."""
    results = summaries.rank_results(summary)
    curves = [(result["name"], curve) for result in results for curve in result["curves"].values()]
    learning_charts = sections.build_learning_charts(dict(curves[:_MAX_LEARNING_CURVES]))
    charts = [*sections.build_grid_charts(summary["results"]), *learning_charts]
    verdict = summaries.format_comparison_verdict(summary)
    ranking = summaries.build_comparison_table(summary)
    headings = "Comparison of methods", f"The best model, {summary['best']}"
    _write_page(path, headings, best_predictions, verdict=verdict, ranking=ranking, charts=charts)


def write_audit_report(
    path: Path, summary: Mapping[str, Any], data: AuditInput, held_out: LabelledPredictions | None
) -> None:
    """Write the `summary` of an audit of `data`, and the quality of `held_out`, to `path`."""
    records = summary["findings"]
    findings = [sections.build_finding_section(record, data, held_out) for record in records]
    verdict = summaries.format_audit_verdict(summary)
    headings = "Audit of the data", "A model of this data, on held-out rows"
    _write_page(path, headings, held_out, verdict=verdict, findings=findings)


def write_monitoring_report(path: Path, result: Mapping[str, Any]) -> None:
    """Write `result`, from `Monitor.summarize`, to `path`."""
    _write_page(
        path,
        ("Monitoring report", ""),
        None,
        verdict=[monitoring_summaries.format_verdict(result)],
        summary=monitoring_summaries.summarize_monitoring(result),
        charts=sections.build_monitoring_charts(result),
        findings=sections.build_monitoring_sections(result),
    )


def _format_verdict(
    labelled: LabelledPredictions | None, result: Mapping[str, Any] | None
) -> Iterator[str]:
    if labelled is None:
        yield "There are too few suitable labels to tell how good this model is. Check its answers."
        return
    correct_mask, ok_mask = labelled.correct_mask, labelled.predictions.status == "ok"
    accuracy = f"{correct_mask.mean():.1%} of {len(correct_mask):,} rows"
    if labelled.predictions.rule.multi_label:
        yield f"The model gives every label right for {accuracy}."
    else:
        baseline = labelled.indicators.class_counts.max() / len(correct_mask)
        yield f"The model gives the right label for {accuracy}."
        yield f"Always giving the commonest label would get {baseline:.1%}."
    if result and summaries.has_ranking(result):
        recall = result["metrics"]["recall_at_5"]
        yield f"On average, its first 5 suggestions have {recall:.0%} of a row's true labels."
    if ok_mask.any():
        yield f"It is sure enough of {ok_mask.mean():.0%} of the rows to sort them alone,"
        yield f"and {1 - correct_mask[ok_mask].mean():.1%} of those are wrong."
    else:
        yield "It is not sure enough of any row, so a person should check each answer."


def _write_page(
    path: Path,
    headings: tuple[str, str],
    labelled: LabelledPredictions | None,
    result: Mapping[str, Any] | None = None,
    **context: Any,
) -> None:
    """Render `page.html` with `context`, and with a quality section if `labelled` is set.

    `headings` are the titles of the page and of that section. The default `verdict` in `context`
    describes `labelled`. `result` is `summarize_predictions(labelled)`, if already computed.
    """
    context["title"], context["quality_heading"] = headings
    result = result or (summarize_predictions(labelled) if labelled else None)
    context.setdefault("verdict", _format_verdict(labelled, result))
    jinja = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    quality = sections.build_quality_section(labelled, result) if labelled and result else None
    page = jinja.get_template("page.html").render(version=__version__, quality=quality, **context)
    with write_output(path) as stream:
        stream.write(page.encode(errors="replace"))
