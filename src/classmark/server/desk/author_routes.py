"""Pages for authors: upload a file, check the extracted fields, and submit."""

from typing import Any

from fastapi import APIRouter, Response, UploadFile

from classmark.core.errors import DataError
from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.submissions import inbox, intake
from classmark.desk.submissions.intake import MAX_LENGTHS, Draft, PaperFields
from classmark.desk.submissions.topics import list_topics
from classmark.io.manuscripts.format_detection import DOCUMENT_SUFFIXES
from classmark.server import metrics, uploads
from classmark.server.desk.request_context import Context, FormContext, FormText

router = APIRouter(include_in_schema=False)


def create_upload_draft(desk: Desk, upload: UploadFile) -> Draft:
    """Validate the size of `upload`, and return it as a new draft in `desk`."""
    uploads.validate_size(upload)
    if not upload.size:
        raise DataError("That file is empty.")
    suffix = uploads.match_suffix(upload, DOCUMENT_SUFFIXES)
    return intake.create_draft(desk, upload.file, uploads.get_display_name(upload), suffix)


def submit_and_count(desk: Desk, secret: str, fields: PaperFields, topic: str | None = None) -> Any:
    """Submit the draft `secret` with `fields` and the author's `topic`; return the paper's row.

    Its prediction is counted in the metrics once, even if the form is sent again.
    """
    paper_id, is_created = intake.submit_draft(desk, secret, fields, topic)
    paper = inbox.get_submission(desk, paper_id)
    if is_created:
        metrics.record_predictions([paper.status])
    return paper


@router.get("/")
@router.get("/upload")
@router.get("/submit")
def show_upload_form(context: Context) -> Response:
    """Render the upload form."""
    return context.render_page("upload")


@router.post("/upload")
def upload_manuscript(context: FormContext, file: UploadFile) -> Response:
    """Store `file` as a draft, and render the submission form with its extracted fields."""
    try:
        draft = create_upload_draft(context.desk, file)
    except DataError as error:
        return context.render_page("upload", 422, error_message=str(error))
    advice = "Please fill in the form by hand; the file stays attached."
    return _render_form(context, 200, draft, "", draft.error and f"{draft.error} {advice}")


@router.post("/submit")
def submit_form(
    context: FormContext, draft: FormText, title: FormText = "", authors: FormText = "",
    abstract: FormText = "", keywords: FormText = "", contact: FormText = "", topic: FormText = "",
) -> Response:  # fmt: skip
    """Submit the draft whose secret is `draft`; render the receipt, or the form with the error."""
    fields = PaperFields.from_form(title, authors, abstract, keywords, contact)
    try:
        fields.validate(require_contact=True)
    except DataError as error:
        text = fields.header_text[: MAX_LENGTHS["abstract"]]
        return _render_form(context, 422, Draft(draft, fields, text, None), topic, str(error))
    authors_topic = topic if topic in list_topics(context.desk) else None
    try:
        paper = submit_and_count(context.desk, draft, fields, authors_topic)
    except NotFoundError as error:
        return context.render_page("upload", 410, error_message=str(error))
    return context.render_page("receipt", paper=paper)


def _render_form(
    context: Context, status_code: int, draft: Draft, topic: str, error_message: str | None
) -> Response:
    prediction = context.desk.get_active_model().predictor.predict_text(draft.text, top=3)
    variables = {"draft": draft, "prediction": prediction, "max_lengths": MAX_LENGTHS}
    variables |= {"topic": topic, "topics": list_topics(context.desk)}
    return context.render_page("check", status_code, error_message=error_message, **variables)
