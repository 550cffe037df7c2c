"""Measure classification from class names and unlabelled texts, against cosine and an NLI model."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from corpora import load_dataset
from measuring import build_parts_parser, print_header, print_row, report_figures
from scipy.stats import binomtest

import classmark
from classmark.core.data.documents import Documents
from classmark.core.data.label_index import ClassEntry
from classmark.features.encoders.cached_encoder import load_cached_encoder

TARGET_ACCURACIES = {"ag_news": 85, "banking77": 72, "ohsumed": 48}
POOL_ROW_COUNT = 5000
NLI_MODEL = "facebook/bart-large-mnli"


def measure_accuracy(arguments: argparse.Namespace) -> list[tuple]:
    """Fit on pools of unlabelled training rows, and score each pool and the test split."""
    print_header("Set", "Cosine, pool", "Pool", "Range", "Mean confidence", "Test split")
    figures = []
    for name in arguments.sets:
        dataset = load_dataset(arguments.data, name)
        classes, results = sorted(set(dataset.train_labels)), []
        for seed in range(arguments.seeds):
            texts, labels = sample_pool(arguments.data, name, seed)
            model = classmark.Classifier(classes=classes, seed=seed, threads=arguments.threads)
            pool_results = model.fit(texts).classify(texts)
            results.append([
                compute_accuracy(predict_by_cosine(texts, classes, arguments.threads), labels),
                compute_accuracy(pool_results["predicted"], labels),
                100 * np.mean(pool_results["confidence"].to_numpy()),
                compute_accuracy(model.predict(dataset.test_texts), dataset.test_labels),
            ])  # fmt: skip
        accuracies = np.array(results)[:, 1]
        cells = [f"{value:.1f}" for value in np.mean(results, axis=0)]
        print_row(name, *cells[:2], f"{accuracies.min():.1f} to {accuracies.max():.1f}", *cells[2:])
        if name in TARGET_ACCURACIES:
            figures.append((f"Accuracy, {name}", accuracies.mean(), ">=", TARGET_ACCURACIES[name]))
    return figures


def measure_nli(arguments: argparse.Namespace) -> list[tuple]:
    """Compare with the NLI pipeline on the first rows of a Banking77 pool, on one thread each."""
    import torch
    from transformers import pipeline

    texts, labels = sample_pool(arguments.data, "banking77", seed=0)
    classes, row_count = sorted(set(labels)), arguments.nli_rows
    start_time = time.process_time()
    y_pred = classmark.Classifier(classes=classes, threads=1).fit(texts).predict(texts)
    row_seconds = (time.process_time() - start_time) / len(texts)

    torch.set_num_threads(1)
    labels_by_title = {ClassEntry(label).title: label for label in classes}
    classify = pipeline("zero-shot-classification", NLI_MODEL, device="cpu", batch_size=77)
    start_time = time.process_time()
    outputs = [classify(text, list(labels_by_title)) for text in texts[:row_count]]
    nli_row_seconds = (time.process_time() - start_time) / row_count
    nli_pred = [labels_by_title[output["labels"][0]] for output in outputs]

    print_header("Model", "Rows", "Accuracy", "95% interval", "CPU ms per row")
    accuracies = []
    for name, predicted, seconds in (
        (NLI_MODEL, nli_pred, nli_row_seconds),
        ("classmark", y_pred[:row_count], row_seconds),
        ("classmark", y_pred, row_seconds),
    ):
        correct_count = int(np.sum(np.array(predicted) == np.array(labels[: len(predicted)])))
        low, high = binomtest(correct_count, len(predicted)).proportion_ci(method="wilson")
        accuracies.append(100 * correct_count / len(predicted))
        cells = f"{accuracies[-1]:.1f}", f"{100 * low:.1f} to {100 * high:.1f}"
        print_row(name, len(predicted), *cells, f"{1000 * seconds:.1f}")
    return [
        ("Speed relative to the NLI model", nli_row_seconds / row_seconds, ">=", 100),
        ("Accuracy minus the NLI model's", accuracies[1] - accuracies[0], ">=", 100 / row_count),
    ]


def sample_pool(data_directory: Path, name: str, seed: int) -> tuple[list[str], list]:
    """Return the texts and labels of up to `POOL_ROW_COUNT` random training rows of set `name`."""
    dataset = load_dataset(data_directory, name)
    rows = np.random.default_rng(seed).permutation(len(dataset.train_texts))[:POOL_ROW_COUNT]
    return [dataset.train_texts[row] for row in rows], [dataset.train_labels[row] for row in rows]


def predict_by_cosine(texts: list[str], classes: list[str], threads: int) -> np.ndarray:
    """Return the class whose name has the highest cosine similarity to each of `texts`."""
    encoder = load_cached_encoder(Documents.from_texts(texts))
    name_vectors = encoder.encode([ClassEntry(label).title for label in classes], threads)[:, 0]
    return np.array(classes)[(encoder.encode(texts, threads)[:, 0] @ name_vectors.T).argmax(axis=1)]


def compute_accuracy(y_pred: Sequence, y_true: Sequence) -> float:
    """Return the percentage of `y_pred` that equals `y_true`."""
    return 100 * float(np.mean(np.array(y_pred) == np.array(y_true)))


def main() -> None:
    """Run the selected parts, and report their figures."""
    parser = build_parts_parser(__doc__, [measure_accuracy, measure_nli])
    parser.add_argument("--sets", nargs="+", default=list(TARGET_ACCURACIES))
    parser.add_argument("--seeds", type=int, default=3, help="the number of pools per set")
    parser.add_argument("--nli-rows", type=int, default=15, help="the NLI model's sample size")
    arguments = parser.parse_args()
    report_figures([figure for part in arguments.parts for figure in part(arguments)])


if __name__ == "__main__":
    main()
