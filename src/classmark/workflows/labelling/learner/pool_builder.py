"""Keep a `Pool` of the embedded rows of a labelling loop, as vectors and labels arrive."""

from dataclasses import dataclass

import numpy as np

from classmark.models.semi_supervised.pool import MAX_POOL_ROWS, Pool
from classmark.workflows.labelling.learner.embedding import RowEmbedder
from classmark.workflows.labelling.learner.history import LabelHistory

_FIRST_POOL_ROWS = 128  # embedded before any labelled row, so that queries can start
_MAX_INLINE_ROWS = 64  # the most labelled rows that are embedded without being asked for
_BLOCK_ROWS = 256


@dataclass(frozen=True, eq=False)
class IndexedPool:
    """A pool, and the input row of each of its rows."""

    pool: Pool
    rows: np.ndarray
    positions: np.ndarray
    """For each input row, the pool row that has its text, or -1."""


class PoolBuilder:
    """Keeps a pool of the embedded prefix of `sample_rows`, plus any other labelled rows."""

    def __init__(self, embedder: RowEmbedder, history: LabelHistory) -> None:
        self._embedder, self._history = embedder, history
        self._base: Pool | None = None
        self._current: IndexedPool | None = None

    @property
    def sample_rows(self) -> np.ndarray:
        """The random rows that the pool has once they are embedded."""
        return self._history.order[:MAX_POOL_ROWS]

    def prioritize_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the labelled rows and `rows` in embedding order, possibly with repeats."""
        return np.concatenate((rows[:_FIRST_POOL_ROWS], self._get_labelled_rows(), rows))

    def embed_recent_labels(self) -> None:
        """Embed the labelled rows that lack a vector, if that is quick."""
        rows, embedder = self._get_labelled_rows(), self._embedder
        if embedder.count and (~embedder.is_embedded(rows)).sum() <= _MAX_INLINE_ROWS:
            embedder.embed_rows(rows)

    def update_pool(self) -> IndexedPool | None:
        """Return the pool, which is the same object until it changes, or None without vectors."""
        self.embed_recent_labels()
        embedder, sample = self._embedder, self.sample_rows
        count = int(np.append(embedder.is_embedded(sample), False).argmin())
        base_count = len(self._base) if self._base else 0
        # The neighbour search is quadratic, so it runs only each time that the rows double.
        if count > base_count and (count >= 2 * base_count or count == len(sample)):
            texts, vectors = (
                embedder.get_texts(sample[:count]),
                embedder.get_vectors(sample[:count]),
            )
            self._base, self._current = Pool(texts, vectors, embedder.threads), None
        if self._base is None:
            return None
        base_rows = sample[: len(self._base)]
        extra_rows = np.setdiff1d(self._get_labelled_rows(), base_rows)
        extra_rows = extra_rows[embedder.is_embedded(extra_rows)]
        rows = np.concatenate((base_rows, extra_rows))
        if self._current is None or not np.array_equal(rows, self._current.rows):
            pool, first_occurrences = self._base, self._history.first_occurrences
            if len(extra_rows):
                texts, vectors = embedder.get_texts(extra_rows), embedder.get_vectors(extra_rows)
                pool = _extend_pool(pool, texts, vectors)
            positions = np.full(len(first_occurrences), -1)
            positions[rows] = np.arange(len(rows))
            self._current = IndexedPool(pool, rows, positions[first_occurrences])
        return self._current

    def rank_neighbors(self, pool: Pool, row: int) -> np.ndarray:
        """Return all rows of `pool`, the nearest to the input row `row` first."""
        rows = self._history.first_occurrences[[row]]
        self._embedder.embed_rows(rows)
        similarities = pool.vectors[:, 0] @ self._embedder.get_vectors(rows)[0, 0]
        return np.argsort(-similarities, kind="stable")

    def _get_labelled_rows(self) -> np.ndarray:
        return self._history.first_occurrences[self._history.get_labelled_rows()]


def _extend_pool(base: Pool, texts: list[str], vectors: np.ndarray) -> Pool:
    """Return `base` with more rows, searching neighbours only for those, and among `base`."""
    pool = Pool([*base.texts, *texts], np.concatenate((base.vectors, vectors)), base.threads)
    old_vectors, new_vectors = np.split(pool.centered, [len(base)])
    count = base.neighbors.shape[1]
    new_neighbors = [
        np.argsort(-block @ old_vectors.T, axis=1)[:, :count].copy()
        for block in np.split(new_vectors, range(_BLOCK_ROWS, len(new_vectors), _BLOCK_ROWS))
    ]
    vars(pool)["neighbors"] = np.vstack((base.neighbors, *new_neighbors))
    return pool
