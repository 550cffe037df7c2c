import logging
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from classmark.cli import options
from classmark.cli.console import print_table
from classmark.core.errors import UsageError
from classmark.core.formatting import format_count

if TYPE_CHECKING:
    from classmark.io.tables.table import Table

_MAX_TERMINAL_ROWS = 1000

log = logging.getLogger(__name__)


def run_command(
    model_path: options.ModelPath,
    inputs: Annotated[
        list[Path] | None,
        Argument(
            metavar="[INPUT...]",
            help="Tables, documents or folders; - is standard input.",
            readable=False,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="Write .csv, .xlsx, .parquet, .jsonl or .ris."
        ),
    ] = None,
    strings: Annotated[
        list[str] | None,
        Option("-s", "--string", metavar="STRING", help="A text to classify; repeatable."),
    ] = None,
    fill: Annotated[
        str | None,
        Option("--fill", metavar="COL", help="Write ok answers into the blank cells of COL."),
    ] = None,
    top: Annotated[
        int, Option("--top", min=0, metavar="K", help="Also list the K likeliest classes.")
    ] = 0,
    explain: Annotated[
        bool,
        Option(
            "--explain",
            help="Add the words and features that drove each answer, and their weights.",
        ),
    ] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column with the probability of each class.")
    ] = False,
    max_error: options.MaxError = None,
    recall: options.Recall = None,
    report: options.Report = None,
    text: options.Text = None,
    features: options.Features = None,
    history: options.History = None,
    lines: options.Lines = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
) -> None:
    """Give each row a label, a confidence and a status."""
    from classmark.io.formats.registry import STANDARD_INPUT
    from classmark.io.writers.delimited import write_csv
    from classmark.models.error_limits import parse_recall
    from classmark.models.result_columns import ResultOptions
    from classmark.models.rule_derivation import override_error_limits
    from classmark.models.serialization import load_model
    from classmark.workflows.batch.prediction_job import PredictionJob
    from classmark.workflows.output_validation import validate_results_path
    from classmark.workflows.sources import build_read_options

    if not inputs and not strings:
        if sys.stdin.isatty():
            raise UsageError("There is no input to classify. Name a file, or give -s 'some text'.")
        inputs = [STANDARD_INPUT]
    inputs = inputs or []
    if output:
        validate_results_path(output, [model_path, *inputs])
    read_options = build_read_options(
        text, features, history, threads, sheet, encoding, cluster=cluster, lines=lines
    )
    model = override_error_limits(load_model(model_path), max_error, parse_recall(recall))
    observer = None
    if inputs or report:
        from classmark.workflows.monitoring.observers import build_observer

        observer = build_observer(model, report, [model_path, *inputs])
    result_options = ResultOptions(top, explain, probabilities)
    job = PredictionJob(model, inputs, strings or [], read_options, result_options, observer, fill)
    if output:
        job.write_results(output)
        counts = (f"{count:,} {status}" for status, count in job.status_counts.most_common())
        row_count = format_count(job.status_counts.total(), "row")
        log.info("Wrote %s to %s: %s.", row_count, output, ", ".join(counts) or "none")
    else:
        sys.stdout.flush()
        with closing(job.stream_results()) as tables:
            if not sys.stdout.isatty():
                write_csv(tables, sys.stdout.buffer)
            elif not _print_first_rows(tables) and not report:
                observer = None  # the remaining rows are not predicted
            else:
                deque(tables, maxlen=0)
    if observer:
        observer.finish()
    if set(job.status_counts) == {"error"}:
        raise Exit(1)


def _print_first_rows(tables: "Iterable[Table]") -> bool:
    """Print up to `_MAX_TERMINAL_ROWS` rows of `tables`, and return whether those were all."""
    from classmark.io.tables.table import format_cell

    rows: list[list[str]] = []
    for table in tables:
        header, result_start = table.frame.columns, table.first_result_index
        for row in table.frame.head(_MAX_TERMINAL_ROWS + 1).iter_rows():
            results = (
                f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row[result_start:]
            )
            rows.append([format_cell(cell) for cell in (*row[:result_start], *results)])
        if len(rows) > _MAX_TERMINAL_ROWS:
            break
    print_table(header, rows[:_MAX_TERMINAL_ROWS])
    if len(rows) > _MAX_TERMINAL_ROWS:
        log.info("These are the first %s rows. -o FILE writes them all.", f"{_MAX_TERMINAL_ROWS:,}")
    return len(rows) <= _MAX_TERMINAL_ROWS
