"""The audit workflow of `classmark audit` and `classmark.audit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from classmark.core.errors import DataError
from classmark.training.recipe import Recipe
from classmark.workflows.auditing.checks import run_all_checks
from classmark.workflows.output_validation import PathLike, validate_report_path
from classmark.workflows.sources import AuditInput, DataSource


def run_audit(
    source: DataSource, recipe: Recipe, report: PathLike | None
) -> tuple[dict[str, Any], AuditInput]:
    """Run all checks on `source`, and write the HTML `report` if it is set.

    `recipe` describes the model that detects label errors. Returns the JSON summary, and the
    input that its row indices refer to.
    """
    validate_report_path(report, source.paths)
    audit_input = source.load_audit_input()
    if not len(dataset := audit_input.dataset):
        raise DataError("No row has both a text and a label, so there is nothing to audit.")
    findings, held_out = run_all_checks(audit_input, recipe)
    records = list(map(asdict, findings))
    summary = {"rows": len(dataset), "skipped": dataset.skipped_counts, "findings": records}
    if report:
        from classmark.workflows.reports.html_reports import write_audit_report

        write_audit_report(Path(report), summary, audit_input, held_out)
    return summary, audit_input
