"""Measure header extraction on a directory of manuscripts with a `truth.jsonl`."""

import json
import statistics
import time
import unicodedata
from pathlib import Path

from measuring import parse_arguments, report_figures
from rapidfuzz.distance.Levenshtein import normalized_similarity

import classmark
from classmark.io.manuscripts.parser import read_document

ACCURACY_TARGETS = {"title": 95, "abstract": 90, "authors": 85, "keywords": None}
MIN_SIMILARITY = 0.8

FieldValue = str | list[str] | None


def normalize_field(value: FieldValue) -> str:
    """Return the case-folded letters and digits of `value`."""
    text = " ".join(value) if isinstance(value, list) else value or ""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def is_match(actual: FieldValue, expected: FieldValue) -> bool:
    """Return whether `actual` is similar to `expected`; a null matches only an empty value."""
    similarity = normalized_similarity(normalize_field(actual), normalize_field(expected))
    return similarity >= MIN_SIMILARITY


def compute_field_accuracies(directory: Path) -> dict[str, float]:
    """Return the extraction accuracy in percent of each field, over the files in `directory`."""
    lines = (directory / "truth.jsonl").read_text(encoding="utf-8").splitlines()
    matches: dict[str, list[bool]] = {field: [] for field in ACCURACY_TARGETS}
    for expected in map(json.loads, lines):
        manuscript = classmark.extract(directory / expected["file"])
        for field in ACCURACY_TARGETS:
            matches[field].append(is_match(getattr(manuscript, field), expected[field]))
    return {field: 100 * statistics.mean(values) for field, values in matches.items()}


def measure_cpu_seconds(path: Path) -> float:
    """Return the CPU time to parse the header of `path`, as a worker process does."""
    start_time = time.process_time()
    read_document(path, False, None, lambda: None)
    return time.process_time() - start_time


def main() -> None:
    directory = parse_arguments(__doc__).data / "manuscripts"
    figures: list[tuple] = []
    for field, accuracy in compute_field_accuracies(directory).items():
        target = ACCURACY_TARGETS[field]
        figures.append((f"Right {field}, %", accuracy, *((">=", target) if target else ())))
    median_seconds = statistics.median(map(measure_cpu_seconds, sorted(directory.glob("*.pdf"))))
    report_figures(
        [*figures, ("CPU for a PDF's header, median ms", 1e3 * median_seconds, "<=", 40)]
    )


if __name__ == "__main__":
    main()
