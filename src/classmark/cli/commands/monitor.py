from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from classmark.cli import options
from classmark.cli.console import print_json, print_summary, print_table

_MAX_TERMINAL_EXAMPLES = 5


def run_command(
    model_path: options.ModelPath,
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...",
            help="Tables, documents or folders; - is standard input.",
            readable=False,
        ),
    ],
    date: Annotated[
        str | None, Option("--date", metavar="COL", help="A column of dates, to count by month.")
    ] = None,
    report: options.Report = None,
    text: options.Text = None,
    features: options.Features = None,
    history: options.History = None,
    lines: options.Lines = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Check unlabelled rows for drift, and estimate the accuracy and each class's count."""
    from classmark.models.serialization import load_model
    from classmark.workflows.monitoring.runners import monitor_files
    from classmark.workflows.output_validation import validate_report_path
    from classmark.workflows.reports import monitoring_summaries
    from classmark.workflows.reports.evaluation_tables import MAX_LISTED_CLASSES
    from classmark.workflows.sources import build_read_options

    validate_report_path(report, [model_path])
    read_options = build_read_options(
        text, features, history, threads, sheet, encoding, cluster=cluster, lines=lines
    )
    result = monitor_files(load_model(model_path), inputs, read_options, date, report)
    if as_json:
        print_json(result)
    else:
        print_summary(monitoring_summaries.summarize_monitoring(result))
        tables = [monitoring_summaries.build_count_table(result)]
        if result["months"]:
            tables += monitoring_summaries.build_month_tables(result)
        if result["drift"]:
            examples = monitoring_summaries.build_example_table(result)
            tables.append(examples._replace(rows=examples.rows[:_MAX_TERMINAL_EXAMPLES]))
        for table in (table for table in tables if table.rows):
            print()
            limit = MAX_LISTED_CLASSES if len(result["counts"]) > MAX_LISTED_CLASSES else None
            print_table(table.header, rows := table.rows[:limit])
            if omitted_count := len(table.rows) - len(rows):
                print(f"And {omitted_count:,} more; --json lists them all.")
    if result["rows"] == result["unscored_rows"]:
        raise Exit(1)
