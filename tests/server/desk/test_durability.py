"""Crashes, multiple workers and backups of a running desk."""

import itertools
import shutil
import threading
from contextlib import contextmanager, suppress

import httpx
from filelock import Timeout
from support.desks import NEW_PAPERS, build_database_arguments, build_manuscript, submit_new_papers
from support.servers import run_server, wait_until

from classmark.desk.desk import Desk
from classmark.desk.retraining import model_versions
from classmark.desk.submissions import inbox


@contextmanager
def generate_load(server, token, send_request, thread_count=3):
    """Call `send_request(client)` in a loop on each thread; yield the list of their errors."""
    stop_event, errors = threading.Event(), []

    def run_client():
        with server.create_client(token) as client:
            try:
                while not stop_event.is_set():
                    send_request(client)
            except (httpx.TransportError, AssertionError) as error:
                errors.append(error)

    threads = [threading.Thread(target=run_client) for _ in range(thread_count)]
    for thread in threads:
        thread.start()
    try:
        yield errors
    finally:
        stop_event.set()
        for thread in threads:
            thread.join()


def create_uploader(acknowledged_files):
    """Return a function that submits a unique file, and adds it to `acknowledged_files` by ID."""
    counter = itertools.count()

    def upload_paper(client):
        index = next(counter)
        content = build_manuscript(f"Paper {index}", NEW_PAPERS["abstract"][index % 60])
        content += b"\n## Text\n\nWords.\n" * 200
        response = client.post("/v1/submissions", files={"file": ("a.md", content)})
        assert response.status_code == 201
        acknowledged_files[response.json()["id"]] = content

    return upload_paper


def download_files(client):
    """Return the file of every listed submission by ID."""
    paper_ids = [row["id"] for row in client.get("/v1/submissions").json()["submissions"]]
    return {
        paper_id: client.get(f"/v1/submissions/{paper_id}/file").raise_for_status().content
        for paper_id in paper_ids
    }


def predict_label(client, text):
    response = client.post("/v1/predict", json={"texts": [text]})
    assert response.status_code == 200
    return response.json()["predictions"][0]["predicted"]


def is_retraining(desk):
    with suppress(Timeout), desk.create_lock("retraining").acquire(blocking=False):
        return False
    return True


def test_sigkill_during_uploads_and_retraining_loses_no_data(desk, token):
    acknowledged_files = {}
    inbox.record_decision(desk, submit_new_papers(desk, 1)[0], "Music", "ed")
    with (
        run_server("desk", "serve", desk.directory, "--workers", 2) as server,
        generate_load(server, token, create_uploader(acknowledged_files)) as errors,
    ):
        wait_until(lambda: len(acknowledged_files) > 20)
        server.create_client(token).post("/v1/retraining")
        wait_until(lambda: is_retraining(desk) and is_retraining(desk))
        assert not errors
        server.kill_process_group()
    assert desk.get_progress().active_version_id == 1
    with (
        desk.create_lock("retraining"),
        run_server("desk", "serve", desk.directory) as server,
        server.create_client(token) as client,
    ):
        assert acknowledged_files.items() <= download_files(client).items()
        assert predict_label(client, "Soil nitrogen and maize yields") == "Agriculture"
    assert model_versions.is_retraining_due(desk)  # the request is still pending


def test_two_workers_retrain_once_per_change_and_drop_no_request(desk, token, update_settings, cli):
    def collect_label(client):
        labels.add(predict_label(client, "\n".join(NEW_PAPERS.row(0)[:2])))

    update_settings(retrain_interval="1s")
    labels, (first_id, second_id) = set(), submit_new_papers(desk, 2)
    with (
        run_server("desk", "serve", desk.directory, "--workers", 2) as server,
        generate_load(server, token, collect_label, 2) as errors,
    ):
        wait_until(lambda: labels)
        inbox.record_decision(desk, first_id, "Music", "ed")
        wait_until(lambda: "Music" in labels)
        inbox.record_decision(desk, second_id, "Art", "ed")
        wait_until(lambda: is_retraining(desk))
        cli("desk", "retrain", desk.directory)  # a third process competes for the lock
    assert (errors, len(labels)) == ([], 2)
    assert [row.id for row in model_versions.list_versions(desk)] == [3, 2, 1]


def test_backup_under_load_can_be_restored(desk, server, token, create_database, cli, tmp_path):
    acknowledged_files = {}
    with generate_load(server, token, create_uploader(acknowledged_files)) as errors:
        wait_until(lambda: len(acknowledged_files) > 10)
        files_before_backup = dict(acknowledged_files)
        cli("desk", "backup", desk.directory, "backup")
    assert not errors
    server.kill_process_group()
    shutil.rmtree(desk.directory)
    backup = Desk(tmp_path / "backup")
    (newest_paper,), _ = inbox.list_submissions(backup, inbox.InboxFilter("all"), 1, 1)
    inbox.delete_submission(backup, newest_paper.id)
    files_before_backup.pop(newest_paper.id, None)
    cli("desk", "restore", "backup", "restored", *build_database_arguments(create_database()))
    with run_server("desk", "serve", "restored") as server, server.create_client(token) as client:
        restored_files = download_files(client)
        assert files_before_backup.items() <= restored_files.items() <= acknowledged_files.items()
        response = client.post("/v1/submissions", files={"file": ("a.txt", b"Maize")})
        assert response.json()["id"] > newest_paper.id
