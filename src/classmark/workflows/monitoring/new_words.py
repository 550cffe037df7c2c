"""Find the words that are frequent in the input, but were rare or absent in training."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classmark.core.text.spans import find_word_spans
from classmark.workflows.monitoring.drift import Signal
from classmark.workflows.monitoring.vocabulary import Vocabulary

_MIN_WORD_FREQUENCY, _MIN_WORD_SHARE = 5, 0.005
_MIN_GROWTH = 2.0  # beyond what the change of class shares allows
_MIN_LOG_LIKELIHOOD_RATIO = 9.0  # a one-sided p-value of about 1e-5, since many words are tested
_MIN_DRIFT_EXCESS = 0.03


class NewWords(NamedTuple):
    """The result of `find_new_words`."""

    shares: dict[str, float]
    """For each new word, the share of the distinct texts that contain it, in descending order."""
    signal: Signal


def split_words(text: str) -> tuple[str, ...]:
    """Return the distinct lower-cased words of `text`, sorted, without numbers and codes."""
    tokens = {text[start:end].lower() for start, end in find_word_spans(text)}
    return tuple(sorted(x for x in tokens if x[0].isalpha() and not any(map(str.isdigit, x))))


def find_new_words(
    vocabulary: Vocabulary, rows: Sequence[tuple[str, ...]], max_class_growth: float
) -> NewWords:
    """Return the words of `rows`, from `split_words`, that are far commoner than in `vocabulary`.

    `max_class_growth` is the largest factor by which a class's share, and so a word's, has grown.
    """
    distinct_rows = set(rows)  # texts that differ only in numbers or order are one observation
    row_count = len(distinct_rows)
    counts = Counter(word for words in distinct_rows for word in words)
    min_frequency = max(_MIN_WORD_FREQUENCY, _MIN_WORD_SHARE * row_count)
    words = sorted((x for x in counts if counts[x] >= min_frequency), key=lambda x: (-counts[x], x))
    frequencies = np.array([counts[word] for word in words])
    training_frequencies = vocabulary.get_frequencies(words)
    # Under the null hypothesis, at most this share of the texts with a word are input texts.
    null_share = 1 / (1 + vocabulary.text_count / (_MIN_GROWTH * max_class_growth * row_count))
    input_shares = frequencies / (frequencies + training_frequencies)
    log_ratios = frequencies * np.log(input_shares / null_share)
    log_ratios += training_frequencies * np.log((1 - input_shares) / (1 - null_share))
    is_new = (input_shares > null_share) & (log_ratios >= _MIN_LOG_LIKELIHOOD_RATIO)

    shares = {words[index]: counts[words[index]] / row_count for index in np.flatnonzero(is_new)}
    observed = sum(not shares.keys().isdisjoint(row) for row in rows) / len(rows)
    expected = float(1 - np.prod(1 - training_frequencies[is_new] / vocabulary.text_count))
    # The bounds of many unstored words add up to far more than their true frequency.
    expected = min(expected, observed / _MIN_GROWTH)
    return NewWords(shares, Signal(observed, expected, observed - expected >= _MIN_DRIFT_EXCESS))
