"""The classic text pipeline: normalize, segment, remove stop words, weight by TF-IDF."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from scipy import sparse

from classmark.core.constraints import Language, Range
from classmark.core.data.documents import Documents
from classmark.core.errors import DataError
from classmark.core.text.language import detect_language
from classmark.core.text.segmentation import SEGMENTED_LANGUAGES, get_stop_words, segment_words
from classmark.features.sparse import term_counts

_BATCH_SIZE = 100_000  # tokens indexed per call, which keeps the hash table small


@dataclass(frozen=True)
class TextSettings:
    """The settings that all TF-IDF families have; see docs/models.md."""

    language: Language = "auto"
    stop_words: Literal["list", "none"] = "list"
    min_df: int = 1
    max_df: Annotated[float, Range(0, 1, excluded=(0,))] = 1.0
    max_features: int = 20_000


class TfidfVectors(NamedTuple):
    """Vectorized texts."""

    matrix: sparse.csr_array
    """A row per text, with an L2 norm of 1."""
    novelty: np.ndarray
    """Each text's fraction of tokens that occur in no other training text."""


@dataclass(frozen=True, eq=False)
class Tfidf:
    """A fitted TF-IDF vectorizer."""

    language: str
    keys: np.ndarray
    """The hash of every word in the training texts, starting with the features."""
    idf: np.ndarray
    """The inverse document frequency of each feature."""

    def transform(self, documents: Documents, threads: int) -> TfidfVectors:
        """Return the vectors of `documents`, using up to `threads` threads."""
        keys, counts = _count_words(documents, self.language, threads, self.keys)
        novelty = _compute_token_fraction(counts, np.arange(len(keys)) >= len(self.keys))
        return TfidfVectors(self.weight_counts(counts), novelty)

    def weight_counts(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return the normalized sublinear TF-IDF of the feature columns of `counts`."""
        matrix = counts[:, : len(self.idf)]
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        norms = np.sqrt(matrix.power(2).sum(axis=1))
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
        return matrix


def fit_tfidf(
    documents: Documents,
    settings: TextSettings,
    distinct_mask: np.ndarray,
    representative_mask: np.ndarray,
    threads: int,
) -> tuple[Tfidf, TfidfVectors]:
    """Return a vectorizer fitted on `documents`, and their vectors.

    Args:
        documents: The training texts.
        settings: The language and the vocabulary filters.
        distinct_mask: The rows that count towards document frequencies.
        representative_mask: The rows that count towards novelty.
        threads: The maximum number of threads.

    Raises:
        DataError: If `settings` filter out every word.
    """
    language = settings.language
    if language == "auto":
        sample_rows = np.arange(0, len(documents), len(documents) // 100 + 1)
        language = detect_language(documents.texts.take(sample_rows).to_strings())
    keys, counts = _count_words(documents, language, threads, np.empty(0, np.uint64))
    document_count = distinct_mask.sum()
    document_frequency = np.bincount(counts[distinct_mask].indices, minlength=len(keys))
    keep_mask = document_frequency >= settings.min_df
    keep_mask &= document_frequency <= settings.max_df * document_count
    if settings.stop_words == "list":
        keep_mask &= ~np.isin(keys, term_counts.hash_words(get_stop_words(language)))
    if not keep_mask.any():
        raise DataError("No word is left to learn from. Loosen min_df, max_df or stop_words.")
    key_order = np.lexsort((keys, -document_frequency, ~keep_mask))
    feature_indices = key_order[: min(settings.max_features, int(keep_mask.sum()))]
    idf = np.log((1 + document_count) / (1 + document_frequency[feature_indices])) + 1
    tfidf = Tfidf(language, keys[key_order], idf.astype(np.float32))
    matrix = tfidf.weight_counts(counts[:, feature_indices]).tocsc().tocsr()
    novel_mask = np.bincount(counts[representative_mask].indices, minlength=len(keys)) <= 1
    return tfidf, TfidfVectors(matrix, _compute_token_fraction(counts, novel_mask))


def _compute_token_fraction(counts: sparse.csr_array, word_mask: np.ndarray) -> np.ndarray:
    """Return each row's fraction of tokens that are in the columns of `word_mask`."""
    return (counts @ word_mask.astype(np.float32)) / np.maximum(counts.sum(axis=1), 1)


def _count_words(
    documents: Documents, language: str, threads: int, existing_keys: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return `existing_keys` followed by any new word keys, and each text's count of each key."""
    if language in SEGMENTED_LANGUAGES:
        rows = documents.map_cached(
            ("words", language), lambda texts: [_tokenize_text(text, language) for text in texts]
        )
        tokens = np.concatenate([existing_keys[:0], *rows])
        lengths = np.array(list(map(len, rows)), int)
    else:
        tokens, lengths = term_counts.list_words(documents, threads)
    indexer = term_counts.KeyIndexer()
    indexer.add_keys(existing_keys.copy())
    batches = np.split(tokens, range(_BATCH_SIZE, len(tokens), _BATCH_SIZE))
    columns = np.concatenate([indexer.add_keys(batch)[0] for batch in batches])
    keys, offsets = indexer.get_keys(), term_counts.compute_offsets(lengths).astype(np.int32)
    csr_arrays = np.ones(len(tokens), np.float32), columns, offsets
    # A round trip through CSC sorts the column indices faster than `sort_indices` does.
    counts = sparse.csr_array(csr_arrays, (len(lengths), len(keys))).tocsc()
    counts.sum_duplicates()
    return keys, counts.tocsr()


def _tokenize_text(text: str, language: str) -> np.ndarray:
    """Segment `text`, and return the hashes of the words that contain a letter or a digit."""
    words = segment_words(text, language)
    return term_counts.hash_words([word for word in words if any(map(str.isalnum, word))])
