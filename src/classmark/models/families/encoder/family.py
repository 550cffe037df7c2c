"""A frozen, pretrained sentence encoder with a kernel ridge head."""

from dataclasses import dataclass

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.errors import UnavailableError
from classmark.core.runtime.deadline import CLOCK
from classmark.core.runtime.gpu import prepare_gpu
from classmark.features.encoders.base import BATCH_SIZE, Encoder
from classmark.features.encoders.cached_encoder import (
    DEFAULT_WINDOWS,
    CachedEncoder,
    load_cached_encoder,
)
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.windows import BYTES_PER_TOKEN, WINDOW_TOKENS
from classmark.models.exclusion_reasons import ExclusionReason
from classmark.models.families.base import FitContext, FitResult, ScorerState, Scores
from classmark.models.families.encoder.head_training import HeadData, HeadTrainer
from classmark.models.families.encoder.kernel_ridge import KernelHead, count_fit_flops

_MAX_ROWS = 40_000
_MIN_SECONDS = 2.0  # to load and save an encoder
_ENCODING_TIME_FRACTION = 0.65  # the remainder is for fitting the head
_OPERATIONS_PER_FLOP = 8  # int8 operations in the time of one float64 operation
_HEAD_KEYS = {"landmarks": "landmarks", "gamma": "sharpness", "weights": "weights", "bias": "bias"}
"""The stored tensor name of each `KernelHead` field."""


@dataclass(frozen=True)
class Settings:
    """The `--set` keys of the `encoder` family; see docs/models.md."""

    model: str = "auto"
    windows: int = DEFAULT_WINDOWS
    max_tokens: int = 1_500_000
    landmarks: int = 4000
    penalty: float = 0.2


@dataclass(frozen=True)
class EncoderScorer:
    """Scores documents by applying `head` to the vectors from `encoder`."""

    model_name: str
    encoder: OnnxEncoder
    head: KernelHead
    group_size: int
    """The number of training texts that each landmark is the mean of."""

    @property
    def retained_data_description(self) -> str:
        """What the model file retains of the training data."""
        if self.group_size > 1:
            return (
                f"The encoder {self.model_name}, and {len(self.head.weights):,} vectors, each the "
                f"mean of {self.group_size} similar training texts. No text or single text's "
                "vector is stored, but a group's gist can be recovered from its mean."
            )
        return (
            f"The encoder {self.model_name}, and its vectors for {len(self.head.weights):,} "
            "training texts. No text is stored, but a text's gist can be recovered from its vector."
        )

    def score(self, documents: Documents, threads: int) -> Scores:
        """Return the class scores and the novelty of `documents`."""
        values = np.empty((len(documents), len(self.head.bias)), np.float32)
        novelty = np.empty(len(documents), np.float32)
        encoder = CachedEncoder(self.model_name, self.encoder, documents.cache)
        for rows, vectors in encoder.stream_vectors(documents.texts.to_strings(), threads):
            values[rows], novelty[rows], _ = self.head.compute_scores(vectors)
        return Scores(values, novelty)

    def get_state(self) -> ScorerState:
        """Return the fields and tensors to store, by their stored names."""
        fields = {
            "name": self.model_name,
            "windows": self.encoder.max_windows,
            "group_size": self.group_size,
            "novelty_uses_all_layers": self.head.novelty_uses_all_layers,
        }
        arrays = {key: getattr(self.head, field) for field, key in _HEAD_KEYS.items()}
        return ScorerState(fields, self.encoder.to_arrays() | arrays)


def restore(state: ScorerState) -> EncoderScorer:
    """Return the scorer whose `get_state` returned `state`."""
    encoder = OnnxEncoder.from_arrays(state.arrays, state.fields["windows"])
    head_fields = {field: state.arrays[key] for field, key in _HEAD_KEYS.items()}
    uses_all_layers = state.fields.get("novelty_uses_all_layers", False)
    head = KernelHead(**head_fields, novelty_uses_all_layers=uses_all_layers)
    return EncoderScorer(state.fields["name"], encoder, head, state.fields.get("group_size", 1))


def fit(
    documents: Documents, targets: Targets, settings: Settings, context: FitContext
) -> FitResult:
    """Fit a head on as many `documents` as `settings.max_tokens` and `context.deadline` allow.

    Any `context.unlabelled` texts follow them, and the head then learns a pool model's scores.
    """
    if context.deadline.remaining_seconds < _MIN_SECONDS:
        raise UnavailableError(ExclusionReason.NO_TIME)
    rows = context.prioritize_rows(targets)[:_MAX_ROWS]
    texts, is_representative = documents.texts.take(rows), context.representative_mask[rows]
    if unlabelled := context.unlabelled:
        texts = TextBuffer.concatenate([texts, unlabelled.texts])
        is_representative = np.append(is_representative, unlabelled.representative_mask)
    inputs = Documents(texts, cache=documents.cache)
    encoder = load_cached_encoder(inputs, settings.model, settings.windows)
    prepare_gpu(
        lambda: _count_operations(encoder.backend, np.diff(texts.offsets), settings),
        context.deadline.remaining_seconds * _ENCODING_TIME_FRACTION / 2,
    )
    vectors = _encode_within_budget(encoder, texts, settings.max_tokens, context)
    rows = rows[: len(vectors)]
    vector_indices = np.full(len(documents), -1)
    vector_indices[rows] = np.arange(len(rows))
    vector_indices = vector_indices[context.first_occurrences]  # duplicates share a vector
    labels = _average_labels(targets, vector_indices)
    if np.count_nonzero(labels.sum(axis=0)) < np.count_nonzero(targets.class_counts):
        raise UnavailableError("there was no time to show it every class")

    data = HeadData(
        vectors, labels, context.fold_ids[rows], np.flatnonzero(is_representative[: len(vectors)])
    )
    trainer = HeadTrainer(encoder, targets, settings.landmarks, settings.penalty, context)
    if len(vectors) > len(rows):
        result = trainer.fit_pool(data, texts.to_strings()[: len(vectors)], context.group_ids[rows])
    else:
        result = trainer.fit_labels(data)
    held_out = np.intersect1d(rows, context.held_out_rows)
    if result.pool and result.pool.labels_are_skewed:
        held_out = held_out[:0]
    return FitResult(
        EncoderScorer(encoder.model_name, encoder.backend, result.head, result.group_size),
        int((vector_indices >= 0).sum()),
        held_out,
        result.held_out_scores.take(vector_indices[held_out]),
        pool=result.pool,
    )


def _count_operations(encoder: OnnxEncoder, byte_counts: np.ndarray, settings: Settings) -> float:
    """Estimate the cost of `fit` in int8 operations, for texts with `byte_counts`."""
    token_counts = np.minimum(byte_counts / BYTES_PER_TOKEN + 2, settings.windows * WINDOW_TOKENS)
    token_counts = token_counts[token_counts.cumsum() <= settings.max_tokens]
    head_flops = count_fit_flops(len(token_counts), min(len(token_counts), settings.landmarks))
    return encoder.count_operations(token_counts.sum()) + _OPERATIONS_PER_FLOP * head_flops


def _encode_within_budget(
    encoder: Encoder[str], texts: TextBuffer, max_tokens: int, context: FitContext
) -> np.ndarray:
    """Return the vectors of the longest prefix of `texts` that `max_tokens` and the time allow."""
    deadline = context.deadline.allocate_fraction(_ENCODING_TIME_FRACTION)
    batches, row_count, token_count, batch_size = [], 0, 0, 16
    while batch_size > 0 and row_count < len(texts):
        start_time = CLOCK.now()
        batch = texts.take(
            np.arange(row_count, min(row_count + batch_size, len(texts)))
        ).to_strings()
        vectors, token_counts = encoder.encode_batch(batch, context.threads)
        batches.append(vectors)
        row_count, token_count = row_count + len(batch), token_count + sum(token_counts)
        elapsed = max(CLOCK.now() - start_time, 1e-6)
        rows_by_time = len(batch) * deadline.remaining_seconds / 2 / elapsed
        rows_by_tokens = row_count * (max_tokens / token_count - 1)
        batch_size = int(min(BATCH_SIZE, 8 * row_count, rows_by_tokens, rows_by_time))
    return np.concatenate(batches)


def _average_labels(targets: Targets, vector_indices: np.ndarray) -> np.ndarray:
    """Return the mean label row per vector. `vector_indices` is -1 for a row without a vector."""
    has_vector = vector_indices >= 0
    means = np.zeros((vector_indices.max(initial=-1) + 1, len(targets.classes)), np.float32)
    rows, columns = np.nonzero(targets.matrix & has_vector[:, None])
    np.add.at(means, (vector_indices[rows], columns), 1)
    means /= np.bincount(vector_indices[has_vector])[:, None]
    return means
