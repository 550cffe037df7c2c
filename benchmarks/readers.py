"""Time and peak memory of the bibliographic, HTML and ZIP readers, at two sizes and over limit."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import deque
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from measuring import print_header, print_row, report_figures
from support.exports import RENDERERS, Reference, render_html_table

from classmark import DataError
from classmark.io.formats.record_stream import MAX_RECORD_BYTES
from classmark.io.formats.registry import read_batches
from classmark.io.manuscripts import archive, limits
from classmark.io.tables.read_options import ReadOptions

FORMATS = RENDERERS | {"html_table": render_html_table}
REFERENCE = Reference("Compost and roots", "Yield rose in wet plots. " * 60, ("Soil", "Maize"))
PLACEHOLDER = "PLACEHOLDER"


def write_input(name: str, path: Path, record_count: int, is_over_limit: bool = False) -> None:
    """Write `record_count` records in the format `name`, or an input that exceeds its limit."""
    if name == "archive":
        with zipfile.ZipFile(path, "w") as zip_file:
            for index in range(limits.MAX_ARCHIVE_ENTRIES + 1 if is_over_limit else record_count):
                zip_file.writestr(f"{index % 9}/{index}.txt", "" if is_over_limit else REFERENCE[1])
    elif is_over_limit:
        text = FORMATS[name]([REFERENCE, REFERENCE._replace(abstract=PLACEHOLDER)])
        path.write_text(text.replace(PLACEHOLDER, "soil " * MAX_RECORD_BYTES), "utf-8")
    else:
        path.write_text(FORMATS[name]([REFERENCE] * record_count), "utf-8")


def print_read_cost(path: Path) -> None:
    """Read `path`; print the row count (None if rejected), CPU seconds and peak MB as JSON."""
    start_time, row_count = time.process_time(), 0
    try:
        for table in read_batches(path, ReadOptions()):
            row_count += len(table.frame)
            files = table.files or ()
            deque((archive.read_member(path, file, limits.MAX_FILE_BYTES) for file in files), 0)
    except DataError:
        row_count = None
    # Unlike `ru_maxrss`, this excludes the parent's memory at the time of the fork.
    peak_kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps([row_count, time.process_time() - start_time, int(peak_kilobytes) / 1000]))


def measure_read(name: str, record_count: int, is_over_limit: bool = False) -> list[float]:
    """Return the CPU seconds and peak MB of a new process that reads a generated input."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input.zip" if name == "archive" else "input.xls")
        write_input(name, path, record_count, is_over_limit)
        output = subprocess.check_output([sys.executable, __file__, "--read", path])
    row_count, *cost = json.loads(output)
    assert row_count == (None if is_over_limit else record_count), (name, row_count)
    return cost


def main() -> None:
    """Print a row per format, and the worst ratios against their targets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5000, help="the smaller record count")
    parser.add_argument("--formats", nargs="+", default=[*FORMATS, "archive"])
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.read:
        return print_read_cost(arguments.read)
    counts, figures = (arguments.records, 10 * arguments.records), []
    print_header(
        "Format",
        *(f"{count:,}, {unit}" for count in counts for unit in ("s", "MB")),
        "Rejection, s",
    )
    for name in arguments.formats:
        small, large = (measure_read(name, count) for count in counts)
        rejection_seconds, _ = measure_read(name, 0, is_over_limit=True)
        cells = (f"{small[0]:.2f}", f"{small[1]:.0f}", f"{large[0]:.2f}", f"{large[1]:.0f}")
        print_row(name, *cells, f"{rejection_seconds:.2f}")
        figures += [
            ("Time ratio", large[0] / small[0], "<=", 13),
            ("Peak memory ratio", large[1] / small[1], "<=", 1.5),
            ("Rejection, s", rejection_seconds, "<=", 2),
        ]
    report_figures(figures)


if __name__ == "__main__":
    main()
