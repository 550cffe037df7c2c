from pathlib import Path
from typing import Annotated

from typer import Option

from classmark.cli import options
from classmark.cli.console import print_json, print_lines, print_table
from classmark.workflows.reports import summaries


def run_command(
    data_paths: options.DataPaths,
    families: Annotated[
        list[str] | None, Option("--family", metavar="NAME", help="A family to try; repeatable.")
    ] = None,
    efforts: Annotated[
        list[str] | None, Option("--effort", metavar="LEVEL", help="An effort to try; repeatable.")
    ] = None,
    folds: Annotated[
        int | None, Option("--folds", min=2, metavar="K", help="How many folds; 5 by default.")
    ] = None,
    test_paths: Annotated[
        list[Path] | None, Option("--test", metavar="DATA", help="Test on this, not on folds.")
    ] = None,
    settings: options.Settings = None,
    grid: Annotated[
        list[str] | None, Option("--grid", metavar="KEY=V1,V2", help="Try each value; repeatable.")
    ] = None,
    ablate: Annotated[
        bool, Option("--ablate", help="Try the text alone, with each feature, and with all.")
    ] = False,
    report: options.Report = None,
    text: options.Text = None,
    label: options.Labels = None,
    id_column: options.IdColumn = None,
    multi_label: options.MultiLabel = None,
    exact_labels: options.ExactLabels = False,
    features: options.Features = None,
    history: options.History = None,
    group: options.Group = None,
    date: options.Date = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Train and test several methods on the same splits."""
    from classmark.workflows.comparison.candidates import build_recipes
    from classmark.workflows.comparison.compare import run_comparison
    from classmark.workflows.sources import FileSource, build_read_options

    grid_values = {key: raw.split(",") for key, raw in options.parse_pairs(grid, "--grid").items()}
    fixed_values = options.parse_pairs(settings, "--set")
    recipes = build_recipes(families or [], efforts or [], fixed_values, grid_values, seed, threads)
    read_options = build_read_options(
        text,
        features,
        history,
        threads,
        sheet,
        encoding,
        label,
        multi_label,
        exact_labels,
        cluster,
        id_column=id_column,
    )
    test_paths = test_paths or []
    source = FileSource([*data_paths, *test_paths], read_options, group, date, len(test_paths))
    summary = run_comparison(source, recipes, folds, ablate, report)
    if as_json:
        return print_json(summary)
    print_table(*summaries.build_comparison_table(summary))
    print_lines(["", *summaries.format_comparison_verdict(summary)])
