from classmark.cli import options
from classmark.cli.console import print_json, print_lines, print_summary, print_table
from classmark.workflows.reports import evaluation_tables, summaries

_MAX_PRINTED_CLASSES = 20  # of a scheme that is too large to print whole


def run_command(
    model_path: options.ModelPath,
    data_paths: options.DataPaths,
    max_error: options.MaxError = None,
    recall: options.Recall = None,
    report: options.Report = None,
    text: options.Text = None,
    label: options.Labels = None,
    levels: options.Levels = None,
    id_column: options.IdColumn = None,
    multi_label: options.MultiLabel = None,
    exact_labels: options.ExactLabels = False,
    features: options.Features = None,
    history: options.History = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Measure a model on labelled rows that it was not trained on."""
    from classmark.models.error_limits import parse_recall
    from classmark.models.rule_derivation import override_error_limits
    from classmark.models.serialization import load_model
    from classmark.workflows.evaluate import run_evaluation
    from classmark.workflows.sources import FileSource, build_read_options

    model = override_error_limits(load_model(model_path), max_error, parse_recall(recall))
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
    result = run_evaluation(model, FileSource(data_paths, read_options), report, model_path)
    if as_json:
        return print_json(result)
    print_summary(summaries.summarize_evaluation(result, model.rule.multi_label))
    records = evaluation_tables.select_class_records(result, _MAX_PRINTED_CLASSES)
    frequency_table = evaluation_tables.build_frequency_table(result)
    for table in filter(None, (frequency_table, evaluation_tables.build_class_table(records))):
        print()
        print_table(*table)
    if note := evaluation_tables.format_omitted_classes(result, len(records)):
        print_lines([note])
