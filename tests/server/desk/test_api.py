"""The submissions API and the desk's metrics."""

import re

from support.desks import MAIZE_PAPER, PDF_PATH, build_manuscript, submit_new_papers
from support.servers import (
    assert_no_server_error,
    get_hidden_field,
    get_prediction_count,
    post_form,
    wait_until,
)

import classmark
from classmark.desk.retraining import model_versions
from classmark.desk.submissions import inbox


def test_api_creates_reads_updates_and_deletes_a_submission(desk, server, token):
    with server.create_client(token) as client:
        files = {"file": ('../../ü"\r\n<b>.html', PDF_PATH.read_bytes())}
        submission = client.post("/v1/submissions", files=files).json()
        path = f"/v1/submissions/{submission['id']}"
        assert submission["title"] == classmark.extract(PDF_PATH).title
        assert (submission["predicted"], submission["topic"]) == ("Agriculture", None)
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", submission["received"])
        assert client.get(path).json() == submission
        summaries = client.get("/v1/submissions").json()["submissions"]
        assert [summary["id"] for summary in summaries] == [submission["id"]]
        download = client.get(f"{path}/file")
        assert download.content == PDF_PATH.read_bytes()
        assert download.headers["content-type"] == "application/octet-stream"
        disposition = download.headers["content-disposition"]
        assert re.fullmatch(r"attachment; filename\*=utf-8''[\w%.]+", disposition)
        (stored_path,) = desk.files_directory.iterdir()
        assert re.fullmatch(r"[0-9a-f]+\.html", stored_path.name)

        assert client.put(f"{path}/topic", json={"topic": " physics"}).json()["topic"] == "Physics"
        assert client.put(f"{path}/topic", json={"topic": " "}).status_code == 422
        assert client.get("/v1/submissions/1").status_code == 404  # a catalogue paper
        assert client.delete(path).status_code == 204
        assert client.get(f"{path}/file").status_code == 404
        response = client.post("/v1/submissions", files={"file": ("a.pdf", b"%PDF-1.4\nhalf")})
        assert response.status_code == 422
        assert "give its `title`" in response.json()["detail"]
        assert not list(desk.files_directory.iterdir())
        assert client.post("/v1/submissions", files={"file": b" " * 50_000_001}).status_code == 413


def test_prediction_count_excludes_page_views_and_rescoring(desk, editor_client):
    decided_id, open_id = submit_new_papers(desk, 2)
    assert editor_client.get(f"/papers/{open_id}").status_code == 200
    form = post_form(editor_client, "/upload", {"file": ("a.md", build_manuscript(*MAIZE_PAPER))})
    inbox.record_decision(desk, decided_id, "Music", "ed")
    model_versions.retrain_model(desk)
    wait_until(lambda: inbox.get_submission(desk, open_id).version_id == 2)
    assert get_prediction_count(editor_client) == 0

    fields = {"draft": get_hidden_field(form, "draft"), "title": "Maize", "contact": "a@x.org"}
    for _ in range(2):
        assert post_form(editor_client, "/submit", **fields).status_code == 200
    assert get_prediction_count(editor_client) == 1


def test_schemathesis_finds_no_server_error(server, token, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_no_server_error(server, token, "--exclude-path", "/v1/retraining")
