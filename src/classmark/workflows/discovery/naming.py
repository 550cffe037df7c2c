"""Build a short, distinct name for each cluster from its keywords."""

from collections.abc import Iterator, Sequence
from itertools import count

from classmark.io.tables.column_names import normalize_name
from classmark.workflows.discovery.keywords import Keyword, has_variant

_MAX_KEYWORDS = 3
_MAX_LENGTH = 40
_SUFFICIENT_COVERAGE = 0.7  # the share of a cluster's rows that contain a keyword of its name


def build_names(keywords: Sequence[list[Keyword]], sizes: Sequence[int]) -> list[str]:
    """Return a name per cluster, from its ranked `keywords` and its row count in `sizes`.

    No two names have the same words, in any order or letter case.
    """
    names: dict[frozenset[str], str] = {}
    for cluster_keywords, size in zip(keywords, sizes, strict=True):
        for parts in _generate_names(cluster_keywords, size):
            if (key := frozenset(normalize_name(" ".join(parts)).split())) not in names:
                name = ", ".join(parts)
                names[key] = name[0].upper() + name[1:] if name.split()[0].islower() else name
                break
    return list(names.values())


def _generate_names(keywords: list[Keyword], size: int) -> Iterator[list[str]]:
    """Yield the parts of the preferred name, then of longer and of numbered alternatives."""
    selected: list[Keyword] = []
    for keyword in keywords:
        words = [word for part in selected for word in part.words]
        if any(has_variant(word, words) for word in keyword.words):
            continue
        if selected and sum(len(part.text) + 2 for part in (*selected, keyword)) > _MAX_LENGTH:
            break
        selected.append(keyword)
        coverage = len(frozenset().union(*(part.rows for part in selected))) / size
        has_two_words = len(words) + len(keyword.words) > 1
        if len(selected) == _MAX_KEYWORDS or (has_two_words and coverage >= _SUFFICIENT_COVERAGE):
            break
    parts = [keyword.text for keyword in selected]
    if parts:
        yield parts
    yield from ([*parts, keyword.text] for keyword in keywords if keyword not in selected)
    yield from ([*parts, f"topic {number}"] for number in count(1))
