"""Turn a pool into proposed categories: cluster it, then describe each cluster."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import polars as pl

from classmark.core.constraints import Range
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.errors import DataError
from classmark.core.formatting import format_count
from classmark.models.families.setting_types import validate_setting
from classmark.models.semi_supervised.pool import Pool, normalize_rows
from classmark.workflows.discovery.clustering import cluster_pool, compute_centroids
from classmark.workflows.discovery.keywords import Keyword, find_candidates, select_keywords
from classmark.workflows.discovery.naming import build_names
from classmark.workflows.discovery.tokens import build_token_index, clean_texts

MAX_TOPIC_COUNT = 1000
EXAMPLE_COLUMNS = ("example_1", "example_2", "example_3")
_DISPLAYED_KEYWORD_COUNT = 8
_MAX_EXAMPLE_LENGTH = 200
_EXAMPLE_CANDIDATE_COUNT = 30
_EXAMPLE_DIVERSITY = 0.5

Encode = Callable[[list[str]], np.ndarray]

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Discovery:
    """Proposed categories, and the category of each text."""

    classes: pl.DataFrame
    """A row per category, largest first: `label`, `description`, `keywords`, `size`, examples."""
    assignments: list[str | None] = field(repr=False)
    """The `label` of each text; None for an empty or unreadable one."""


def validate_options(topic_count: int | None, seed: int, threads: int | None) -> None:
    """Raise `UsageError` if `topic_count`, `seed` or `threads` is not an integer in its range."""
    validate_setting("topic_count", topic_count, Annotated[int, Range(1, MAX_TOPIC_COUNT)] | None)
    validate_setting("seed", seed, Annotated[int, Range(0)])
    validate_setting("threads", threads, Annotated[int, Range(1)] | None)


def find_distinct_rows(texts: TextBuffer, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each distinct, non-empty text, and each row's index among those.

    The index is -1 for an empty text. The order depends on the content of `texts` alone.
    """
    rows = np.flatnonzero(~texts.empty_mask)
    if not len(rows):
        raise DataError("The input has no text to find categories in: every row is empty.")
    fingerprints = texts.compute_fingerprints(threads)[rows]
    _, first_offsets, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    indices = np.full(len(texts), -1)
    indices[rows] = inverse
    return rows[first_offsets], indices


def discover_in_pool(
    pool: Pool, topic_count: int | None = None, seed: int = 0, encode: Encode | None = None
) -> Discovery:
    """Return the categories of the rows in `pool`.

    Args:
        pool: The embedded rows. Equal texts count once in clustering, and each time in `size`.
        topic_count: The number of categories; None selects it.
        seed: The random seed.
        encode: Maps texts to vectors like `pool.vectors`. It improves the names and keywords.

    Raises:
        DataError: Every text is empty.
    """
    validate_options(topic_count, seed, pool.threads)
    texts = TextBuffer.from_texts(pool.texts)
    rows, indices = find_distinct_rows(texts, pool.threads)
    pool = Pool(texts.take(rows).to_strings(), pool.vectors[rows], pool.threads)
    cluster_ids = cluster_pool(pool, topic_count, seed)
    sizes = np.bincount(cluster_ids[indices[indices >= 0]])
    if topic_count and len(sizes) < topic_count:
        message = "%s categories were requested, but the input has only %s."
        log.warning(message, topic_count, format_count(len(sizes), "distinct text"))
    order = np.argsort(-sizes, kind="stable")
    cluster_ids = np.argsort(order)[cluster_ids]
    classes = _describe_clusters(pool, cluster_ids, sizes[order], encode)
    labels = np.array([*classes["label"], None], object)
    return Discovery(classes, labels[np.append(cluster_ids, -1)[indices]].tolist())


def _describe_clusters(
    pool: Pool, cluster_ids: np.ndarray, sizes: np.ndarray, encode: Encode | None
) -> pl.DataFrame:
    members = [np.flatnonzero(cluster_ids == cluster_id) for cluster_id in range(len(sizes))]
    centroids = normalize_rows(compute_centroids(pool.centered, cluster_ids))
    keywords = _find_keywords(pool, cluster_ids, centroids, encode)
    phrases = [[keyword.text for keyword in cluster] for cluster in keywords]
    examples = list(map(_select_examples, [pool] * len(members), members, centroids))
    columns = {
        "label": build_names(keywords, list(map(len, members))),
        # A model file stores the descriptions, so they must not quote the texts.
        "description": [", ".join(cluster) for cluster in phrases],
        "keywords": [", ".join(cluster[:_DISPLAYED_KEYWORD_COUNT]) for cluster in phrases],
        "size": sizes,
    }
    return pl.DataFrame(columns).hstack(
        pl.DataFrame(examples, dict.fromkeys(EXAMPLE_COLUMNS, pl.String), orient="row")
    )


def _find_keywords(
    pool: Pool, cluster_ids: np.ndarray, centroids: np.ndarray, encode: Encode | None
) -> list[list[Keyword]]:
    candidates = list(find_candidates(build_token_index(pool.texts), cluster_ids))
    phrases = sorted({keyword.text for cluster in candidates for keyword in cluster})
    if not (encode and phrases):
        return [select_keywords(cluster, None) for cluster in candidates]
    similarities = encode(phrases)[:, 0] @ centroids.T
    return [
        select_keywords(cluster, dict(zip(phrases, column, strict=True)).__getitem__)
        for cluster, column in zip(candidates, similarities.T, strict=True)
    ]


def _select_examples(pool: Pool, rows: np.ndarray, centroid: np.ndarray) -> list[str | None]:
    """Return a cell per example column: those of `rows` near `centroid` that differ most."""
    similarities = pool.centered[rows] @ centroid
    order = np.argsort(-similarities, kind="stable")[:_EXAMPLE_CANDIDATE_COUNT]
    rows, similarities, selected = rows[order], similarities[order], [0]
    vectors = pool.centered[rows]
    while len(selected) < min(len(rows), len(EXAMPLE_COLUMNS)):
        scores = similarities - _EXAMPLE_DIVERSITY * (vectors @ vectors[selected].T).max(axis=1)
        scores[selected] = -np.inf
        selected.append(int(scores.argmax()))
    examples = clean_texts([pool.texts[row] for row in rows[selected]], _MAX_EXAMPLE_LENGTH)
    return [*examples, *[None] * (len(EXAMPLE_COLUMNS) - len(examples))]
