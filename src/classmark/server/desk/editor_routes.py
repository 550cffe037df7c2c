"""Pages for editors: the inbox, and each paper's page and actions."""

from dataclasses import asdict
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Query, Response

from classmark.desk.reviewers import repository
from classmark.desk.submissions import export, inbox
from classmark.desk.submissions.highlighting import highlight_sentences
from classmark.desk.submissions.topics import list_topics
from classmark.server.desk.request_context import Context, FormContext, PathId, redirect_to

_PAGE_SIZE, _CANDIDATE_COUNT, _MAX_DISPLAYED_LENGTH = 50, 5, 4000
_XLSX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
QueryFilter = Annotated[inbox.InboxFilter, Depends()]
_FormFlag = Annotated[bool, Form()]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]

router = APIRouter(include_in_schema=False)


@router.get("/inbox")
def show_inbox(context: Context, inbox_filter: QueryFilter, page: PageNumber = 1) -> Response:
    """Render one `page` of the submissions that match `inbox_filter`."""
    papers, has_more = inbox.list_submissions(context.desk, inbox_filter, page, _PAGE_SIZE)
    return context.render_page(
        "inbox", papers=papers, page=page, has_more=has_more, inbox_filter=inbox_filter,
        query=urlencode(asdict(inbox_filter), errors="replace"),
        counts=inbox.count_submissions(context.desk), topics=list_topics(context.desk),
    )  # fmt: skip


@router.get("/export")
def export_workbook(context: Context, inbox_filter: QueryFilter) -> Response:
    """Return the submissions that match `inbox_filter` as an XLSX download."""
    content = export.export_workbook(context.desk, inbox_filter)
    headers = {"Content-Disposition": 'attachment; filename="submissions.xlsx"'}
    return Response(content, headers=headers, media_type=_XLSX_MEDIA_TYPE)


@router.get("/papers/{number}")
def show_paper(context: Context, paper_id: PathId) -> Response:
    """Render the submission `paper_id` with topic candidates, related papers and reviewers."""
    desk, app_state = context.desk, context.request.app.state
    paper, predictor = inbox.get_submission(desk, paper_id), desk.get_active_model().predictor
    prediction = predictor.predict_text(paper.text, _CANDIDATE_COUNT)
    text = paper.abstract or paper.text[:_MAX_DISPLAYED_LENGTH]
    sentences = highlight_sentences(predictor.model, text, prediction["predicted"])
    return context.render_page(
        "paper", paper=paper, prediction=prediction, sentences=sentences, topics=list_topics(desk),
        related=app_state.similarity_index.find_related(paper),
        reviewers=app_state.ranker.rank_reviewers(paper),
        next_paper_id=inbox.find_next_open_id(desk, paper),
    )  # fmt: skip


@router.post("/papers/{number}/topic")
def record_decision(
    context: FormContext, paper_id: PathId, topic: Annotated[str, Form()] = ""
) -> Response:
    """Assign `topic` to the submission `paper_id`, and redirect to its page."""
    inbox.record_decision(context.desk, paper_id, topic, context.editor or "")
    return redirect_to(f"/papers/{paper_id}")


@router.post("/papers/{number}/withdrawal")
def set_withdrawn(context: FormContext, paper_id: PathId, withdrawn: _FormFlag) -> Response:
    """Set whether the submission `paper_id` is `withdrawn`, and redirect to its page."""
    inbox.set_withdrawn(context.desk, paper_id, withdrawn)
    return redirect_to(f"/papers/{paper_id}")


@router.post("/papers/{number}/deletion")
def delete_submission(context: FormContext, paper_id: PathId) -> Response:
    """Delete the submission `paper_id`, and redirect to the inbox."""
    inbox.delete_submission(context.desk, paper_id)
    return redirect_to("/inbox")


@router.post("/papers/{number}/reviewers/{reviewer}")
def set_assignment(
    context: FormContext, paper_id: PathId, reviewer: int, assigned: _FormFlag
) -> Response:
    """Set whether the reviewer with the ID `reviewer` is `assigned` to `paper_id`; redirect."""
    repository.set_assignment(context.desk, paper_id, reviewer, assigned)
    return redirect_to(f"/papers/{paper_id}#reviewers")
