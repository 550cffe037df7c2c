"""Train word vectors on sentences of word IDs.

Each of `TRAINERS` takes the `sentences`, the number of word IDs (`word_count`), the vector
`dimensions`, a random `seed`, and a `deadline` at which training stops early.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
from scipy import sparse

from classmark.core.kernels import glove
from classmark.core.runtime.deadline import Deadline

WINDOW = 5  # context words on each side
_TOKEN_BUDGET = 3_000_000  # over all epochs, so that a small corpus gets more epochs
_EPOCH_RANGE = (3, 30)
_GLOVE_X_MAX = 10  # the count at which a pair has full weight; GloVe's 100 suits billions of words


def train_word2vec(
    sentences: Sequence[np.ndarray], word_count: int, dimensions: int, seed: int, deadline: Deadline
) -> np.ndarray:
    """Return a skip-gram vector for each word ID; zeros for one that is not in `sentences`."""
    from gensim.models import Word2Vec

    token_lists = [sentence.tolist() for sentence in sentences if len(sentence)]
    # One worker, because training with several is not deterministic.
    model = Word2Vec(vector_size=dimensions, window=WINDOW, min_count=1, sg=1, workers=1, seed=seed)
    model.build_vocab(token_lists)

    class SentenceStream:
        def __iter__(self) -> Iterator[list[int]]:
            return takewhile(lambda _: deadline.remaining_seconds > 0, token_lists)

    model.train(SentenceStream(), total_examples=len(token_lists), epochs=_count_epochs(sentences))
    vectors = np.zeros((word_count, dimensions), np.float32)
    vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors


def train_glove(
    sentences: Sequence[np.ndarray], word_count: int, dimensions: int, seed: int, deadline: Deadline
) -> np.ndarray:
    """Return a GloVe vector for each word ID in `sentences`: its word plus its context vector."""
    pairs, rng = count_cooccurrences(sentences, word_count).tocoo(), np.random.default_rng(seed)
    order = rng.permutation(pairs.nnz)
    counts = pairs.data[order]
    indices = pairs.row[order].astype(np.int32), (pairs.col[order] + word_count).astype(np.int32)
    weights = np.minimum(counts / _GLOVE_X_MAX, 1) ** 0.75
    vectors = (rng.random((2 * word_count, dimensions + 1), np.float32) - 0.5) / dimensions**0.5
    accumulators = np.full(2 * word_count, 0.01, np.float32)
    for _ in range(3 * _count_epochs(sentences)):
        glove.run_epoch(*indices, np.log(counts), weights, vectors, accumulators)
        if deadline.remaining_seconds < 0:
            break
    return vectors[:word_count, :dimensions] + vectors[word_count:, :dimensions]


def count_cooccurrences(sentences: Sequence[np.ndarray], word_count: int) -> sparse.csr_array:
    """Return the symmetric co-occurrence matrix of `word_count` word IDs in `sentences`.

    Two words of one sentence that are within the context window add 1 / distance.
    """
    tokens = np.concatenate(sentences)
    sentence_ids = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
    counts = sparse.csr_array((word_count, word_count), dtype=np.float32)
    for distance in range(1, WINDOW + 1):
        is_same_sentence = sentence_ids[distance:] == sentence_ids[:-distance]
        pairs = tokens[:-distance][is_same_sentence], tokens[distance:][is_same_sentence]
        weights = np.full(is_same_sentence.sum(), 1 / distance, np.float32)
        counts += sparse.csr_array((weights, pairs), (word_count, word_count))
    return counts + counts.T


def _count_epochs(sentences: Sequence[np.ndarray]) -> int:
    return int(np.clip(_TOKEN_BUDGET // max(sum(map(len, sentences)), 1), *_EPOCH_RANGE))


TRAINERS = {"word2vec": train_word2vec, "glove": train_glove}
