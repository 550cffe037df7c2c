"""Turn class names and descriptions into directions in the encoder's vector space."""

from collections.abc import Callable, Sequence

import numpy as np

from classmark.core.data.label_index import ClassEntry
from classmark.core.runtime.thread_pool import limit_blas_threads
from classmark.models.semi_supervised.pool import Pool, normalize_rows
from classmark.models.semi_supervised.term_features import compute_name_coverage

# Encoders are trained on sentences. A multilingual one accepts these with a name in any language.
_TEMPLATES = ("{}", "This text is about {}.", "An article about {}")
_COVERAGE_EXPONENT = 3
_MENTION_PSEUDOCOUNT = 5
_MENTION_WEIGHT = 6.0
_KNOWN_NAME_COSINE = 0.5


def compute_name_vectors(
    pool: Pool, entries: Sequence[ClassEntry], encode: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """Return a unit vector for each of `entries`, pointing to what sets it apart from the others.

    The encoder does not know every name: jargon, abbreviations, or words without their accents.
    Such a vector is far from the centroid of the texts in `pool` that mention the name, and is
    moved towards it.
    """
    sentences = [template.format(entry.phrase) for template in _TEMPLATES for entry in entries]
    vectors = encode(sentences)[:, 0].astype(np.float32)
    vectors = vectors.reshape(len(_TEMPLATES), len(entries), -1).mean(axis=0)
    vectors = normalize_rows(vectors - vectors.mean(axis=0) if len(entries) > 1 else vectors)

    texts = [pool.texts[row] for row in pool.distinct_rows.tolist()]
    mentions = compute_name_coverage(texts, [entry.title for entry in entries], pool.threads)
    mentions **= _COVERAGE_EXPONENT
    with limit_blas_threads(1):  # rounding must not depend on the thread count
        centroids = mentions.T @ pool.centered[pool.distinct_rows]
    counts = mentions.sum(axis=0)[:, None]
    centroids *= counts / (counts + _MENTION_PSEUDOCOUNT) ** 2  # near 0 for a few chance matches
    cosines = (normalize_rows(centroids) * vectors).sum(axis=1, keepdims=True)
    weights = _MENTION_WEIGHT * (1 - cosines / _KNOWN_NAME_COSINE).clip(0)
    return normalize_rows(vectors + weights * centroids)
