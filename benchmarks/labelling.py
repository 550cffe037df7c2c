"""Time `classmark label` in Chromium with 100,000 rows, and measure its peak memory."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import corpora
import numpy as np
import polars as pl
from measuring import build_parts_parser, print_header, print_row, report_figures
from playwright.sync_api import Page, sync_playwright
from processes import read_peak_megabytes

ROW_COUNT, KEY_COUNT = 100_000, 100
MAX_LATENCY_MS, MAX_MEGABYTES = 100, 2000

# From the key's own timestamp until after the first frame that has the next row.
LATENCY_SCRIPT = """() => {
    window.latencies = [];
    addEventListener("keydown", (event) => new MutationObserver((_, observer) => {
        observer.disconnect();
        const record = () => latencies.push(performance.now() - event.timeStamp);
        requestAnimationFrame(() => setTimeout(record));
    }).observe(document.getElementById("labeller"), {childList: true}), true);
}"""


@contextmanager
def open_page(rows: pl.DataFrame, *options: str) -> Iterator[tuple[Page, int, float]]:
    """Label the texts of `rows` with `options`; yield the page, the PID and the start-up time."""
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        rows.select("text").write_csv(Path(directory, "in.csv"))
        rows.select(pl.col("label").unique().sort()).write_csv(Path(directory, "classes.csv"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(0)
        command = [sys.executable, "-m", "classmark", "label", "in.csv", *options]
        start_time = time.perf_counter()
        with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector("#row-text")
                yield page, server.pid, time.perf_counter() - start_time
            finally:
                server.kill()


def press_keys(page: Page, rows: pl.DataFrame, keys: dict[str, str]) -> list[float]:
    """Press the key in `keys` of each row's true label, as soon as the page accepts one.

    Returns:
        The milliseconds from each key to the next row.
    """
    labels = dict(rows.select("text", "label").iter_rows())
    page.evaluate(LATENCY_SCRIPT)
    for count in range(1, KEY_COUNT + 1):
        page.keyboard.press(keys[labels[page.text_content("[data-ready] #row-text")]])
        while page.evaluate("latencies.length") < count:
            time.sleep(0.1)
    return page.evaluate("latencies")


def list_class_keys(rows: pl.DataFrame) -> dict[str, str]:
    """Return the number key of each label in `rows`."""
    return {label: str(number) for number, label in enumerate(rows["label"].unique().sort(), 1)}


def measure_latency(name: str, rows: pl.DataFrame, keys: dict[str, str], *options: str) -> list:
    """Return the figures, named after `name`, for pressing `keys` while embedding runs."""
    with open_page(rows, *options) as (page, pid, start_seconds):
        latencies = press_keys(page, rows, keys)
        assert "is reading texts" in page.text_content("#progress"), "embedding has ended"
        megabytes = read_peak_megabytes(pid)
    median, p95, maximum = np.percentile(latencies, [50, 95, 100])
    print_header("Mode", "First row, s", "p50 ms", "p95 ms", "Slowest, ms", "Peak MB")
    print_row(name, f"{start_seconds:.1f}", *map(round, (median, p95, maximum, megabytes)))
    return [
        (f"{name}: key to next row, p95 ms", p95, "<=", MAX_LATENCY_MS),
        (f"{name}: peak MB", megabytes, "<=", MAX_MEGABYTES),
    ]


def measure_classes(rows: pl.DataFrame) -> list:
    """Label with a classes file."""
    return measure_latency("--classes", rows, list_class_keys(rows), "--classes", "classes.csv")


def measure_find(rows: pl.DataFrame) -> list:
    """Screen for one class."""
    target, *other_labels = list_class_keys(rows)
    keys = {target: "i"} | dict.fromkeys(other_labels, "e")
    return measure_latency("--find", rows, keys, "--find", target)


def measure_export(rows: pl.DataFrame) -> list:
    """Measure the peak memory of a whole run: labelling, all embedding, and the export."""
    with open_page(rows, "--classes", "classes.csv") as (page, pid, _):
        press_keys(page, rows, list_class_keys(rows))
        page.click("nav [data-view=export]")
        start_time = time.perf_counter()
        page.get_by_role("button", name="Export the sorted file").click()
        page.wait_for_selector("#view .list, #view .alert")
        assert not page.locator("#view .alert").count(), page.text_content("#view")
        return [
            ("Export, s", time.perf_counter() - start_time),
            ("Whole run: peak MB", read_peak_megabytes(pid), "<=", MAX_MEGABYTES),
        ]


def main() -> None:
    """Run the selected parts on rows recombined from the training split of `--set`."""
    parser = build_parts_parser(__doc__, [measure_classes, measure_find], [measure_export])
    parser.add_argument("--set", default="ag_news", help="a data set with at most 9 classes")
    arguments = parser.parse_args()
    dataset = corpora.load_dataset(arguments.data, arguments.set)
    rows = corpora.recombine_training_rows(dataset, 2 * ROW_COUNT)
    rows = rows.unique("text", maintain_order=True).head(ROW_COUNT)
    assert len(rows) == ROW_COUNT
    report_figures([figure for part in arguments.parts for figure in part(rows)])


if __name__ == "__main__":
    main()
