from typing import TYPE_CHECKING, Annotated

from typer import Option

from classmark.cli import options
from classmark.cli.console import print_json, print_lines
from classmark.core.formatting import format_names
from classmark.workflows.reports import summaries

if TYPE_CHECKING:
    from classmark.workflows.sources import AuditInput

_MAX_DISPLAYED_ROWS = 6


def run_command(
    data_paths: options.DataPaths,
    effort: Annotated[
        str, Option("--effort", metavar="LEVEL", help="The model that looks for wrong labels.")
    ] = "balanced",
    report: options.Report = None,
    text: options.Text = None,
    label: options.Labels = None,
    id_column: options.IdColumn = None,
    multi_label: options.MultiLabel = None,
    exact_labels: options.ExactLabels = False,
    features: Annotated[
        list[str] | None,
        Option("--feature", metavar="COL", help="Test only these columns for leaks; repeatable."),
    ] = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Look for repeats, wrong labels and leaks. Give training data first, then test data."""
    from classmark.training.recipe import Recipe
    from classmark.workflows.auditing.audit import run_audit
    from classmark.workflows.sources import FileSource, build_read_options

    read_options = build_read_options(
        text,
        None,
        None,
        threads,
        sheet,
        encoding,
        label,
        multi_label,
        exact_labels,
        id_column=id_column,
    )
    source = FileSource(data_paths, read_options, group, audit_columns=features)
    summary, audit_input = run_audit(source, Recipe(effort, seed=seed, threads=threads), report)
    if as_json:
        return print_json(summary)
    print_lines(summaries.format_audit_verdict(summary))
    for finding in summary["findings"]:
        lines = ["", f"{summaries.format_finding_title(finding['kind'])}: {finding['message']}"]
        lines += [_format_row(audit_input, row) for row in finding["rows"][:_MAX_DISPLAYED_ROWS]]
        if len(finding["rows"]) > _MAX_DISPLAYED_ROWS:
            lines.append("  ... --report or --json lists more.")
        print_lines(lines)


def _format_row(audit_input: "AuditInput", source_index: int) -> str:
    """Return the location, label and start of the text of the row at `source_index`."""
    dataset, location = audit_input.dataset, audit_input.format_location(source_index)
    indices = dataset.source_indices.searchsorted([source_index])
    text = " ".join(dataset.documents.texts.take(indices).to_strings()[0][:200].split())
    return f"  {location}, labelled {audit_input.labels[source_index]!r}: {format_names([text])}"
