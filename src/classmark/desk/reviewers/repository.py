"""Store reviewers and their assignments."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sql

from classmark.core.errors import DataError
from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.embeddings import pack_vector
from classmark.desk.reviewers.conflicts import is_paper_author, parse_author_names
from classmark.desk.reviewers.scoring import embed_profiles
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.desk.storage.tables import assignments, match_id, papers, progress, reviewers
from classmark.desk.submissions.inbox import get_submission
from classmark.io.tables.column_names import normalize_name

_INCREMENT_REVISION = progress.update().values(reviewers_revision=progress.c.reviewers_revision + 1)


def import_reviewers(desk: Desk, imported_reviewers: Sequence[Reviewer]) -> None:
    """Insert or update `imported_reviewers`. An update keeps assignments and skips blank fields."""
    rows_by_name = defaultdict(list)
    for row in list_reviewers(desk):
        rows_by_name[normalize_name(row.name)].append(row)
    merged = [
        _merge_reviewer(reviewer, rows_by_name[normalize_name(reviewer.name)])
        for reviewer in imported_reviewers
    ]
    vectors = embed_profiles(desk.embedder, [reviewer for _, reviewer in merged])
    with desk.database.begin_write() as connection:
        for (stored_key, reviewer), vector in zip(merged, vectors, strict=True):
            values = asdict(reviewer) | {"key": reviewer.key, "vector": pack_vector(vector)}
            values["papers"] = "\n".join(reviewer.papers)
            update = reviewers.update().values(values)
            updates = (update.where(reviewers.c.key == key) for key in (reviewer.key, stored_key))
            if not any(connection.execute(statement).rowcount for statement in updates):
                connection.execute(reviewers.insert().values(values))
        connection.execute(_INCREMENT_REVISION)


def _merge_reviewer(reviewer: Reviewer, same_name_rows: Sequence[Any]) -> tuple[str, Reviewer]:
    """Return the stored key of `reviewer`, and `reviewer` with blanks filled from its row."""
    matches = [row for row in same_name_rows if row.key == reviewer.key]
    matches = matches or [row for row in same_name_rows if not row.email or not reviewer.email]
    if len(matches) != 1:
        return reviewer.key, reviewer
    stored = Reviewer.from_row(matches[0])
    fields = {name: value or getattr(stored, name) for name, value in asdict(reviewer).items()}
    return stored.key, Reviewer(**fields)


def remove_reviewer(desk: Desk, reviewer_id: int) -> None:
    """Delete the reviewer `reviewer_id` and their assignments, or raise `NotFoundError`."""
    _get_reviewer(desk, reviewer_id)
    with desk.database.begin_write() as connection:
        connection.execute(reviewers.delete().where(reviewers.c.id == reviewer_id))
        connection.execute(_INCREMENT_REVISION)


def list_reviewers(desk: Desk) -> list[Any]:
    """Return the rows of all of `desk`'s reviewers, sorted by name."""
    rows = desk.database.fetch_all(reviewers.select())
    return sorted(rows, key=lambda row: normalize_name(row.name))


def count_assignments(desk: Desk) -> dict[int, int]:
    """Return the number of assigned, non-withdrawn papers in `desk` by reviewer ID."""
    query = sql.select(assignments.c.reviewer_id, sql.func.count()).join(papers)
    query = query.where(papers.c.state != "withdrawn").group_by(assignments.c.reviewer_id)
    return dict(desk.database.fetch_all(query))


def get_assigned_ids(desk: Desk, paper_id: int) -> set[int]:
    """Return the IDs of the reviewers assigned to `paper_id`."""
    query = assignments.select().where(assignments.c.paper_id == paper_id)
    return {row.reviewer_id for row in desk.database.fetch_all(query)}


def set_assignment(desk: Desk, paper_id: int, reviewer_id: int, is_assigned: bool) -> None:
    """Assign `reviewer_id` to `paper_id`, or unassign them; assigning an author is an error."""
    paper, reviewer = get_submission(desk, paper_id), _get_reviewer(desk, reviewer_id)
    if is_assigned and is_paper_author(reviewer, paper.contact, parse_author_names(paper.authors)):
        raise DataError(f"{reviewer.name} seems to be an author of this paper.")
    is_pair = (assignments.c.paper_id == paper_id) & (assignments.c.reviewer_id == reviewer_id)
    with desk.database.begin_write() as connection:
        connection.execute(assignments.delete().where(is_pair))
        if is_assigned:  # INSERT ... SELECT adds no row if either was deleted concurrently
            pair = sql.select(papers.c.id, reviewers.c.id).where(papers.c.id == paper_id)
            pair = pair.join(reviewers, reviewers.c.id == reviewer_id)
            connection.execute(assignments.insert().from_select(["paper_id", "reviewer_id"], pair))


def _get_reviewer(desk: Desk, reviewer_id: int) -> Any:
    if row := desk.database.fetch_first(reviewers.select().where(match_id(reviewers, reviewer_id))):
        return row
    raise NotFoundError(f"There is no reviewer {reviewer_id}.")
