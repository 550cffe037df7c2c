"""Rebuild Table 2 of Dien, Thanh-Hai and Thai-Nghe (2020): mean AUC over 3 folds."""

from statistics import mean

import corpora
from measuring import parse_arguments, print_header, print_row, report_figures

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.schema import Schema
from classmark.core.runtime.deadline import Deadline
from classmark.training.evaluation.evaluation import summarize_predictions
from classmark.training.pipeline import train_model
from classmark.training.recipe import Recipe
from classmark.workflows.comparison.aggregation import compare_on_splits
from classmark.workflows.comparison.candidates import Candidate
from classmark.workflows.comparison.splits import build_cross_validation_splits

PUBLISHED_RESULTS = {  # the feature count, then the AUC of the MLP, the SVM and the tree
    "reuters_corn": (1503, 0.991, 0.811, 0.813),
    "school_textbooks": (2566, 0.999, 0.991, 0.928),
    "ttc3600": (5693, 0.962, 0.949, 0.871),
    "vntc10": (3266, 0.990, 0.985, 0.876),
}
# The published settings, and two alternatives that converge faster on small data sets.
MLP_GRID = [{}, {"learning_rate": 0.01}, {"learning_rate": 0.01, "epochs": 40}]


def select_mlp_settings(training_set: Dataset, base_settings: dict) -> dict:
    """Return the `MLP_GRID` entry with the lowest log loss on rows held out of `training_set`."""

    def compute_log_loss(settings: dict) -> float:
        recipe = Recipe(family="mlp", settings=base_settings | settings)
        held_out = train_model(training_set, recipe, Deadline(), Schema()).held_out
        return summarize_predictions(held_out)["metrics"]["log_loss"]

    return min(MLP_GRID, key=compute_log_loss)


def cross_validate_families(dataset: Dataset, feature_count: int) -> tuple[list[float], list[dict]]:
    """Return the mean AUCs on `dataset`, and the MLP settings selected in each fold.

    The AUCs are those of the published MLP, the tuned MLP, the SVM and the tree, each limited to
    `feature_count` features, and of the default model.
    """
    base_settings, fold_aucs, fold_settings = {"max_features": feature_count}, [], []
    for split in build_cross_validation_splits(dataset, 3, 0, 2):  # folds, seed, threads
        fold_settings.append(select_mlp_settings(dataset.take(split.train), base_settings))
        variants = [("mlp", {}), ("mlp", fold_settings[-1]), ("svm", {}), ("tree", {})]
        recipes = [
            Recipe(family=family, settings=base_settings | settings)
            for family, settings in variants
        ]
        candidates = list(map(Candidate, [*recipes, Recipe()]))
        results = compare_on_splits(dataset, [split], candidates, "", None).summary["results"]
        fold_aucs.append([result["metrics"]["auc"] for result in results])
    return list(map(mean, zip(*fold_aucs, strict=True))), fold_settings


def main() -> None:
    args, figures = parse_arguments(__doc__), []
    print_header(
        "Set", "Paper's MLP", "`mlp`", "`mlp`, settings chosen", "Paper's SVM", "`svm`",
        "Paper's tree", "`tree`", "Default model", "Settings chosen in each fold",
    )  # fmt: skip
    for name in (name for name in PUBLISHED_RESULTS if name in args.sets):
        feature_count, paper_mlp, paper_svm, paper_tree = PUBLISHED_RESULTS[name]
        rows = corpora.load_all_rows(args.data, name)
        if name == "vntc10":  # the paper's sample has 10,000 articles
            rows = rows.head(10_000)
        documents = Documents.from_texts(rows["text"])
        dataset = Dataset.from_labelled_documents(documents, rows["label"]).with_cache()
        mean_aucs, fold_settings = cross_validate_families(dataset, feature_count)
        mlp, tuned_mlp, svm, tree, default = mean_aucs
        cells = (paper_mlp, mlp, tuned_mlp, paper_svm, svm, paper_tree, tree, default)
        grid_letters = " ".join("ABC"[MLP_GRID.index(settings)] for settings in fold_settings)
        print_row(name, *(f"{auc:.3f}" for auc in cells), grid_letters)
        default_gain = round(default, 3) - max(paper_mlp, paper_svm, paper_tree)
        figures.append(("`mlp`'s AUC above the paper's", tuned_mlp - paper_mlp, ">=", -0.005))
        figures.append(("The default's AUC above the paper's best", default_gain, ">=", 0))
    report_figures(figures)


if __name__ == "__main__":
    main()
