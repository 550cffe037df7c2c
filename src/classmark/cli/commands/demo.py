import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from classmark.core.errors import UsageError
from classmark.core.runtime.temporary_directories import create_temporary_directory

_DEMO_DIRECTORY = Path(__file__).parents[2] / "demo"
_COMMANDS = [
    ["train", "papers.xlsx", "-o", "topics.classmark"],
    ["evaluate", "topics.classmark", "checked.csv"],
    [
        "predict", "topics.classmark",
        "-s", "Drip irrigation and soil nitrogen raise maize yields on smallholder farms",
        "-s", "How teachers' feedback shapes what students learn in the classroom",
        "-s", "Chocolate cake recipe",
    ],
    ["extract", "manuscripts/cover-crops.pdf"],
    ["predict", "topics.classmark", "manuscripts"],
]  # fmt: skip
_OUT_OF_SCOPE_ROWS = [
    ("Parking notice", "The north car park closes on Friday for resurfacing.", None),
    ("Minutes of the chess club", "The treasurer apologised for absence.", None),
]
_FILE_NAMES = "papers.xlsx, unlabelled.csv, checked.csv and manuscripts/"
_TEST_ROW_COUNT, _UNLABELLED_ROW_COUNT = 50, 8


def run_command(
    context: typer.Context,
    output_directory: Annotated[
        Path | None,
        typer.Option("--files", metavar="DIR", help="Only write the example's files to DIR."),
    ] = None,
) -> None:
    """Train, evaluate and predict on the bundled example."""
    if output_directory:
        is_directory = output_directory.is_dir()
        if any(output_directory.iterdir()) if is_directory else output_directory.exists():
            raise UsageError(f"{output_directory} is not empty. Give --files a new directory.")
        _write_example(output_directory)
        return print(f"Wrote {_FILE_NAMES} to {output_directory}.")
    print("The example is 300 invented, model-written papers; some are kept for testing.")
    with create_temporary_directory() as directory, chdir(directory):
        _write_example(Path())
        for arguments in _COMMANDS:
            print(f"\n$ classmark {shlex.join(arguments)}", flush=True)
            context.find_root().command.main(arguments, standalone_mode=False)
    print("\nNow try your own: classmark train YOUR-FILE.xlsx -o topics.classmark")
    print("Or, with no labels: classmark label YOUR-FILE.xlsx")


def _write_example(directory: Path) -> None:
    """Write a sheet with and without labels, a test file and manuscripts to `directory`."""
    import polars as pl

    manuscripts = _DEMO_DIRECTORY / "manuscripts"
    shutil.copytree(manuscripts, directory / manuscripts.name, copy_function=shutil.copyfile)
    papers = pl.read_csv((_DEMO_DIRECTORY / "papers.csv").read_bytes())
    papers[:_TEST_ROW_COUNT].write_csv(directory / "checked.csv")
    papers[_TEST_ROW_COUNT:].drop("field").write_csv(directory / "unlabelled.csv")
    is_labelled = pl.int_range(pl.len()) >= _UNLABELLED_ROW_COUNT
    sheet = papers[_TEST_ROW_COUNT:].with_columns(pl.when(is_labelled).then("field"))
    sheet = pl.concat([pl.DataFrame(_OUT_OF_SCOPE_ROWS, sheet.schema, orient="row"), sheet])
    sheet.write_excel(directory / "papers.xlsx", column_widths={"title": 400, "abstract": 600})
