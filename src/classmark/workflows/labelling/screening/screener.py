"""Rank rows by how likely they are to be includes, from the decisions made so far.

One ridge regression covers words and encoder vectors. It fits the includes closely and the
excludes loosely: the excludes read so far are the rows most similar to includes, and a model
that separates the two exactly ranks the last includes late.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from classmark.core.data.documents import Documents
from classmark.core.runtime.thread_pool import limit_blas_threads, resolve_thread_count
from classmark.workflows.labelling.screening.features import (
    VectorFeatures,
    WordFeatures,
    build_word_features,
)
from classmark.workflows.labelling.screening.stopping import describe_screening

_VECTOR_WEIGHT = 0.25  # of the vectors' kernel, relative to the words'
_INCLUDE_PENALTY, _EXCLUDE_PENALTY = 0.25, 30.0  # the inverse sample weights
_RATIO_WEIGHT = 5.0  # of a term's squared log-count ratio in its prior variance
_RATIO_SMOOTHING = 2.0  # a pseudo-count of includes
_SHORT_TEXT_FRACTION = 0.3  # of the median term count
_MAX_QUERY_MISSES = 20  # excludes before the first include, after which half the rows are random
_MAX_ROWS_PER_CLASS = 4_000
_MAX_ITERATIONS = 50


class Screener:
    """The ranking behind `--find`. Its scores depend only on the arguments, not on earlier calls.

    Args:
        texts: All rows, as strings or `Documents`.
        seed: The seed of the order of tied rows, and of the training sample.
        threads: The maximum number of threads; None uses every core.
    """

    describe = staticmethod(describe_screening)

    def __init__(
        self, texts: Sequence[str] | Documents, seed: int = 0, threads: int | None = None
    ) -> None:
        self._texts = (texts if isinstance(texts, Documents) else Documents.from_texts(texts)).texts
        self._threads = resolve_thread_count(threads)
        self._random_scores = np.random.default_rng(seed).random(len(self._texts))

    @cached_property
    def _first_copies(self) -> np.ndarray:
        """For each row, the index of the first row with the same text."""
        fingerprints = self._texts.compute_fingerprints(self._threads)
        _, first_rows, group_ids = np.unique(fingerprints, return_index=True, return_inverse=True)
        return np.where(self._texts.empty_mask, np.arange(len(group_ids)), first_rows[group_ids])

    @cached_property
    def _words(self) -> WordFeatures:
        distinct_mask = self._first_copies == np.arange(len(self._texts))
        return build_word_features(self._texts, distinct_mask, self._threads)

    def rank(
        self,
        labelled_rows: np.ndarray,
        is_included: np.ndarray,
        vectors: np.ndarray | None = None,
        vector_rows: np.ndarray | None = None,
        query_phrase: str = "",
        query_vector: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a score for every row; a higher score is read earlier.

        Copies of an include score highest, and copies of an exclude lowest. Until the first
        include, `query_phrase` takes the role of one; with neither, the order is random.

        Args:
            labelled_rows: The indices of the labelled rows.
            is_included: The decision on each of `labelled_rows`.
            vectors: The encoder's vectors so far, of shape (row, layer, dimension).
            vector_rows: The row index of each of `vectors`; None means the first rows, in order.
            query_phrase: The name or description of the class to find.
            query_vector: The encoder's vector of `query_phrase`, of shape (layer, dimension).
        """
        labelled_rows, is_included = np.asarray(labelled_rows, int), np.asarray(is_included, bool)
        include_rows, exclude_rows = labelled_rows[is_included], labelled_rows[~is_included]
        scores = 1e-6 * self._random_scores
        if len(include_rows) or query_phrase:
            embedded = None
            if vectors is not None and len(vectors):
                rows = np.arange(len(vectors)) if vector_rows is None else np.asarray(vector_rows)
                embedded = VectorFeatures(vectors, rows, len(scores))
            with limit_blas_threads(1):  # keeps the rounding independent of the core count
                scores += self._score_rows(
                    include_rows, exclude_rows, embedded, query_phrase, query_vector
                )
        if not len(include_rows) and len(exclude_rows) >= _MAX_QUERY_MISSES:
            scores = self._interleave_random_order(scores, exclude_rows)
        offset = 1 + np.ptp(scores)
        scores -= offset * self._mask_copies(exclude_rows)
        return scores + 3 * offset * self._mask_copies(include_rows)

    def _interleave_random_order(self, scores: np.ndarray, exclude_rows: np.ndarray) -> np.ndarray:
        """Return scores that take unread rows by `scores` and at random, in turn.

        A class name such as "include" describes nothing, and can rank far worse than chance.
        """
        orders = np.stack((scores, self._random_scores))
        orders[:, self._mask_copies(exclude_rows)] = -np.inf
        ranks = np.argsort(np.argsort(-orders))
        turn = len(exclude_rows) % 2  # so that the top row alternates too
        return -np.minimum(ranks[0] + turn / 2, ranks[1] + (1 - turn) / 2)

    def _mask_copies(self, rows: np.ndarray) -> np.ndarray:
        """Return True for each row that has the text of one of `rows`."""
        return np.isin(self._first_copies, self._first_copies[rows])

    def _select_training_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return a random sample of `rows` with distinct texts, independent of their order."""
        rows = rows[np.argsort(self._random_scores[rows])]
        first_positions = np.unique(self._first_copies[rows], return_index=True)[1]
        return rows[np.sort(first_positions)[:_MAX_ROWS_PER_CLASS]]

    def _score_rows(
        self,
        include_rows: np.ndarray,
        exclude_rows: np.ndarray,
        embedded: VectorFeatures | None,
        query_phrase: str,
        query_vector: np.ndarray | None,
    ) -> np.ndarray:
        """Fit the regression, and return its prediction for every row."""
        include_rows = self._select_training_rows(include_rows)
        rows = np.append(include_rows, self._select_training_rows(exclude_rows))
        words = self._words.matrix[rows]
        vectors = embedded.take(rows) if embedded else np.zeros((len(rows), 0), np.float32)
        include_count = len(include_rows)
        if not include_count:
            words = sparse.vstack([self._words.transform_phrase(query_phrase), words], "csr")
            vectors = np.pad(vectors, ((1, 0), (0, 0)))
            if embedded and query_vector is not None:
                vectors[0] = embedded.center(query_vector[0])
            include_count = 1
        scales = _compute_term_scales(words[:include_count], self._words.frequencies)
        word_weights, vector_weights = _fit_ridge(
            words, scales, vectors, _VECTOR_WEIGHT, include_count
        )
        scores = self._words.matrix @ word_weights
        term_counts = np.diff(self._words.matrix.indptr)
        if not embedded:
            return _remove_length_bias(scores, term_counts)
        _, solo_weights = _fit_ridge(words[:, :0], scales[:0], vectors, 1, include_count)
        vector_scores, solo_scores = embedded.score(np.stack((vector_weights, solo_weights), 1)).T
        scores += _impute_vector_scores(scores, vector_scores, embedded.rows)
        scores = _remove_length_bias(scores, term_counts)
        scores[embedded.rows] = _apply_score_floor(scores[embedded.rows], solo_scores)
        return scores


def _compute_term_scales(includes: sparse.csr_array, frequencies: np.ndarray) -> np.ndarray:
    """Return each term's prior variance, which is high if `includes` share it more than others do.

    This is the log-count ratio of NB-SVM, with all rows as the negative class.
    """
    counts = np.bincount(includes.indices, minlength=len(frequencies)).astype(np.float32)
    expected_counts = includes.shape[0] * frequencies
    ratios = np.log((counts + _RATIO_SMOOTHING) / (expected_counts + _RATIO_SMOOTHING))
    scales = 1 + _RATIO_WEIGHT * ratios**2
    return scales / max(float(includes.data**2 @ scales[includes.indices]) / includes.shape[0], 1)


def _fit_ridge(
    words: sparse.csr_array,
    scales: np.ndarray,
    vectors: np.ndarray,
    vector_scale: float,
    include_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of `words` and `vectors`, whose first `include_count` rows are includes.

    `scales` and `vector_scale` are the prior variances of the weights.
    The dual problem is solved by conjugate gradients, so no kernel matrix is built.
    """
    is_included = np.arange(len(vectors)) < include_count
    penalties = np.where(is_included, _INCLUDE_PENALTY, _EXCLUDE_PENALTY).astype(np.float32)
    transposed_words = words.T

    def compute_weights(duals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scales * (transposed_words @ duals), vector_scale * (duals @ vectors)

    def multiply_kernel(duals: np.ndarray) -> np.ndarray:
        word_weights, vector_weights = compute_weights(duals)
        return words @ word_weights + vectors @ vector_weights + duals.sum() + penalties * duals

    duals, _ = cg(
        LinearOperator((len(vectors),) * 2, multiply_kernel, dtype=np.float32),
        np.where(is_included, 1, -1).astype(np.float32),
        rtol=1e-3,
        maxiter=_MAX_ITERATIONS,
        M=sparse.diags_array(1 / (1 + penalties)),
    )
    return compute_weights(duals)


def _impute_vector_scores(
    word_scores: np.ndarray, vector_scores: np.ndarray, vector_rows: np.ndarray
) -> np.ndarray:
    """Return `vector_scores` at `vector_rows`, and elsewhere their estimate from `word_scores`.

    Without the estimate, a likely include would rank lower for not being embedded yet.
    """
    deviations = word_scores - word_scores[vector_rows].mean()
    scores = vector_scores.mean() + _predict_deviations(deviations, vector_scores, vector_rows)
    scores[vector_rows] = vector_scores
    return scores


def _apply_score_floor(scores: np.ndarray, solo_scores: np.ndarray) -> np.ndarray:
    """Return `scores`, raised to one standard deviation below the standardized `solo_scores`.

    This brings forward a row that the vectors alone rank high, but that has unfamiliar words.
    """
    z_scores = (solo_scores - solo_scores.mean()) / (solo_scores.std() + 1e-9)
    return np.maximum(scores, scores.mean() + scores.std() * (z_scores - 1))


def _remove_length_bias(scores: np.ndarray, term_counts: np.ndarray) -> np.ndarray:
    """Return `scores` with the mean deficit of short texts, by their `term_counts`, added back.

    A title without an abstract shares few terms with any include, whatever its subject.
    """
    lengths = np.minimum(term_counts / max(_SHORT_TEXT_FRACTION * np.median(term_counts), 1), 1)
    return scores - _predict_deviations(lengths - lengths.mean(), scores, slice(None))


def _predict_deviations(x: np.ndarray, y: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """Return `x` times the least-squares slope of `y` on the centred `x[rows]`, if positive."""
    return x * max(x[rows] @ y, 0) / (x[rows] @ x[rows] + 1e-9)
