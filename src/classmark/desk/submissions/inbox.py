"""Query submissions, and record editors' decisions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sql
from filelock import Timeout

from classmark.core.errors import DataError
from classmark.core.text.sanitization import sanitize_text
from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.storage.tables import contents, get_utc_now, match_id, papers
from classmark.desk.submissions.topics import get_or_create_topic
from classmark.io.tables.column_names import normalize_name

StateFilter = Literal["open", "decided", "withdrawn", "all"]
_MAX_SEARCH_TERMS = 10
_IS_SUBMISSION = papers.c.state != "catalogue"


@dataclass(frozen=True)
class InboxFilter:
    """Selects submissions. The field names are the inbox's URL query parameters."""

    state: StateFilter = "open"
    q: str = ""
    """Search terms that must all occur, or a submission ID."""
    topic: str = ""
    status: str = ""

    def build_query(self, *content_columns: Any) -> sql.Select[Any]:
        """Return a query for the matching papers, with `content_columns` from `contents`.

        Open papers are ordered by review priority, and other states newest first.
        """
        query = sql.select(papers, *content_columns)
        query = query.where(_IS_SUBMISSION if self.state == "all" else papers.c.state == self.state)
        terms = normalize_name(sanitize_text(self.q)).split()[:_MAX_SEARCH_TERMS]
        if terms or content_columns:
            query = query.join(contents)
        if terms:
            conditions = (contents.c.search_text.contains(term, autoescape=True) for term in terms)
            is_match, raw_id = sql.and_(*conditions), self.q.strip().lstrip("#")
            if raw_id.isdecimal() and len(raw_id) < 10:
                is_match |= papers.c.id == int(raw_id)
            query = query.where(is_match)
        if self.topic:
            current_topic = sql.func.coalesce(papers.c.topic, papers.c.predicted)
            query = query.where(current_topic == sanitize_text(self.topic))
        if self.status:
            query = query.where(papers.c.status == sanitize_text(self.status))
        if self.state == "open":
            return query.order_by(papers.c.review_priority, papers.c.id)
        return query.order_by(papers.c.id.desc())


def list_submissions(
    desk: Desk, inbox_filter: InboxFilter, page: int, page_size: int
) -> tuple[list[Any], bool]:
    """Return the 1-based `page` of rows that match `inbox_filter`, and whether more follow."""
    query = inbox_filter.build_query().offset((page - 1) * page_size).limit(page_size + 1)
    rows = desk.database.fetch_all(query)
    return rows[:page_size], len(rows) > page_size


def count_submissions(desk: Desk) -> dict[str, int]:
    """Return the number of `desk`'s submissions by state."""
    query = sql.select(papers.c.state, sql.func.count()).group_by(papers.c.state)
    counts = dict(desk.database.fetch_all(query))
    return {state: counts.get(state, 0) for state in ("open", "decided", "withdrawn")}


def get_submission(desk: Desk, paper_id: int) -> Any:
    """Return the joined `papers` and `contents` row of `paper_id`, or raise `NotFoundError`."""
    query = sql.select(papers, contents).join(contents).where(match_id(papers, paper_id))
    if paper := desk.database.fetch_first(query.where(_IS_SUBMISSION)):
        return paper
    raise NotFoundError(f"There is no submission {paper_id}.")


def find_next_open_id(desk: Desk, paper: Any) -> int | None:
    """Return the ID of the open paper after `paper` in the inbox, wrapping around; or None."""
    query = InboxFilter().build_query().where(papers.c.id != paper.id).limit(1)
    sort_key = sql.tuple_(papers.c.review_priority, papers.c.id)
    later_query = query.where(sort_key > sql.tuple_(paper.review_priority, paper.id))
    row = desk.database.fetch_first(later_query) or desk.database.fetch_first(query)
    return row and row.id


def record_decision(desk: Desk, paper_id: int, topic: str, editor: str) -> None:
    """Record that `editor` assigned `topic`, which may be new, to the submission `paper_id`."""
    if get_submission(desk, paper_id).state == "withdrawn":
        raise DataError("This submission is withdrawn. Reinstate it first.")
    with desk.database.begin_write() as connection:
        topic = get_or_create_topic(connection, topic)
        # A paper that was trained on as a correction must never return to the holdout.
        is_corrected = papers.c.is_corrected | papers.c.predicted.is_distinct_from(topic)
        update = papers.update().where(papers.c.id == paper_id, papers.c.state != "withdrawn")
        update = update.values(state="decided", topic=topic, is_corrected=is_corrected)
        connection.execute(update.values(decided_at=get_utc_now(), decided_by=editor))


def set_withdrawn(desk: Desk, paper_id: int, is_withdrawn: bool) -> None:
    """Withdraw the submission `paper_id`, or reinstate it if `is_withdrawn` is false."""
    get_submission(desk, paper_id)
    previous_state = sql.case((papers.c.topic.is_(None), "open"), else_="decided")
    update = papers.update().where(papers.c.id == paper_id)
    desk.database.execute(update.values(state="withdrawn" if is_withdrawn else previous_state))


def delete_submission(desk: Desk, paper_id: int) -> None:
    """Delete the submission `paper_id` and its file."""
    path = desk.files_directory / get_submission(desk, paper_id).file
    desk.database.execute(papers.delete().where(papers.c.id == paper_id))
    # A running backup holds the lock and may need the file; maintenance then deletes it later.
    with suppress(Timeout), desk.create_lock("files").acquire(timeout=2):
        path.unlink(missing_ok=True)
