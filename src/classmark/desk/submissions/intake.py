"""Accept submissions durably: store the file, then its row, and only then acknowledge it."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import sqlalchemy as sql

from classmark.core.errors import DataError
from classmark.core.runtime.atomic_write import write_atomically
from classmark.core.runtime.secret_tokens import generate_secret, hash_secret
from classmark.core.text.sanitization import sanitize_text
from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.embeddings import pack_vector
from classmark.desk.storage.tables import contents, drafts, get_utc_now, papers
from classmark.io.manuscripts.manuscript import Manuscript
from classmark.io.tables.column_names import normalize_name

MAX_LENGTHS = {"title": 1000, "authors": 20000, "abstract": 20000, "keywords": 2000, "contact": 254}
MAX_TEXT_LENGTH = 300_000
_EMAIL_PATTERN = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_PRIORITY_OFFSETS = {"empty": -3, "out_of_scope": -2, "unsure": -1, "ok": 0}


@dataclass(frozen=True)
class PaperFields:
    """The fields of the submission form."""

    title: str = ""
    authors: str = ""
    """Separated by semicolons."""
    abstract: str = ""
    keywords: str = ""
    contact: str = ""

    @classmethod
    def from_form(cls, *raw_values: str) -> Self:
        """Return fields from `raw_values`, in field order, sanitized and stripped."""
        return cls(*(sanitize_text(value).replace("\r\n", "\n").strip() for value in raw_values))

    @classmethod
    def from_manuscript(cls, manuscript: Manuscript) -> Self:
        """Return the header fields of `manuscript`, truncated to `MAX_LENGTHS`."""
        values = {
            "title": manuscript.title or "",
            "authors": "; ".join(manuscript.authors or ()),
            "abstract": manuscript.abstract or "",
            "keywords": ", ".join(manuscript.keywords or ()),
        }
        return cls.from_form(*(value[: MAX_LENGTHS[name]] for name, value in values.items()))

    def validate(self, require_contact: bool) -> None:
        """Raise `DataError` for an invalid field; `require_contact` rejects an empty `contact`."""
        for name, value in asdict(self).items():
            if len(value) > MAX_LENGTHS[name]:
                raise DataError(f"The {name} field takes at most {MAX_LENGTHS[name]:,} characters.")
        if not self.title:
            raise DataError("The paper needs a title.")
        if (require_contact or self.contact) and not _EMAIL_PATTERN.fullmatch(self.contact):
            raise DataError("Give an e-mail address at which the editors can reach you.")

    @property
    def header_text(self) -> str:
        """The title, abstract and keywords as one model input."""
        return Manuscript(Path(), self.title, None, self.abstract, [self.keywords]).header_text


@dataclass(frozen=True)
class Draft:
    """An upload that is stored and parsed, but not yet submitted."""

    secret: str
    """Identifies the draft. Only the author has it; the database stores its hash."""
    fields: PaperFields
    text: str
    error: str | None


def create_draft(desk: Desk, upload: BinaryIO, file_name: str, suffix: str) -> Draft:
    """Store `upload` under a random name with `suffix`, parse it, and return the draft.

    `file_name` is only displayed. Editors do not see the draft until it is submitted.
    """
    path = desk.files_directory / f"{generate_secret()}{suffix}"
    with write_atomically(path) as stream:
        shutil.copyfileobj(upload, stream)
    with path.open("rb") as stored_file:
        file_digest = hashlib.file_digest(stored_file, "sha256").hexdigest()
    manuscript, text = desk.get_active_model().predictor.read_manuscript(path)
    secret, text = generate_secret(), sanitize_text(text[:MAX_TEXT_LENGTH])
    row = {"file": path.name, "file_name": file_name, "file_digest": file_digest, "text": text}
    insert = drafts.insert().values(digest=hash_secret(secret), received_at=get_utc_now(), **row)
    desk.database.execute(insert)
    return Draft(secret, PaperFields.from_manuscript(manuscript), text, manuscript.error)


def delete_draft(desk: Desk, secret: str) -> None:
    """Delete the draft identified by `secret` and its file, if it exists."""
    delete = drafts.delete().where(drafts.c.digest == hash_secret(secret))
    with desk.database.begin_write() as connection:
        file_name = connection.scalar(delete.returning(drafts.c.file))
    if file_name:
        (desk.files_directory / file_name).unlink(missing_ok=True)


def submit_draft(
    desk: Desk, secret: str, fields: PaperFields, authors_topic: str | None = None
) -> tuple[int, bool]:
    """Store a draft as an open submission with a prediction. Repeating the call has no effect.

    Args:
        desk: The desk that has the draft.
        secret: The draft's secret.
        fields: The validated form fields.
        authors_topic: The topic that the author selected, if any.

    Returns:
        The submission's ID, and whether this call created it.

    Raises:
        NotFoundError: `secret` identifies neither a draft nor a submission.
    """
    digest = hash_secret(secret)
    is_draft = drafts.c.digest == digest
    id_query = sql.select(papers.c.id).where(papers.c.draft_digest == digest)
    if draft := desk.database.fetch_first(drafts.select().where(is_draft)):
        version_id, predictor = desk.get_active_model()
        use_file_text = predictor.model.schema.whole_documents or not fields.abstract
        text = draft.text if use_file_text and draft.text else fields.header_text
        (vector,) = desk.embedder.embed_texts([text])
        row = build_paper_row(fields, "open")
        row |= build_prediction_values(predictor.predict_text(text), version_id)
        row |= {name: getattr(draft, name) for name in ("file", "file_name", "file_digest")}
        row |= {"draft_digest": digest, "authors_topic": authors_topic}
        with desk.database.begin_write() as connection:
            if connection.execute(drafts.delete().where(is_draft)).rowcount:
                connection.execute(papers.insert().values(row))
                paper_id = connection.execute(id_query).scalar_one()
                content_row = build_content_row(paper_id, fields, text, vector)
                connection.execute(contents.insert().values(content_row))
                return paper_id, True
    if not (paper_id := desk.database.fetch_scalar(id_query)):
        raise NotFoundError("That upload is no longer kept. Please upload the file again.")
    return paper_id, False


def build_paper_row(fields: PaperFields, state: str) -> dict[str, Any]:
    """Return the `papers` values for a new paper with `fields` and `state`."""
    row = {name: getattr(fields, name) for name in ("title", "authors", "contact")}
    title_key = hash_secret(" ".join(re.findall(r"\w+", normalize_name(fields.title))))[:16]
    return row | {"state": state, "received_at": get_utc_now(), "title_key": title_key}


def build_content_row(paper_id: int, fields: PaperFields, text: str, vector: Any) -> dict[str, Any]:
    """Return the `contents` row of `paper_id`, with the model input `text` and its `vector`."""
    return {
        "paper_id": paper_id,
        "search_text": normalize_name(" ".join(asdict(fields).values())),
        "keywords": fields.keywords,
        "abstract": fields.abstract,
        "vector": pack_vector(vector),
        "text": text,
    }


def build_prediction_values(record: Mapping[str, Any], version_id: int) -> dict[str, Any]:
    """Return the `papers` values for the prediction `record` of the model `version_id`."""
    values = {name: record[name] for name in ("predicted", "confidence", "status")}
    priority = _PRIORITY_OFFSETS[record["status"]] + (record["confidence"] or 0)
    return values | {"version_id": version_id, "review_priority": priority}
