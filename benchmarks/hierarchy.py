"""Measure accuracy by level and `ok_path` on tib_bk, and the time to read large vocabularies."""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl
from measuring import build_parts_parser, print_header, print_row, report_figures

import classmark
from classmark.io.loaders.class_files import read_classes

LEVELS = ["level1", "level2"]
CLASS_COUNTS = (10_000, 100_000)


def measure_paths(arguments: argparse.Namespace) -> list[tuple]:
    """Train on the level columns with each effort, and score the paths of the test split."""
    train, test = (
        pl.read_parquet(arguments.data / f"tib_bk/{x}.parquet") for x in ("train", "test")
    )
    true_paths, figures = test[LEVELS[0]] + " > " + test[LEVELS[1]], []
    print_header(
        "Effort", "Max error", "Leaf", "Top level", "Status `ok`", "With `ok_path`", "Wrong"
    )
    for effort in arguments.efforts:
        model = classmark.Classifier(effort, levels=LEVELS, text="text", threads=arguments.threads)
        model.fit(train)
        for max_error in (0.05, 0.1):
            results = model.classify(test, max_error=max_error)
            has_path = results["ok_path"] != ""
            is_right = (true_paths + " > ").str.starts_with(results["ok_path"] + " > ")
            masks = (
                results["predicted_path"] == true_paths,
                results["predicted_path"].str.starts_with(test[LEVELS[0]] + " > "),
                results["status"] == "ok",
                has_path,
                ~is_right.filter(has_path),
            )
            values = [100 * mask.mean() for mask in masks]
            print_row(effort, max_error, *(f"{value:.1f}" for value in values))
            if effort == "balanced" and max_error == 0.05:
                figures.append(("Leaf accuracy", values[0], ">=", 74.5))
                figures.append(("Rows with an ok_path", values[3], ">=", 60))
                figures.append(("Wrong among them", values[4], "<=", 5))
    return figures


def measure_vocabularies(arguments: argparse.Namespace) -> list[tuple]:
    """Read synthetic schemes in which each class has two names and up to 10 children."""
    print_header("Format", *(f"CPU seconds, {count:,} classes" for count in CLASS_COUNTS))
    figures = []
    with tempfile.TemporaryDirectory() as directory:
        for suffix in ("csv", "ttl"):
            path, seconds = Path(directory) / f"classes.{suffix}", []
            for class_count in (10, *CLASS_COUNTS):  # the first run pays for the imports
                write_vocabulary(path, class_count)
                start_time = time.process_time()
                read_classes(path)
                seconds.append(time.process_time() - start_time)
            print_row(suffix, *(f"{value:.2f}" for value in seconds[1:]))
            figures.append((f"Time for 10 times the classes, {suffix}", seconds[2] / seconds[1]))
    return figures


def write_vocabulary(path: Path, class_count: int) -> None:
    """Write `class_count` classes to `path`, as CSV or as SKOS in Turtle."""
    rows = [
        (f"c{n}", f"Subject {n}", f"Thema {n}", f"c{n // 10}" if n else None)
        for n in range(class_count)
    ]
    if path.suffix == ".csv":
        return pl.DataFrame(
            rows, ["label", "name_en", "name_de", "parent"], orient="row"
        ).write_csv(path)
    lines = [
        "@prefix : <http://example.org/> . @prefix s: <http://www.w3.org/2004/02/skos/core#> ."
    ]
    for label, english, german, parent in rows:
        broader = f"; s:broader :{parent}" if parent else ""
        lines.append(f':{label} a s:Concept; s:prefLabel "{english}"@en, "{german}"@de{broader} .')
    path.write_text("\n".join(lines))


def main() -> None:
    """Run the selected parts, and report their figures."""
    parser = build_parts_parser(__doc__, [measure_paths, measure_vocabularies])
    parser.add_argument("--efforts", nargs="+", default=["fast", "balanced"])
    arguments = parser.parse_args()
    report_figures([figure for part in arguments.parts for figure in part(arguments)])


if __name__ == "__main__":
    main()
