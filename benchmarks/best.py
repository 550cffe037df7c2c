"""Measure `--effort best --time 20m` beside the default model, as whole processes."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import corpora
import numpy as np
import polars as pl
from measuring import parse_arguments, print_header, print_row, report_figures
from peers import THREAD_COUNT
from processes import run_classmark

import classmark

ACCURACY_TARGETS = {"trec6": 96, "ag_news": 91, "banking77": 94.3}
BUDGET_SECONDS = 1200


class TrainingRun(NamedTuple):
    """The description, timings and per-row test outcome of one model."""

    info: dict
    train_seconds: float
    predict_seconds: float
    is_correct: np.ndarray


def measure_training(dataset: corpora.Dataset, *options: object) -> TrainingRun:
    """Run `classmark train` with `options` on `dataset`, and return its results on the test set."""
    with tempfile.TemporaryDirectory() as directory:
        data_path, model_path = Path(directory, "train.parquet"), Path(directory, "model")
        rows = pl.DataFrame({"text": dataset.train_texts, "label": dataset.train_labels})
        rows.write_parquet(data_path)
        arguments = [data_path, "-o", model_path, "--threads", THREAD_COUNT, *options]
        train_seconds = run_classmark("train", *arguments).seconds
        start_time = time.perf_counter()
        model = classmark.load(model_path)
        is_correct = model.predict(dataset.test_texts) == np.array(dataset.test_labels)
        predict_seconds = time.perf_counter() - start_time
        return TrainingRun(model.info(), train_seconds, predict_seconds, is_correct)


def main() -> None:
    args, figures = parse_arguments(__doc__), []
    print_header(
        "Set", "`best`", "`balanced`", "Members", "Transformer", "Epochs", "Train s", "Predict s"
    )
    for name in (name for name in ACCURACY_TARGETS if name in args.sets):
        dataset = corpora.load_dataset(args.data, name)
        best = measure_training(dataset, "--effort", "best", "--time", BUDGET_SECONDS)
        default = measure_training(dataset)
        accuracy = 100 * best.is_correct.mean()
        print_row(
            name,
            f"{accuracy:.1f}",
            f"{100 * default.is_correct.mean():.1f}",
            " + ".join(best.info["families"]),
            best.info["settings"].get("bert", {}).get("model", ""),
            best.info["curves"].get("bert", [{"epoch": ""}])[-1]["epoch"],
            f"{best.train_seconds:.0f}",
            f"{best.predict_seconds:.1f}",
        )
        discordant_count = max((best.is_correct != default.is_correct).sum(), 1)
        z_score = (best.is_correct.sum() - default.is_correct.sum()) / discordant_count**0.5
        figures += [
            (f"Accuracy on {name}", accuracy, ">=", ACCURACY_TARGETS[name]),
            ("Lead over `balanced`, in standard errors", z_score, ">=", -2),
            ("Share of the budget taken", best.train_seconds / BUDGET_SECONDS, "<=", 1.1),
        ]
    report_figures(figures)


if __name__ == "__main__":
    main()
