"""Measure `classmark monitor`: false alarms, detection of foreign rows, and class counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import corpora
import numpy as np
import polars as pl
from measuring import build_data_parser, print_header, print_row, report_figures

import classmark
from classmark.core.data.documents import Documents
from classmark.models.model import Model
from classmark.models.result_columns import ResultOptions, classify_documents
from classmark.workflows.monitoring.monitor import Monitor

SAMPLE_ROWS, FOREIGN_ROWS, SHIFT_FACTOR = 500, 100, 3
MAX_FOREIGN_POOL_ROWS = 600
OFFICIAL_SETS = ["vntc10", "ag_news", "banking77", "trec6", "ohsumed"]
FOREIGN_SETS = {
    "ag_news": "ohsumed", "banking77": "trec6", "trec6": "banking77", "sms_spam": "banking77",
    "ohsumed": "ag_news", "liar": "trec6", "clothing_reviews": "goemotions",
    "thucnews_titles": "trec6", "goemotions": "banking77", "reuters_modapte": "ag_news",
}  # fmt: skip


@dataclass(frozen=True)
class Pool:
    """Labelled rows and then foreign rows, predicted once so that samples are cheap."""

    model: Model
    documents: Documents
    results: pl.DataFrame
    y_true: np.ndarray
    """The indicator matrix of the labelled rows."""
    correct_mask: np.ndarray
    """For all rows; a foreign row is never correct."""

    def monitor_rows(self, rows: np.ndarray) -> dict:
        """Return the result of monitoring the pool's `rows`."""
        monitor = Monitor(self.model)
        monitor.add_results(self.results[rows], lambda kept: self.documents.texts.take(rows[kept]))
        return monitor.summarize()


def build_pool(model: Model, texts: list[str], labels: Sequence, foreign: list[str]) -> Pool:
    """Predict `texts`, which have `labels`, and the `foreign` texts with `model`."""
    documents, options = Documents.from_texts(texts + foreign), ResultOptions(probabilities=True)
    results = classify_documents(model, documents, None, options, None, as_text=True)
    label_sets = [set(label) if isinstance(label, list) else {label} for label in labels]
    y_true = np.array([[name in row for name in model.classes.tolist()] for row in label_sets])
    predicted = results["predicted"].cast(pl.String).fill_null("").to_list()
    is_correct = [
        set(x.split("|")) == set(map(str, y)) for x, y in zip(predicted, label_sets, strict=False)
    ]
    return Pool(model, documents, results, y_true, np.pad(is_correct, (0, len(foreign))))


def load_pool(data_directory: Path, name: str, effort: str, row_limit: int, seed: int) -> Pool:
    """Train on 60% of a random sample of the distinct rows of `name`, and predict the rest."""
    dataset = corpora.load_dataset(data_directory, name)
    texts = dataset.train_texts + dataset.test_texts
    labels = dict(zip(texts, dataset.train_labels + dataset.test_labels, strict=True))
    distinct = [text for text in labels if text.strip()]
    texts = [
        distinct[i] for i in np.random.default_rng(seed).permutation(len(distinct))[:row_limit]
    ]
    training, held_back = texts[: (split := len(texts) * 3 // 5)], texts[split:]
    model = classmark.Classifier(effort).fit(training, [labels[x] for x in training]).model_
    foreign = corpora.load_dataset(data_directory, FOREIGN_SETS[name]).train_texts
    return build_pool(
        model, held_back, [labels[x] for x in held_back], foreign[:MAX_FOREIGN_POOL_ROWS]
    )


def measure_detection(pool: Pool, trial_count: int, rng: np.random.Generator) -> dict[str, float]:
    """Return alarm rates, and errors of the estimated accuracy, without and with foreign rows."""
    like_count, figures = len(pool.y_true), {}
    for name, foreign_count in (("like", 0), ("foreign", FOREIGN_ROWS)):
        outcomes = []
        for _ in range(trial_count):
            like = rng.choice(like_count, SAMPLE_ROWS - foreign_count, replace=False)
            foreign = like_count + rng.choice(len(pool.results) - like_count, foreign_count, False)
            result = pool.monitor_rows(rows := np.concatenate((like, foreign)))
            error = result["estimated_accuracy"] - pool.correct_mask[rows].mean()
            outcomes.append((result["drift"], result["class_shift"], error))
        keys = f"{name} drift", f"{name} shift", f"{name} accuracy"
        figures |= zip(keys, 100 * np.mean(outcomes, axis=0), strict=True)
    return figures


def measure_counts(
    pool: Pool, trial_count: int, max_rows: int, rng: np.random.Generator
) -> dict[str, float]:
    """Make a random half of the classes three times as likely, and return the counts' quality."""
    class_count, outcomes = pool.y_true.shape[1], []
    for _ in range(trial_count):
        is_raised = pool.y_true[:, rng.permutation(class_count)[: class_count // 2]].any(axis=1)
        kept = np.flatnonzero(is_raised | (rng.random(len(is_raised)) < 1 / SHIFT_FACTOR))
        result = pool.monitor_rows(rows := rng.permutation(kept)[:max_rows])
        counts, true_counts = pl.DataFrame(result["counts"]), pool.y_true[rows].sum(axis=0)
        estimate, predicted, low, high = (
            counts[key].to_numpy() for key in ("estimate", "predicted", "low", "high")
        )
        errors = (np.abs(values - true_counts).sum() for values in (estimate, predicted))
        coverage = np.mean((low <= true_counts) & (true_counts <= high))
        outcomes.append((*errors, len(rows), coverage, result["drift"], result["class_shift"]))
    error, naive_error, row_count, *rates = np.mean(outcomes, axis=0)
    figures = {"rows": row_count, "naive error": 100 * naive_error / row_count}
    figures["ratio"] = error / naive_error
    return figures | dict(zip(("coverage", "drift", "shift"), 100 * np.array(rates), strict=True))


def average_figures(records: list[dict[str, float]]) -> dict[str, float]:
    """Return the mean of each figure in `records`."""
    return pl.DataFrame(records).mean().row(0, named=True)


def print_official_splits(data_directory: Path, names: Sequence[str], effort: str) -> None:
    """Monitor the published test split of each of `names`, which may differ from its training."""
    print_header("Set", "Signals", "Class shift", "Held-out accuracy", "Estimated", "True")
    for name in names:
        dataset = corpora.load_dataset(data_directory, name)
        model = classmark.Classifier(effort).fit(dataset.train_texts, dataset.train_labels)
        result = model.monitor(dataset.test_texts)
        signals = ", ".join(key for key, signal in result["signals"].items() if signal["drift"])
        true_accuracy = model.score(dataset.test_texts, dataset.test_labels)
        accuracies = result["held_out_accuracy"], result["estimated_accuracy"], true_accuracy
        print_row(name, signals or "none", result["class_shift"], *(f"{x:.1%}" for x in accuracies))


def main() -> None:
    parser = build_data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(FOREIGN_SETS), choices=FOREIGN_SETS)
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--rows", type=int, default=12_000, help="to train on and to monitor")
    parser.add_argument("--splits", type=int, default=3, help="models to train on each set")
    parser.add_argument("--trials", type=int, default=100, help="samples over all splits")
    parser.add_argument("--official", nargs="*", default=OFFICIAL_SETS, metavar="SET")
    args = parser.parse_args()
    print_official_splits(args.data, args.official, args.effort)
    figures: list[tuple] = []
    print_header(
        "Set", "Like: drift, %", "Like: shift, %", "Foreign: drift, %", "Accuracy error, like",
        "Accuracy error, foreign", "Shifted rows", "Error of `predicted`, %", "Error ratio",
        "Coverage, %", "Drift, %", "Shift, %",
    )  # fmt: skip
    for name in args.sets:
        # The samples of one model share its errors, so the figures are means over several models.
        pools = [
            load_pool(args.data, name, args.effort, args.rows, x + 1) for x in range(args.splits)
        ]
        rng, trial_count = np.random.default_rng(0), -(-args.trials // args.splits)
        detection = average_figures([measure_detection(pool, trial_count, rng) for pool in pools])
        cells = [f"{detection[key]:.0f}" for key in ("like drift", "like shift", "foreign drift")]
        cells += [f"{detection[key]:+.1f}" for key in ("like accuracy", "foreign accuracy")]
        figures.append(("False alarms, %", detection["like drift"], "<=", 5))
        figures.append(("Admixtures found, %", detection["foreign drift"], ">=", 95))
        for max_rows, size in ((SAMPLE_ROWS, "500 rows"), (args.rows, "all rows")):
            counts = average_figures(
                [measure_counts(x, trial_count * 2 // 3, max_rows, rng) for x in pools]
            )
            formats = ",.0f", ".1f", ".2f", ".0f", ".0f", ".0f"
            print_row(name, *cells, *map(format, counts.values(), formats))
            cells = [""] * len(cells)
            figures.append((f"Error ratio, {size}", counts["ratio"], "<=", 0.5))
            figures.append((f"Coverage, {size}, %", counts["coverage"], ">=", 90))
    report_figures(figures)


if __name__ == "__main__":
    main()
