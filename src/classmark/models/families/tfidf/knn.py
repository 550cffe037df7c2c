"""k-nearest neighbours by the cosine similarity of TF-IDF vectors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from classmark.features.sparse.tfidf import TextSettings
from classmark.models.families.tfidf import base

_MAX_BATCH_CELLS = 20_000_000  # query rows times training rows
_HEAD_DESCRIPTION = (
    "each training text's words, unordered, with its label, which confirm a guessed text"
)
_TENSOR_KEYS = ("values", "texts", "bounds", "labels", "neighbours")
"""The inverted index as CSR data, indices and offsets; the label matrix; the neighbour count."""


@dataclass(frozen=True)
class Settings(TextSettings):
    """The settings of `knn`; see docs/models.md."""

    neighbours: int = 15


def _train_head(job: base.TrainingJob) -> base.Head:
    index, labels = job.samples.matrix.T.tocsr(), job.samples.targets.matrix
    neighbour_count = np.array([min(job.settings.neighbours, len(labels))])
    tensors = index.data, index.indices, index.indptr, labels, neighbour_count
    return dict(zip(_TENSOR_KEYS, tensors, strict=True))


def _compute_logits(head: base.Head, matrix: sparse.csr_array) -> np.ndarray:
    *csr_arrays, labels, (neighbour_count,) = (head[key] for key in _TENSOR_KEYS)
    inverted_index = sparse.csr_array(tuple(csr_arrays), (matrix.shape[1], len(labels)))
    vote_fractions = np.empty((matrix.shape[0], labels.shape[1]), np.float32)
    batch_size = _MAX_BATCH_CELLS // len(labels) + 1
    for start in range(0, len(vote_fractions), batch_size):
        rows = slice(start, start + batch_size)
        similarities = (matrix[rows] @ inverted_index).toarray()
        neighbours = np.argpartition(-similarities, neighbour_count - 1)[:, :neighbour_count]
        votes = np.take_along_axis(similarities, neighbours, axis=1)
        class_votes = np.einsum("ij,ijk->ik", votes, labels[neighbours])
        vote_fractions[rows] = class_votes / (votes.sum(axis=1, keepdims=True) + 1e-9)
    return base.convert_votes_to_logits(vote_fractions)


_FAMILY = base.TfidfFamily(_train_head, _compute_logits, _HEAD_DESCRIPTION)
fit, restore = _FAMILY.fit, _FAMILY.restore
