"""Measure prediction and training on millions of rows, threads, extreme input and a cluster."""

import random
import string
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path

import corpora
import numpy as np
import polars as pl
from measuring import (
    build_parts_parser,
    measure_median_seconds,
    print_header,
    print_row,
    report_figures,
)
from peers import FastText
from processes import PORT, ProcessResult, run_classmark, run_python

import classmark
from classmark.core.runtime.thread_pool import resolve_thread_count

FASTTEXT_SCRIPT = Path(__file__).absolute().with_name("fasttext_job.py")
MEMORY_LIMITED_CLI = (
    "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2); "
    "from classmark.cli.app import main; main()"
)


def format_cells(result: ProcessResult) -> tuple[str, str]:
    """Return the table cells for the time and peak memory of `result`."""
    return f"{result.seconds:.1f}", f"{result.peak_megabytes:,.0f}"


def recombine_test_rows(dataset: corpora.Dataset, row_count: int) -> pl.DataFrame:
    """Return `row_count` rows from the test split of `dataset`; training texts predict faster."""
    source_rows = pl.DataFrame({"text": dataset.test_texts, "label": dataset.test_labels})
    return corpora.recombine_rows(source_rows, row_count)


def measure_predicting(data_directory: Path) -> list[tuple]:
    """Return figures for predicting 5 million rows built from AG News in `data_directory`."""
    dataset, peer = corpora.load_dataset(data_directory, "ag_news"), FastText()
    peer.fit(peer.prepare_input(dataset.train_texts, dataset.train_labels), dataset.train_labels)
    peer.model.save_model("fasttext")
    rows = recombine_test_rows(dataset, 5_000_000)
    rows.write_csv("input.csv")
    rows.head(500_000).write_csv("tenth.csv")
    rows.write_parquet("input.parquet")
    rows.write_ndjson("input.jsonl")
    del rows

    def measure_job(name: str, input_name: str, *python_arguments: object) -> ProcessResult:
        Path(input_name).read_bytes()  # warm the page cache
        result = run_python(*python_arguments)
        print_row(name, *format_cells(result))
        next(Path().glob("out.*")).unlink()
        return result

    def measure_classmark(name: str, input_name: str) -> ProcessResult:
        arguments = "predict", "fast", input_name, "-o", f"out{Path(input_name).suffix}"
        return measure_job(f"classmark, {name}", input_name, "-m", "classmark", *arguments)

    print_header("5 million rows, to the same format", "Seconds", "Peak MB")
    result = measure_classmark("CSV", "input.csv")
    copy_script = "import polars as pl; pl.scan_csv('input.csv').sink_csv('out.csv')"
    polars = measure_job("Polars, only copying the CSV", "input.csv", "-c", copy_script)
    fasttext_arguments = FASTTEXT_SCRIPT, "fasttext", "input.csv", "out.csv"
    fasttext = measure_job("fastText, CSV", "input.csv", *fasttext_arguments)
    measure_classmark("a tenth of the CSV", "tenth.csv")
    measure_classmark("Parquet", "input.parquet")
    measure_classmark("JSON Lines", "input.jsonl")
    return [
        ("Predicting, peak MB", result.peak_megabytes, "<=", 1000),
        ("Its time, as a multiple of Polars' copy", result.seconds / polars.seconds),
        ("Its time, as a share of fastText's", result.seconds / fasttext.seconds, "<=", 0.2),
    ]


def measure_training(data_directory: Path) -> list[tuple]:
    """Return figures for training on up to a million rows from AG News in `data_directory`."""
    rows = corpora.recombine_training_rows(
        corpora.load_dataset(data_directory, "ag_news"), 1_000_000
    )
    synthetic_labels = pl.col("text").str.head(30).hash() % 1000
    print_header("`train --effort fast`", "Seconds", "Peak MB")
    results = []
    for name, table in {
        "100,000 rows": rows.head(100_000),
        "1,000,000 rows": rows,
        "100,000 rows in 1,000 classes": rows.head(100_000).with_columns(label=synthetic_labels),
    }.items():
        table.write_csv("input.csv")
        results.append(run_classmark("train", "input.csv", "-o", "model", "--effort", "fast"))
        print_row(name, *format_cells(results[-1]))
    small, large, many_classes = results
    return [
        ("Training on a million rows, peak MB", large.peak_megabytes, "<=", 4000),
        ("Its time, as a multiple of 100,000 rows'", large.seconds / small.seconds, "<=", 12),
        ("Training on 1,000 classes, peak MB", many_classes.peak_megabytes, "<=", 4000),
    ]


def measure_threads(data_directory: Path) -> list[tuple]:
    """Return figures for `fast` on every core against one, on AG News in `data_directory`."""
    dataset, core_count = (
        corpora.load_dataset(data_directory, "ag_news"),
        resolve_thread_count(None),
    )
    texts, labels = (
        corpora.recombine_training_rows(dataset, 300_000).to_dict(as_series=False).values()
    )
    print_header("Threads, on 300,000 rows", "Train s", "Predict s")
    seconds, probabilities = [], []
    for threads in (1, core_count):
        model = classmark.Classifier("fast", threads=threads)
        train_seconds, _ = measure_median_seconds(texts.copy, partial(model.fit, y=labels))
        predict_seconds, result = measure_median_seconds(texts.copy, model.predict_proba)
        print_row(threads, f"{train_seconds:.1f}", f"{predict_seconds:.2f}")
        seconds.append((train_seconds, predict_seconds))
        probabilities.append(result)
    figures = [
        ("Probabilities that differ", np.count_nonzero(np.subtract(*probabilities)), "<=", 0)
    ]
    for title, speedup, target in zip(
        ("Training", "Predicting"), np.divide(*seconds), (6, 8), strict=True
    ):
        name = f"{title} with {core_count} threads, times as fast as with 1"
        figures.append((name, speedup, ">=", target) if core_count >= 16 else (name, speedup))
    return figures


def measure_extremes(data_directory: Path) -> list[tuple]:
    """Print the cost of extreme inputs under a 2 GB memory limit; there are no figures."""
    rows = corpora.recombine_training_rows(
        corpora.load_dataset(data_directory, "ag_news"), 1_000_000
    )
    print_header("The default model, capped at 2 GB", "Train s", "Peak MB", "Predict s", "Peak MB")
    train_arguments = "-c", MEMORY_LIMITED_CLI, "train", "input.csv", "-o", "model"
    predict_arguments = "-c", MEMORY_LIMITED_CLI, "predict", "model", "input.csv", "-o", "out.csv"
    for name, text in {
        "A 50 MB cell among 500 rows": " ".join(rows["text"][:250_000])[:50_000_000],
        "10 MB of letters with no space": "".join(random.choices(string.ascii_letters, k=10**7)),
    }.items():
        texts = rows["text"].head(500).scatter(250, text)
        rows.head(500).with_columns(texts).write_csv("input.csv")
        train_result, predict_result = run_python(*train_arguments), run_python(*predict_arguments)
        print_row(name, *format_cells(train_result), *format_cells(predict_result))
    rows.with_columns(label=pl.int_range(len(rows))).write_csv("input.csv")
    result = run_python(*train_arguments, expected_exit_code=1)
    assert "an ID" in result.output
    print_row("A million IDs as labels: refused", *format_cells(result), "", "")
    return []


def measure_cluster(data_directory: Path) -> list[tuple]:
    """Print prediction times locally and on two single-threaded workers; there are no figures."""
    from distributed import Client

    dataset = corpora.load_dataset(data_directory, "ag_news")
    recombine_test_rows(dataset, 2_000_000).write_csv("large.csv")
    recombine_test_rows(dataset, 20_000).write_csv("small.csv")
    corpora.link_documents(data_directory, Path("papers"), 1000)
    classmark.Classifier().fit(dataset.train_texts, dataset.train_labels).save("default")
    address, dashboard_option = f"tcp://127.0.0.1:{PORT}", "--dashboard-address 127.0.0.1:0"
    scheduler_command = f"scheduler --host {address} {dashboard_option}"
    worker_command = f"worker {address} --host 127.0.0.1 --nthreads 1 --no-nanny {dashboard_option}"
    print_header("Job", "Here s", "On the cluster s", "Core-ms each", "Core-hours a billion")
    with ExitStack() as stack:
        for dask_command in (scheduler_command, worker_command, worker_command):
            command = [sys.executable, "-m", "dask", *dask_command.split()]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        with Client(address) as client:
            client.wait_for_workers(2)
        for name, model_name, input_name, row_count in (
            ("`fast`, 2 million rows", "fast", "large.csv", 2_000_000),
            ("The default model, 20,000 rows", "default", "small.csv", 20_000),
            ("The default model, 1,000 PDFs", "default", "papers", 1000),
        ):
            arguments = "predict", model_name, input_name
            local = run_classmark(*arguments, "-o", "local.csv")
            remote = run_classmark(*arguments, "-o", "remote.csv", "--cluster", address)
            assert Path("local.csv").read_bytes() == Path("remote.csv").read_bytes()
            core_seconds_per_row = 2 * remote.seconds / row_count
            print_row(
                name,
                f"{local.seconds:.1f}",
                f"{remote.seconds:.1f}",
                f"{1000 * core_seconds_per_row:.2g}",
                f"{core_seconds_per_row * 1e9 / 3600:,.0f}",
            )
    return []


def main() -> None:
    parts = [
        measure_predicting,
        measure_training,
        measure_threads,
        measure_extremes,
        measure_cluster,
    ]
    args = build_parts_parser(__doc__, parts).parse_args()
    data_directory = args.data.absolute()
    dataset = corpora.load_dataset(data_directory, "ag_news")
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        classmark.Classifier("fast").fit(dataset.train_texts, dataset.train_labels).save("fast")
        run_classmark("predict", "fast", "-s", "warm up the compiled code")
        figures = [figure for measure_part in args.parts for figure in measure_part(data_directory)]
    report_figures(figures)


if __name__ == "__main__":
    main()
