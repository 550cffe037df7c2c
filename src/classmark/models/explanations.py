"""Explain predictions by occluding words and features, which works for every family."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.core.text.filler_words import find_filler_words
from classmark.core.text.segmentation import find_segmented_spans
from classmark.core.text.spans import Span, is_unspaced
from classmark.models.model import Model

ITEM_SEPARATOR = ", "
_MAX_ITEMS = 5
_MIN_WEIGHT = 0.001
_MAX_INDEXED_WORDS = 2000  # per text, the most frequent first
_MAX_OCCLUDED_CONTENT_WORDS, _MAX_OCCLUDED_FILLER_WORDS = 9, 3  # per text
_MIN_FILLER_WEIGHT = math.log(2)
_MIN_FILLER_RATIO = 0.75  # to the weight of the strongest content word
_MAX_VALUE_LENGTH = 40
_BLANK_ROW = -1
_MIN_CANDIDATE_LOG_ODDS = -12.0  # assumed for a class that is not a candidate

Explanation = list[tuple[str, float]]
"""Items and their weights, in descending order of weight."""


class _Tokens(NamedTuple):
    """A text's `spans`, their lower-cased `words`, and the `distinct` words to score."""

    spans: list[Span]
    words: list[str]
    distinct: list[str]


class _Item(NamedTuple):
    """A word, which is occluded at all its `spans`, or the feature column `column_index`."""

    name: str
    spans: Sequence[Span] = ()
    is_filler: bool = False
    isolated_weight: float = 0
    """The log-odds of the word alone, minus those of an empty text."""
    column_index: int = -1


_NO_ITEM = _Item("")
_WeightedItems = list[tuple[_Item, float]]


class _LogOdds(NamedTuple):
    """The log-odds of some texts, in the layout of `Predictions.logits`."""

    values: np.ndarray
    candidates: np.ndarray | None

    def select(self, rows: Any, class_indices: Any) -> np.ndarray:
        """Return the values at `rows`, for one class or for one class per row."""
        if self.candidates is None:
            return self.values[rows, class_indices]
        is_match = self.candidates[rows] == np.reshape(class_indices, (-1, 1))
        return self.values[rows].max(axis=1, where=is_match, initial=_MIN_CANDIDATE_LOG_ODDS)


class _OcclusionScorer:
    """Scores modified rows of `documents`. Features are derived once, from the original rows."""

    def __init__(self, model: Model, documents: Documents, threads: int) -> None:
        self._model, self._threads = replace(model, metadata=None), threads
        columns = list(dict.fromkeys(model.schema.metadata_columns))
        self._columns = [(name, documents.cells[name]) for name in columns]
        self._features: list[tuple[Any, int]] = []
        """Each feature, with `_BLANK_ROW` appended, and its index in `_columns`."""
        if model.metadata:
            blank_row = Documents.from_texts([""], dict.fromkeys(documents.cells, np.array([""])))
            padded = Documents.concatenate([documents, blank_row])
            features: Sequence[Any] = model.metadata.add_features(padded, threads).features
            column_indices = list(map(columns.index, model.schema.metadata_columns))
            if model.metadata.need:
                features[-1].cells[_BLANK_ROW] = ""  # even an empty text has a nearest need
                column_indices.append(len(columns))
                self._columns.append((features[-1].name, features[-1].cells))
            self._features = list(zip(features, column_indices, strict=True))

    def list_feature_items(self, row: int) -> list[_Item]:
        """Return an item for each non-empty feature cell of `row`."""
        return [
            _Item(_format_feature(name, cells[row]), column_index=index)
            for index, (name, cells) in enumerate(self._columns)
            if cells[row]
        ]

    def score_texts(self, texts: Sequence[str], rows: Any, blank_columns: Any) -> _LogOdds:
        """Return the log-odds of `texts` with the features of `rows`, except `blank_columns`."""
        features = [
            feature[np.where(np.equal(blank_columns, index), _BLANK_ROW, rows)]
            for feature, index in self._features
        ]
        documents = Documents.from_texts(texts).with_features(features)
        predictions = self._model.predict(documents, self._threads)
        logits = predictions.logits
        values = logits if self._model.rule.multi_label else _compute_log_odds(logits)
        return _LogOdds(values, predictions.candidates)

    def weigh_items(
        self, texts: dict[int, str], items: dict[int, list[_Item]], class_indices: np.ndarray
    ) -> dict[int, _WeightedItems]:
        """Return, by row, those `items` whose occlusion lowers the log-odds, strongest first."""
        variants = [(row, item) for row in items for item in (_NO_ITEM, *items[row])]
        if not variants:
            return {}
        rows = np.array([row for row, _ in variants])
        variant_texts = [_delete_spans(texts[row], item.spans) for row, item in variants]
        blank_columns = np.array([item.column_index for _, item in variants])
        log_odds = self.score_texts(variant_texts, rows, blank_columns)
        scores = iter(log_odds.select(np.arange(len(rows)), class_indices[rows]).tolist())
        weighted = {}
        for row, row_items in items.items():
            baseline = next(scores)
            pairs = [(item, baseline - next(scores)) for item in row_items]
            weighted[row] = sorted((p for p in pairs if p[1] >= _MIN_WEIGHT), key=lambda p: -p[1])
        return weighted


def explain_predictions(
    model: Model, documents: Documents, class_indices: np.ndarray, threads: int | None
) -> list[Explanation]:
    """Return, per row of `documents`, the words and features that most support its class.

    A weight is the decrease in the log-odds of the row's class in `class_indices` when the item is
    removed. `model` predicts on `threads` threads.
    """
    scorer = _OcclusionScorer(model, documents, resolve_thread_count(threads))
    explanations: list[Explanation] = [[] for _ in range(len(documents))]
    for chunk in documents.texts.split_chunks(1):
        rows = chunk.start + np.flatnonzero(~documents.texts.empty_mask[chunk])
        if len(rows):
            texts = dict(zip(rows.tolist(), documents.texts.take(rows).to_strings(), strict=True))
            candidates = _select_candidates(scorer, texts, class_indices)
            weighted = scorer.weigh_items(texts, candidates, class_indices)
            weighted = {row: _drop_filler(pairs)[:_MAX_ITEMS] for row, pairs in weighted.items()}
            joined = {row: _join_overlaps(texts[row], pairs) for row, pairs in weighted.items()}
            changed = {row: items for row, items in joined.items() if items}
            weighted |= scorer.weigh_items(texts, changed, class_indices)
            for row, pairs in weighted.items():
                explanations[row] = [(item.name, weight) for item, weight in pairs]
    return explanations


def _select_candidates(
    scorer: _OcclusionScorer, texts: dict[int, str], class_indices: np.ndarray
) -> dict[int, list[_Item]]:
    """Return, by row, its features and the words that score highest for its class in isolation.

    Occluding every word would take quadratic time.
    """
    row_tokens = {row: _tokenize_text(text) for row, text in texts.items()}
    vocabulary = list(
        dict.fromkeys(chain([""], *(tokens.distinct for tokens in row_tokens.values())))
    )
    word_ids = {word: index for index, word in enumerate(vocabulary)}
    blank_rows = np.full(len(vocabulary), _BLANK_ROW)
    isolated_scores = scorer.score_texts(vocabulary, blank_rows, -1)
    candidates = {}
    for row, tokens in row_tokens.items():
        filler = find_filler_words(tokens.distinct)
        word_rows = [word_ids[word] for word in ("", *tokens.distinct)]
        values = isolated_scores.select(word_rows, class_indices[row])
        weights = dict(zip(tokens.distinct, (values[1:] - values[0]).tolist(), strict=True))
        ranked = sorted(weights, key=weights.__getitem__, reverse=True)
        top_words = [word for word in ranked if word not in filler][:_MAX_OCCLUDED_CONTENT_WORDS]
        top_filler = [word for word in ranked if word in filler][:_MAX_OCCLUDED_FILLER_WORDS]
        # `_drop_filler` needs the first as a fallback, and would drop any other with a low weight.
        top_words += top_filler[:1] + [
            w for w in top_filler[1:] if weights[w] >= _MIN_FILLER_WEIGHT
        ]
        occurrences: dict[str, list[Span]] = {word: [] for word in top_words}
        for word, span in zip(tokens.words, tokens.spans, strict=True):
            if word in occurrences:
                occurrences[word].append(span)
        candidates[row] = scorer.list_feature_items(row) + [
            _Item(texts[row][slice(*spans[0])], spans, word in filler, weights[word])
            for word, spans in occurrences.items()
        ]
    return candidates


def _drop_filler(pairs: _WeightedItems) -> _WeightedItems:
    """Keep a filler word only if it rivals the content words, or if no other item remains."""
    content_weights = (weight for item, weight in pairs if item.spans and not item.is_filler)
    threshold = max(_MIN_FILLER_WEIGHT, _MIN_FILLER_RATIO * max(content_weights, default=0))
    # "the" would otherwise qualify by its frequency, or as a part of a bigram such as "the world".
    kept = [
        (item, weight)
        for item, weight in pairs
        if not item.is_filler or min(weight / len(item.spans), item.isolated_weight) >= threshold
    ]
    return kept or pairs[:1]


def _tokenize_text(text: str) -> _Tokens:
    spans = find_segmented_spans(text)
    words = [text[start:end].lower() for start, end in spans]
    distinct = [w for w in dict.fromkeys(words) if w.isalnum() or not _is_punctuation(w)]
    if len(distinct) > _MAX_INDEXED_WORDS:
        distinct = sorted(distinct, key=Counter(words).__getitem__, reverse=True)
    return _Tokens(spans, words, distinct[:_MAX_INDEXED_WORDS])


def _is_punctuation(word: str) -> bool:
    return unicodedata.category(word[0])[0] == "P"


def _delete_spans(text: str, spans: Sequence[Span]) -> str:
    if len(spans) == 1:  # the common case
        return f"{text[: spans[0][0]]} {text[spans[0][1] :]}"
    parts, offset = [], 0
    for start, end in spans:
        parts.append(text[offset:start])
        offset = end
    return " ".join([*parts, text[offset:]])


def _join_overlaps(text: str, pairs: _WeightedItems) -> list[_Item]:
    """Return the items with overlapping character bigrams joined; empty if none overlap."""
    if text.isascii():
        return []
    bigrams = [item for item, _ in pairs if item.spans and is_unspaced(item.name)]
    merged: list[Span] = []
    for start, end in sorted(item.spans[0] for item in bigrams):
        if merged and start < merged[-1][1]:
            start = merged.pop()[0]
        merged.append((start, end))
    if len(merged) == len(bigrams):
        return []
    return [item for item, _ in pairs if item not in bigrams] + [
        _Item(name, [match.span() for match in re.finditer(re.escape(name), text)])
        for name in (text[start:end] for start, end in merged)
    ]


def _format_feature(name: str, value: str) -> str:
    """Return `name=value` on one line and without `ITEM_SEPARATOR`, so a joined cell splits."""
    value = value if len(value) <= _MAX_VALUE_LENGTH else value[:_MAX_VALUE_LENGTH] + "…"
    return " ".join(f"{name}={value.strip()}".split()).replace(ITEM_SEPARATOR, ",")


def _compute_log_odds(logits: np.ndarray) -> np.ndarray:
    """Return ln(p / (1 - p)) for the softmax p of `logits`, accurate even where p rounds to 1."""
    top = np.arange(len(logits)), logits.argmax(axis=1)
    shifted = logits - logits[top][:, None]
    exponentials = np.exp(shifted.clip(min=-80))
    exponentials[top] = 0
    other_sums = exponentials.sum(axis=1, keepdims=True) - exponentials + 1
    other_sums[top] = exponentials.sum(axis=1)
    return shifted - np.log(other_sums)
