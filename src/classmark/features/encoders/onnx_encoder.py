"""An `Encoder` stored as an int8 ONNX graph, which runs on ONNX Runtime or on a GPU."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from classmark.core.runtime import gpu
from classmark.features.encoders.base import EncodedBatch, Encoder
from classmark.features.encoders.windows import Windows, extract_excerpt, split_windows
from classmark.features.onnx_runtime import map_length_batches, open_session

if TYPE_CHECKING:
    import torch

    from classmark.features.encoders.torch_encoder import TorchEncoder

_MIN_GPU_TOKENS = 2000  # smaller calls, such as a server's requests, never start the GPU


@dataclass(frozen=True)
class OnnxEncoder(Encoder[str]):
    """A tokenizer and an ONNX graph that pools the last and the middle layer."""

    graph: np.ndarray
    """The bytes of an ONNX model."""
    tokenizer: np.ndarray
    """The bytes of a `tokenizer.json`, compressed with zlib."""
    max_windows: int = 1
    """The number of windows that are read from a long text."""

    @classmethod
    def from_bytes(cls, graph: bytes, tokenizer_json: bytes) -> Self:
        """Build from a serialized ONNX `graph` and the uncompressed `tokenizer_json`."""
        compressed = zlib.compress(tokenizer_json)
        return cls(np.frombuffer(graph, np.uint8), np.frombuffer(compressed, np.uint8))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], max_windows: int = 1) -> Self:
        """Build from `arrays` that include the result of `to_arrays`."""
        return cls(arrays["graph"], arrays["tokenizer"], max_windows)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the tensors to store, by their stored names."""
        return {"graph": self.graph, "tokenizer": self.tokenizer}

    def encode_batch(self, texts: Sequence[str], threads: int) -> EncodedBatch:
        """Return the vectors and token counts of `texts`, from up to `max_windows` windows each."""
        return self.encode_windows(self.tokenize_windows(texts, self.max_windows), threads)

    def encode_windows(self, texts: Sequence[Windows], threads: int) -> EncodedBatch:
        """Return the vectors and token counts of tokenized `texts`."""
        return gpu.run_on_gpu(
            lambda device: self._get_torch_encoder(device).encode_batch(texts, threads),
            lambda: self.count_operations(sum(len(ids) for text in texts for ids in text)),
        ) or (self._embed_windows(texts, threads), [sum(map(len, windows)) for windows in texts])

    def count_operations(self, token_count: float) -> float:
        """Return the int8 operations for `token_count` tokens, or 0 if they are negligible."""
        return 2 * self._layer_weight_count * token_count if token_count >= _MIN_GPU_TOKENS else 0

    def tokenize_windows(self, texts: Sequence[str], max_windows: int) -> list[Windows]:
        """Return up to `max_windows` windows of token IDs for each of `texts`."""
        excerpts = [extract_excerpt(text, max_windows) for text in texts]
        encodings = self._tokenizer.encode_batch_fast(excerpts)
        return [split_windows(encoding.ids, max_windows) for encoding in encodings]

    def tokenize_content(self, texts: list[str]) -> list[list[int]]:
        """Return the token IDs of each of `texts`, without special tokens."""
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def get_special_tokens(self, as_pair: bool) -> tuple[list[int], list[int], list[int], int]:
        """Return the token IDs before, between and after the segments, and the last segment's ID.

        There are two segments if `as_pair`, and otherwise one.
        """
        sample = self._tokenizer.encode("a", "a" if as_pair else None)
        ids, segments = sample.ids, sample.sequence_ids
        content = [index for index, segment in enumerate(segments) if segment is not None]
        separator = [ids[index] for index in range(content[0], content[-1]) if index not in content]
        return ids[: content[0]], separator, ids[content[-1] + 1 :], sample.type_ids[-1]

    def _embed_windows(self, texts: Sequence[Windows], threads: int) -> np.ndarray:
        """Return the L2-normalized mean over the windows of each of `texts`, per pooled layer."""
        distinct: dict[tuple[int, ...], int] = {}
        indices = [distinct.setdefault(tuple(ids), len(distinct)) for text in texts for ids in text]
        run = self._session.run
        vectors = map_length_batches(
            lambda ids: run(None, {"tokens": ids})[0], list(distinct), threads
        )
        window_counts = np.array([len(text) for text in texts])
        sums = np.add.reduceat(vectors[indices], np.cumsum(window_counts) - window_counts)
        return sums / np.linalg.norm(sums, axis=2, keepdims=True)

    def _get_torch_encoder(self, device: "torch.device") -> "TorchEncoder":
        if device not in self._torch_encoders:
            from classmark.features.encoders.onnx_import import read_graph
            from classmark.features.encoders.torch_encoder import TorchEncoder

            self._torch_encoders[device] = TorchEncoder(read_graph(self.graph), device)
        return self._torch_encoders[device]

    @cached_property
    def _torch_encoders(self) -> dict["torch.device", "TorchEncoder"]:
        return {}

    @cached_property
    def _layer_weight_count(self) -> int:
        from classmark.features.encoders.onnx_import import read_graph

        weights = read_graph(self.graph).weights
        return sum(array.size for name, array in weights.items() if name[0].isdigit())

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(zlib.decompress(self.tokenizer.data))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)

    def __reduce__(self) -> tuple[Any, ...]:
        # Omits the cached backends, which cannot be pickled.
        return OnnxEncoder, (self.graph, self.tokenizer, self.max_windows)
