"""Join texts into one UTF-8 buffer."""

import io
from typing import Any

MAX_TEXT_BYTES = 2_000_000
"""A longer text is truncated to its start and end. A thesis is about a quarter of this size."""


def is_polars_text(texts: Any) -> bool:
    """Return whether `texts` is a Polars string series, without importing Polars."""
    return type(texts).__module__.startswith("polars.series") and str(texts.dtype) == "String"


def join_utf8(texts: Any) -> bytes:
    """Return `texts`, a list or a Polars series, as concatenated NUL-terminated UTF-8."""
    if isinstance(texts, list):
        content = "\0".join([*texts, ""]).encode(errors="replace")
    else:  # avoids creating a Python string per text
        texts.to_frame().write_csv(
            stream := io.BytesIO(), include_header=False, quote_style="never", line_terminator="\0"
        )
        content = stream.getvalue()
    # Fast path: a text over the limit would cover at least one of these blocks, leaving it no NUL.
    step = MAX_TEXT_BYTES // 2
    if all(content.find(b"\0", start, start + step) >= 0 for start in range(0, len(content), step)):
        return content
    return b"\0".join(map(_truncate_middle, content.split(b"\0")))


def _truncate_middle(text: bytes) -> bytes:
    if len(text) <= MAX_TEXT_BYTES:
        return text
    half_limit = MAX_TEXT_BYTES // 2
    return (text[:half_limit] + b" " + text[-half_limit:]).decode(errors="ignore").encode()
