"""The application of `classmark desk serve`."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.maintenance import run_maintenance_loop
from classmark.desk.reviewers.ranking import ReviewerRanker
from classmark.desk.submissions.similarity_index import SimilarityIndex
from classmark.io.manuscripts.worker_pool import start_worker
from classmark.models.predictor import Predictor
from classmark.server.app_factory import create_base_app
from classmark.server.desk import (
    admin_routes,
    api_routes,
    auth_routes,
    author_routes,
    editor_routes,
    request_context,
)
from classmark.server.prediction.routes import build_prediction_router
from classmark.server.templating import build_error_response

_UPLOAD_PATHS = ("/upload", "/reviewers", "/v1/submissions", "/v1/documents")


def create_app(directory: str) -> FastAPI:
    """Return the application for the desk in `directory`."""
    desk = Desk(Path(directory))

    @asynccontextmanager
    async def manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Warm up the parser, model and embedder before the first request.
        start_worker()
        desk.get_active_model()
        desk.embedder.embed_texts([""])
        stop_event = threading.Event()
        thread = threading.Thread(target=run_maintenance_loop, args=(desk, stop_event), daemon=True)
        thread.start()
        yield
        stop_event.set()
        await run_in_threadpool(thread.join, 10)

    async def get_predictor() -> Predictor:
        return (await run_in_threadpool(desk.get_active_model)).predictor

    async def handle_not_found(request: Request, error: Exception) -> Response:
        return build_error_response(request, HTTPException(404, str(error)))

    async def authorize_request(request: Request) -> Response | None:
        return await run_in_threadpool(request_context.authorize_request, desk, request)

    app = create_base_app("classmark desk", authorize_request, _UPLOAD_PATHS, True, manage_lifespan)
    app.state.similarity_index, app.state.ranker = SimilarityIndex(desk), ReviewerRanker(desk)
    app.add_exception_handler(NotFoundError, handle_not_found)
    app.include_router(build_prediction_router(get_predictor))
    for module in (api_routes, author_routes, auth_routes, editor_routes, admin_routes):
        app.include_router(module.router)
    return app
