from classmark.cli import options
from classmark.cli.console import print_json, print_summary
from classmark.workflows.reports.summaries import summarize_model


def run_command(model_path: options.ModelPath, as_json: options.Json = False) -> None:
    """Show what a model was trained on, its recipe, its quality and what it holds of the data."""
    from classmark.models.serialization import load_model

    info = load_model(model_path).describe()
    if as_json:
        return print_json(info)
    print_summary(summarize_model(info))
