"""Pages that manage reviewers and model versions."""

from typing import Any

from fastapi import APIRouter, Response, UploadFile

from classmark.core.errors import DataError
from classmark.desk.retraining import model_versions
from classmark.desk.reviewers import repository, sheet_import
from classmark.server import uploads
from classmark.server.desk.request_context import Context, FormContext, PathId, redirect_to

router = APIRouter(include_in_schema=False)


@router.get("/reviewers")
def show_reviewers(context: Context) -> Response:
    """Render the list of reviewers."""
    return _render_reviewers(context, 200)


@router.post("/reviewers")
def import_sheet(context: FormContext, file: UploadFile) -> Response:
    """Import the reviewers in `file`, and render the list with a summary or the error."""
    try:
        with uploads.save_temporary_file(file, sheet_import.SHEET_SUFFIXES) as path:
            sheet = sheet_import.read_reviewer_sheet(path, uploads.get_display_name(file))
    except DataError as error:
        return _render_reviewers(context, 422, error_message=str(error))
    repository.import_reviewers(context.desk, sheet.reviewers)
    return _render_reviewers(context, 200, notice=sheet.format_summary())


@router.post("/reviewers/{number}/deletion")
def remove_reviewer(context: FormContext, reviewer_id: PathId) -> Response:
    """Delete the reviewer `reviewer_id`, and redirect to the list."""
    repository.remove_reviewer(context.desk, reviewer_id)
    return redirect_to("/reviewers")


@router.get("/versions")
def show_versions(context: Context) -> Response:
    """Render the model versions, the retraining status and the editors' agreement."""
    desk = context.desk
    return context.render_page(
        "versions", versions=model_versions.list_versions(desk), progress=desk.get_progress(),
        agreement=model_versions.compute_agreement(desk), interval=desk.settings.retrain_interval,
    )  # fmt: skip


@router.post("/versions")
def request_retraining(context: FormContext) -> Response:
    """Request a background retraining, and redirect to the versions."""
    model_versions.request_retraining(context.desk)
    return redirect_to("/versions")


@router.post("/versions/{number}")
def activate_version(context: FormContext, version_id: PathId) -> Response:
    """Activate the model `version_id`, and redirect to the versions."""
    model_versions.activate_version(context.desk, version_id)
    return redirect_to("/versions")


def _render_reviewers(context: Context, status_code: int, **variables: Any) -> Response:
    variables["reviewers"] = repository.list_reviewers(context.desk)
    variables["assignment_counts"] = repository.count_assignments(context.desk)
    return context.render_page("reviewers", status_code, **variables)
