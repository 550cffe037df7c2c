"""Add a small desk to tests/saved_desks, named for its migration. An existing file is kept."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import sqlalchemy as sql

from classmark.desk import accounts
from classmark.desk.backup import copy_desk
from classmark.desk.desk import Desk
from classmark.desk.initialization import create_desk
from classmark.desk.retraining import model_versions
from classmark.desk.reviewers import repository
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.desk.settings import DeskSettings
from classmark.desk.submissions import inbox
from classmark.io.loaders.labelled_files import read_labelled_files
from classmark.io.tables.read_options import ReadOptions
from classmark.models.serialization import FORMAT_VERSION

TESTS_DIRECTORY = Path(__file__).parents[1] / "tests"


def create_sample_desk(parent_directory: Path) -> Desk:
    """Return a new desk in `parent_directory` with three submissions and two model versions."""
    from support.desks import CATALOGUE, PASSWORD, submit_new_papers

    catalogue_path, directory = parent_directory / "papers.csv", parent_directory / "desk"
    CATALOGUE[:30].drop("abstract").write_csv(catalogue_path)
    catalogue = read_labelled_files([catalogue_path], ReadOptions())
    create_desk(directory, catalogue, DeskSettings(effort="fast"))
    accounts.set_password(desk := Desk(directory), "ed", PASSWORD)
    _, decided_id, withdrawn_id = submit_new_papers(desk, 3)
    inbox.record_decision(desk, decided_id, "Music", "ed")
    inbox.set_withdrawn(desk, withdrawn_id, True)
    repository.import_reviewers(desk, [Reviewer("A reviewer", interests="music")])
    repository.set_assignment(desk, decided_id, 1, True)
    model_versions.retrain_model(desk)
    return desk


def save_expected_predictions(desk: Desk, path: Path) -> None:
    """Write eight titles and `desk`'s predictions for them to `path` as JSON."""
    from support.desks import NEW_PAPERS

    titles, predictor = NEW_PAPERS["title"][:8].to_list(), desk.get_active_model().predictor
    records = predictor.predict_records(predictor.read_texts(titles))
    expected = [{"text": title, **record} for title, record in zip(titles, records, strict=True)]
    path.write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    sys.path.append(str(TESTS_DIRECTORY))
    with tempfile.TemporaryDirectory() as temporary_directory:
        desk = create_sample_desk(Path(temporary_directory))
        revision = desk.database.fetch_scalar(sql.text("SELECT version_num FROM alembic_version"))
        archive_path = TESTS_DIRECTORY / f"saved_desks/{revision}-format-{FORMAT_VERSION}.zip"
        if not archive_path.exists():
            copy_desk(desk, backup_directory := Path(temporary_directory, "backup"))
            shutil.make_archive(str(archive_path.with_suffix("")), "zip", backup_directory)
            save_expected_predictions(desk, archive_path.with_suffix(".json"))
