"""Select the spans of a text that the encoder reads, to bound the cost of a long text."""

import math
import unicodedata
from typing import TypeVar

Items = TypeVar("Items", str, list[int])
Windows = list[list[int]]
"""The token IDs of each window of one text."""

WINDOW_TOKENS = 128  # includes the two special tokens
SECOND_SEGMENT_OFFSET = 1 << 24  # added to each token ID of the second segment
BYTES_PER_TOKEN = 4  # typical, for estimates of cost
_WINDOW_CHARACTERS = 750  # an overestimate for typical windows


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with each run of white space replaced by one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def truncate_middle(items: Items, max_length: int, separator: Items) -> Items:
    """Return `items`, with the middle replaced by `separator` if they exceed `max_length`."""
    if len(items) <= max_length:
        return items
    tail_length = max_length // 2
    return items[: max_length - tail_length] + separator + items[len(items) - tail_length :]


def extract_excerpt(text: str, max_windows: int) -> str:
    """Return the normalized `text`, or `max_windows` evenly spaced spans of it if it is long."""
    text = normalize_text(text)
    if len(text) <= max_windows * _WINDOW_CHARACTERS:
        return text
    return " ".join(_sample_spans(text, _WINDOW_CHARACTERS, max_windows))


def split_windows(token_ids: list[int], max_windows: int) -> Windows:
    """Split `token_ids` into up to `max_windows` windows, each with the two special tokens."""
    if len(token_ids) <= WINDOW_TOKENS:
        return [token_ids]
    start_token, *content, end_token = token_ids
    window_count = min(max_windows, math.ceil(len(content) / (WINDOW_TOKENS - 2)))
    length = min(WINDOW_TOKENS - 2, math.ceil(len(content) / window_count))
    return [[start_token, *ids, end_token] for ids in _sample_spans(content, length, window_count)]


def _sample_spans(items: Items, length: int, count: int) -> list[Items]:
    """Return `count` evenly spaced spans of `length` items, from the start to the end."""
    starts = (index * (len(items) - length) // max(count - 1, 1) for index in range(count))
    return [items[start : start + length] for start in starts]
