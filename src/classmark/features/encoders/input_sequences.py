"""Combine a text and the phrases of its metadata features into one token sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from classmark.features.encoders.base import EncodedBatch, Encoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.windows import (
    SECOND_SEGMENT_OFFSET,
    normalize_text,
    truncate_middle,
)

_MAX_PHRASE_TOKENS = 48
_CHARACTERS_PER_TOKEN = 12  # an overestimate for typical tokens

FeatureRow = tuple[str, ...]
"""A text, followed by one phrase per feature; the phrase is empty for a missing value."""


@dataclass(frozen=True)
class SequenceEncoder(Encoder[FeatureRow]):
    """Encodes a text together with its feature phrases."""

    backend: OnnxEncoder
    as_pair: bool
    """True to put the phrases in a second segment, instead of appending them to the text."""
    max_text_tokens: int
    """Excludes the tokens of the phrases."""
    max_total_tokens: int
    """The model's input limit."""

    def encode_batch(self, rows: Sequence[FeatureRow], threads: int) -> EncodedBatch:
        """Return the vectors and token counts of `rows`, with one window per row."""
        return self.backend.encode_windows([[ids] for ids in self.build_sequences(rows)], threads)

    def build_sequences(self, rows: Sequence[FeatureRow]) -> list[list[int]]:
        """Return at most `max_total_tokens` token IDs for each of `rows`."""
        as_pair = self.as_pair and any(len(row) > 1 for row in rows)
        prefix, separator, suffix, segment_id = self.backend.get_special_tokens(as_pair)
        capacity = self.max_total_tokens - len(prefix) - len(separator) - len(suffix)
        max_characters = self.max_text_tokens * _CHARACTERS_PER_TOKEN
        texts = [truncate_middle(normalize_text(row[0]), max_characters, " ") for row in rows]
        phrase_rows = [_format_phrases(row[1:], as_pair) for row in rows]
        distinct = list(dict.fromkeys(chain.from_iterable(phrase_rows)))
        ids_by_phrase = dict(zip(distinct, self.backend.tokenize_content(distinct), strict=True))
        tokenized_texts, sequences = self.backend.tokenize_content(texts), []
        for text_ids, phrases in zip(tokenized_texts, phrase_rows, strict=True):
            parts = [ids_by_phrase[phrase][:_MAX_PHRASE_TOKENS] for phrase in phrases]
            text_length = min(len(text_ids), self.max_text_tokens)
            limit = _compute_part_limit([text_length, *map(len, parts)], capacity)
            head = [*prefix, *truncate_middle(text_ids, min(limit, text_length), []), *separator]
            tail = [*chain.from_iterable(part[:limit] for part in parts), *suffix]
            sequences.append(head + [token + segment_id * SECOND_SEGMENT_OFFSET for token in tail])
        return sequences


def _format_phrases(phrases: Sequence[str], as_pair: bool) -> list[str]:
    """Truncate the non-empty `phrases`, and prefix "; " to any that does not start a segment."""
    return [
        "; " * (index > 0 or not as_pair) + phrase[: _MAX_PHRASE_TOKENS * _CHARACTERS_PER_TOKEN]
        for index, phrase in enumerate(filter(None, phrases))
    ]


def _compute_part_limit(lengths: list[int], capacity: int) -> int:
    """Return the largest per-part token limit that fits `capacity`, so no feature is dropped."""
    if sum(lengths) <= capacity:
        return capacity
    totals = np.minimum(lengths, np.arange(capacity + 1)[:, None]).sum(axis=1)
    return int(np.searchsorted(totals, capacity, side="right")) - 1
