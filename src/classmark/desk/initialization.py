"""Create a desk from a back catalogue."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sql

from classmark.core.errors import DataError
from classmark.core.text.sanitization import sanitize_text
from classmark.desk.desk import Desk, stage_new_desk
from classmark.desk.embeddings import TextEmbedder
from classmark.desk.retraining import model_versions
from classmark.desk.settings import DeskSettings
from classmark.desk.storage.tables import contents, papers
from classmark.desk.submissions import intake
from classmark.desk.submissions.intake import PaperFields
from classmark.desk.submissions.topics import get_or_create_topic
from classmark.io.loaders.labelled_files import LabelledInput
from classmark.io.manuscripts.manuscript import ReadScope, read_manuscripts
from classmark.io.tables.column_selection import find_column
from classmark.models.model import Model
from classmark.training.pipeline import validate_class_count

_MAX_FALLBACK_TITLE_LENGTH = 150
_HEADER_FIELDS = ("title", "authors")


def create_desk(directory: Path, catalogue: LabelledInput, settings: DeskSettings) -> Model:
    """Create a desk with `settings` in `directory`; return its model, trained on `catalogue`."""
    dataset = catalogue.to_dataset()
    if (targets := dataset.targets).multi_label:
        raise DataError("A desk needs one topic per paper, but the catalogue is multi-label.")
    validate_class_count(targets)
    texts = [text[: intake.MAX_TEXT_LENGTH] for text in dataset.documents.texts.to_strings()]
    fields = list(_extract_fields(catalogue, dataset.source_indices.tolist(), texts))
    settings = replace(settings, full_documents=catalogue.schema.whole_documents)
    with stage_new_desk(directory, settings) as desk:
        sample_texts = dataset.documents.texts.sample_strings()
        TextEmbedder.create_file(desk.directory, sample_texts, settings.effort != "fast")
        _insert_papers(desk, fields, texts, targets.classes[targets.class_indices].tolist())
        return model_versions.train_initial_version(desk)


def _extract_fields(
    catalogue: LabelledInput, row_indices: list[int], texts: list[str]
) -> Iterator[PaperFields]:
    """Yield the title and authors of each row; a missing title is the first line of its text."""
    if all(table.files for table in catalogue.tables):
        paths = [path for table in catalogue.tables for path in table.files or ()]
        manuscripts = read_manuscripts(paths, ReadScope.HEADER, None, None)
        headers = list(map(PaperFields.from_manuscript, manuscripts))
        columns = {name: [getattr(header, name) for header in headers] for name in _HEADER_FIELDS}
    else:
        columns = {
            name: catalogue.get_column(name, "").to_list()
            for name in _HEADER_FIELDS
            if all(find_column(table, name) for table in catalogue.tables)
        }
    for index, text in zip(row_indices, texts, strict=True):
        row = {name: column[index] for name, column in columns.items()}
        title = row.get("title") or text.strip().partition("\n")[0][:_MAX_FALLBACK_TITLE_LENGTH]
        yield PaperFields(sanitize_text(title), sanitize_text(row.get("authors", "")))


def _insert_papers(
    desk: Desk, fields: list[PaperFields], texts: list[str], labels: list[str]
) -> None:
    vectors = desk.embedder.embed_texts(texts)
    with desk.database.begin_write() as connection:
        topics = {label: get_or_create_topic(connection, label) for label in dict.fromkeys(labels)}
        paper_rows = [
            intake.build_paper_row(paper_fields, "catalogue") | {"topic": topics[label]}
            for paper_fields, label in zip(fields, labels, strict=True)
        ]
        connection.execute(papers.insert(), paper_rows)
        paper_ids = connection.scalars(sql.select(papers.c.id).order_by(papers.c.id)).all()
        content_rows = map(intake.build_content_row, paper_ids, fields, texts, vectors)
        connection.execute(contents.insert(), list(content_rows))
