"""Rank a desk's reviewers for a paper."""

import threading
from typing import Any, NamedTuple

import numpy as np

from classmark.desk.desk import Desk
from classmark.desk.embeddings import unpack_vectors
from classmark.desk.reviewers import repository
from classmark.desk.reviewers.conflicts import is_paper_author, parse_author_names
from classmark.desk.reviewers.scoring import ReviewerScorer
from classmark.desk.reviewers.sheet_import import Reviewer


class RankedReviewer(NamedTuple):
    """A reviewer's suitability for one paper."""

    id: int
    name: str
    assignment_count: int
    reason: str
    score: float | None
    """None for an author, or a reviewer with no interests or papers."""
    is_assigned: bool
    is_author: bool


class ReviewerRanker:
    """Ranks the reviewers of `desk`, caching their scorer until they or the model change."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._lock = desk, threading.Lock()
        self._cache_key: tuple[int, int] | None = None
        self._cache: tuple[list[Any], ReviewerScorer | None] = [], None

    def rank_reviewers(self, paper: Any) -> list[RankedReviewer]:
        """Return all reviewers by descending score for the submission row `paper`."""
        rows, scorer = self._refresh_cache()
        assignment_counts = repository.count_assignments(self._desk)
        assigned_ids = repository.get_assigned_ids(self._desk, paper.id)
        author_names = parse_author_names(paper.authors)
        match = scorer and scorer.score_paper(paper.text, unpack_vectors([paper.vector])[0])

        def build_entry(index: int, row: Any) -> RankedReviewer:
            score, reason = None, "Not ranked: no interests or papers are listed."
            if is_author := is_paper_author(row, paper.contact, author_names):
                reason = "Left out: seems to be an author of this paper."
            elif scorer and match and index < len(match.scores):
                score, reason = float(match.scores[index]), scorer.format_reason(match, index)
            count, is_assigned = assignment_counts.get(row.id, 0), row.id in assigned_ids
            return RankedReviewer(row.id, row.name, count, reason, score, is_assigned, is_author)

        entries = [build_entry(index, row) for index, row in enumerate(rows)]
        return sorted(entries, key=lambda entry: np.inf if entry.score is None else -entry.score)

    def _refresh_cache(self) -> tuple[list[Any], ReviewerScorer | None]:
        """Return the reviewer rows, those with a profile first, and a scorer for those."""
        version_id, predictor = self._desk.get_active_model()
        cache_key = version_id, self._desk.get_progress().reviewers_revision
        with self._lock:
            if self._cache_key != cache_key:
                rows = repository.list_reviewers(self._desk)
                rows.sort(key=lambda row: not Reviewer.from_row(row).texts)
                profiles = [profile for profile in map(Reviewer.from_row, rows) if profile.texts]
                vectors = unpack_vectors([row.vector for row in rows[: len(profiles)]])
                scorer = ReviewerScorer(profiles, vectors, predictor.model) if profiles else None
                self._cache_key, self._cache = cache_key, (rows, scorer)
            return self._cache
