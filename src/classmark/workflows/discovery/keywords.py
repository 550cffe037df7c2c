"""Select each cluster's keywords: its distinctive words, extended to their usual phrases."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
from scipy import sparse

from classmark.core.text.spans import is_unspaced
from classmark.workflows.discovery.tokens import BOUNDARY_ID, TokenIndex

_KEYWORD_COUNT = 20
_CANDIDATE_COUNT = 40
_MIN_ROW_COUNT = 3  # a word in fewer rows may be a name or a typo; small clusters need fewer
_MIN_PHRASE_SHARE = 0.5  # of a word's occurrences, which a phrase must exceed to replace it
_MAX_PHRASE_WORDS = 4
_MAX_PHRASE_BIGRAMS = 12  # in scripts without spaces, a token is a pair of characters
_MAX_OCCURRENCES = 200  # the sample from which a word's phrase and spelling are taken
_RELEVANCE_WEIGHT = 4.0


class Keyword(NamedTuple):
    """A word or phrase of one cluster."""

    text: str
    words: tuple[str, ...]
    """Its words except filler, in lower case."""
    rows: frozenset[int]
    """The cluster's rows that contain its distinctive word."""
    score: float


def find_candidates(index: TokenIndex, cluster_ids: np.ndarray) -> Iterator[list[Keyword]]:
    """Yield the candidate keywords of each cluster; `cluster_ids` has an ID per text of `index`."""
    row_count, word_count = len(cluster_ids), len(index.words)
    entries = np.ones(len(index.rows), bool), (index.rows, index.word_ids)
    presence = sparse.csr_array(entries, (row_count, word_count))
    total_counts = np.bincount(presence.indices, minlength=word_count)
    token_cluster_ids = cluster_ids[index.rows]
    for cluster_id, size in enumerate(np.bincount(cluster_ids)):
        counts = np.bincount(presence[cluster_ids == cluster_id].indices, minlength=word_count)
        counts[index.is_filler] = 0
        counts[counts < min(_MIN_ROW_COUNT, size // 5 + 1, counts.max())] = 0
        outside_shares = (total_counts - counts + 1) / (row_count - size + 2)
        ratios = counts / size / np.maximum(outside_shares, 0.002)
        scores = np.sqrt(counts / size) * np.log(np.maximum(ratios, 1))
        scores = scores if scores.any() else counts / size
        tokens = np.flatnonzero(token_cluster_ids == cluster_id)
        word_ids = index.word_ids[tokens]
        yield [
            _build_keyword(index, tokens[word_ids == word_id], scores[word_id])
            for word_id in np.argsort(-scores, kind="stable")[:_CANDIDATE_COUNT]
            if scores[word_id]
        ]


def select_keywords(
    candidates: list[Keyword], get_relevance: Callable[[str], float] | None
) -> list[Keyword]:
    """Return the best of one cluster's `candidates`, without repeats or inflections of a word.

    `get_relevance` gives the cosine similarity of a keyword's text to the cluster. It demotes
    words that are distinctive but say nothing of the subject, such as a publisher's name.
    """

    def compute_rank_key(keyword: Keyword) -> float:
        relevance = get_relevance(keyword.text) if get_relevance else 0
        return -np.log(keyword.score) - _RELEVANCE_WEIGHT * relevance

    return list(islice(_skip_repeats(sorted(candidates, key=compute_rank_key)), _KEYWORD_COUNT))


def has_variant(word: str, words: Iterable[str]) -> bool:
    """Return whether `words` has `word`, or a word that differs from it only by a suffix."""
    for other in words:
        shared_length = len(commonprefix([word, other]))  # noqa: RUF071 - these are not paths
        shorter, longer = sorted((len(word), len(other)))
        if shared_length == shorter:
            if longer - shorter <= shorter - 2 or is_unspaced(word):
                return True
        elif shared_length >= min(max(4, shorter - 1), max(6, shorter - 3)):
            return True
    return False


def _skip_repeats(keywords: list[Keyword]) -> Iterator[Keyword]:
    used_words: set[str] = set()
    for keyword in keywords:
        if not any(has_variant(word, used_words) for word in keyword.words):
            used_words.update(keyword.words)
            yield keyword


def _build_keyword(index: TokenIndex, tokens: np.ndarray, score: float) -> Keyword:
    """Return the keyword for `tokens`, the indices of one word's occurrences in a cluster."""
    head, rows = index.words[index.word_ids[tokens[0]]], frozenset(index.rows[tokens].tolist())
    tokens = tokens[:: len(tokens) // _MAX_OCCURRENCES + 1]
    min_count = max(int(_MIN_PHRASE_SHARE * len(tokens)) + 1, _MIN_ROW_COUNT)
    is_bigram = is_unspaced(head) and not index.is_segmented
    max_length = _MAX_PHRASE_BIGRAMS if is_bigram else _MAX_PHRASE_WORDS
    left_count, tokens = _extend_phrase(index, tokens, -1, max_length - 1, min_count)
    right_count, tokens = _extend_phrase(index, tokens, 1, max_length - 1 - left_count, min_count)
    spellings = Counter(index.get_text(i - left_count, i + right_count) for i in tokens)
    word_ids = index.word_ids[tokens[0] - left_count : tokens[0] + right_count + 1]
    words = tuple(index.words[word_id] for word_id in word_ids if not index.is_filler[word_id])
    return Keyword(_select_spelling(spellings), words, rows, score)


def _select_spelling(spellings: Counter[str]) -> str:
    """Return the commonest of `spellings`, in lower case if its capitals come from headings."""
    text, count = spellings.most_common(1)[0]
    is_from_heading = 4 * spellings[text.lower()] >= count or (text.isupper() and " " in text)
    return text.lower() if is_from_heading else text


def _extend_phrase(
    index: TokenIndex, tokens: np.ndarray, direction: int, max_length: int, min_count: int
) -> tuple[int, np.ndarray]:
    """Return how many further tokens in `direction` (1 or -1) `min_count` of `tokens` share.

    The second result is those of `tokens` that share them.
    """
    result = 0, tokens
    for length in range(1, max_length + 1):
        word_ids = index.word_ids[tokens + direction * length]
        word_id = np.bincount(word_ids).argmax()
        tokens = tokens[word_ids == word_id]
        if word_id == BOUNDARY_ID or len(tokens) < min_count:
            break
        phrase_ids = index.word_ids[tokens[0] + direction * (length - 1)], word_id
        if not index.is_filler[word_id] or phrase_ids[::direction] in index.compounds:
            result = length, tokens
    return result
