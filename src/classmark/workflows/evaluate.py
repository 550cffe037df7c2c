"""The evaluation workflow of `classmark evaluate` and `Classifier.evaluate`."""

import logging
from pathlib import Path
from typing import Any

from classmark.models.model import Model
from classmark.training.evaluation.evaluation import evaluate_model
from classmark.workflows.auditing.checks import run_basic_checks
from classmark.workflows.auditing.findings import log_findings
from classmark.workflows.output_validation import PathLike, validate_report_path
from classmark.workflows.reports.summaries import format_evaluation_warnings
from classmark.workflows.sources import DataSource

log = logging.getLogger(__name__)


def run_evaluation(
    model: Model, source: DataSource, report: PathLike | None, model_path: Path | None = None
) -> dict[str, Any]:
    """Evaluate `model` on `source`, log findings and warnings, and return the JSON result.

    `report` is the path of an HTML report, which must not overwrite an input or `model_path`.
    """
    validate_report_path(report, filter(None, [model_path, *source.paths]))
    dataset, threads = source.load(model).dataset, source.options.execution.threads
    result, labelled = evaluate_model(model, dataset, threads)
    log_findings(findings := run_basic_checks(dataset, threads))
    warnings = list(format_evaluation_warnings(result))
    for warning in warnings:
        log.warning("%s", warning)
    if report:
        from classmark.workflows.reports.html_reports import write_evaluation_report

        warnings += [finding.message for finding in findings]
        write_evaluation_report(Path(report), result, labelled, warnings)
    return result
