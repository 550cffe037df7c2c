"""Estimate how many texts a model was trained on, without the means to confirm any one text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from classmark.core.data.text_buffer import TextBuffer
from classmark.features.identifiers import IdentifierSpans
from classmark.models.families.base import ScorerState

_FALSE_POSITIVE_RATE = 0.25
_SIGNIFICANCE_LEVEL = 1e-4


@dataclass(frozen=True)
class OverlapSketch:
    """A Bloom filter with one hash function, so small that a quarter of all texts match it."""

    bits: np.ndarray
    """Packed, 8 per byte."""
    ignores_identifiers: bool = True
    """If true, the bits say nothing about identifiers. False for a model from before format 3."""

    @classmethod
    def from_fingerprints(cls, fingerprints: np.ndarray, ignores_identifiers: bool = True) -> Self:
        """Build from the `fingerprints` of the training texts; see `ignores_identifiers`."""
        distinct_count = np.count_nonzero(np.diff(np.sort(fingerprints))) + 1
        byte_count = math.ceil(distinct_count / -math.log1p(-_FALSE_POSITIVE_RATE) / 8)
        bits = np.zeros(8 * byte_count, bool)
        bits[fingerprints % np.uint64(len(bits))] = True
        return cls(np.packbits(bits), ignores_identifiers)

    def estimate_overlap(self, texts: TextBuffer, threads: int) -> int:
        """Return about how many of `texts` were training texts, hashing on `threads` threads.

        The result is 0 unless significantly more of them match than would by chance.
        """
        from scipy.special import bdtrc  # deferred, because prediction does not need SciPy

        if self.ignores_identifiers:
            fingerprints = IdentifierSpans.find(texts, threads).remaining_text_hashes
        else:
            fingerprints = texts.compute_fingerprints(threads)
        fingerprints, row_counts = np.unique(fingerprints, return_counts=True)
        bits = np.unpackbits(self.bits).view(bool)
        match_mask, chance = bits[fingerprints % np.uint64(len(bits))], float(bits.mean())
        if bdtrc(int(match_mask.sum()) - 1, len(match_mask), chance) > _SIGNIFICANCE_LEVEL:
            return 0
        # No training text fails to match, and any other text fails with probability 1 - `chance`.
        return max(round(len(texts) - int(row_counts[~match_mask].sum()) / (1 - chance)), 0)

    def get_state(self) -> ScorerState:
        """Return the manifest fields and the tensors."""
        return ScorerState({"ignores_identifiers": self.ignores_identifiers}, {"bits": self.bits})

    @classmethod
    def restore(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Build from the `fields` and `arrays` that `get_state` returned."""
        return cls(arrays["bits"], fields["ignores_identifiers"])
