"""The read-only part of Annif's REST API, with the served model as its only project.

The docstrings of routes and models appear in `openapi.json`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from classmark.core.data.documents import Documents
from classmark.core.data.label_index import LabelIndex
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.core.version import __version__
from classmark.io.tables.column_names import get_leaf_key
from classmark.io.tables.table import format_cell
from classmark.models.predictor import Predictor, Record
from classmark.models.result_columns import ResultOptions
from classmark.server import limits
from classmark.server.prediction.routes import predict_and_count, validate_probability_count

_METADATA_PREFIX = "metadata_"
_FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
_UNDETERMINED_LANGUAGE = "und"  # in BCP 47
_TEXT_COLUMN = "document_text"


class SuggestOptions(BaseModel):
    """Which suggestions to return."""

    limit: int = Field(10, ge=0, lt=2**31, description="The most suggestions for a document.")
    threshold: float = Field(0, ge=0, le=1, description="The lowest score to return.")
    language: str = Field("", description="The language of each `label`.")


class SuggestForm(SuggestOptions):
    """A text. Each field `metadata_NAME` gives the model's column `NAME`."""

    model_config = ConfigDict(extra="allow")
    text: str


class SuggestDocument(BaseModel):
    """A text, with any other columns of the model in `metadata`."""

    text: str
    document_id: str | None = None
    metadata: dict[str, str] = Field({}, max_length=limits.MAX_COLUMNS)


class SuggestBatch(BaseModel):
    """The documents to get suggestions for."""

    documents: list[SuggestDocument] = Field(max_length=limits.MAX_ROWS)


class Suggestion(BaseModel):
    """A class: its label as `uri`, its name as `label`, and its probability as `score`."""

    uri: str
    label: str
    notation: str | None = None
    score: float


class Suggestions(BaseModel):
    """The suggestions for one text, in descending order of `score`."""

    results: list[Suggestion]


class DocumentSuggestions(Suggestions):
    """The suggestions for one document of a batch."""

    document_id: str | None


class AnnifProject:
    """The model of `predictor`, whose project ID is the stem of `model_path`."""

    def __init__(self, predictor: Predictor, model_path: Path) -> None:
        self.project_id, self._predictor = model_path.stem, predictor
        self._modification_time = datetime.fromtimestamp(model_path.stat().st_mtime, UTC)
        schema = predictor.model.schema
        self._text_keys = [key for x in schema.text_columns if (key := get_leaf_key(x)) != "text"]
        self._label_index = predictor.model.label_index or LabelIndex()
        pairs = [(x, tag, name) for x in self._label_index for tag, name in x.translations]
        self._languages = sorted({tag for _, tag, _ in pairs if tag})
        counts = Counter(tag for entry, tag, name in pairs if tag and name == entry.name)
        tags = (tag for tag, count in counts.most_common(1) if 2 * count > len(self._label_index))
        self._default_language = next(tags, None)
        """The language of most classes' default names, if known."""

    def describe(self) -> Record:
        """Return the project's record."""
        model = self._predictor.model
        vocabulary = {"vocab_id": self.project_id, "size": len(model.classes), "loaded": True}
        columns = (*model.schema.text_columns, *model.schema.metadata_columns)
        return {
            "project_id": self.project_id,
            "name": self.project_id,
            "language": self._default_language or _UNDETERMINED_LANGUAGE,
            "backend": {"backend_id": "classmark"},
            "vocab": vocabulary | {"languages": self._languages},
            "vocab_language": self._default_language,
            "is_trained": True,
            "modification_time": self._modification_time.isoformat(),
            "metadata_fields": [x.rpartition(".")[2] for x in columns if get_leaf_key(x) != "text"],
        }

    def suggest(
        self, documents: Sequence[SuggestDocument], options: SuggestOptions
    ) -> list[list[Record]]:
        """Return the suggestions that `options` selects for each of `documents`."""
        if self._default_language and options.language.lower() not in ("", *self._languages):
            languages = format_names(self._languages)
            raise DataError(f"`language` must be one of {languages}: the classes have no others.")
        if not documents:
            return []
        top = min(options.limit, len(self._predictor.model.classes))
        validate_probability_count(len(documents) * top)
        inputs = self._read_documents(documents)
        return [
            [
                self._build_suggestion(candidate, options.language)
                for candidate in record.get("candidates") or ()
                if candidate["probability"] and candidate["probability"] >= options.threshold
            ]
            for record in predict_and_count(self._predictor, inputs, ResultOptions(top))
        ]

    def _build_suggestion(self, candidate: Record, language: str) -> Record:
        uri = format_cell(candidate["label"])
        name = self._label_index.get_entry(candidate["label"]).get_name(language)
        return {"uri": uri, "label": name or uri, "score": candidate["probability"]}

    def _read_documents(self, documents: Sequence[SuggestDocument]) -> Documents:
        """Metadata that names a text column of the model, such as `title`, precedes the text."""
        texts, rows = [], []
        for document in documents:
            fields = {get_leaf_key(name): value for name, value in document.metadata.items()}
            parts = [*map(fields.get, self._text_keys), document.text]
            texts.append("\n".join(filter(None, parts)))
            rows.append({_TEXT_COLUMN: texts[-1]} | self._select_features(fields))
        if self._predictor.model.schema.metadata_columns:
            return self._predictor.read_rows(rows, (_TEXT_COLUMN,))
        return self._predictor.read_texts(texts)

    def _select_features(self, fields: Mapping[str, str]) -> dict[str, str]:
        columns = self._predictor.model.schema.metadata_columns
        if missing := [name for name in columns if get_leaf_key(name) not in fields]:
            raise DataError(f"The model needs {format_names(missing)} as metadata, even if empty.")
        return {name: fields[get_leaf_key(name)] for name in columns}


def build_annif_router(project: AnnifProject) -> APIRouter:
    """Return the routes that list `project` and get its suggestions."""

    async def validate_project_id(project_id: str) -> None:
        if project_id != project.project_id:
            message = f"Project {project_id!r} not found. This server has {project.project_id!r}."
            raise HTTPException(404, message)

    router = APIRouter(prefix="/v1")
    dependencies = [Depends(validate_project_id)]
    form_content = {_FORM_MEDIA_TYPE: {"schema": SuggestForm.model_json_schema()}}

    @router.get("/", name="show_info")
    async def get_api_info() -> dict[str, str]:
        """The title and version of this API."""
        return {"title": "classmark", "version": __version__}

    @router.get("/projects", name="list_projects")
    async def list_projects() -> dict[str, list[Record]]:
        """The served model, as the only project."""
        return {"projects": [project.describe()]}

    @router.get("/projects/{project_id}", name="show_project", dependencies=dependencies)
    async def get_project() -> Record:
        """The served model. `project_id` is the name of its file, without the suffix."""
        return project.describe()

    @router.post(
        "/projects/{project_id}/suggest",
        name="suggest",
        dependencies=dependencies,
        response_model=Suggestions,
        openapi_extra={"requestBody": {"required": True, "content": form_content}},
    )
    async def suggest_for_text(request: Request) -> Record:
        """The most likely classes of the form field `text`."""
        (results,) = await run_sync(project.suggest, *await _read_form(request))
        return {"results": results}

    @router.post(
        "/projects/{project_id}/suggest-batch",
        name="suggest_batch",
        dependencies=dependencies,
        response_model=list[DocumentSuggestions],
    )
    def suggest_for_batch(
        body: SuggestBatch, options: Annotated[SuggestOptions, Query()]
    ) -> list[Record]:
        """The most likely classes of each document, in order."""
        pairs = zip(body.documents, project.suggest(body.documents, options), strict=True)
        return [{"results": results, "document_id": x.document_id} for x, results in pairs]

    return router


async def _read_form(request: Request) -> tuple[list[SuggestDocument], SuggestOptions]:
    """FastAPI's own form parsing limits a field to 1 MB, which a full text can exceed."""
    if not request.headers.get("content-type", "").lower().startswith(_FORM_MEDIA_TYPE):
        raise DataError(f"Send a form with the field `text`, as {_FORM_MEDIA_TYPE}.")
    fields: Mapping[str, Any] = await request.form(max_part_size=limits.MAX_JSON_BYTES)
    metadata = {
        name.removeprefix(_METADATA_PREFIX): value
        for name, value in fields.items()
        if name.startswith(_METADATA_PREFIX)
    }
    try:
        form = SuggestForm.model_validate(dict(fields))
        return [SuggestDocument(text=form.text, metadata=metadata)], form
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
