"""Score documents with a fine-tuned transformer on ONNX Runtime, without torch."""

from dataclasses import dataclass

import numpy as np

from classmark.core.data.documents import Documents
from classmark.features.encoders.input_sequences import FeatureRow, SequenceEncoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.metadata.feature_types import build_phrases
from classmark.models.families.base import ScorerState, Scores

_LAYOUT_KEYS = {
    "as_pair": "as_pair",
    "max_text_tokens": "max_length",
    "max_total_tokens": "longest",
}
"""The key in the stored field `layout` of each `SequenceEncoder` field."""


@dataclass(frozen=True)
class BertScorer:
    """Scores documents by applying a linear head to the last layer of `encoder`."""

    model_name: str
    number_format: str
    encoder: SequenceEncoder
    weights: np.ndarray
    bias: np.ndarray
    landmarks: np.ndarray
    """The middle-layer vectors of a sample of training rows, from which novelty is computed."""

    @property
    def retained_data_description(self) -> str:
        """What the model file retains of the training data."""
        return (
            f"The encoder {self.model_name}, fine-tuned, and its vectors for "
            f"{len(self.landmarks):,} training texts. "
            "No text is stored, but such a model can reveal some of what it read."
        )

    def score(self, documents: Documents, threads: int) -> Scores:
        """Return the class scores and the novelty of `documents`."""
        values = np.empty((len(documents), len(self.bias)), np.float32)
        novelty = np.empty(len(documents), np.float32)
        feature_rows = build_feature_rows(documents, self.number_format)
        for rows, vectors in self.encoder.stream_vectors(feature_rows, threads):
            values[rows] = vectors[:, 0] @ self.weights + self.bias
            novelty[rows] = 1 - (vectors[:, 1] @ self.landmarks.T.astype(np.float32)).max(axis=1)
        return Scores(values, novelty.clip(0, 1))

    def get_state(self) -> ScorerState:
        """Return the fields and tensors to store, by their stored names."""
        layout = {key: getattr(self.encoder, field) for field, key in _LAYOUT_KEYS.items()}
        fields = {"name": self.model_name, "numbers": self.number_format, "layout": layout}
        arrays = {"weights": self.weights, "bias": self.bias, "landmarks": self.landmarks}
        return ScorerState(fields, self.encoder.backend.to_arrays() | arrays)


def restore(state: ScorerState) -> BertScorer:
    """Return the scorer whose `get_state` returned `state`."""
    fields, arrays = state
    layout = {field: fields["layout"][key] for field, key in _LAYOUT_KEYS.items()}
    encoder = SequenceEncoder(OnnxEncoder.from_arrays(arrays), **layout)
    weights, bias, landmarks = arrays["weights"], arrays["bias"], arrays["landmarks"]
    return BertScorer(fields["name"], fields["numbers"], encoder, weights, bias, landmarks)


def build_feature_rows(documents: Documents, number_format: str) -> list[FeatureRow]:
    """Return each text of `documents` with its feature phrases, with numbers in `number_format`."""
    phrases = build_phrases(documents.features, number_format)
    return list(zip(documents.texts.to_strings(), *phrases, strict=True))
