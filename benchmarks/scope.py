"""Measure `out_of_scope`: false alarms, foreign texts, held-out classes and early exits."""

from dataclasses import replace
from pathlib import Path

import corpora
import numpy as np
from measuring import build_data_parser, print_header, print_row, report_figures

from classmark import Classifier
from classmark.core.data.documents import Documents

FOREIGN_SETS = ("banking77", "trec6", "sms_spam", "goemotions", "liar")
FOREIGN_ROWS_PER_SET = 400
MAX_FALSE_ALARM_PERCENT = 2.5


def load_foreign_texts(data_directory: Path, excluded_name: str) -> list[str]:
    """Return test texts from each of `FOREIGN_SETS` but `excluded_name`."""
    texts = []
    for name in FOREIGN_SETS:
        if name != excluded_name:
            candidates = corpora.load_dataset(data_directory, name).test_texts
            indices = np.random.default_rng(0).permutation(len(candidates))[:FOREIGN_ROWS_PER_SET]
            texts += [candidates[index] for index in indices]
    return texts


def compute_status_percent(classifier: Classifier, texts: list[str], status: str) -> float:
    """Return the percentage of `texts` that `classifier` gives `status`."""
    return 100 * (classifier.classify(texts)["status"] == status).mean()


def compute_leak_percent(classifier: Classifier, texts: list[str]) -> float:
    """Return the percentage of `texts` that are `ok`, but out of scope without the early exit."""
    model, documents = classifier.model_, Documents.from_texts(texts)
    is_out_of_scope = replace(model, cascade=None).predict(documents).out_of_scope_mask
    return 100 * (model.predict(documents).ok_mask & is_out_of_scope).mean()


def measure_dataset(dataset: corpora.Dataset, foreign_texts: list[str], effort: str) -> list[tuple]:
    """Print a table row for a model of `dataset`, and return its figures."""
    classifier = Classifier(effort).fit(dataset.train_texts, dataset.train_labels)
    false_alarms = compute_status_percent(classifier, dataset.test_texts, "out_of_scope")
    detected = compute_status_percent(classifier, foreign_texts, "out_of_scope")
    percentages = (
        100 * classifier.score(dataset.test_texts, dataset.test_labels),
        false_alarms,
        detected,
        compute_status_percent(classifier, foreign_texts, "ok"),
        compute_leak_percent(classifier, foreign_texts),
        100 * classifier.info()["quality"]["shortcut_share"],
    )
    print_row(dataset.name, *(f"{value:.1f}" for value in percentages))
    fraction = MAX_FALSE_ALARM_PERCENT / 100
    standard_error = 100 * (fraction * (1 - fraction) / len(dataset.test_texts)) ** 0.5
    title, lower_bound = "False alarms less 2 standard errors, %", false_alarms - 2 * standard_error
    figures = [(title, lower_bound, "<=", MAX_FALSE_ALARM_PERCENT)]
    if dataset.name == "banking77":
        figures.append(("Foreign texts out of scope for Banking77, %", detected, ">=", 70))
    return figures


def measure_held_out_classes(dataset: corpora.Dataset, effort: str) -> list[tuple]:
    """Return figures for a model of `dataset` that is trained without a quarter of the classes."""
    classes = sorted(set(dataset.train_labels))
    held_out_classes = np.random.default_rng(0).choice(classes, len(classes) // 4, replace=False)
    train_mask = ~np.isin(dataset.train_labels, held_out_classes)
    is_held_out = np.isin(dataset.test_labels, held_out_classes)
    classifier = Classifier(effort).fit(
        np.array(dataset.train_texts)[train_mask], np.array(dataset.train_labels)[train_mask]
    )
    statuses = classifier.classify(dataset.test_texts)["status"].to_numpy()
    detected = 100 * np.mean(statuses[is_held_out] == "out_of_scope")
    false_alarms = 100 * np.mean(statuses[~is_held_out] == "out_of_scope")
    target = () if effort == "fast" else (">=", 38)
    return [
        ("Rows of held-out classes out of scope, %", detected, *target),
        ("Rows of the other classes out of scope, %", false_alarms, "<=", MAX_FALSE_ALARM_PERCENT),
        ("Rows of held-out classes that are `ok`, %", 100 * np.mean(statuses[is_held_out] == "ok")),
    ]


def main() -> None:
    parser = build_data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=corpora.SINGLE_LABEL_SETS)
    parser.add_argument("--effort", default="balanced")
    args, figures = parser.parse_args(), []
    print_header(
        "Set", "Accuracy", "False alarms", "Foreign: `out_of_scope`", "Foreign: `ok`",
        "Foreign: leaked", "Early exits",
    )  # fmt: skip
    for name in args.sets:
        dataset = corpora.load_dataset(args.data, name)
        figures += measure_dataset(dataset, load_foreign_texts(args.data, name), args.effort)
        if name == "banking77":
            figures += measure_held_out_classes(dataset, args.effort)
    report_figures(figures)


if __name__ == "__main__":
    main()
