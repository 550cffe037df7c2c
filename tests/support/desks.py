"""Sample papers for desk tests, and helpers that submit them."""

import io
from pathlib import Path

import polars as pl

import classmark
from classmark.desk.submissions import intake

DEMO_DIRECTORY = Path(classmark.__file__).parent / "demo"
PDF_PATH = DEMO_DIRECTORY / "manuscripts/cover-crops.pdf"
_PAPERS = pl.read_csv(DEMO_DIRECTORY / "papers.csv").select("title", "abstract", label=pl.nth(-1))
CATALOGUE, NEW_PAPERS = _PAPERS[:240], _PAPERS[240:]
MAIZE_PAPER = (
    "Nitrogen and maize yields",
    "Field trials show that soil nitrogen and irrigation raise the yields "
    "of maize crops on small farms.",
)
PASSWORD = "correct horse battery"


def build_manuscript(title, abstract):
    """Return the bytes of a Markdown manuscript with `title` and `abstract`."""
    return f"# {title}\n\n## Abstract\n\n{abstract}\n".encode()


def submit_paper(desk, title, abstract, authors="", contact=""):
    """Submit a paper with the given form fields to `desk`, and return its ID."""
    upload = io.BytesIO(build_manuscript(title, abstract))
    draft = intake.create_draft(desk, upload, "paper.md", ".md")
    fields = intake.PaperFields(title, authors, abstract, "", contact)
    paper_id, _ = intake.submit_draft(desk, draft.secret, fields)
    return paper_id


def submit_new_papers(desk, paper_count):
    """Submit the first `paper_count` of `NEW_PAPERS` to `desk`, and return their IDs."""
    rows = NEW_PAPERS.select("title", "abstract").head(paper_count).rows()
    return [submit_paper(desk, *row) for row in rows]


def build_database_arguments(database_url):
    """Return the command-line arguments that select `database_url`; none for SQLite."""
    return ["--database", database_url] if database_url else []
