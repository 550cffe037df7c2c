"""Group token sequences of similar length into batches, to minimize padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from classmark.core.data.targets import Targets

_BATCHES_PER_BUCKET = 40  # the rows of a bucket are sorted by length


@dataclass(frozen=True)
class TokenizedDataset:
    """Token ID sequences and their labels."""

    tokens: Sequence[np.ndarray]
    targets: Targets

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The token count of each row."""
        return np.array(list(map(len, self.tokens)), int)

    def take(self, rows: np.ndarray) -> "TokenizedDataset":
        """Return the examples at the indices `rows`."""
        return TokenizedDataset([self.tokens[row] for row in rows], self.targets.take(rows))

    def shuffle_batches(self, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return one epoch's batches of up to `batch_size` row indices, shuffled by `rng`."""
        order, bucket_size = rng.permutation(len(self)), batch_size * _BATCHES_PER_BUCKET
        order = order[np.lexsort((self.lengths[order], np.arange(len(order)) // bucket_size))]
        starts = rng.permutation(range(0, len(order), batch_size))
        return [order[start : start + batch_size] for start in starts]

    def sort_batches(self, batch_size: int) -> list[np.ndarray]:
        """Return batches of up to `batch_size` row indices, in order of increasing length."""
        order = np.argsort(self.lengths, kind="stable")
        return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]

    def collate_batch(self, rows: np.ndarray, pads_to_bucket: bool = False) -> list[torch.Tensor]:
        """Return the padded tokens, the attention mask and the labels of `rows`.

        With `pads_to_bucket`, batches have few distinct lengths, none beyond the longest row.
        """
        lengths = self.lengths[rows]
        length = int(lengths.max())
        if pads_to_bucket:
            length = min(_round_up_length(length), self._max_length)
        mask = np.arange(length) < lengths[:, None]
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = np.concatenate([self.tokens[row] for row in rows])
        arrays = tokens, mask, self.targets.matrix[rows].astype(np.float32)
        return [torch.from_numpy(array) for array in arrays]

    @cached_property
    def _max_length(self) -> int:
        return int(self.lengths.max())


def _round_up_length(length: int) -> int:
    """Return the first of 16, 24, 32, 48, 64, 96, 128, ... that is at least `length`."""
    length = max(length, 16)
    step = 1 << ((length - 1).bit_length() - 2)
    return -(-length // step) * step
