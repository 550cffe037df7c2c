"""Measure `--effort fast` beside fastText and scikit-learn."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean

import corpora
from measuring import (
    measure_median_seconds,
    measure_peer,
    parse_arguments,
    print_header,
    print_row,
    report_figures,
)
from peers import Classmark, FastText, ScikitLearn

MICRO_F1_TARGETS = {"goemotions": 55, "reuters_modapte": 86}


def measure_command_seconds(*arguments: str) -> float:
    """Return the median wall-clock time of the `classmark` executable with `arguments`."""
    command = [Path(sys.executable).with_name("classmark"), *arguments]
    seconds, _ = measure_median_seconds(
        lambda: None, lambda _: subprocess.run(command, check=True, capture_output=True)
    )
    return seconds


def measure_saved_model(model) -> list[tuple]:
    """Return figures for the file size and start-up time of `model`, trained on AG News."""
    with tempfile.TemporaryDirectory() as directory:
        model.save(path := Path(directory) / "news.classmark")
        predict_seconds = measure_command_seconds("predict", str(path), "-s", "Oil prices rise")
        return [
            ("AG News model, MB", path.stat().st_size / 1e6, "<=", 10),
            ("One-line `predict`, whole process, s", predict_seconds, "<=", 1.5),
        ]


def compute_test_metrics(model, dataset: corpora.Dataset) -> dict[str, float]:
    """Return the metrics of `model` on the test split of `dataset`."""
    return model.evaluate(dataset.test_texts, dataset.test_labels)["metrics"]


def main() -> None:
    args = parse_arguments(__doc__)
    Classmark("fast").fit(["warm", "up"], [0, 1])
    train_speedups, predict_speedups, accuracy_gaps, calibration_errors = [], [], [], []
    figures = []
    print_header(
        "Set", "Accuracy", "fastText", "scikit-learn", "ECE",
        "Train ms", "fastText", "Times as fast", "Predict ms", "fastText", "Times as fast",
    )  # fmt: skip
    for name in args.sets:
        dataset, classifier = corpora.load_dataset(args.data, name), Classmark("fast")
        result, fasttext, sklearn = (
            measure_peer(peer, dataset) for peer in (classifier, FastText(), ScikitLearn())
        )
        train_speedups.append(fasttext.train_seconds / result.train_seconds)
        predict_speedups.append(fasttext.predict_seconds / result.predict_seconds)
        accuracy_gaps.append(result.accuracy - sklearn.accuracy)
        calibration_errors.append(compute_test_metrics(classifier.model, dataset)["ece"])
        print_row(
            name,
            *(f"{peer.accuracy:.1f}" for peer in (result, fasttext, sklearn)),
            f"{calibration_errors[-1]:.3f}",
            *(f"{1e3 * peer.train_seconds:,.0f}" for peer in (result, fasttext)),
            f"{train_speedups[-1]:.1f}",
            *(f"{1e3 * peer.predict_seconds:.1f}" for peer in (result, fasttext)),
            f"{predict_speedups[-1]:.1f}",
        )
        if name == "ag_news":
            figures += measure_saved_model(classifier.model)

    for name, target in MICRO_F1_TARGETS.items():
        if (args.data / name).is_dir():
            dataset = corpora.load_dataset(args.data, name)
            model = Classmark("fast").model.fit(dataset.train_texts, dataset.train_labels)
            micro_f1 = compute_test_metrics(model, dataset)["micro_f1"]
            figures.append((f"Micro F1 on {name}", 100 * micro_f1, ">=", target))
    report_figures(
        [
            ("Training, times as fast as fastText", geometric_mean(train_speedups), ">=", 5),
            ("Predicting, times as fast as fastText", geometric_mean(predict_speedups), ">=", 5),
            ("Accuracy above scikit-learn, mean points", mean(accuracy_gaps), ">=", 0),
            ("Accuracy above scikit-learn, worst set", min(accuracy_gaps), ">=", -1.5),
            ("Expected calibration error, mean", mean(calibration_errors), "<=", 0.04),
            *figures,
            ("`--help`, whole process, s", measure_command_seconds("--help"), "<=", 0.3),
        ]
    )


if __name__ == "__main__":
    main()
