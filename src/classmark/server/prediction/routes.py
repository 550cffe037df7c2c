"""The prediction API, shared by `classmark serve` and the desk.

The docstrings of routes and models appear in `openapi.json`. A route's `name` fixes its
operation ID there.
"""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Literal

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter, Form, HTTPException, Query, Request, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from classmark.core.data.documents import Documents
from classmark.core.errors import DataError
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.io.manuscripts.format_detection import DOCUMENT_SUFFIXES
from classmark.models.error_limits import parse_recall
from classmark.models.predictor import Predictor, Record
from classmark.models.result_columns import ResultOptions
from classmark.server import limits, metrics, uploads
from classmark.server.templating import render_page

Label = str | int | float | bool
Status = Literal["ok", "unsure", "out_of_scope", "empty", "error"]
Cells = Annotated[dict[str, Label | None], Field(max_length=limits.MAX_COLUMNS)]
_CELLS_ADAPTER: TypeAdapter[Cells] = TypeAdapter(Cells)
_SMALL_REQUEST_LENGTH = 5000  # total characters in all texts


class PredictRequest(BaseModel):
    """Give `texts` or `rows`."""

    model_config = ConfigDict(extra="forbid")
    texts: list[str | None] | None = Field(None, max_length=limits.MAX_ROWS)
    rows: list[Cells] | None = Field(
        None, max_length=limits.MAX_ROWS, description="The model's columns, by name."
    )
    top: int = Field(0, ge=0, le=100, description="How many ranked candidates to add.")
    explain: bool = Field(
        False, description="Add the words and features that drove each prediction, with weights."
    )
    probabilities: bool = Field(False, description="Add the probability of every class.")
    max_error: float | None = Field(
        None, gt=0, lt=1, description="The error to allow among `ok` rows."
    )
    recall: dict[str, Annotated[float, Field(gt=0, lt=1)]] | None = Field(
        None, description="By class, the share that must not be `ok` under another label."
    )


class Candidate(BaseModel):
    """A label and its probability."""

    label: Label
    probability: float
    name: str | None = None


class Prediction(BaseModel):
    """The result for one text or row."""

    predicted: Label | list[Label] | None
    predicted_name: str | list[str] | None = Field(None, description="If the classes have names.")
    confidence: float | None
    status: Status
    predicted_path: str | list[str] | None = Field(None, description="If there is a hierarchy.")
    ok_path: str | list[str] | None = Field(
        None, description="The longest start of `predicted_path` that is `ok`."
    )
    candidates: list[Candidate] | None = None
    probabilities: dict[str, float] | None = None
    explanation: list[str] | None = None
    explanation_weights: list[float] | None = Field(
        None, description="Per item of `explanation`, the decrease in log-odds when it is removed."
    )


class Predictions(BaseModel):
    """The results, in input order."""

    predictions: list[Prediction]


class Document(Prediction):
    """The result for one file, with its header fields."""

    file: str
    title: str | None
    authors: list[str] | None
    abstract: str | None
    keywords: list[str] | None
    error: str | None


def build_prediction_router(get_predictor: Callable[[], Awaitable[Predictor]]) -> APIRouter:
    """Return the API's routes, which call `get_predictor` for each request's model."""
    router = APIRouter()
    # More concurrent small requests than cores would only add contention.
    small_request_limiter = CapacityLimiter(resolve_thread_count(None))

    @router.post("/v1/predict", name="predict", response_model=Predictions)
    async def predict_rows(body: PredictRequest, request: Request) -> Response:
        """One prediction for each text or row, in order."""
        if request.scope["query_string"] and {"max_error", "recall"} & {*request.query_params}:
            raise DataError("Send `max_error` and `recall` in the JSON body, not in the query.")
        predictor, texts = await get_predictor(), body.texts
        length = sum(len(text or "") + 50 for text in texts or ())
        is_small = texts is not None and length < _SMALL_REQUEST_LENGTH
        has_limits = body.max_error or body.recall  # deriving new thresholds takes milliseconds
        if predictor.is_low_latency and is_small and not (body.explain or has_limits):
            return _build_predict_response(predictor, body)
        limiter = small_request_limiter if is_small else None
        return await run_sync(_build_predict_response, predictor, body, limiter=limiter)

    @router.post(
        "/v1/documents",
        name="documents",
        response_model=Document,
        response_model_exclude_unset=True,
    )
    async def predict_document(
        file: UploadFile,
        cells: Annotated[str, Form(description="Any other columns, as a JSON object.")] = "",
        top: Annotated[int, Query(ge=0, le=100)] = 0,
        probabilities: bool = False,
        max_error: Annotated[float | None, Query(gt=0, lt=1)] = None,
        recall: Annotated[list[str] | None, Query(description="CLASS=SHARE; repeatable.")] = None,
    ) -> Record:
        """The header fields and prediction of `file`. One that cannot be read has an `error`."""
        predictor, options = await get_predictor(), ResultOptions(top, probabilities=probabilities)
        classify = partial(classify_upload, max_error=max_error, recall=parse_recall(recall or []))
        return await run_sync(classify, predictor, file, _parse_cells(cells), options)

    @router.get("/healthz", name="health")
    async def get_health() -> dict[str, str]:
        """Responds once a model is loaded."""
        await get_predictor()
        return {"status": "ok"}

    @router.get("/metrics", name="prometheus", response_class=Response)
    def get_metrics() -> Response:
        """Requests, their times, and predictions by status, in Prometheus's text format."""
        return Response(metrics.render_metrics(), media_type="text/plain; version=0.0.4")

    @router.get("/docs", include_in_schema=False)
    def show_docs(request: Request) -> Response:
        return render_page("docs", spec=request.app.openapi())

    return router


def predict_and_count(
    predictor: Predictor, documents: Documents, options: ResultOptions, **error_limits: Any
) -> list[Record]:
    """Return `predictor`'s records under any `error_limits`, and count them in the metrics."""
    records = predictor.predict_records(documents, options, **error_limits)
    metrics.record_predictions(record["status"] for record in records)
    return records


def validate_probability_count(count: int) -> None:
    """Raise a 413 error if a response with `count` probabilities would exceed the limit."""
    if count > limits.MAX_PROBABILITIES:
        message = f"A response has at most {limits.MAX_PROBABILITIES:,} probabilities."
        raise HTTPException(413, message)


def classify_upload(
    predictor: Predictor,
    upload: UploadFile,
    cells: dict[str, Any],
    options: ResultOptions,
    **error_limits: Any,
) -> Record:
    """Return `upload`'s header fields and prediction, given metadata `cells`.

    `options` and `error_limits` are as for `predict_and_count`.
    """
    with uploads.save_temporary_file(upload, DOCUMENT_SUFFIXES) as path:
        manuscript, text = predictor.read_manuscript(path)
    header = {"file": uploads.get_display_name(upload)} | manuscript.get_header_fields()
    if manuscript.error:
        return header | {"predicted": None, "confidence": None, "status": "error"}
    documents = predictor.read_texts([text], cells)
    return header | predict_and_count(predictor, documents, options, **error_limits)[0]


def _build_predict_response(predictor: Predictor, body: PredictRequest) -> Response:
    if (body.texts is None) == (body.rows is None):
        raise DataError("Give either `texts` or `rows`.")
    texts, rows, records = [text or "" for text in body.texts or ()], body.rows or [], []
    if body.explain and len(texts or rows) > limits.MAX_EXPLAINED_ROWS:
        raise HTTPException(413, f"At most {limits.MAX_EXPLAINED_ROWS} rows are explained at once.")
    if body.probabilities:
        validate_probability_count(len(texts or rows) * len(predictor.model.classes))
    if len(set().union(*rows)) > limits.MAX_COLUMNS:
        raise DataError(f"The rows have over {limits.MAX_COLUMNS} different columns.")
    if texts or rows:
        documents = predictor.read_rows(rows) if rows else predictor.read_texts(texts)
        options = ResultOptions(body.top, body.explain, body.probabilities)
        records = predict_and_count(
            predictor, documents, options, max_error=body.max_error, recall=body.recall
        )
    return Response(json.dumps({"predictions": records}), media_type="application/json")


def _parse_cells(raw_json: str) -> dict[str, Any]:
    try:
        return _CELLS_ADAPTER.validate_json(raw_json or "{}")
    except ValidationError:
        raise DataError("`cells` must be a JSON object with a scalar for each column.") from None
