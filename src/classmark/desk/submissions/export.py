"""Export submissions as an XLSX workbook."""

import io
from collections import defaultdict

import sqlalchemy as sql

from classmark.desk.desk import Desk
from classmark.desk.storage.tables import assignments, contents, reviewers
from classmark.desk.submissions.inbox import InboxFilter
from classmark.io.tables.table import Table, build_frame
from classmark.io.writers.workbook import write_workbook

_COLUMN_KEYS = (
    "id", "received_at", "state", "title", "authors", "abstract", "keywords", "contact",
    "file_name", "topic", "decided_at", "decided_by", "authors_topic", "predicted", "confidence",
    "status",
)  # fmt: skip


def export_workbook(desk: Desk, inbox_filter: InboxFilter) -> bytes:
    """Return an XLSX file of the submissions that match `inbox_filter`, with their reviewers."""
    rows = desk.database.fetch_all(inbox_filter.build_query(*contents.c["abstract", "keywords"]))
    reviewer_names = defaultdict(list)
    query = sql.select(assignments.c.paper_id, reviewers.c.name).join(reviewers)
    for paper_id, name in desk.database.fetch_all(query):
        reviewer_names[paper_id].append(name)
    columns = {key.removesuffix("_at"): [getattr(row, key) for row in rows] for key in _COLUMN_KEYS}
    columns["reviewers"] = ["; ".join(sorted(reviewer_names[row.id])) for row in rows]
    table = Table(build_frame(columns, columns.values()), "The list")
    write_workbook([table], stream := io.BytesIO(), "Submissions")
    return stream.getvalue()
