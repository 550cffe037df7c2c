"""The comparison workflow of `classmark compare` and `classmark.compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from classmark.training.pipeline import validate_class_count
from classmark.training.recipe import Recipe
from classmark.workflows.comparison.aggregation import compare_on_splits
from classmark.workflows.comparison.candidates import build_candidates
from classmark.workflows.comparison.splits import select_splits
from classmark.workflows.output_validation import PathLike, validate_report_path
from classmark.workflows.sources import DataSource


def run_comparison(
    source: DataSource,
    recipes: Sequence[Recipe],
    fold_count: int | None,
    ablate: bool,
    report: PathLike | None,
) -> dict[str, Any]:
    """Train and test all recipes on the same splits.

    Args:
        source: The data. Its test set, dates and groups determine the splits.
        recipes: The recipes to compare, which all have the same seed and thread count.
        fold_count: The number of folds, or None for the default.
        ablate: Train each recipe on the text alone, with each feature, and with all features.
        report: The path of the HTML report, if any.

    Returns:
        The JSON summary.
    """
    validate_report_path(report, source.paths)
    data = source.load()
    candidates = build_candidates(recipes, data.schema, ablate)
    data.dataset.validate_labels_are_checked()
    validate_class_count(data.dataset.targets)
    splits, method = select_splits(data, fold_count, recipes[0])
    cluster = source.options.execution.cluster
    summary, best_predictions = compare_on_splits(data.dataset, splits, candidates, method, cluster)
    if report:
        from classmark.workflows.reports.html_reports import write_comparison_report

        write_comparison_report(Path(report), summary, best_predictions)
    return summary
