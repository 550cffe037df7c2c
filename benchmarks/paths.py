"""Time each feature through each interface that has it, on a small and a large input."""

import shlex
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import corpora
import httpx
import polars as pl
from measuring import build_data_parser, print_header, print_row
from processes import ProcessResult, read_peak_megabytes, run_classmark, run_python, run_server

import classmark

FEATURE_OPTIONS = "--feature rating --feature age --history clothing_id"
PYTHON_TEMPLATE = """
import time, pathlib, classmark, polars as pl
from classmark import Classifier, load
papers = sorted(pathlib.Path("papers{size}").glob("*"))
X = pl.read_parquet("{size}.parquet"); y = X["label"]
start_time = time.perf_counter()
{statement}
print(time.perf_counter() - start_time)
"""
READERS = {".csv": pl.read_csv, ".parquet": pl.read_parquet, ".jsonl": pl.read_ndjson}

RequestSender = Callable[[httpx.Client, int], None]


class Scenario(NamedTuple):
    """One feature, and how to call it through each interface that has it."""

    name: str
    sizes: tuple[int, ...]
    """Row counts, or file counts for `papers`. Each replaces `{}` in the next two fields."""
    command: str = ""
    python_statement: str = ""
    server_command: str = ""
    send_requests: RequestSender | None = None


def build_text_sender(batch_size: int, **options: object) -> RequestSender:
    """Return a function that posts texts in batches of `batch_size`, with `options` in the body."""

    def send_texts(client: httpx.Client, row_count: int) -> None:
        texts = pl.read_parquet(f"{row_count}.parquet")["text"].to_list()
        for offset in range(0, row_count, batch_size):
            body = {"texts": texts[offset : offset + batch_size], **options}
            client.post("/v1/predict", json=body).raise_for_status()

    return send_texts


def build_file_sender(route: str) -> RequestSender:
    """Return a function that uploads PDFs to `route`, one in each request."""

    def send_files(client: httpx.Client, file_count: int) -> None:
        for path in Path(f"papers{file_count}").iterdir():
            client.post(route, files={"file": (path.name, path.read_bytes())}).raise_for_status()

    return send_files


def build_train_scenario(
    name: str, max_rows: int, options: str, init_arguments: str, fit_arguments: str = ""
) -> Scenario:
    """Return a training scenario with command-line `options` and the same Python arguments."""
    statement = f"Classifier({init_arguments}, text='text').fit(X, y{fit_arguments}).save('m')"
    return Scenario(name, (300, max_rows), f"train {{}}.csv --text text -o m {options}", statement)


def build_file_scenario(name: str, max_rows: int, suffix: str) -> Scenario:
    """Return a scenario that predicts from one file to another, both with extension `suffix`."""
    statement = f"load('fast').classify_files('{{}}{suffix}', output='out{suffix}')"
    return Scenario(name, (300, max_rows), f"predict fast {{}}{suffix} -o out{suffix}", statement)


SCENARIOS = [
    build_train_scenario("Train, `fast`", 300_000, "--effort fast", "'fast'"),
    build_train_scenario("Train, default", 5000, "", "'balanced'"),
    build_train_scenario(
        "Train, `fast` with features and history", 50_000, f"--effort fast {FEATURE_OPTIONS}",
        "'fast', features=['rating', 'age'], history='clothing_id'",
    ),
    build_train_scenario(
        "Train, `fast` with a report", 50_000, "--effort fast --report r.html", "'fast'",
        ", report='r.html'",
    ),
    build_train_scenario("Train, `svm`", 50_000, "--family svm", "family='svm'"),
    build_train_scenario("Train, `cnn`", 5000, "--family cnn", "family='cnn'"),
    build_train_scenario(
        "Train, `bert` (MiniLM, 1 epoch)", 2000,
        "--family bert --set model=all-MiniLM-L6-v2 --set epochs=1",
        "family='bert', settings=dict(model='all-MiniLM-L6-v2', epochs=1)",
    ),
    Scenario(
        "Predict, `fast`", (1, 300_000), "predict fast {}.csv -o out.csv",
        "load('fast').classify(X)", "serve fast", build_text_sender(10_000),
    ),
    build_file_scenario("Predict, `fast`, Parquet", 300_000, ".parquet"),
    build_file_scenario("Predict, `fast`, JSON Lines", 300_000, ".jsonl"),
    build_file_scenario("Predict, `fast`, Excel", 50_000, ".xlsx"),
    Scenario(
        "Predict, `fast`, explained", (1, 5000), "predict fast {}.csv -o out.csv --explain",
        "load('fast').classify(X, explain=True)", "serve fast",
        build_text_sender(100, explain=True),
    ),
    Scenario(
        "Predict, with features", (1, 300_000), "predict features {}.csv -o out.csv",
        "load('features').classify(X)",
    ),
    Scenario(
        "Predict, default", (1, 5000), "predict default {}.csv -o out.csv",
        "load('default').classify(X)", "serve default", build_text_sender(10_000),
    ),
    Scenario(
        "Predict, default, PDFs", (1, 300), "predict default papers{} -o out.csv",
        "load('default').classify(papers)", "serve default", build_file_sender("/v1/documents"),
    ),
    Scenario(
        "Extract, PDFs", (1, 300), "extract papers{}", "[classmark.extract(p) for p in papers]"
    ),
    Scenario(
        "Evaluate, `fast`", (300, 300_000), "evaluate fast {}.csv", "load('fast').evaluate(X, y)"
    ),
    Scenario(
        "Compare `fast`, `svm` and `nb`", (300, 50_000),
        "compare {}.csv --text text --effort fast --family svm --family nb",
        "classmark.compare(X['text'], y, efforts='fast', families=['svm', 'nb'])",
    ),
    Scenario(
        "Audit, `fast`", (300, 300_000), "audit {}.csv --text text --effort fast",
        "classmark.audit(X['text'], y, columns=X.drop('text', 'label'), effort='fast')",
    ),
    Scenario("Info", (1,), "info default", "load('default').info()"),
    Scenario("WordNet trees", (1,), "wordnet eating", "classmark.word_trees('eating')"),
    Scenario("Word vectors", (1,), "vectors cnn -o v.txt", "load('cnn').save_vectors('v.txt')"),
    Scenario(
        "Desk: init, `fast`", (300, 50_000),
        "desk init desk{0} --data {0}.csv --text text --effort fast",
    ),
    Scenario("Desk: backup", (300, 50_000), "desk backup desk{}"),
    Scenario(
        "Desk: submit PDFs", (1, 300), "", "", "desk serve desk50000",
        build_file_sender("/v1/submissions"),
    ),
]  # fmt: skip


def write_inputs(data_directory: Path) -> None:
    """Write every scenario's files and models to the working directory, from `data_directory`."""
    reviews = corpora.load_all_rows(data_directory, "clothing_reviews")
    reviews = reviews.drop_nulls(["text", "department"])
    reviews = reviews.select("text", "rating", "age", "clothing_id", label="department")
    for size in {size for scenario in SCENARIOS for size in scenario.sizes}:
        rows = corpora.recombine_rows(reviews, size)
        rows.write_csv(f"{size}.csv")
        rows.write_parquet(f"{size}.parquet")
        rows.write_ndjson(f"{size}.jsonl")
        if size <= 50_000:
            rows.write_excel(f"{size}.xlsx")
        if size <= 300:
            corpora.link_documents(data_directory, Path(f"papers{size}"), size)
    sample = reviews.sample(2000, seed=1)
    for name, parameters in {
        "fast": {"effort": "fast"},
        "default": {},
        "cnn": {"family": "cnn"},
        "features": {"effort": "fast", "features": ["rating", "age"], "history": "clothing_id"},
    }.items():
        classmark.Classifier(**parameters, text="text").fit(sample, sample["label"]).save(name)


def measure_http(scenario: Scenario, size: int) -> ProcessResult:
    """Return the time of `scenario`'s requests for an input of `size`, and the server's memory."""
    *subcommand, served_path = scenario.server_command.split()
    with run_server("classmark", *subcommand, Path(served_path).absolute()) as client:
        if subcommand[0] == "desk":
            token = run_classmark("desk", "token", served_path).output.split()[0]
            client.headers["Authorization"] = f"Bearer {token}"
        start_time = time.perf_counter()
        scenario.send_requests(client, size)
        return ProcessResult(time.perf_counter() - start_time, read_peak_megabytes(client.pid))


def measure_read_time(scenario: Scenario, size: int) -> str:
    """Return a table cell with the seconds that only reading `scenario`'s input of `size` takes.

    Polars or calamine reads a table, and PDFium reads the first page of each PDF.
    """
    import pypdfium2
    from python_calamine import CalamineWorkbook

    arguments, start_time = scenario.command.format(size).split(), time.perf_counter()
    input_path = next((Path(name) for name in arguments if name.startswith(f"{size}.")), None)
    if "PDFs" in scenario.name:
        for path in Path(f"papers{size}").iterdir():
            pypdfium2.PdfDocument(path)[0].get_textpage().get_text_range()
    elif input_path and input_path.suffix == ".xlsx":
        workbook = CalamineWorkbook.from_path(input_path)
        workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    elif input_path:
        READERS[input_path.suffix](input_path)
    else:
        return ""
    return f"{time.perf_counter() - start_time:.3f}"


def measure_interfaces(scenario: Scenario, size: int) -> list[str]:
    """Return the command-line, Python and HTTP cells of `scenario` for an input of `size`."""
    cli_result = python_result = http_result = None
    if scenario.command:
        cli_result = run_classmark(*shlex.split(scenario.command.format(size)))
    if scenario.python_statement:
        statement = scenario.python_statement.format(size)
        process = run_python("-c", PYTHON_TEMPLATE.format(size=size, statement=statement))
        python_result = process._replace(seconds=float(process.output.split()[-1]))
    if scenario.server_command:
        http_result = measure_http(scenario, size)
    return [
        f"{result.seconds:.3g} s, {result.peak_megabytes:,.0f} MB" if result else ""
        for result in (cli_result, python_result, http_result)
    ]


def main() -> None:
    parser = build_data_parser(__doc__)
    parser.add_argument("--only", default="", help="run the features whose name contains this")
    args = parser.parse_args()
    data_directory = args.data.absolute()
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        write_inputs(data_directory)
        print_header("Feature", "Size", "Command line", "Python", "HTTP", "Reading alone, s")
        for scenario in (scenario for scenario in SCENARIOS if args.only in scenario.name):
            for size in scenario.sizes:
                name = scenario.name if size == scenario.sizes[0] else ""
                cells = measure_interfaces(scenario, size)
                print_row(name, f"{size:,}", *cells, measure_read_time(scenario, size))


if __name__ == "__main__":
    main()
