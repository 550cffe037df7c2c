"""Word counts by class, with the words as strings rather than hashes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from classmark.core.text.spans import find_word_spans


class ClassWordCounts(NamedTuple):
    """The number of texts that contain each of `words`, in total and per class."""

    words: list[str]
    document_frequency: np.ndarray
    class_frequency: sparse.csr_array


def count_class_words(texts: Sequence[str], y_true: np.ndarray) -> ClassWordCounts:
    """Count the lower-cased words of `texts`, by the classes of the indicator matrix `y_true`."""
    indices: dict[str, int] = {}
    rows, columns = [], []
    for row, text in enumerate(texts):
        words = dict.fromkeys(text[start:end].lower() for start, end in find_word_spans(text))
        columns += [indices.setdefault(word, len(indices)) for word in words]
        rows += [row] * len(words)
    presence = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(texts), len(indices)))
    class_frequency = sparse.csr_array(y_true.T) @ presence
    return ClassWordCounts(list(indices), presence.sum(axis=0), class_frequency)


def find_class_keywords(texts: Sequence[str], y_true: np.ndarray, limit: int) -> list[list[str]]:
    """Return up to `limit` words per class that are frequent in it and rare outside it."""
    words, document_frequency, class_frequency = count_class_words(texts, y_true)
    is_word = np.array([any(map(str.isalpha, word)) for word in words], bool)
    keywords = []
    for column, class_size in enumerate(y_true.sum(axis=0)):
        counts = class_frequency[[column]].toarray()[0]
        outside_rate = (document_frequency - counts + 1) / (len(texts) - class_size + 1)
        ratios = counts / max(class_size, 1) / outside_rate
        scores = is_word * counts * np.log(np.maximum(ratios / 3, 1))
        keywords.append([words[i] for i in np.argsort(-scores, kind="stable")[:limit] if scores[i]])
    return keywords
