"""Measure the accuracy and time of metadata features on clothing_reviews."""

import time

import polars as pl
from measuring import parse_arguments, print_header, print_row, report_figures

import classmark

FEATURE_COLUMNS = [
    "rating", "title", "age", "positive_feedback_count", "clothing_id", "division", "department",
    "class_name",
]  # fmt: skip
FEATURE_SETS = {
    "text": [],
    "text and rating": ["rating"],
    "text and all 8 columns": FEATURE_COLUMNS,
}


def compute_baseline_accuracy(train: pl.DataFrame, test: pl.DataFrame) -> float:
    """Return the accuracy in percent on `test` of each rating's majority label in `train`."""
    majority_labels = train.group_by("rating").agg(predicted=pl.col("label").mode().first())
    predictions = test.join(majority_labels, "rating")
    return 100 * predictions.select(pl.col("predicted").eq(pl.col("label")).mean()).item()


def main() -> None:
    rows = pl.read_parquet(parse_arguments(__doc__).data / "clothing_reviews/all.parquet")
    rows = rows.filter(pl.col("text") != "")
    train, test = (rows.filter(split=split) for split in ("train", "test"))
    baseline_accuracy = compute_baseline_accuracy(train, test)
    print_header("Model", "Learns from", "Accuracy", "Train s", "Predict s")
    print_row("The commonest label for each rating", "rating", f"{baseline_accuracy:.1f}", "", "")
    figures = []
    for effort in ("fast", "balanced"):
        accuracies = []
        for name, features in FEATURE_SETS.items():
            start_time = time.perf_counter()
            model = classmark.Classifier(effort, text="text", features=features, threads=2)
            model.fit(train, train["label"])
            fit_end_time = time.perf_counter()
            accuracies.append(100 * model.score(test, test["label"]))
            durations = fit_end_time - start_time, time.perf_counter() - fit_end_time
            time_cells = (f"{seconds:.2f}" for seconds in durations)
            print_row(f"`{effort}`", name, f"{accuracies[-1]:.1f}", *time_cells)
        for name, accuracy in (("text", accuracies[0]), ("rating", baseline_accuracy)):
            gain = accuracies[-1] - accuracy
            figures.append((f"`{effort}` with all, above the {name} alone", gain, ">=", 0.1))
    report_figures(figures)


if __name__ == "__main__":
    main()
