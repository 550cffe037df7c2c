"""Count the words and bigrams of texts, and split each distinct word into character n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels import hash_table, minhash, term_hashing, tokenization
from classmark.core.runtime.thread_pool import map_in_threads


@dataclass(frozen=True)
class TermCounts:
    """A CSR matrix of word and bigram counts per text, and the character n-grams of each word."""

    keys: np.ndarray
    """The key of every distinct term. A term ID is an index into this array."""
    row_offsets: np.ndarray
    """The start of each text in `term_ids` and `counts`, followed by the end of the last."""
    term_ids: np.ndarray
    counts: np.ndarray
    word_ids: np.ndarray
    char_ngram_ids: np.ndarray
    """`char_ngram_ids[i]` is a character n-gram of `word_ids[i]`."""


def count_terms(texts: TextBuffer, threads: int) -> TermCounts:
    """Return the term counts of `texts`, computed on `threads` threads."""
    indexer, chunks, chunk_results = KeyIndexer(), texts.split_chunks(threads), []
    id_bytes, count_bytes = bytearray(), bytearray()  # these grow in place; concatenation copies
    for start in range(0, len(chunks), threads):  # one chunk per thread at a time, to bound memory
        batch = chunks[start : start + threads]
        for terms in map_in_threads(partial(_list_chunk_terms, texts), batch, threads):
            term_ids, new_indices = indexer.add_keys(terms.keys)
            word_indices = new_indices[terms.keys[new_indices] & 3 == term_hashing.WORD]
            ngram_keys, ngram_counts = _list_char_ngrams(terms.units, terms.starts[word_indices])
            word_ids = np.repeat(term_ids[word_indices], ngram_counts)
            chunk_results.append((terms.row_sizes, word_ids, indexer.add_keys(ngram_keys)[0]))
            id_bytes += term_ids.data
            count_bytes += terms.counts.data
    row_sizes, word_ids, ngram_ids = map(np.concatenate, zip(*chunk_results, strict=True))
    entries = np.frombuffer(id_bytes, np.int32), np.frombuffer(count_bytes, np.uint8)
    return TermCounts(indexer.get_keys(), compute_offsets(row_sizes), *entries, word_ids, ngram_ids)


def list_words(documents: Documents, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated word keys of `documents`, and the word count of each text."""

    def list_chunk_words(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        offsets = documents.texts.get_offsets(rows)
        buffers = tokenization.allocate_token_buffers(offsets)
        keys = np.empty(offsets[-1] - offsets[0], np.uint64)
        counts = np.empty(len(offsets) - 1, np.int64)
        key_count = minhash.list_word_keys(documents.texts.data, offsets, *buffers, keys, counts)
        return keys[:key_count].copy(), counts

    chunk_results = map_in_threads(list_chunk_words, documents.texts.split_chunks(threads), threads)
    keys, word_counts = map(np.concatenate, zip(*chunk_results, strict=True))
    return keys, word_counts


def hash_words(words: Sequence[str]) -> np.ndarray:
    """Return a 64-bit key for each of `words` that ignores case and Unicode form."""
    return TextBuffer.from_texts(words).compute_fingerprints(1)


def compute_offsets(sizes: np.ndarray) -> np.ndarray:
    """Return the start offset of each segment with these `sizes`, followed by the total size."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


class KeyIndexer:
    """Assigns consecutive IDs to distinct 64-bit keys, in order of first occurrence."""

    def __init__(self) -> None:
        self._slots = np.zeros(1, np.uint64)
        self._key_batches = [np.empty(0, np.uint64)]
        self._key_count = 0

    def get_keys(self) -> np.ndarray:
        """Return all distinct keys, indexed by ID."""
        return np.concatenate(self._key_batches)

    def add_keys(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Insert `keys`; return their IDs, and the indices in `keys` of the new ones."""
        max_key_count = self._key_count + len(keys)
        if 1.25 * max_key_count >= len(self._slots):
            self._slots = hash_table.build_table(self.get_keys(), 2 * max_key_count)
        ids, new_indices = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
        new_count = hash_table.insert_keys(self._slots, self._key_count, keys, ids, new_indices)
        self._key_batches.append(keys[new_indices[:new_count]])
        self._key_count += new_count
        return ids, new_indices[:new_count]


class _ChunkTerms(NamedTuple):
    """The outputs of `term_hashing.list_terms` for one chunk of texts."""

    units: np.ndarray
    row_sizes: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    starts: np.ndarray


def _list_chunk_terms(texts: TextBuffer, rows: slice) -> _ChunkTerms:
    offsets = texts.get_offsets(rows)
    byte_count = int(offsets[-1] - offsets[0])
    table, _, hashes, starts = tokenization.allocate_token_buffers(offsets)
    units, row_ends = np.empty(byte_count, np.uint32), np.empty(len(offsets) - 1, np.int64)
    buffers = table, units, hashes, starts, term_hashing.allocate_count_buffers(len(hashes))[0]
    outputs = term_hashing.allocate_term_buffers(2 * byte_count + 2)
    term_hashing.list_terms(texts.data, offsets, *buffers, *outputs, row_ends)
    keys, counts, term_starts = (output[1 : row_ends.max(initial=0) + 1] for output in outputs)
    return _ChunkTerms(units, np.diff(row_ends, prepend=0), keys, counts, term_starts)


def _list_char_ngrams(units: np.ndarray, word_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the character n-gram keys of the words at `word_starts`, and the count per word."""
    keys, counts = np.empty(len(units), np.uint64), np.empty(len(word_starts), np.int64)
    return keys[: term_hashing.list_char_ngrams(units, word_starts, keys, counts)], counts
