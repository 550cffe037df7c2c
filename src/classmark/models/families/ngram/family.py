"""Linear SVMs over words, word bigrams and character n-grams."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.kernels import hash_table, ngram_scoring, simd
from classmark.core.runtime.thread_pool import map_in_threads
from classmark.models.families import base
from classmark.models.families.time_budget import fit_within_deadline

_MAX_WEIGHTS = 150_000_000  # terms times classes
_LOGITS_PER_MARGIN = 4.0  # the typical calibration slope, for when no rows are held out
_FIELD_KEYS = {
    "step": "weight_scale",
    "new_word_mass": "unknown_word_squared_norm",
    "new_piece_mass": "unknown_char_ngram_squared_norm",
}
_TENSOR_KEYS = {"keys": "keys", "weights": "weights", "masses": "squared_norms", "bias": "bias"}


@dataclass(frozen=True)
class Settings:
    """The settings of `ngram`; see docs/models.md."""

    cost: float | None = None
    epochs: int = 4
    pair_weight: float = 0.9
    piece_weight: float = 0.6
    max_terms: int = 1_000_000


@dataclass(frozen=True)
class NgramScorer:
    """A `Scorer` with int16 weights for hashed n-grams."""

    keys: np.ndarray
    weights: np.ndarray
    """Shape (terms, classes), in units of `weight_scale`. A word includes its character n-grams."""
    squared_norms: np.ndarray
    bias: np.ndarray
    weight_scale: float
    unknown_word_squared_norm: float
    unknown_char_ngram_squared_norm: float

    def __post_init__(self) -> None:
        self.score(Documents.from_texts([""]), 1)  # warm up, so that the first call is not slower

    @property
    def retained_data_description(self) -> str:
        """See `Scorer.retained_data_description`."""
        return (
            f"Hashes and weights of {len(self.keys):,} words, word pairs and pieces of words. No"
            " text is stored, but whoever has the file can test whether an ordinary word or a name"
            " was in the data."
        )

    def score(self, documents: Documents, threads: int) -> base.Scores:
        """Return the scores of `documents`, using up to `threads` threads."""
        logits = np.empty((len(documents), self._padded_class_count), np.float32)
        novelty = np.empty(len(documents), np.float32)
        texts, tables = documents.texts, self._kernel_tables

        def score_chunk(rows: slice) -> None:
            offsets, outputs = texts.get_offsets(rows), (logits[rows], novelty[rows])
            buffers = ngram_scoring.allocate_scoring_buffers(offsets)
            ngram_scoring.score_texts(texts.data, offsets, *buffers, *tables, *outputs)

        map_in_threads(score_chunk, texts.split_chunks(threads), threads)
        return base.Scores(logits[:, : len(self.bias)], novelty)

    @cached_property
    def _padded_class_count(self) -> int:
        return -(-len(self.bias) // simd.LANE_COUNT) * simd.LANE_COUNT

    @cached_property
    def _kernel_tables(self) -> tuple[object, ...]:
        class_count, width = len(self.bias), self._padded_class_count
        weights = simd.allocate_zeros(len(self.keys) * width // simd.LANE_COUNT, np.int16)
        weights.reshape(-1, width)[:, :class_count] = self.weights
        # Copy, because arrays read from a file are read-only, which makes Numba recompile.
        slots = hash_table.build_table(self.keys.copy(), 3 * len(self.keys))
        bias = np.pad(self.bias, (0, width - class_count))
        unknown_norms = self.unknown_word_squared_norm, self.unknown_char_ngram_squared_norm
        scalars = np.array([self.weight_scale, *unknown_norms], np.float32)
        return slots, weights, self.squared_norms.copy(), bias, *scalars

    def get_state(self) -> base.ScorerState:
        """Return the fields and tensors under their stored keys."""
        fields = base.export_attributes(self, _FIELD_KEYS)
        return base.ScorerState(fields, base.export_attributes(self, _TENSOR_KEYS))


def restore(state: base.ScorerState) -> NgramScorer:
    """Return the scorer that `state` serializes."""
    return NgramScorer(**state.get_attributes(_FIELD_KEYS | _TENSOR_KEYS))


def fit(
    documents: Documents, targets: Targets, settings: Settings, context: base.FitContext
) -> base.FitResult:
    """Return SVMs trained on `documents` and `targets` under `settings`; see `Family.fit`."""
    return fit_within_deadline(partial(_fit_sample, settings), documents, targets, context)


def _fit_sample(
    settings: Settings, documents: Documents, targets: Targets, context: base.FitContext
) -> base.FitResult:
    # Deferred, because these import SciPy, which prediction does not need.
    from classmark.features.sparse.ngrams import build_ngram_features
    from classmark.models.families.ngram.solver import train_svms

    masks = context.distinct_mask, context.representative_mask
    term_weights = settings.pair_weight, settings.piece_weight
    max_terms = min(settings.max_terms, _MAX_WEIGHTS // len(targets.classes))
    features = build_ngram_features(documents, *masks, *term_weights, max_terms, context.threads)
    weights, bias, margins = train_svms(features, targets, settings.cost, settings.epochs, context)
    weight_scale = max(float(weights.max()), -float(weights.min()), 1e-6) / np.iinfo(np.int16).max
    weights /= weight_scale
    scorer = NgramScorer(
        features.keys, np.rint(weights, out=weights).astype(np.int16), features.squared_norms,
        bias * _LOGITS_PER_MARGIN, weight_scale * _LOGITS_PER_MARGIN,
        features.unknown_word_squared_norm, features.unknown_char_ngram_squared_norm,
    )  # fmt: skip
    scores = base.Scores(margins * _LOGITS_PER_MARGIN, features.novelty[context.held_out_rows])
    return base.FitResult(scorer, len(documents), context.held_out_rows, scores)
