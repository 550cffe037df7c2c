"""Zero-shot classification of a text into Maslow's five needs, by similarity to descriptions."""

from collections.abc import Sequence

import numpy as np

from classmark.core.data.documents import Documents
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.metadata.feature_types import CategoricalFeature

_DESCRIPTIONS = {
    "physiological": "Staying alive and well: food, drink, sleep, warmth, clothing and the body.",
    "safety": "Being secure: a steady job, money, a home, health care, law, order and protection.",
    "belonging": "Love and company: family, friends, partners, neighbours and being accepted.",
    "esteem": "Being respected: status, reputation, achievement, praise, pride and winning.",
    "self-actualisation": "Growing as a person: learning, creating, ideals, purpose and meaning.",
}


def classify_needs(encoder: OnnxEncoder, documents: Documents, threads: int) -> CategoricalFeature:
    """Return the feature `need`: for each of `documents`, the most similar need under `encoder`."""

    def classify_texts(texts: Sequence[str]) -> list[str]:
        names, prototypes = list(_DESCRIPTIONS), encoder.encode([*_DESCRIPTIONS.values()], threads)
        return [
            names[index]
            for _, vectors in encoder.stream_vectors(texts, threads)
            for index in (vectors[:, 0] @ prototypes[:, 0].T).argmax(axis=1)
        ]

    needs = documents.map_cached(("need", len(encoder.graph)), classify_texts)
    return CategoricalFeature("need", np.array(needs, object))
