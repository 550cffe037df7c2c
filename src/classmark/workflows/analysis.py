"""The Python functions `compare` and `audit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from classmark.io.tables.read_options import to_names
from classmark.training.recipe import DEFAULT_EFFORT, Recipe
from classmark.workflows.auditing.audit import run_audit
from classmark.workflows.comparison.candidates import build_recipes
from classmark.workflows.comparison.compare import run_comparison
from classmark.workflows.output_validation import PathLike
from classmark.workflows.sources import ColumnNames, PythonSource, build_read_options


def compare(
    X: Any,
    y: Any,
    *,
    families: Sequence[str] = (),
    efforts: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    folds: int | None = None,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    dates: Any = None,
    text: ColumnNames = None,
    features: ColumnNames = None,
    history: str | None = None,
    ablate: bool = False,
    report: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: str | None = None,
) -> dict[str, Any]:
    """Train and test each family and effort on the same splits.

    Args:
        X: The texts, in any form that `Classifier.fit` accepts.
        y: The labels, in any form that `Classifier.fit` accepts.
        families: The families to compare. If `efforts` is empty too, the efforts `fast` and
            `balanced` and the families `mlp`, `svm`, `tree`, `nb` and `knn` are compared.
        efforts: The efforts to compare.
        settings: Setting values; each applies to every model that has the setting.
        grid: A list of values per setting; every combination is trained.
        folds: The number of cross-validation folds; 5 by default.
        test: The texts and labels of a test set, which replaces cross-validation. Its labels are
            matched to `y` as in `Classifier.evaluate`, so "1" equals 1.
        groups: A value per row; rows with equal values stay in one fold.
        dates: A date per row, or the name of a column of `X`, to split in time order.
        text: The text columns, if `X` is a data frame; detected by default.
        features: Other columns of `X` to train on.
        history: The author column of `X`, to train on each author's other labels.
        ablate: Train on the text alone, with each feature, and with all features.
        report: The path of an HTML report to write.
        seed: The random seed.
        threads: The number of CPU cores to use; all by default.
        cluster: The address of a Dask scheduler to train on.

    Returns:
        The dictionary that `classmark compare --json` prints.

    Raises:
        UsageError: An option or the `report` path is invalid.
        DataError: The data cannot be split, or no model could be trained.
    """
    recipes = build_recipes(
        to_names(families), to_names(efforts), settings or {}, grid or {}, seed, threads
    )
    options = build_read_options(text, features, history, threads, cluster=cluster)
    source = PythonSource(X, y, options, groups, dates, test)
    return run_comparison(source, recipes, folds, ablate, report)


def audit(
    X: Any,
    y: Any,
    *,
    columns: Any = None,
    test: tuple[Any, Any] | None = None,
    effort: str = DEFAULT_EFFORT,
    report: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Any]:
    """Check labelled data for duplicates, label errors and label leakage.

    Args:
        X: The texts, in any form that `Classifier.fit` accepts.
        y: The labels, in any form that `Classifier.fit` accepts.
        columns: A data frame of other columns to test for leakage, with a row per text.
        test: The texts and labels of a test set, whose rows are indexed after those of `X`.
        effort: The effort of the model that detects label errors.
        report: The path of an HTML report to write.
        seed: The random seed.
        threads: The number of CPU cores to use; all by default.

    Returns:
        The dictionary that `classmark audit --json` prints: `rows`, `skipped` and `findings`.

    Raises:
        UsageError: An option or the `report` path is invalid.
        DataError: No row has a text and a label, or the row counts differ.
    """
    options = build_read_options(threads=threads)
    source = PythonSource(X, y, options, test=test, audit_columns=columns)
    return run_audit(source, Recipe(effort, seed=seed, threads=threads), report)[0]
