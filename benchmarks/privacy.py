"""Measure what replacing rare identifiers costs in accuracy and in training time."""

import time
from unittest import mock

import corpora
import numpy as np
from measuring import (
    build_data_parser,
    measure_median_seconds,
    print_header,
    print_row,
    report_figures,
)

from classmark import Classifier
from classmark.core.data.text_buffer import TextBuffer
from classmark.features import identifiers

MAX_ACCURACY_LOSS = 0.2


def measure_model(dataset: corpora.Dataset, effort: str) -> tuple[float, float]:
    """Return the test accuracy in percent and the training seconds of `effort` on `dataset`."""
    start_time = time.perf_counter()
    model = Classifier(effort, threads=1).fit(dataset.train_texts, dataset.train_labels)
    seconds = time.perf_counter() - start_time
    return 100 * np.mean(model.predict(dataset.test_texts) == dataset.test_labels), seconds


def measure_masking_seconds(dataset: corpora.Dataset) -> float:
    """Return the time to find, replace and hash around the training identifiers of `dataset`."""
    texts = TextBuffer.from_texts(dataset.train_texts)
    texts.compute_fingerprints(1)  # training needs these in any case

    def mask_texts(buffer: TextBuffer) -> None:
        spans = identifiers.IdentifierSpans.find(buffer, 1)
        spans.replace_rare(np.arange(len(buffer)))

    return measure_median_seconds(lambda: texts, mask_texts)[0]


def main() -> None:
    """Train on each set with and without the replacement, and print the difference."""
    parser = build_data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=corpora.SINGLE_LABEL_SETS)
    parser.add_argument("--effort", default="fast")
    arguments = parser.parse_args()
    Classifier("fast").fit(["code 123", "code 456"], [0, 1])  # load the kernels
    print_header("Set", "Original texts", "Identifiers replaced", "Share of training time")
    rows = []
    for name in arguments.sets:
        dataset = corpora.load_dataset(arguments.data, name)
        with mock.patch.object(identifiers, "MIN_GROUP_COUNT", 0):
            baseline, _ = measure_model(dataset, arguments.effort)
        accuracy, seconds = measure_model(dataset, arguments.effort)
        rows.append((baseline, accuracy, 100 * measure_masking_seconds(dataset) / seconds))
        print_row(name, *(f"{value:.2f}" for value in rows[-1]))
    means = np.mean(rows, axis=0)
    print_row("Mean", *(f"{value:.2f}" for value in means))
    report_figures([("Loss of mean accuracy", means[0] - means[1], "<=", MAX_ACCURACY_LOSS)])


if __name__ == "__main__":
    main()
