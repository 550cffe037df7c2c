"""Text embeddings for similarity search. Unlike the model, they are fixed for a desk's lifetime."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from classmark.core.data.documents import Documents
from classmark.core.errors import UnavailableError
from classmark.core.runtime.atomic_write import write_atomically
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.core.text.language import detect_language
from classmark.core.text.segmentation import get_stop_words
from classmark.features.encoders.base import Encoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.sparse.term_counts import hash_words, list_words

EMBEDDER_FILE_NAME = "likeness.safetensors"
EMBEDDING_DIMENSION = 384
_BATCH_SIZE = 2048

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextEmbedder:
    """Embeds texts with `encoder`, or else by feature hashing of words not in `stop_keys`."""

    stop_keys: np.ndarray
    encoder: Encoder[str] | None

    @staticmethod
    def create_file(directory: Path, sample_texts: Sequence[str], use_encoder: bool) -> None:
        """Save an embedder for the language of `sample_texts` in `directory`.

        It includes the default encoder if `use_encoder` is true and the encoder is available.
        """
        from classmark.features.encoders import loading

        arrays = {"stop_keys": hash_words(get_stop_words(detect_language(sample_texts)))}
        try:
            if use_encoder:
                encoder_name = loading.select_default_encoder(sample_texts)
                arrays |= loading.load_encoder(encoder_name).to_arrays()
        except UnavailableError as error:
            log.warning("Papers will be compared by their words, without an encoder: %s.", error)
        with write_atomically(directory / EMBEDDER_FILE_NAME) as stream:
            stream.write(save(arrays))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Return the embedder that `create_file` saved in `directory`."""
        arrays = load_file(directory / EMBEDDER_FILE_NAME)
        return cls(arrays.pop("stop_keys"), OnnxEncoder.from_arrays(arrays) if arrays else None)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each of `texts`, which must not be empty."""
        batches = [
            self._embed_batch(Documents.from_texts(texts[start : start + _BATCH_SIZE]))
            for start in range(0, len(texts), _BATCH_SIZE)
        ]
        return normalize_vectors(np.concatenate(batches))

    def _embed_batch(self, documents: Documents) -> np.ndarray:
        if self.encoder:
            texts = documents.texts.to_strings()
            return self.encoder.encode(texts, resolve_thread_count(None))[:, 0]
        keys, word_counts = list_words(documents, 1)
        keep_mask = ~np.isin(keys, self.stop_keys)
        keys, rows = keys[keep_mask], np.repeat(np.arange(len(documents)), word_counts)[keep_mask]
        sums = np.zeros((len(documents), EMBEDDING_DIMENSION), np.float32)
        np.add.at(sums, (rows, (keys >> 8) % EMBEDDING_DIMENSION), np.where(keys >> 63, 1, -1))
        return np.sign(sums) * np.log1p(np.abs(sums))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` scaled to unit L2 norm; a zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def pack_vector(vector: np.ndarray) -> bytes:
    """Return `vector` as little-endian float16 bytes, the stored format."""
    return vector.astype("<f2").tobytes()


def unpack_vectors(blobs: Sequence[bytes]) -> np.ndarray:
    """Return a float32 matrix with a row for each of the `blobs` from `pack_vector`."""
    return np.frombuffer(b"".join(blobs), "<f2").reshape(-1, EMBEDDING_DIMENSION).astype(np.float32)
