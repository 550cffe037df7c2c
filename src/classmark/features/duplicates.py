"""Group duplicate and near-duplicate texts by MinHash, without comparing all pairs."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels import minhash, tokenization
from classmark.core.runtime.thread_pool import map_in_threads

_MIN_SIMILARITY = 0.75  # Jaccard similarity of the words and bigrams of near-duplicates


def find_duplicate_groups(documents: Documents, targets: Targets, threads: int) -> np.ndarray:
    """Return a group ID per row of `documents`; a split must not separate the rows of a group.

    Near-duplicates that exceed a quarter of a class in `targets` come from a template, such as a
    form or a cover page. Grouping them would make the class unlearnable, so only their exact
    duplicates are grouped.
    """
    groups = find_near_duplicates(documents, threads)
    class_sizes = np.bincount(targets.class_indices)[targets.class_indices]
    is_oversized = np.bincount(groups)[groups] > np.maximum(class_sizes / 4, 1)
    is_template = np.isin(groups, groups[is_oversized])
    if not is_template.any():
        return groups
    groups = np.where(is_template, len(groups) + np.arange(len(groups)), groups)
    return merge_groups(groups, documents.compute_row_fingerprints(threads))


def find_near_duplicates(documents: Documents, threads: int) -> np.ndarray:
    """Return a group ID per text of `documents`, shared by near-duplicates."""
    compute_groups = partial(_group_near_duplicates, documents.texts, threads)
    return documents.compute_cached(find_near_duplicates, compute_groups)


def _group_near_duplicates(texts: TextBuffer, threads: int) -> np.ndarray:
    signatures = np.empty((len(texts), minhash.SIGNATURE_LENGTH), np.uint32)
    bands = np.empty((minhash.SIGNATURE_LENGTH // 4, len(texts)), np.uint64)

    def hash_chunk(rows: slice) -> None:
        offsets = texts.get_offsets(rows)
        buffers = tokenization.allocate_token_buffers(offsets)
        minhash.compute_signatures(texts.data, offsets, *buffers, signatures[rows])
        pairs = signatures[rows].view(np.uint64)
        bands[:, rows] = (pairs[:, ::2] * tokenization.HASH_MULTIPLIER + pairs[:, 1::2]).T

    map_in_threads(hash_chunk, texts.split_chunks(threads), threads)

    def link_similar_rows(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Candidates must agree in a band of four signature elements.
        left, right = _link_equal_keys(band)
        minhash.count_matches(signatures, left, right, counts := np.empty(len(left), np.uint8))
        is_similar = counts >= _MIN_SIMILARITY * minhash.SIGNATURE_LENGTH
        return left[is_similar], right[is_similar]

    edges = map_in_threads(link_similar_rows, list(bands), threads)
    edges.append(_link_equal_keys(texts.compute_fingerprints(threads)))
    return _label_components(len(texts), edges)


def merge_groups(*groupings: np.ndarray) -> np.ndarray:
    """Return a group ID per row, joining the rows that share a group in any of `groupings`."""
    return _label_components(len(groupings[0]), map(_link_equal_keys, groupings))


def _link_equal_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return edges, as two arrays of row indices, that form a path through the rows of each key."""
    # With the row index in the low bits, a plain sort is stable, and much faster than argsort.
    row_bits = np.uint64(len(keys).bit_length())
    packed_keys = keys.astype(np.uint64) << row_bits | np.arange(len(keys), dtype=np.uint64)
    packed_keys.sort()
    match_indices = np.flatnonzero((packed_keys[1:] ^ packed_keys[:-1]) >> row_bits == 0)
    rows = (packed_keys & (np.uint64(1) << row_bits) - np.uint64(1)).view(np.int64)
    left, right = rows[match_indices], rows[match_indices + 1]
    is_equal = keys[left] == keys[right]  # packing discarded the highest bits of each key
    return left[is_equal], right[is_equal]


def _label_components(row_count: int, edges: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    left, right = map(np.concatenate, zip(*edges, strict=True))
    graph = sparse.coo_array((np.ones(len(left), bool), (left, right)), (row_count, row_count))
    return connected_components(graph, directed=False)[1]
