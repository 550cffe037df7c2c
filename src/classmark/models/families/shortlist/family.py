"""Retrieve a shortlist of classes for a text, score it with sparse SVMs, and rerank it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.runtime.thread_pool import limit_blas_threads, map_in_threads
from classmark.features.sparse.csr import CsrMatrix
from classmark.features.sparse.vocabulary import Vocabulary
from classmark.models.families import base
from classmark.models.families.shortlist.reranker import Reranker, average_rerankers, train_reranker
from classmark.models.families.shortlist.retrieval import Candidates, Retriever
from classmark.models.families.shortlist.settings import Settings
from classmark.models.families.shortlist.training import train_retriever
from classmark.models.families.time_budget import fit_within_deadline

Result = TypeVar("Result")

_TOP_COUNT = 50
_EQUIVALENT_CLASS_COUNT = 32  # `ngram` takes about as long per text with this many classes
_MATRIX_NAMES = ("centroids", "svm_weights", "names")
_CHUNK_ROWS = 512  # bounds the memory of the candidates' features
_MAX_RERANKER_ROWS = 5000  # for each of the two networks
_PADDING_LOGIT = -30.0


@dataclass(frozen=True)
class ShortlistScorer:
    """A `Scorer` whose scores have `candidates`."""

    retriever: Retriever
    reranker: Reranker

    def __post_init__(self) -> None:
        self.score(Documents.from_texts([""]), 1)  # builds the inverted indexes

    @property
    def retained_data_description(self) -> str:
        """See `Scorer.retained_data_description`."""
        return (
            f"Hashes of {len(self.retriever.vocabulary.keys):,} words, word pairs and pieces of"
            " words, and each class's weights for some of them. No text is stored, but whoever has"
            " the file can test whether a word or a word pair was in the rows of a class, which"
            " for a class with one row means in that row."
        )

    def score(self, documents: Documents, threads: int) -> base.Scores:
        """Return the scores of `documents`, using up to `threads` threads."""

        def score_chunk(texts: TextBuffer) -> base.Scores:
            candidates = self.retriever.retrieve(texts)
            return _rank_candidates(candidates, self.reranker.compute_logits(candidates.features))

        chunks = _map_chunks(score_chunk, documents.texts, threads)
        return base.Scores(*map(np.concatenate, zip(*chunks, strict=True)))

    def get_state(self) -> base.ScorerState:
        """Return the tensors under their stored keys."""
        retriever = self.retriever
        arrays = {
            "keys": retriever.vocabulary.keys,
            "term_weights": retriever.vocabulary.weights,
            "row_counts": retriever.row_counts,
            "name_classes": retriever.name_classes,
            "hidden_weights": self.reranker.hidden_weights,
            "output_weights": self.reranker.output_weights,
        }
        for name in _MATRIX_NAMES:
            matrix: CsrMatrix = getattr(retriever, name)
            arrays[f"{name}_sizes"] = matrix.row_sizes.astype(np.int32)
            arrays[f"{name}_columns"] = matrix.columns
            arrays[f"{name}_values"] = matrix.values.astype(np.float16)
        return base.ScorerState({}, arrays)


def restore(state: base.ScorerState) -> ShortlistScorer:
    """Return the scorer that `state` serializes."""
    arrays = state.arrays
    vocabulary, row_counts = (
        Vocabulary(arrays["keys"], arrays["term_weights"]),
        arrays["row_counts"],
    )

    def read_matrix(name: str) -> CsrMatrix:
        sizes, columns, values = (arrays[f"{name}_{x}"] for x in ("sizes", "columns", "values"))
        matrix = CsrMatrix.from_sizes(sizes, columns, values, len(vocabulary.keys))
        matrix.validate_bounds(len(arrays["name_classes"] if name == "names" else row_counts))
        return matrix

    matrices = {name: read_matrix(name) for name in _MATRIX_NAMES}
    retriever = Retriever(vocabulary, row_counts, name_classes=arrays["name_classes"], **matrices)
    return ShortlistScorer(retriever, Reranker(arrays["hidden_weights"], arrays["output_weights"]))


def fit(
    documents: Documents, targets: Targets, settings: Settings, context: base.FitContext
) -> base.FitResult:
    """Return a scorer trained on `documents` and `targets` under `settings`; see `Family.fit`."""
    fit_sample = partial(_fit_sample, settings)
    return fit_within_deadline(fit_sample, documents, targets, context, _EQUIVALENT_CLASS_COUNT)


def _fit_sample(
    settings: Settings, documents: Documents, targets: Targets, context: base.FitContext
) -> base.FitResult:
    texts, labels, classes = documents.texts, targets.indicators, targets.describe_classes()
    held_out_rows, threads = context.held_out_rows, context.threads

    def train_on_rows(rows: np.ndarray) -> Retriever:
        return train_retriever(texts.take(rows), labels.take(rows), classes, settings, threads)

    retriever = train_on_rows(np.arange(len(texts)))
    fold_ids = context.fold_ids
    parts = [retriever.retrieve(texts.take(held_out_rows[:0]))]  # gives the shapes without folds
    for fold in np.unique(fold_ids[held_out_rows]):
        fold_retriever = train_on_rows(np.flatnonzero(fold_ids != fold))
        fold_texts = texts.take(held_out_rows[fold_ids[held_out_rows] == fold])
        parts += _map_chunks(fold_retriever.retrieve, fold_texts, threads)
    order = np.argsort(np.argsort(fold_ids[held_out_rows], kind="stable"))
    candidates = Candidates(*(np.concatenate(part)[order] for part in zip(*parts, strict=True)))
    y_true = labels.contains(held_out_rows[:, None], candidates.classes)
    # With equal class sizes, a network would learn to detect the classes that lack a held-out row
    # from their margins, and then penalize every class of the final model.
    max_rows = 0 if _has_equal_class_sizes(labels.class_counts) else _MAX_RERANKER_ROWS
    reranker, logits = _cross_fit_reranker(candidates, y_true, max_rows, context)
    scores = _rank_candidates(candidates, logits)
    return base.FitResult(ShortlistScorer(retriever, reranker), len(texts), held_out_rows, scores)


def _has_equal_class_sizes(class_counts: np.ndarray) -> bool:
    """Return whether the nonzero `class_counts` vary much less than in a random sample."""
    counts = class_counts[class_counts > 0]
    return not len(counts) or bool(counts.var() < counts.mean() / 2)


def _cross_fit_reranker(
    candidates: Candidates, y_true: np.ndarray, max_rows: int, context: base.FitContext
) -> tuple[Reranker, np.ndarray]:
    """Train a network on up to `max_rows` of each half of the held-out rows; score the other half.

    Returns the mean of the networks, and logits of `candidates` that are still out of sample.
    """
    rng, logits = np.random.default_rng(context.seed), np.empty(y_true.shape, np.float32)
    groups, group_indices = np.unique(context.group_ids[context.held_out_rows], return_inverse=True)
    halves, rerankers = rng.permutation(len(groups))[group_indices] % 2, []
    for half in range(2):
        rows = rng.permutation(np.flatnonzero(halves != half))[:max_rows]
        mask = candidates.classes[rows] >= 0
        with limit_blas_threads(1):
            reranker = train_reranker(candidates.features[rows][mask], y_true[rows][mask], rng)
        logits[halves == half] = reranker.compute_logits(candidates.features[halves == half])
        rerankers.append(reranker)
    return average_rerankers(rerankers), logits


def _map_chunks(
    function: Callable[[TextBuffer], Result], texts: TextBuffer, threads: int
) -> list[Result]:
    """Return the results of `function` for consecutive chunks of `texts`; there is at least one."""
    chunks = [
        np.arange(start, min(start + _CHUNK_ROWS, rows.stop))
        for rows in texts.split_chunks(threads)
        for start in range(rows.start, max(rows.stop, 1), _CHUNK_ROWS)
    ]
    return map_in_threads(lambda rows: function(texts.take(rows)), chunks, threads)


def _rank_candidates(candidates: Candidates, logits: np.ndarray) -> base.Scores:
    """Return the scores of the `_TOP_COUNT` candidates of each text with the largest `logits`."""
    order = np.argsort(np.where(candidates.classes < 0, np.inf, -logits), axis=1)[:, :_TOP_COUNT]
    classes = np.take_along_axis(candidates.classes, order, axis=1)
    values = np.where(classes < 0, _PADDING_LOGIT, np.take_along_axis(logits, order, axis=1))
    return base.Scores(values, candidates.novelty, classes)
