"""Find earlier papers that are similar to a submission, and probable duplicates of it."""

import threading
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql

from classmark.core.data.documents import Documents
from classmark.desk.desk import Desk
from classmark.desk.embeddings import EMBEDDING_DIMENSION, unpack_vectors
from classmark.desk.storage.tables import contents, papers
from classmark.features.sparse.term_counts import list_words

_MAX_SIMILAR, _MAX_DUPLICATES, _NEIGHBOUR_COUNT = 5, 10, 30
_MIN_BIGRAM_OVERLAP = 0.7  # as a fraction of the shorter text's word bigrams


class RelatedPapers(NamedTuple):
    """Rows of similar papers, and (row, reason) pairs of probable duplicates."""

    similar: list[Any]
    duplicates: list[tuple[Any, str]]


class SimilarityIndex:
    """The vectors of all papers in `desk`, in memory. IDs only increase, so updates append."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._lock = desk, threading.Lock()
        self._paper_ids = np.zeros(1, int)
        self._vectors = np.zeros((1, EMBEDDING_DIMENSION), np.float32)

    def find_related(self, paper: Any) -> RelatedPapers:
        """Return the papers related to the submission row `paper`."""
        paper_ids, vectors = self._refresh_vectors()
        cosines = vectors @ unpack_vectors([paper.vector])[0]
        ranked_ids = paper_ids[np.argsort(-cosines, kind="stable")]
        earlier_ids = ranked_ids[ranked_ids < paper.id][:_NEIGHBOUR_COUNT].tolist()
        is_neighbour = papers.c.id.in_({*earlier_ids, *ranked_ids[:_NEIGHBOUR_COUNT].tolist()})
        has_same_file = papers.c.file_digest == paper.file_digest
        others = sql.select(papers, contents.c.text).join(contents).where(papers.c.id != paper.id)
        conditions = has_same_file | (papers.c.title_key == paper.title_key), is_neighbour
        queries = (others.where(condition).limit(2 * _NEIGHBOUR_COUNT) for condition in conditions)
        rows = {row.id: row for query in queries for row in self._desk.database.fetch_all(query)}
        bigrams = _hash_bigrams(paper.text)
        reasons = {row.id: _get_duplicate_reason(paper, bigrams, row) for row in rows.values()}
        duplicates = [(rows[row_id], reason) for row_id, reason in reasons.items() if reason]
        similar = [rows[row_id] for row_id in earlier_ids if row_id in rows and not reasons[row_id]]
        return RelatedPapers(similar[:_MAX_SIMILAR], duplicates[:_MAX_DUPLICATES])

    def _refresh_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Load the papers added since the last call; return all IDs and their vectors."""
        with self._lock:
            is_new = contents.c.paper_id > int(self._paper_ids[-1])
            query = sql.select(contents.c.paper_id, contents.c.vector).where(is_new)
            if rows := self._desk.database.fetch_all(query.order_by(contents.c.paper_id)):
                new_ids, blobs = zip(*rows, strict=True)
                start, end = len(self._paper_ids), len(self._paper_ids) + len(rows)
                if end > len(self._vectors):  # spare capacity amortizes the copy
                    self._vectors = np.resize(self._vectors, (end + end // 8, EMBEDDING_DIMENSION))
                self._vectors[start:end] = unpack_vectors(blobs)
                self._paper_ids = np.append(self._paper_ids, new_ids)
            return self._paper_ids, self._vectors[: len(self._paper_ids)]


def _get_duplicate_reason(paper: Any, paper_bigrams: np.ndarray, other: Any) -> str | None:
    """Return why `other` seems to duplicate `paper`, as displayed to editors; or None."""
    if other.file_digest == paper.file_digest:
        return "the same file"
    if other.title_key == paper.title_key:
        return "the same title"
    other_bigrams = _hash_bigrams(other.text)
    min_count = min(len(paper_bigrams), len(other_bigrams))
    shared_count = len(np.intersect1d(paper_bigrams, other_bigrams, assume_unique=True))
    is_duplicate = min_count >= 10 and shared_count >= _MIN_BIGRAM_OVERLAP * min_count
    return "nearly the same text" if is_duplicate else None


def _hash_bigrams(text: str) -> np.ndarray:
    keys, _ = list_words(Documents.from_texts([text]), 1)
    return np.unique(keys[:-1] * np.uint64(3) + keys[1:])
