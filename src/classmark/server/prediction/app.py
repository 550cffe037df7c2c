"""The application of `classmark serve`."""

import secrets
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Form, Request, Response, UploadFile

from classmark.core.errors import DataError
from classmark.core.runtime.secret_tokens import hash_secret
from classmark.models.predictor import Predictor
from classmark.models.result_columns import ResultOptions
from classmark.server import app_factory
from classmark.server.prediction import routes
from classmark.server.prediction.annif_routes import AnnifProject, build_annif_router
from classmark.server.templating import render_page

_PUBLIC_PATHS = ("/", "/healthz", "/docs", "/openapi.json")  # the form at "/" has a token field
_FORM_OPTIONS = ResultOptions(top=5, explain=True)


def create_app(model_path: str, token_digest: str | None, threads: int | None) -> FastAPI:
    """Return an application that predicts with the model at `model_path` on `threads` threads.

    If `token_digest` is set, requests need the token that has this hash.
    """
    predictor, require_token = Predictor(Path(model_path), threads), bool(token_digest)
    columns = list(dict.fromkeys(predictor.model.schema.metadata_columns))
    render_form = partial(render_page, "try", columns=columns, require_token=require_token)

    def is_valid_token(token: str) -> bool:
        return not token_digest or secrets.compare_digest(hash_secret(token), token_digest)

    async def authorize_request(request: Request) -> Response | None:
        is_public = request.scope["path"] in _PUBLIC_PATHS
        if is_public or is_valid_token(app_factory.get_bearer_token(request)):
            return None
        return app_factory.build_unauthorized_response(request)

    async def get_predictor() -> Predictor:
        return predictor

    upload_paths = ("/", "/v1/documents")
    app = app_factory.create_base_app("classmark", authorize_request, upload_paths, require_token)
    app.include_router(routes.build_prediction_router(get_predictor))
    app.include_router(build_annif_router(AnnifProject(predictor, Path(model_path))))

    @app.get("/", include_in_schema=False)
    def show_form() -> Response:
        return render_form(text="", cells={}, token="")

    @app.post("/", include_in_schema=False)
    def classify_form(
        text: Annotated[str, Form()] = "",
        token: Annotated[str, Form()] = "",
        cell: Annotated[list[str], Form()] = [],  # noqa: B006 - FastAPI copies the default
        file: UploadFile | None = None,
    ) -> Response:
        cells = dict(zip(columns, cell, strict=False))
        render_result = partial(render_form, text=text, cells=cells, token=token)
        if not is_valid_token(token):
            return render_result(401, token="", error_message="That token is not right.")
        try:
            if file and file.filename:
                record = routes.classify_upload(predictor, file, cells, _FORM_OPTIONS)
            else:
                documents = predictor.read_texts([text], cells)
                (record,) = routes.predict_and_count(predictor, documents, _FORM_OPTIONS)
        except DataError as error:
            return render_result(422, error_message=str(error))
        return render_result(prediction=record, error_message=record.get("error"))

    return app
