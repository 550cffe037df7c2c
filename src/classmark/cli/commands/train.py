from pathlib import Path
from typing import Annotated

from typer import Option

from classmark.cli import options
from classmark.cli.console import print_json, print_summary
from classmark.core.runtime.deadline import Deadline, parse_seconds
from classmark.workflows.reports.summaries import Section, summarize_training

_START_AND_EXIT_SECONDS = 0.5


def run_command(
    data_paths: options.DataPaths,
    output: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    classes: options.Classes = None,
    effort: options.Effort = "balanced",
    time: Annotated[
        str | None,
        Option("--time", metavar="DURATION", help="End within this time, such as 90s or 20m."),
    ] = None,
    max_error: options.MaxError = None,
    recall: options.Recall = None,
    family: Annotated[
        str | None, Option("--family", metavar="NAME", help="Train this one family.")
    ] = None,
    settings: options.Settings = None,
    report: options.Report = None,
    text: options.Text = None,
    label: options.Labels = None,
    levels: options.Levels = None,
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
    as_json: options.Json = False,
) -> None:
    """Learn from labelled rows or from --classes, and save a model."""
    deadline = Deadline(parse_seconds(time) - _START_AND_EXIT_SECONDS)
    from classmark.io.loaders.class_files import read_classes
    from classmark.models.error_limits import DEFAULT_MAX_ERROR, ErrorLimits, parse_recall
    from classmark.training.recipe import Recipe
    from classmark.workflows.sources import FileSource, build_read_options
    from classmark.workflows.train import run_training

    setting_values = options.parse_pairs(settings, "--set")
    limits = ErrorLimits(
        DEFAULT_MAX_ERROR if max_error is None else max_error, parse_recall(recall)
    )
    recipe = Recipe(effort, family, setting_values, limits, seed, threads, time)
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
        id_column=id_column,
        levels=levels,
    )
    label_index = read_classes(classes) if classes else None
    source = FileSource(data_paths, read_options, group, date or None, label_index=label_index)
    info = run_training(source, recipe, deadline, report, output).describe()
    if as_json:
        return print_json(info)
    file_section = Section("Saved", [f"{output} ({output.stat().st_size / 1e6:.1f} MB)."])
    print_summary([*summarize_training(info), file_section])
