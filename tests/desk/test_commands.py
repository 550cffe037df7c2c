"""The `classmark desk` commands that need no running server."""

import io
import json
import shutil
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.desks import PASSWORD, build_database_arguments

from classmark.desk import accounts
from classmark.desk.desk import Desk
from classmark.desk.reviewers.ranking import ReviewerRanker
from classmark.desk.storage import tables
from classmark.desk.submissions import inbox

SAVED_DESK_PATHS = sorted(Path(__file__).parents[1].glob("saved_desks/*.zip"))


def test_commands_create_and_administer_a_desk(
    cli, catalogue_path, create_database, tmp_path, monkeypatch
):
    database_arguments = build_database_arguments(create_database())
    arguments = "--data", catalogue_path, "--effort", "fast", *database_arguments
    assert "Classes:  6" in cli("desk", "init", "d", *arguments).stdout
    assert "exists already" in cli("desk", "init", "d", *arguments, exit_code=2).stderr
    if database_arguments:
        assert "needs an empty one" in cli("desk", "init", "e", *arguments, exit_code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["d"]
    desk = Desk(tmp_path / "d")
    assert not accounts.has_users(desk)
    assert desk.directory.stat().st_mode & 0o077 == 0
    with desk.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []

    for password, exit_code in (("short", 1), (PASSWORD, 0)):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{password}\n"))
        cli("desk", "user", "d", "Ed", exit_code=exit_code)
    session_secret = accounts.create_session(desk, "ed", PASSWORD)
    assert accounts.get_session_user(desk, session_secret) == "ed"
    cli("desk", "user", "d", "ED", "--remove")
    assert accounts.get_session_user(desk, session_secret) is None
    token = cli("desk", "token", "d").stdout.strip()
    assert accounts.get_token_user(desk, token) == "token api"
    cli("desk", "token", "d", "--revoke")
    assert accounts.get_token_user(desk, token) is None
    assert "Nothing has changed" in cli("desk", "retrain", "d").stdout
    assert "is not a desk" in cli("desk", "serve", "nowhere", exit_code=1).stderr
    (tmp_path / "d/desk.json").write_text(json.dumps({"retrain_every": "often"}))
    assert "desk.json cannot be used" in cli("desk", "retrain", "d", exit_code=1).stderr


@pytest.mark.parametrize("archive_path", SAVED_DESK_PATHS, ids=lambda path: path.name)
def test_restore_preserves_a_saved_desk(archive_path, create_database, cli, tmp_path):
    shutil.unpack_archive(archive_path, tmp_path / "saved")
    cli("desk", "restore", "saved", "d", *build_database_arguments(create_database()))
    desk = Desk(tmp_path / "d")
    assert inbox.count_submissions(desk) == {"open": 1, "decided": 1, "withdrawn": 1}
    (paper,), _ = inbox.list_submissions(desk, inbox.InboxFilter("decided"), 1, 9)
    assert paper.topic == "Music"
    assert paper.title.encode() in (desk.files_directory / paper.file).read_bytes()
    (reviewer,) = ReviewerRanker(desk).rank_reviewers(inbox.get_submission(desk, paper.id))
    version_id, predictor = desk.get_active_model()
    assert (reviewer.is_assigned, version_id) == (True, 2)
    assert accounts.create_session(desk, "ed", PASSWORD)
    saved_database = Desk(tmp_path / "saved").database
    for table in (tables.papers, tables.contents, tables.versions, tables.progress):
        query = table.select().order_by(*table.primary_key)
        assert desk.database.fetch_all(query) == saved_database.fetch_all(query)
    if (expected_path := archive_path.with_suffix(".json")).exists():
        expected = json.loads(expected_path.read_text())
        documents = predictor.read_texts([row.pop("text") for row in expected])
        records = predictor.predict_records(documents)
        assert records == [pytest.approx(row, abs=1e-4) for row in expected]
