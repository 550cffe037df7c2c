"""The submissions API, for clients with a token.

The docstrings of routes and models appear in `openapi.json`. A route's `name` fixes its
operation ID there.
"""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from classmark.core.errors import DataError
from classmark.desk.retraining import model_versions
from classmark.desk.submissions import inbox, intake
from classmark.server.desk.author_routes import create_upload_draft, submit_and_count
from classmark.server.desk.editor_routes import PageNumber
from classmark.server.desk.request_context import Context, FormText
from classmark.server.prediction.routes import Status
from classmark.server.uploads import get_display_name

_MAX_PAGE_SIZE = 1000
_UtcDatetime = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=UTC))]

router = APIRouter(prefix="/v1")


class SubmissionSummary(BaseModel):
    """A submission without its abstract and keywords."""

    model_config = ConfigDict(from_attributes=True)
    id: int
    received_at: _UtcDatetime = Field(serialization_alias="received")
    state: str = Field(description="open, decided or withdrawn")
    title: str
    authors: str = Field(description="Separated by semicolons.")
    contact: str
    file_name: str
    predicted: str | None
    confidence: float | None
    status: str
    topic: str | None = Field(description="An editor's decision.")


class Submission(SubmissionSummary):
    """A submission with all its fields."""

    abstract: str
    keywords: str


class Submissions(BaseModel):
    """One page of submissions."""

    submissions: list[SubmissionSummary]
    next_page: int | None


class Decision(BaseModel):
    """An editor's decision."""

    topic: str = Field(description="A new name adds a topic.")


@router.post("/submissions", name="submit", status_code=201, response_model=Submission)
def create_submission(
    context: Context, file: UploadFile, title: FormText = "", authors: FormText = "",
    abstract: FormText = "", keywords: FormText = "", contact: FormText = "",
) -> Any:  # fmt: skip
    """Store the manuscript `file`. Fields that are not given are read from it."""
    form_fields = intake.PaperFields.from_form(title, authors, abstract, keywords, contact)
    overrides = {name: value for name, value in asdict(form_fields).items() if value}
    draft = create_upload_draft(context.desk, file)
    default_fields = replace(draft.fields, title=draft.fields.title or get_display_name(file))
    fields = replace(default_fields, **overrides)
    try:
        if draft.error and not form_fields.title:
            raise DataError(f"{draft.error} To submit it anyway, give its `title`.")
        fields.validate(require_contact=False)
    except DataError:
        intake.delete_draft(context.desk, draft.secret)
        raise
    return submit_and_count(context.desk, draft.secret, fields)


@router.get("/submissions", name="listing", response_model=Submissions)
def list_submissions(
    context: Context,
    state: inbox.StateFilter = "all",
    q: str = "",
    topic: str = "",
    status: Status | None = None,
    page: PageNumber = 1,
    size: Annotated[int, Query(ge=1, le=_MAX_PAGE_SIZE)] = _MAX_PAGE_SIZE,
) -> Any:
    """One `page` of submissions, newest first; with `state=open`, the least confident first."""
    inbox_filter = inbox.InboxFilter(state, q, topic, status or "")
    rows, has_more = inbox.list_submissions(context.desk, inbox_filter, page, size)
    return {"submissions": rows, "next_page": page + 1 if has_more else None}


@router.get("/submissions/{id}", name="one", response_model=Submission)
def get_submission(context: Context, id: int) -> Any:
    """The submission `id`, with its abstract."""
    return inbox.get_submission(context.desk, id)


@router.get("/submissions/{id}/file", name="download", response_class=Response)
def download_file(context: Context, id: int) -> Response:
    """The file of submission `id` as it was uploaded, always as a download."""
    paper = inbox.get_submission(context.desk, id)
    path = context.desk.files_directory / paper.file
    return FileResponse(path, media_type="application/octet-stream", filename=paper.file_name)


@router.put("/submissions/{id}/topic", name="decide", response_model=Submission)
def record_decision(context: Context, id: int, decision: Decision) -> Any:
    """Record an editor's decision on submission `id`, which the next retraining learns from."""
    inbox.record_decision(context.desk, id, decision.topic, context.editor or "")
    return inbox.get_submission(context.desk, id)


@router.delete("/submissions/{id}", name="delete", status_code=204)
def delete_submission(context: Context, id: int) -> None:
    """Delete the submission `id` and its file."""
    inbox.delete_submission(context.desk, id)


@router.post("/retraining", name="retrain", status_code=202)
def request_retraining(context: Context) -> dict[str, str]:
    """Request a retraining, which runs in the background."""
    model_versions.request_retraining(context.desk)
    return {"status": "requested"}
