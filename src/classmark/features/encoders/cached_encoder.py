"""An encoder that embeds each text once per `ResultCache`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.result_cache import ResultCache
from classmark.features.encoders.base import EncodedBatch, Encoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder

DEFAULT_WINDOWS = 4


@dataclass(frozen=True)
class CachedEncoder(Encoder[str]):
    """Encodes each text once per `cache`, if there is one."""

    model_name: str
    backend: OnnxEncoder
    cache: ResultCache | None

    def encode_batch(self, texts: Sequence[str], threads: int) -> EncodedBatch:
        """Return the vectors and token counts of `texts`, encoding only the cache misses."""
        if not self.cache:
            return self.backend.encode_batch(texts, threads)

        def encode_misses(misses: Sequence[str]) -> list[tuple[np.ndarray, int]]:
            return list(zip(*self.backend.encode_batch(misses, threads), strict=True))

        key = self.model_name, self.backend.max_windows
        vectors, token_counts = zip(*self.cache.map_texts(key, texts, encode_misses), strict=True)
        return np.array(vectors), token_counts


def load_cached_encoder(
    documents: Documents, model: str = "auto", windows: int = DEFAULT_WINDOWS
) -> CachedEncoder:
    """Return the encoder `model`, which reads `windows` windows and uses `documents.cache`.

    The language of `documents` resolves "auto".
    """
    from classmark.features.encoders import loading

    if (name := model) == "auto":
        name = loading.select_default_encoder(documents.texts.sample_strings())
    with loading.require_explicit_model(model):
        backend = replace(loading.load_encoder(name), max_windows=windows)
    return CachedEncoder(loading.get_display_name(name), backend, documents.cache)
