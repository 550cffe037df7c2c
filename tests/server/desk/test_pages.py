"""The pages for authors and editors, over HTTP."""

import io
import re

import openpyxl
from support.desks import NEW_PAPERS, submit_new_papers, submit_paper
from support.servers import get_hidden_field, post_form

from classmark.desk.reviewers import repository
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.desk.submissions import inbox

TRUNCATED_PDF = b"%PDF-1.4\nhalf"
# For each value, the expected status as an ID in a path, a topic name and a reviewer name.
# A NUL cannot be sent in a path.
EDGE_CASES = [
    ("\x00", None, 422, 422),
    ("9" * 30, 404, 303, 200),
    ("-1", 404, 303, 200),
    ("%", 422, 303, 422),
]


def test_unreadable_file_is_submitted_with_manual_fields(desk, server):
    with server.create_client() as client:
        form = post_form(client, "/upload", {"file": ("a.pdf", TRUNCATED_PDF)})
        assert "Please fill in the form by hand" in form.text
        assert inbox.count_submissions(desk)["open"] == 0
        fields = {
            "draft": get_hidden_field(form, "draft"),
            "title": "Maize",
            "abstract": "Soil, crops and yields",
            "contact": "a@example.org",
        }
        response = post_form(client, "/submit", **fields | {"contact": "nobody"})
        assert response.status_code == 422
        assert "Soil, crops and yields" in response.text
        receipts = [post_form(client, "/submit", **fields).text for _ in range(2)]
        assert post_form(client, "/submit", **fields | {"draft": "guess"}).status_code == 410
    (paper,), _ = inbox.list_submissions(desk, inbox.InboxFilter(), 1, 9)
    assert all(f"Submission {paper.id}" in receipt for receipt in receipts)
    assert paper.predicted == "Agriculture"
    assert (desk.files_directory / paper.file).read_bytes() == TRUNCATED_PDF


def test_inbox_searches_filters_paginates_and_exports(desk, editor_client):
    def list_ids(**query):
        html = editor_client.get("/inbox", params=query).text
        return list(map(int, re.findall(r'href="/papers/(\d+)"', html)))

    paper_ids = submit_new_papers(desk, 55)
    outlier_id = submit_paper(desk, "=1+1", "Zzyzx qwfp 100%_", "<b>Émile</b>")
    papers = [inbox.get_submission(desk, paper_id) for paper_id in list_ids() + list_ids(page=2)]
    assert (len(list_ids()), papers[0].id, len(papers)) == (50, outlier_id, 56)
    statuses = [paper.status for paper in papers]
    assert statuses == sorted(statuses, key=["out_of_scope", "unsure", "ok"].index)
    for search_text in ("ÉMILE zzy", "%_", f"#{outlier_id}"):
        assert list_ids(q=search_text) == [outlier_id]
    assert list_ids(q=NEW_PAPERS["title"][3]) == [paper_ids[3]]
    physics_ids = {paper.id for paper in papers if paper.predicted == "Physics"}
    assert set(list_ids(topic="Physics")) == physics_ids
    assert len(list_ids(status="ok")) == min(statuses.count("ok"), 50)
    post_form(editor_client, f"/papers/{outlier_id}/topic", topic="@Puzzles")
    assert list_ids(state="decided") == [outlier_id]
    assert outlier_id not in list_ids()

    repository.import_reviewers(desk, [Reviewer("A Reviewer")])
    post_form(editor_client, f"/papers/{outlier_id}/reviewers/1", assigned="true")
    workbook = openpyxl.load_workbook(io.BytesIO(editor_client.get("/export?state=all").content))
    sheet = workbook.active
    cells = {header.value: cell for header, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (sheet.max_row, cells["title"].value, cells["title"].data_type) == (57, "=1+1", "s")
    assert (cells["topic"].value, cells["reviewers"].value) == ("@Puzzles", "A Reviewer")
    assert cells["received"].value <= cells["decided"].value


def test_edge_case_values_return_the_expected_status(desk, editor_client):
    def get_status(path, **query):
        return editor_client.get(path, params=query).status_code

    def post_and_get_status(path, files=None, **fields):
        return post_form(editor_client, path, files, **fields).status_code

    (paper_id,) = submit_new_papers(desk, 1)
    paper_path = f"/papers/{paper_id}"
    for value, id_status, topic_status, reviewer_status in EDGE_CASES:
        for name in ("q", "topic", "status"):
            assert get_status("/inbox", **{name: value}) == 200, (name, value)
        for name in ("page", "state"):
            assert get_status("/inbox", **{name: value}) == 422, (name, value)
        if id_status:
            assert get_status(f"/papers/{value}") == id_status, value
            assert post_and_get_status(f"/versions/{value}") == id_status, value
            assignment_path = f"{paper_path}/reviewers/{value}"
            assert post_and_get_status(assignment_path, assigned="true") == id_status, value
        assert post_and_get_status(f"{paper_path}/topic", topic=value) == topic_status, value
        assert post_and_get_status("/sign-in", name=value, password=value) == 401, value
        files = {"file": ("a.csv", f"name\n{value}")}
        assert post_and_get_status("/reviewers", files) == reviewer_status, value
        assert get_status(paper_path) == 200, value
