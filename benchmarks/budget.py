"""Check that `train --time` keeps to its budget, as a whole process, on large inputs."""

import tempfile
from pathlib import Path

import corpora
from measuring import parse_arguments, print_header, print_row, report_figures
from processes import run_classmark

import classmark

JOBS = [  # data set, row count, budget in seconds
    ("ag_news", 50_000, 10),
    ("ag_news", 50_000, 3),
    ("banking77", 50_000, 10),
    ("thucnews_titles", 50_000, 10),
    ("ag_news", 1_000_000, 20),
]


def main() -> None:
    args, figures = parse_arguments(__doc__), []
    print_header("Set", "Rows", "Budget s", "Took s", "Rows learned from")
    for name, row_count, budget_seconds in JOBS:
        with tempfile.TemporaryDirectory() as directory:
            data_path, model_path = Path(directory, "train.csv"), Path(directory, "model")
            corpora.recombine_training_rows(
                corpora.load_dataset(args.data, name), row_count
            ).write_csv(data_path)
            result = run_classmark("train", data_path, "-o", model_path, "--time", budget_seconds)
            family_rows = classmark.load(model_path).info()["family_rows"]
        row_counts = ", ".join(f"{family} {count:,}" for family, count in family_rows.items())
        print_row(name, f"{row_count:,}", budget_seconds, f"{result.seconds:.1f}", row_counts)
        budget_fraction = result.seconds / budget_seconds
        figures.append(("Time taken, as a share of the budget", budget_fraction, "<=", 1.1))
    report_figures(figures)


if __name__ == "__main__":
    main()
