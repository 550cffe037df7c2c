"""Retrieve each text's candidate classes, and compute the features by which they are ranked."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from classmark.core.data.text_buffer import TextBuffer
from classmark.features.sparse.csr import CsrMatrix
from classmark.features.sparse.term_counts import count_terms
from classmark.features.sparse.vocabulary import Vocabulary

_QUERY_TERMS, _QUERY_CHAR_NGRAMS = 48, 96  # a search reads only the entries of largest weight
_MAX_POSTINGS = 1000  # per term, so that the time of a search is bounded at any class count
_PRIOR_EXPONENT = 0.1  # of the row count, so that a search slightly favours frequent classes
_CENTROID_CANDIDATES, _NAME_CANDIDATES, _FREQUENT_CANDIDATES = 64, 24, 5


class Candidates(NamedTuple):
    """The candidate classes of texts."""

    classes: np.ndarray
    """Shape (texts, candidates); -1 is padding."""
    features: np.ndarray
    """Shape (texts, candidates, features). The first feature is a logit that needs no reranker."""
    novelty: np.ndarray


class CentroidIndex:
    """An inverted index from terms to the classes whose centroids contain them."""

    def __init__(self, centroids: CsrMatrix, row_counts: np.ndarray) -> None:
        weighted = centroids.scale_rows((row_counts + 1.0) ** _PRIOR_EXPONENT)
        self._postings = _build_postings(weighted)

    def search(self, vectors: CsrMatrix, count: int, threads: int = 1) -> CsrMatrix:
        """Return texts by classes, with the `count` classes most similar to each of `vectors`."""
        return vectors.prune_rows(_QUERY_TERMS, threads).multiply(self._postings, count, threads)


@dataclass(frozen=True, eq=False)
class Retriever:
    """Sparse vectors for each class, over the columns of `vocabulary`."""

    vocabulary: Vocabulary
    row_counts: np.ndarray
    """The number of training rows of each class."""
    centroids: CsrMatrix
    svm_weights: CsrMatrix
    names: CsrMatrix
    """The character n-gram vector of each name and synonym."""
    name_classes: np.ndarray
    """The class of each row of `names`, ascending."""

    @cached_property
    def _centroid_index(self) -> CentroidIndex:
        return CentroidIndex(self.centroids, self.row_counts)

    @cached_property
    def _name_postings(self) -> CsrMatrix:
        return _build_postings(self.names)

    @cached_property
    def _squared_names(self) -> CsrMatrix:
        return self.names.with_values(self.names.values**2)

    @cached_property
    def _class_names(self) -> CsrMatrix:
        """Classes by rows of `names`."""
        count, shape = len(self.names), (len(self.row_counts), len(self.names))
        return CsrMatrix.from_entries(self.name_classes, np.arange(count), np.ones(count), shape)

    @cached_property
    def _frequent_classes(self) -> np.ndarray:
        """Candidates of every text, so that one without a known term has some."""
        return np.argsort(-self.row_counts, kind="stable")[:_FREQUENT_CANDIDATES].astype(np.int32)

    @cached_property
    def _class_features(self) -> np.ndarray:
        """Features by classes: the prior, a flag for no rows, and the names' count and length."""
        name_sizes = np.bincount(self.name_classes, self.names.row_sizes, len(self.row_counts))
        name_counts = self._class_names.row_sizes
        columns = [
            _estimate_log_priors(self.row_counts),
            self.row_counts == 0,
            np.log1p(name_counts),
        ]
        columns.append(np.log1p(name_sizes / np.maximum(name_counts, 1)))
        return np.array(columns, np.float32)

    def retrieve(self, texts: TextBuffer) -> Candidates:
        """Return the candidates of `texts`."""
        counts = count_terms(texts, 1)
        terms = self.vocabulary.vectorize_terms(counts, 1)
        ngrams = self.vocabulary.vectorize_char_ngrams(counts)
        classes = self._find_classes(terms, ngrams)
        mask = classes >= 0
        pairs = CsrMatrix.from_dense(classes, np.ones(classes.shape), len(self.row_counts))

        def pad_values(values: np.ndarray) -> np.ndarray:
            padded = np.zeros(classes.shape, np.float32)
            padded[mask] = values
            return padded

        name_pairs, names_by_pair = self._pair_names(pairs)

        def match_names(queries: CsrMatrix, names: CsrMatrix) -> np.ndarray:
            """Return each candidate's largest product among its names."""
            products = queries.multiply_pairs(names, name_pairs)
            return pad_values(names_by_pair.reduce_rows(np.maximum, products))

        margin = pad_values(terms.multiply_pairs(self.svm_weights, pairs))
        similarity = pad_values(terms.multiply_pairs(self.centroids, pairs))
        name_similarity = match_names(ngrams, self.names)
        # The fraction of a name's squared norm that occurs anywhere in the text.
        coverage = match_names(ngrams.with_values(np.ones_like(ngrams.values)), self._squared_names)
        logits = 3 * margin + 12 * similarity + 2 * name_similarity + coverage**2 - 6
        features = [logits, margin, similarity, name_similarity, coverage, np.sqrt(similarity)]
        features.extend(self._class_features[:, classes])
        for values in (margin, similarity, name_similarity):
            features.append(np.broadcast_to(values.max(axis=1, keepdims=True), mask.shape))
        features.append(np.broadcast_to(np.log1p(terms.row_sizes)[:, None], mask.shape))
        novelty = self.vocabulary.compute_novelty(counts)
        return Candidates(classes, np.stack(features, axis=2, dtype=np.float32), novelty)

    def _find_classes(self, terms: CsrMatrix, ngrams: CsrMatrix) -> np.ndarray:
        """Return the distinct classes whose centroids or names match each text, padded with -1."""
        by_centroid = self._centroid_index.search(terms, _CENTROID_CANDIDATES)
        names = ngrams.prune_rows(_QUERY_CHAR_NGRAMS).multiply(
            self._name_postings, _NAME_CANDIDATES
        )
        by_name = np.append(self.name_classes, np.int32(-1))[names.pad_columns(_NAME_CANDIDATES)]
        by_frequency = np.tile(self._frequent_classes, (len(terms), 1))
        classes = np.hstack((by_centroid.pad_columns(_CENTROID_CANDIDATES), by_name, by_frequency))
        classes.sort(axis=1)
        classes[:, 1:][classes[:, 1:] == classes[:, :-1]] = -1
        return classes

    def _pair_names(self, pairs: CsrMatrix) -> tuple[CsrMatrix, CsrMatrix]:
        """Return the names of the classes in `pairs`: grouped by text, and grouped by pair."""
        by_pair = self._class_names.take_rows(pairs.columns)
        offsets = by_pair.offsets[pairs.offsets]
        return CsrMatrix(offsets, by_pair.columns, by_pair.values, len(self.names)), by_pair


def _estimate_log_priors(row_counts: np.ndarray) -> np.ndarray:
    """Return each class's log frequency relative to the mean, shrunk as by a gamma-Poisson model.

    The result is 0 if `row_counts` vary no more than by chance. With equal class sizes, a lower
    count would otherwise tell the reranker which classes have a held-out row.
    """
    counts = row_counts[row_counts > 0]
    if not len(counts) or counts.var() <= counts.mean():
        return np.zeros(len(row_counts))
    weight = 1 - counts.mean() / counts.var()
    return np.log1p(weight * row_counts + (1 - weight) * counts.mean()) - np.log1p(counts.mean())


def _build_postings(vectors: CsrMatrix) -> CsrMatrix:
    """Return columns by rows of `vectors`, with the `_MAX_POSTINGS` largest entries of each."""
    return vectors.transpose().prune_rows(_MAX_POSTINGS)
