"""Features from the words of a pool's texts, which need no encoder."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from classmark.core.data.text_buffer import TextBuffer
from classmark.features.sparse.term_counts import TermCounts, count_terms

_ACCENT_PATTERN = re.compile("[\u0300-\u036f]+")
_MAX_SEARCHED_CHARACTERS = 2000
_MISSING_TERM_WEIGHT = 0.3
_POWER_ITERATIONS = 2


def compute_tfidf(texts: TextBuffer, threads: int) -> sparse.csr_array:
    """Return the normalized sublinear TF-IDF of the words and bigrams in two or more `texts`."""
    matrix = _build_term_matrix(count_terms(texts, threads))
    frequency = np.bincount(matrix.indices, minlength=matrix.shape[1])
    matrix.data *= (_compute_idf(frequency, len(texts)) + 1)[matrix.indices]
    matrix = matrix[:, np.flatnonzero(frequency >= 2)]
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
    return matrix


def compute_lsa(tfidf: sparse.csr_array, dimension_count: int) -> np.ndarray:
    """Return the rows of `tfidf` in about its top `dimension_count` singular directions."""
    projected = np.random.default_rng(0).standard_normal((tfidf.shape[0], dimension_count), "f")
    for _ in range(_POWER_ITERATIONS + 1):
        basis = np.linalg.qr(projected)[0]
        projected = tfidf @ (tfidf.T @ basis)
    eigenvalues, rotation = np.linalg.eigh(basis.T @ projected)
    return basis @ (rotation * np.sqrt(eigenvalues.clip(0)))


def compute_name_coverage(texts: Sequence[str], names: Sequence[str], threads: int) -> np.ndarray:
    """Return the IDF-weighted fraction of each name's terms in each text, as (text, name).

    Accents are ignored, and character n-grams match inflected and compound words.
    """
    strings = [text[:_MAX_SEARCHED_CHARACTERS] for text in (*texts, *names)]
    terms = count_terms(TextBuffer.from_texts(list(map(_strip_accents, strings))), threads)
    matrix, term_count = _build_term_matrix(terms), len(terms.keys)
    entries = np.ones(len(terms.word_ids), np.float32), (terms.word_ids, terms.char_ngram_ids)
    expansion = sparse.csr_array(entries, (term_count, term_count))
    expansion += sparse.eye_array(term_count, dtype=np.float32)
    columns = np.unique((matrix[len(texts) :] @ expansion).indices)
    # A name's first bigram would match only at the start of a text.
    first_entries = terms.row_offsets[len(texts) : -1][np.diff(terms.row_offsets[len(texts) :]) > 0]
    columns = np.setdiff1d(columns, terms.term_ids[first_entries + 1])
    has_term = (matrix @ expansion[:, columns]).sign()
    text_terms, name_terms = has_term[: len(texts)], has_term[len(texts) :]

    frequency = text_terms.sum(axis=0)
    weights = _compute_idf(frequency, len(texts))
    weights[frequency == 0] *= _MISSING_TERM_WEIGHT
    coverage = (text_terms @ (name_terms * weights).T).toarray()
    return coverage / np.maximum(name_terms @ weights, 1e-6)


def _build_term_matrix(terms: TermCounts) -> sparse.csr_array:
    """Return the sublinear count of each word and bigram in each text."""
    entries = 1 + np.log(terms.counts, dtype=np.float32), terms.term_ids, terms.row_offsets
    return sparse.csr_array(entries, (len(terms.row_offsets) - 1, len(terms.keys)))


def _compute_idf(document_frequency: np.ndarray, text_count: int) -> np.ndarray:
    return np.log((1 + text_count) / (1 + document_frequency), dtype=np.float32)


def _strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", text.lower())).replace("đ", "d")
