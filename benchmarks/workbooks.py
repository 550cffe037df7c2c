"""Time the round trip of a formatted workbook against the plain output of an earlier release."""

import statistics
import tempfile
from contextlib import chdir
from pathlib import Path

import corpora
import polars as pl
import xlsxwriter
from measuring import build_data_parser, print_header, print_row, report_figures
from processes import ProcessResult, run_classmark, run_python

RUN_FROM_DIRECTORY = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    "runpy.run_module('classmark', run_name='__main__')"
)


def write_formatted_workbook(rows: pl.DataFrame, path: str) -> None:
    """Write the reviews `rows` to `path` with a title, formats, formulas, links and a chart."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet, last_row = workbook.add_worksheet("Reviews"), len(rows) + 2
        sheet.merge_range("A1:G1", "Customer reviews", workbook.add_format({"bold": True}))
        names = ["id", "text", "rating", "age", "day", "percent", "product"]
        columns = [{"header": name} for name in names]
        sheet.add_table(2, 0, last_row, len(names) - 1, {"columns": columns})
        id_format = workbook.add_format({"num_format": "000000"})
        day_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        fill = workbook.add_format({"bg_color": "#FFC7CE"})
        for index, (text, rating, age, product, _) in enumerate(rows.iter_rows(), 3):
            sheet.write_number(index, 0, index, id_format)
            sheet.write_string(index, 1, text, fill if rating < 3 else None)
            sheet.write_row(index, 2, [rating, age])
            sheet.write_number(index, 4, 45_000 + index % 365, day_format)
            sheet.write_formula(index, 5, f"=C{index + 1}*20", value=rating * 20)
            sheet.write_number(index, 6, product)
            if index % 10 == 0:
                sheet.write_url(index, 6, f"https://example.org/{product}", string=str(product))
        sheet.data_validation(3, 2, last_row, 2, {"validate": "list", "source": [1, 2, 3, 4, 5]})
        chart = workbook.add_chart({"type": "column"})
        chart.add_series({"values": "=Reviews!$C$4:$C$50"})
        workbook.add_worksheet("Chart").insert_chart("A1", chart)


def main() -> None:
    """Print the time and memory of each command, and the ratio to the baseline."""
    parser = build_data_parser(__doc__)
    parser.add_argument("--baseline", type=Path, help="the src directory of commit 6c49da0")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    baseline = arguments.baseline and arguments.baseline.absolute()
    reviews = corpora.load_all_rows(arguments.data, "clothing_reviews")
    reviews = reviews.drop_nulls(["text", "department"])
    reviews = reviews.select("text", "rating", "age", "clothing_id", label="department")

    def run_baseline(*command: object) -> ProcessResult:
        return run_python("-c", RUN_FROM_DIRECTORY, baseline, *command)

    runners = {"current": run_classmark} | ({"baseline": run_baseline} if baseline else {})
    results: dict[tuple[str, str], list[ProcessResult]] = {}
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        write_formatted_workbook(corpora.recombine_rows(reviews, arguments.rows), "input.xlsx")
        reviews.sample(2000, seed=1).write_csv("train.csv")
        for version, run in runners.items():
            run("train", "train.csv", "--text", "text", "--effort", "fast", "-o", version)
        for run_index in range(arguments.runs):
            for suffix in (".xlsx", ".csv"):
                for version, run in runners.items():
                    output = f"{version}{run_index}{suffix}"
                    result = run("predict", version, "input.xlsx", "-o", output)
                    results.setdefault((version, suffix), []).append(result)
    print_header("Version", "Output", "Median, s", "Range, s", "Peak memory, MB")
    medians = {}
    for key, runs in results.items():
        seconds = [result.seconds for result in runs]
        medians[key] = statistics.median(seconds)
        spread, memory = f"{min(seconds):.1f} to {max(seconds):.1f}", max(r[1] for r in runs)
        print_row(*key, f"{medians[key]:.1f}", spread, f"{memory:.0f}")
    if baseline:
        ratio = medians["current", ".xlsx"] / medians["baseline", ".xlsx"]
        report_figures([("Round trip / baseline's plain output", ratio, "<=", 1.5)])


if __name__ == "__main__":
    main()
