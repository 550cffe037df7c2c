"""Create a desk from the bundled demo data, with reviewers and open submissions."""

import io
from contextlib import chdir
from pathlib import Path

import polars as pl

from classmark.core.runtime.temporary_directories import create_temporary_directory
from classmark.desk.desk import Desk
from classmark.desk.initialization import create_desk
from classmark.desk.reviewers.repository import import_reviewers
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.desk.settings import DeskSettings
from classmark.desk.submissions import intake
from classmark.io.loaders.labelled_files import read_labelled_files
from classmark.io.tables.read_options import ReadOptions

DEMO_NAME = "Demo Journal"
_DEMO_DIRECTORY = Path(__file__).parents[1] / "demo"
_OPEN_PAPER_COUNT = 14
_OUT_OF_SCOPE_PAPER = (
    "A quick chocolate cake",
    "Beat the eggs with sugar, fold in the flour and bake until risen.",
)


def create_demo_desk(directory: Path) -> None:
    """Create the demo desk in `directory`, which must be new or empty."""
    papers = pl.read_csv(_DEMO_DIRECTORY / "papers.csv")
    open_papers, catalogue = papers[:_OPEN_PAPER_COUNT], papers[_OPEN_PAPER_COUNT:]
    with create_temporary_directory() as temporary_directory, chdir(temporary_directory):
        catalogue.write_csv(catalogue_path := Path("papers.csv"))  # relative, as it is logged
        labelled_input = read_labelled_files([catalogue_path], ReadOptions())
    create_desk(directory, labelled_input, DeskSettings(DEMO_NAME))
    reviewers = [
        Reviewer(f"{topic} reviewer {index + 1}", papers=group["title"][index::3].to_list())
        for (topic,), group in catalogue.group_by(labelled_input.schema.label_column or "")
        for index in range(3)
    ]
    import_reviewers(desk := Desk(directory), reviewers)
    for title, abstract in (*open_papers.select("title", "abstract").rows(), _OUT_OF_SCOPE_PAPER):
        upload = io.BytesIO(f"{title}\n\n{abstract}".encode())
        draft = intake.create_draft(desk, upload, "paper.txt", ".txt")
        intake.submit_draft(desk, draft.secret, intake.PaperFields(title, "", abstract))
    for path in sorted((_DEMO_DIRECTORY / "manuscripts").iterdir()):
        draft = intake.create_draft(desk, io.BytesIO(path.read_bytes()), path.name, path.suffix)
        intake.submit_draft(desk, draft.secret, draft.fields)
