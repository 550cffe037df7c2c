"""Parse benchmark options, time a peer, and print figures against their targets."""

import argparse
import operator
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from corpora import SINGLE_LABEL_SETS, Dataset

_MAX_RUN_COUNT = 5
_REPEAT_BUDGET_SECONDS = 1.0
_OPERATORS = {">=": operator.ge, "<=": operator.le}


@dataclass(frozen=True)
class PeerResult:
    """The timings and test accuracy of one peer on one data set."""

    train_seconds: float
    predict_seconds: float
    accuracy: float
    """In percent."""


def build_data_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with `description` and the positional `data` argument."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data directory; see docs/benchmarks/method.md")
    return parser


def build_parts_parser(
    description: str | None, default_parts: Sequence, optional_parts: Sequence = ()
) -> argparse.ArgumentParser:
    """Return a parser whose `--parts` selects functions of a long benchmark.

    A function `measure_NAME` is selected as `NAME`. Without the option, `default_parts` run and
    `optional_parts` do not.
    """
    parser = build_data_parser(description)
    parts_by_name = {
        part.__name__.removeprefix("measure_"): part for part in (*default_parts, *optional_parts)
    }
    parser.add_argument(
        "--parts",
        nargs="+",
        type=parts_by_name.get,
        choices=parts_by_name.values(),
        default=default_parts,
        metavar="|".join(parts_by_name),
    )
    parser.add_argument("--threads", type=int, default=2, help="for the parts that are not timed")
    return parser


def parse_arguments(description: str | None) -> argparse.Namespace:
    """Return the `data` and `--sets` arguments; `description` is the `--help` text."""
    parser = build_data_parser(description)
    parser.add_argument(
        "--sets", nargs="+", default=SINGLE_LABEL_SETS, help="single-label sets to run"
    )
    return parser.parse_args()


def measure_median_seconds(setup: Callable, function: Callable) -> tuple[float, object]:
    """Return the median duration of `function(setup())`, excluding `setup`, and its last result.

    It runs up to five times, and stops once the runs total one second.
    """
    durations: list[float] = []
    while len(durations) < _MAX_RUN_COUNT and sum(durations) < _REPEAT_BUDGET_SECONDS:
        argument = setup()
        start_time = time.perf_counter()
        result = function(argument)
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations), result


def measure_peer(peer, dataset: Dataset) -> PeerResult:
    """Train and test `peer` on `dataset`, and return its timings and accuracy."""
    train_seconds, _ = measure_median_seconds(
        lambda: peer.prepare_input(dataset.train_texts, dataset.train_labels),
        lambda training_input: peer.fit(training_input, dataset.train_labels),
    )
    predict_seconds, y_pred = measure_median_seconds(
        lambda: peer.prepare_input(dataset.test_texts), peer.predict
    )
    accuracy = float(np.mean(np.array(y_pred) == np.array(dataset.test_labels)))
    return PeerResult(train_seconds, predict_seconds, 100 * accuracy)


def print_row(*cells: object) -> None:
    """Print `cells` as a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*column_names: str) -> None:
    """Start a Markdown table with `column_names`."""
    print()
    print_row(*column_names)
    print_row(*["---"] * len(column_names))


def report_figures(figures: list[tuple]) -> None:
    """Print `figures` and exit, with status 1 if any misses its target.

    A figure is `(name, value)` or `(name, value, ">=" or "<=", target)`. Of several figures with
    the same name, only the worst is printed.
    """
    print_header("Figure", "Measured", "Target", "Met")
    has_failure = False
    for name in dict.fromkeys(figure[0] for figure in figures):
        measurements = [figure[1:] for figure in figures if figure[0] == name]
        if len(measurements[0]) == 1:
            print_row(name, f"{measurements[0][0]:.3g}", "", "")
            continue
        value, relation, target = (min if measurements[0][1] == ">=" else max)(measurements)
        is_met = _OPERATORS[relation](value, target)
        has_failure |= not is_met
        title = name + (" (worst set)" if len(measurements) > 1 else "")
        print_row(title, f"{value:.4g}", f"{relation} {target:.4g}", "yes" if is_met else "NO")
    sys.exit(int(has_failure))
