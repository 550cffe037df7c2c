"""Measure screening against ASReview's default model, and the recall of the stopping rule."""

import bisect
import math
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from corpora import load_dataset, recombine_training_rows
from measuring import (
    build_parts_parser,
    measure_median_seconds,
    print_header,
    print_row,
    report_figures,
)

import classmark
from classmark.core.data.documents import Documents
from classmark.core.data.result_cache import ResultCache
from classmark.workflows.labelling.screening.screener import Screener

REVIEWS = ("ace", "nudging")
CLASS_SETS = ("banking77", "goemotions")
POOL_ROWS = 2_000
SEEDS = range(3)
STOPPING_RUNS_PER_SET = 20
RECALL_LEVELS = (0.8, 0.9, 0.95, 0.99)


def load_review(data_directory: Path, name: str) -> tuple[pl.DataFrame, Documents, np.ndarray]:
    """Return the shuffled records of the review `name`, their texts, and which are included."""
    records = pl.read_parquet(data_directory / "screening" / f"{name}.parquet")
    records = records.sample(fraction=1, shuffle=True, seed=0)
    texts = records.select(pl.concat_str("title", "abstract", separator="\n", ignore_nulls=True))
    return records, build_documents(texts.to_series()), records["included"].to_numpy() == 1


def build_documents(texts) -> Documents:
    """Return `texts` with a cache, so that all runs share one set of vectors."""
    return replace(Documents.from_texts(texts), cache=ResultCache())


def list_stopping_tasks(data_directory: Path) -> Iterator[tuple[str, Documents, list[np.ndarray]]]:
    """Yield each set's name, its texts, and an include mask per class of 1 to 5% of the rows."""
    for name in REVIEWS:
        _, documents, y_true = load_review(data_directory, name)
        yield name, documents, [y_true]
    for name in CLASS_SETS:
        dataset = load_dataset(data_directory, name)
        rows = pl.DataFrame({"text": dataset.train_texts, "label": dataset.train_labels})
        rows = rows.unique(pl.col("text").str.to_lowercase(), maintain_order=True).head(POOL_ROWS)
        labels = [x if isinstance(x, list) else [x] for x in rows["label"].to_list()]
        class_labels = sorted({label for row_labels in labels for label in row_labels})
        masks = [np.array([label in x for x in labels]) for label in class_labels]
        yield name, build_documents(rows["text"]), [x for x in masks if 0.01 <= x.mean() <= 0.05]


def select_prior_rows(y_true: np.ndarray, seed: int) -> list[int]:
    """Return one random include and one random exclude."""
    rng = np.random.default_rng(seed)
    return [int(rng.choice(np.flatnonzero(mask))) for mask in (y_true, ~y_true)]


def count_required_includes(y_true: np.ndarray, recall: float = 0.95) -> int:
    """Return the fewest includes that reach `recall`."""
    return math.ceil(recall * y_true.sum() - 1e-9)


def count_reads(y_true: np.ndarray, order: list[int], recall: float = 0.95) -> int:
    """Return how many rows of `order` are read to reach `recall`."""
    return int(np.flatnonzero(y_true[order])[count_required_includes(y_true, recall) - 1]) + 1


def simulate_classmark(documents, y_true, seed, batch_size, prior_rows) -> list[int]:
    """Return the reading order up to 95% recall; with `batch_size` None, up to the last row.

    In the latter case a batch is a tenth of the rows read so far, and at least 10.
    """
    learner = classmark.ActiveLearner(documents, find="include", seed=seed)
    labels, order = np.where(y_true, "include", "exclude"), list(prior_rows)
    learner.update(order, labels[order], were_queried=False)
    while batch_size is None or y_true[order].sum() < count_required_includes(y_true):
        if not len(rows := learner.query(batch_size or max(10, len(order) // 10))):
            break
        learner.update(rows, labels[rows])
        order.extend(rows.tolist())
    return order


def build_asreview_cycle(batch_size: int):
    """Return ASReview's default model, which queries `batch_size` records at a time."""
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    return ActiveLearningCycle.from_meta(replace(get_ai_config()["value"], n_query=batch_size))


def simulate_asreview(records, y_true, seed, batch_size, prior_rows) -> list[int]:
    """Return the reading order of ASReview's own simulation, up to 95% recall."""
    import asreview

    class RecallStopper:
        def stop(self, results, _labels) -> bool:
            return results["label"].sum() >= count_required_includes(y_true)

    np.random.seed(seed)
    simulation = asreview.Simulate(
        records.select("title", "abstract").to_pandas(),
        y_true.astype(int),
        build_asreview_cycle(batch_size),
        stopper=RecallStopper(),
        print_progress=False,
    )
    simulation.label(prior_rows)
    simulation.review()
    return simulation._results["record_id"].astype(int).tolist()


def measure_reading(data_directory: Path) -> list[tuple]:
    """Count the records read to find 95% of the includes, from one include and one exclude."""
    print_header("Review", "Batch", "classmark", "ASReview", "Ratio", "To batches of 1", "WSS@95")
    figures = []
    for name in REVIEWS:
        records, documents, y_true = load_review(data_directory, name)
        for batch_size in (1, 10):
            runs = [(y_true, seed, batch_size, select_prior_rows(y_true, seed)) for seed in SEEDS]
            counts = [count_reads(y_true, simulate_classmark(documents, *run)) for run in runs]
            peer_counts = [count_reads(y_true, simulate_asreview(records, *run)) for run in runs]
            if batch_size == 1:
                default_counts = peer_counts
            ratios = [sum(counts) / sum(x) for x in (peer_counts, default_counts)]
            savings = [f"{95 - 100 * np.mean(x) / len(y_true):.1f}" for x in (counts, peer_counts)]
            cells = counts, peer_counts, *(f"{ratio:.2f}" for ratio in ratios), " / ".join(savings)
            print_row(name, batch_size, *cells)
            figures += [("Records read, relative to ASReview", x, "<=", 0.9) for x in ratios]
    return figures


def measure_cold_start(data_directory: Path) -> list[tuple]:
    """Count the records read with no prior label, and only the class name "include"."""
    print_header("Review", "To the first include", "To 95% of the includes")
    for name in REVIEWS:
        _, documents, y_true = load_review(data_directory, name)
        orders = [simulate_classmark(documents, y_true, seed, 10, []) for seed in SEEDS]
        first_counts = [int(y_true[order].argmax()) + 1 for order in orders]
        print_row(name, first_counts, [count_reads(y_true, order) for order in orders])
    return []


def find_stop(decisions: np.ndarray, recall: float, prior_count: int) -> int:
    """Return the number of `decisions` after which the rule, checked after each, is first met."""

    def can_stop(read_count: int) -> bool:
        is_ranked = np.arange(read_count) >= prior_count
        progress = Screener.describe(decisions[:read_count], len(decisions), recall, is_ranked)
        return progress["can_stop"]

    # Between two includes the p-value only falls.
    start = 0
    for end in [*np.flatnonzero(decisions).tolist(), len(decisions)]:
        if can_stop(end):
            break
        start = end + 1
    return bisect.bisect_left(range(end), True, lo=start, key=can_stop)


def measure_stopping(data_directory: Path) -> list[tuple]:
    """Measure how often the rule reaches its recall, and the share of the rows that it reads."""
    print_header("Set", "Recall", "Runs", "Reached", "Lowest", "Read, %", "Read in hindsight, %")
    runs_by_set: dict[str, list[np.ndarray]] = {}
    for name, documents, masks in list_stopping_tasks(data_directory):
        for seed in range(STOPPING_RUNS_PER_SET):
            y_true = masks[seed % len(masks)]
            order = simulate_classmark(
                documents, y_true, seed, None, select_prior_rows(y_true, seed)
            )
            runs_by_set.setdefault(name, []).append(y_true[order])
    rng, all_runs = np.random.default_rng(0), [x for runs in runs_by_set.values() for x in runs]
    runs_by_set["random order"] = [
        np.append(run[:2], rng.permutation(run[2:])) for run in all_runs for _ in range(3)
    ]
    figures = []
    for (name, runs), recall in product(runs_by_set.items(), RECALL_LEVELS):
        stops = [find_stop(run, recall, prior_count=2) for run in runs]
        recalls = [run[:stop].sum() / run.sum() for run, stop in zip(runs, stops, strict=True)]
        reached_count = sum(value >= recall for value in recalls)
        ideal_stops = [count_reads(run, list(range(len(run))), recall) for run in runs]
        shares = [f"{100 * sum(x) / sum(map(len, runs)):.0f}" for x in (stops, ideal_stops)]
        print_row(name, recall, len(runs), reached_count, f"{min(recalls):.3f}", *shares)
        figures.append(("Runs that reach the recall, %", 100 * reached_count / len(runs), ">=", 95))
    return figures


def measure_speed(data_directory: Path) -> list[tuple]:
    """Time one ranking update on recombined abstracts. Random vectors stand in for embedding."""
    print_header("Rows", "Labels", "Step", "classmark, ms", "ASReview, ms")
    dataset, figures = load_dataset(data_directory, "ohsumed"), []
    for row_count, label_count, max_seconds in ((2_000, 400, 0.1), (100_000, 5_000, 1)):
        rows = recombine_training_rows(dataset, row_count)
        vectors = np.random.default_rng(0).standard_normal((row_count, 1, 384), np.float32)
        y_true = rows["label"].str.starts_with("C10").to_numpy()[:label_count]
        arguments = np.arange(label_count), y_true, vectors.astype(np.float16)
        seconds = time_classmark(rows["text"], *arguments)
        peer_seconds = time_asreview(rows["text"], y_true)
        for step, *values in zip(("features", "update"), seconds, peer_seconds, strict=False):
            print_row(row_count, label_count, step, *(f"{1000 * x:.0f}" for x in values))
        print_row(row_count, label_count, "stopping rule", f"{1000 * seconds[2]:.1f}", "")
        figures.append((f"Update of {row_count:,} rows, s", seconds[1], "<=", max_seconds))
    documents = Documents.from_texts(rows["text"])
    tracemalloc.start()
    screener = Screener(documents)
    screener.rank(*arguments)
    retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return [*figures, ("Retained, MB", retained_bytes / 1e6), ("Peak, MB", peak_bytes / 1e6)]


def time_classmark(texts, labelled_rows, y_true, vectors) -> tuple[float, float, float]:
    """Return the seconds for the first ranking, for an update, and for the stopping rule."""
    Screener(texts[:10]).rank([0], [True])  # loads the kernels
    start_time = time.perf_counter()
    screener = Screener(texts)
    screener.rank(labelled_rows, y_true, vectors)
    first_seconds = time.perf_counter() - start_time
    update_seconds, _ = measure_median_seconds(
        lambda: None, lambda _: np.argsort(screener.rank(labelled_rows, y_true, vectors))
    )
    rule_seconds, _ = measure_median_seconds(
        lambda: None, lambda _: screener.describe(y_true, len(texts), 0.95)
    )
    return first_seconds, update_seconds, rule_seconds


def time_asreview(texts: pl.Series, y_true: np.ndarray) -> tuple[float, float]:
    """Return ASReview's seconds for its features, and for one fit and ranking."""
    cycle = build_asreview_cycle(1)
    records = pl.DataFrame({"title": texts}).with_columns(abstract=pl.lit("")).to_pandas()
    start_time = time.perf_counter()
    matrix = cycle.transform(records)
    feature_seconds = time.perf_counter() - start_time

    def update_ranking(_) -> None:
        cycle.fit(matrix[: len(y_true)], y_true.astype(int))
        cycle.rank(matrix)

    return feature_seconds, measure_median_seconds(lambda: None, update_ranking)[0]


if __name__ == "__main__":
    parts = measure_reading, measure_cold_start, measure_stopping, measure_speed
    options = build_parts_parser(__doc__, parts).parse_args()
    report_figures([figure for part in options.parts for figure in part(options.data)])
