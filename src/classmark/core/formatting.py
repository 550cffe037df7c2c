"""Format names and counts for messages."""

from collections.abc import Iterable


def format_names(names: Iterable[object], max_count: int = 20) -> str:
    """Quote and join up to `max_count` of `names`, truncating each to 60 characters."""
    texts = [str(name) for name in names]
    quoted = (repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:max_count])
    omitted_count = len(texts) - max_count
    return ", ".join(quoted) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` pluralized: `1 row`, `2 rows`, `3 classes`."""
    suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else suffix}"
