"""The interface of every encoder backend."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

BATCH_SIZE = 4096

Input = TypeVar("Input", contravariant=True)
EncodedBatch = tuple[np.ndarray, Sequence[int]]
"""The vectors of a batch, and the number of tokens read for each input."""


class Encoder(Protocol[Input]):
    """Maps inputs, usually texts, to unit vectors of shape (input, pooled layer, dimension).

    Layer 0 is the model's sentence embedding; further layers are optional. A backend subclasses
    this protocol, implements `encode_batch` and inherits the batching.
    """

    @abstractmethod
    def encode_batch(self, inputs: Sequence[Input], threads: int) -> EncodedBatch:
        """Return the vectors and token counts of 1 to `BATCH_SIZE` `inputs`."""

    def stream_vectors(
        self, inputs: Sequence[Input], threads: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each batch's slice of `inputs` and its vectors, with one batch in memory."""
        for start in range(0, len(inputs), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            yield rows, self.encode_batch(inputs[rows], threads)[0]

    def encode(self, inputs: Sequence[Input], threads: int) -> np.ndarray:
        """Return the vectors of one or more `inputs`, computed on `threads` threads."""
        return np.concatenate([vectors for _, vectors in self.stream_vectors(inputs, threads)])
