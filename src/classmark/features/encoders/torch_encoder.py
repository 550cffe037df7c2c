"""The torch backend of `Encoder`, for GPUs."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch

from classmark.features.encoders.base import EncodedBatch, Encoder
from classmark.features.encoders.checkpoint import Checkpoint
from classmark.features.encoders.transformer import Transformer
from classmark.features.encoders.windows import Windows

_MAX_BATCH_TOKENS = 16_384  # enough to hide kernel launches; more would only take memory
_LENGTH_STEP = 16


class TorchEncoder(Encoder[Windows]):
    """Encodes tokenized texts in batches.

    A window's padding depends only on its own length, so its rounding does not depend on its batch.
    """

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        """Copy the weights of `checkpoint` to `device`."""
        self._network = Transformer(checkpoint, device=device).eval()
        self._device, self._max_batch_tokens = device, _MAX_BATCH_TOKENS

    @torch.inference_mode()
    def encode_batch(self, texts: Sequence[Windows], threads: int) -> EncodedBatch:
        """Return the L2-normalized mean over the windows of each of `texts`, and its token count.

        Raises `torch.OutOfMemoryError` if even one window at a time does not fit.
        """
        windows = list(chain.from_iterable(texts))
        lengths = np.fromiter(map(len, windows), np.int64, len(windows))
        tokens = np.fromiter(chain.from_iterable(windows), np.int64, lengths.sum())
        vectors = self._embed_sequences(tokens, lengths)
        offsets = np.cumsum([0, *map(len, texts)])
        sums = torch.segment_reduce(vectors, "sum", offsets=self._to_tensor(offsets))
        unit_vectors = torch.nn.functional.normalize(sums, dim=2)
        return unit_vectors.cpu().numpy(), np.add.reduceat(lengths, offsets[:-1]).tolist()

    def _embed_sequences(self, tokens: np.ndarray, lengths: np.ndarray) -> torch.Tensor:
        """Return the pooled layers of the sequences of `lengths` that `tokens` concatenates."""
        order = np.argsort(-lengths, kind="stable")
        padded_lengths = -(-lengths[order] // _LENGTH_STEP) * _LENGTH_STEP
        padded_lengths = np.minimum(padded_lengths, self._network.max_tokens)
        starts = np.cumsum(lengths) - lengths
        device_tokens = self._to_tensor(tokens)
        spans = self._to_tensor(np.stack((starts, lengths), axis=1)[order])
        vectors = torch.empty((len(lengths), 2, self._network.hidden_size), device=self._device)
        start = 0
        while start < len(lengths):
            length = int(padded_lengths[start])
            candidates = padded_lengths[start : start + max(self._max_batch_tokens // length, 1)]
            batch = spans[start : start + np.count_nonzero(candidates == length)]
            try:
                vectors[start : start + len(batch)] = self._embed_spans(
                    device_tokens, batch, length
                )
                start += len(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self._max_batch_tokens = len(batch) * length // 2
        return vectors[self._to_tensor(np.argsort(order))]

    def _embed_spans(self, tokens: torch.Tensor, spans: torch.Tensor, length: int) -> torch.Tensor:
        """Pad each (start, length) of `spans` in `tokens` to `length`, and return its vectors."""
        positions = torch.arange(length, device=self._device)
        mask = positions < spans[:, 1:]
        return torch.stack(self._network(tokens[spans[:, :1] + positions * mask], mask), dim=1)

    def _to_tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)
