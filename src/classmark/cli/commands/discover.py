from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmark.cli import options
from classmark.cli.console import print_json, print_summary, print_table


def run_command(
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...",
            help="Tables, documents or folders; - is standard input.",
            readable=False,
        ),
    ],
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="CLASSES", help="The classes file: .csv or .xlsx."),
    ],
    topic_count: Annotated[
        int | None,
        Option("--topics", min=1, metavar="K", help="How many categories; chosen by default."),
    ] = None,
    text: options.Text = None,
    lines: options.Lines = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Propose categories for unlabelled texts, as a classes file to edit."""
    from classmark.workflows.discovery import summaries
    from classmark.workflows.discovery.runners import discover_in_files
    from classmark.workflows.sources import build_read_options

    read_options = build_read_options(
        text, threads=threads, sheet=sheet, encoding=encoding, lines=lines
    )
    result = discover_in_files(inputs, output, read_options, topic_count, seed)
    if as_json:
        print_json(result)
    else:
        print_table(*summaries.build_class_table(result))
        print()
        print_summary(summaries.summarize_discovery(result, inputs))
