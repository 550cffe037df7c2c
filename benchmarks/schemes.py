"""Measure large subject schemes: against Omikuji Bonsai, against `ngram`, and by class count."""

import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from measuring import build_parts_parser, print_header, print_row, report_figures
from processes import run_python

import classmark

TOP_COUNT = 5
_DISCOUNTS = 1 / np.log2(np.arange(TOP_COUNT) + 2)


class Result(NamedTuple):
    """The costs of one model, with times in CPU seconds, and its ranked labels per test row."""

    train_seconds: float
    predict_seconds: float
    megabytes: float
    rankings: list
    peak_megabytes: float = float("nan")


def compute_ndcg(rankings: list, label_lists: list) -> float:
    """Return the mean nDCG@5 of `rankings` against `label_lists`."""
    gains = [
        sum(_DISCOUNTS[rank] for rank, label in enumerate(ranking) if label in labels)
        / _DISCOUNTS[: len(labels)].sum()
        for ranking, labels in zip(rankings, label_lists, strict=True)
    ]
    return float(np.mean(gains))


def _train_and_rank(train: pl.DataFrame, test: pl.DataFrame, parameters: dict) -> Result:
    texts, label_lists = train["text"].to_list(), train["labels"].to_list()
    for family in ("ngram", "shortlist"):  # imports and compiles
        warm_up = classmark.Classifier(family=family).fit(texts[:200], [["a"], ["b"]] * 100)
        warm_up.classify(texts[:1], top=2)
    start_time = time.process_time()
    model = classmark.Classifier(threads=1, **parameters).fit(texts, label_lists)
    train_seconds, start_time = time.process_time() - start_time, time.process_time()
    table = model.classify(test["text"], top=TOP_COUNT)
    predict_seconds = time.process_time() - start_time
    with tempfile.TemporaryDirectory() as directory:
        model.save(path := Path(directory, "model.classmark"))
        megabytes = path.stat().st_size / 1e6
    rankings = table.select(f"predicted_{rank + 1}" for rank in range(TOP_COUNT)).rows()
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return Result(train_seconds, predict_seconds, megabytes, rankings, peak_megabytes)


def measure_classmark(train: pl.DataFrame, test: pl.DataFrame, **parameters: object) -> Result:
    """Train `Classifier(**parameters)` on `train` in a new process, and rank the rows of `test`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_train_and_rank, train, test, parameters).result()


def print_result_header() -> None:
    """Start the table that `report_result` adds to."""
    print_header("Model", "nDCG@5", "Train, CPU s", "Predict, CPU s", "File, MB", "Memory, MB")


def report_result(name: str, result: Result, test: pl.DataFrame) -> float:
    """Print `result` as the row `name`, and return its nDCG@5 on `test`."""
    ndcg = compute_ndcg(result.rankings, test["labels"].to_list())
    times = f"{result.train_seconds:.1f}", f"{result.predict_seconds:.2f}"
    print_row(
        name, f"{ndcg:.3f}", *times, f"{result.megabytes:.0f}", f"{result.peak_megabytes:.0f}"
    )
    return ndcg


def load_splits(directory: Path, label_column: str) -> list[pl.DataFrame]:
    """Return the training and test rows in `directory` that have a label in `label_column`."""
    splits = (pl.read_parquet(directory / f"{split}.parquet") for split in ("train", "test"))
    has_label = pl.col(label_column).list.len() > 0
    return [split.filter(has_label).select("text", labels=label_column) for split in splits]


def measure_gnd(arguments) -> list[tuple]:
    """Compare the efforts with Omikuji Bonsai on the GND subjects."""
    directory = arguments.data / "tib_gnd"
    train, test = load_splits(directory, "labels")
    print_result_header()
    classes = directory / "classes.parquet"
    fast = measure_classmark(train, test, effort="fast", classes=classes)
    fast_ndcg = report_result("`fast`", fast, test)
    default_ndcg = report_result("Default", measure_classmark(train, test, classes=classes), test)
    report_result("`fast`, without names", measure_classmark(train, test, effort="fast"), test)
    with tempfile.TemporaryDirectory() as output_directory:
        path = arguments.bonsai_result or Path(output_directory, "bonsai.json")
        if not path.exists():
            run_python(Path(__file__).with_name("omikuji_job.py"), directory, path)
        bonsai = Result(**json.loads(path.read_text()))
    report_result("Omikuji Bonsai", bonsai, test)
    return [
        ("nDCG@5, fast", fast_ndcg, ">=", 0.44),
        ("nDCG@5, default", default_ndcg, ">=", 0.49),
        ("Training speed / Bonsai's", bonsai.train_seconds / fast.train_seconds, ">=", 4),
        ("Prediction speed / Bonsai's", bonsai.predict_seconds / fast.predict_seconds, ">=", 10),
        ("File, MB", fast.megabytes, "<=", 100),
        ("Memory, MB", fast.peak_megabytes, "<=", 4000),
    ]


def measure_bk(arguments) -> list[tuple]:
    """Compare the automatic choice with the dense `ngram` family on the BK classes."""
    train, test = load_splits(arguments.data / "tib_gnd", "bk_labels")
    print_result_header()
    fast = measure_classmark(train, test, effort="fast")
    fast_ndcg = report_result("`fast`", fast, test)
    dense = measure_classmark(train, test, effort="fast", family="ngram")
    return [
        ("nDCG@5 minus ngram's", fast_ndcg - report_result("`ngram`", dense, test), ">=", 0),
        ("Training speed / ngram's", dense.train_seconds / fast.train_seconds, ">=", 5),
        ("File size / ngram's", fast.megabytes / dense.megabytes, "<=", 0.1),
    ]


def generate_rows(class_count: int, row_count: int, seed: int) -> pl.DataFrame:
    """Return rows of 3 labels, with 5 of 10 keywords per label and 30 Zipf-distributed words."""
    word_count, rng = 200_000, np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (word_count, 8), np.uint8)
    words = letters.view("S8")[:, 0].astype(str)
    keywords = rng.integers(word_count, size=(class_count, 10))
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.resize(rng.permutation(class_count), 3 * row_count)).reshape(-1, 3)
    own_words = rng.permuted(keywords[labels], axis=2)[:, :, :5].reshape(row_count, -1)
    indices = np.hstack((own_words, rng.zipf(1.2, (row_count, 30)) % word_count))
    texts = list(map(" ".join, words[rng.permuted(indices, axis=1)].tolist()))
    return pl.DataFrame({"text": texts, "labels": [sorted(set(row)) for row in labels.tolist()]})


def measure_scaling(_) -> list[tuple]:
    """Train on synthetic schemes with as many rows as classes."""
    print_result_header()
    results = []
    for class_count in (10_000, 30_000, 100_000):
        train, test = (
            generate_rows(class_count, class_count, 1),
            generate_rows(class_count, 5000, 2),
        )
        results.append(measure_classmark(train, test, effort="fast"))
        report_result(f"{class_count:,} classes", results[-1], test)
    small, *_, large = results
    return [
        (
            "Training time, 10 times the classes",
            large.train_seconds / small.train_seconds,
            "<=",
            15,
        ),
        ("Memory, 10 times the classes", large.peak_megabytes / small.peak_megabytes, "<=", 15),
    ]


def main() -> None:
    """Run the selected parts, and compare their figures with the targets."""
    parser = build_parts_parser(__doc__, (measure_gnd, measure_bk, measure_scaling))
    parser.add_argument(
        "--bonsai-result", type=Path, help="a JSON file for Bonsai's result; reused if it exists"
    )
    arguments = parser.parse_args()
    report_figures([figure for part in arguments.parts for figure in part(arguments)])


if __name__ == "__main__":
    main()
