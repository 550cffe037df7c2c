"""The JSON API behind the labelling page. It is private to that page."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Query, Response
from fastapi.responses import FileResponse

from classmark.workflows.labelling.project import actions
from classmark.workflows.labelling.session.export import export_labels
from classmark.workflows.labelling.session.rows import RowStatus, describe_row, search_rows
from classmark.workflows.labelling.session.session import LabellingSession

_ACTION_TYPES = (
    actions.LabelRows,
    actions.SkipRow,
    actions.AddClasses,
    actions.EditClass,
    actions.RemoveClass,
    actions.Undo,
)
_MAX_QUERY_LENGTH, _MAX_PROPOSAL_COUNT = 500, 200

RequestId = Annotated[str, Query(min_length=1, max_length=100)]


def build_router(session: LabellingSession) -> APIRouter:
    """Return the routes that read and change `session`."""
    router, project = APIRouter(prefix="/v1"), session.project
    for action_type in _ACTION_TYPES:
        router.post(f"/actions/{action_type.kind}")(_build_action_route(session, action_type))

    @router.get("/state")
    def get_state() -> Response:
        return _build_json_response(session.describe_state())

    @router.get("/card")
    def get_card() -> Response:
        card = session.load_card()
        return _build_json_response({"card": card, "state": session.describe_state()})

    @router.get("/rows")
    def list_rows(
        query: Annotated[str, Query(max_length=_MAX_QUERY_LENGTH)] = "",
        status: RowStatus = "all",
        label: str | None = None,
        offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    ) -> Response:
        return _build_json_response(search_rows(project, query, status, label, offset))

    @router.get("/rows/{key}")
    def get_row(key: str) -> Response:
        return _build_json_response(describe_row(project, key, None))

    @router.get("/rows/{key}/similar")
    def list_similar_rows(key: str) -> Response:
        return _build_json_response(session.find_similar_rows(key))

    @router.get("/suspects")
    def list_suspects() -> Response:
        return _build_json_response(session.describe_suspects())

    @router.get("/proposals")
    def list_proposals(
        count: Annotated[int | None, Query(ge=2, le=_MAX_PROPOSAL_COUNT)] = None,
    ) -> Response:
        return _build_json_response(session.propose_classes(count))

    @router.post("/retry")
    def retry_learner() -> None:
        session.worker.retry()

    @router.post("/export")
    def start_export(suffix: Annotated[str, Body(embed=True)]) -> Response:
        session.exporter.start(suffix)
        return _build_json_response(session.describe_state())

    @router.get("/files/{kind}")
    def download_file(kind: str) -> Response:
        if kind == "labels":
            return Response(export_labels(project), media_type="text/csv")
        if not (path := session.exporter.status.files.get(kind)) or not path.is_file():
            raise HTTPException(404, "That file is not there. Export again.")
        return FileResponse(path, media_type="application/octet-stream")

    return router


def _build_action_route(session: LabellingSession, action_type: Any) -> Callable[..., Response]:
    """Return a route that commits its body, an `action_type`, and replies with the next card."""

    def commit_action(action: action_type, request_id: RequestId) -> Response:
        conflict = None
        try:
            session.commit_action(request_id, action)
        except actions.ConflictError as error:
            conflict = str(error)
        card = session.select_card()
        reply = {"detail": conflict, "card": card, "state": session.describe_state()}
        return _build_json_response(reply, 409 if conflict else 200)

    return commit_action


def _build_json_response(value: Any, status_code: int = 200) -> Response:
    return Response(json.dumps(value, allow_nan=False), status_code, media_type="application/json")
