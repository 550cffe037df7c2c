"""Implementations of `MetadataFeature`: phrases for a transformer, and terms for a linear head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from classmark.core.data.documents import Documents, MetadataFeature
from classmark.features.sparse.term_counts import list_words

SparseEntries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Row indices, column keys and values. A key identifies a column within one feature."""

_LEVEL_WORDS = np.array(["very low", "low", "middling", "high", "very high"], object)
_FREQUENCY_WORDS = np.array(["sometimes", "often", "mostly", "always"], object)
_MAX_PHRASE_CLASSES = 3  # a history phrase names only the author's most frequent classes
_DENSE_SCALE = 3.0  # terms that every row has need less regularization than a rare value does
_MISSING_KEY, _RANK_KEY, _MAGNITUDE_KEY, _FIRST_KNOT_KEY = range(4)


class _LabelIndependentFeature:
    def mask_labels(self, rows: np.ndarray) -> Self:
        """Return the feature unchanged, because it does not depend on the labels of `rows`."""
        return self


@dataclass(frozen=True)
class CategoricalFeature(_LabelIndependentFeature):
    """A categorical or short-text feature, with one normalized string per row in `cells`."""

    name: str
    cells: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, cells=self.cells[rows])

    def to_phrases(self, as_words: bool) -> list[str]:
        """Return the name and the cell for each row; `as_words` has no effect."""
        name = _normalize_name(self.name)
        return [cell and f"{name} {cell}" for cell in self.cells]

    def to_terms(self) -> list[SparseEntries]:
        """Return a term for each cell, and a term for each word of a multi-word cell."""
        documents, rows = Documents.from_texts(self.cells), np.arange(len(self.cells))
        word_keys, word_counts = list_words(documents, 1)
        is_multiword = np.repeat(word_counts > 1, word_counts)
        word_rows = np.repeat(rows, word_counts)[is_multiword]
        return [
            _build_entries(rows, documents.texts.compute_fingerprints(1), 1),
            _build_entries(word_rows, word_keys[is_multiword], word_counts[word_rows] ** -0.5),
        ]


@dataclass(frozen=True)
class NumericFeature(_LabelIndependentFeature):
    """A numeric feature."""

    name: str
    values: np.ndarray
    """One per row; NaN if missing."""
    knots: np.ndarray
    """Ascending quantiles of the training values."""
    rare_values: ArrayLike = ()
    """These get no term for the exact value, because a model would store its key."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def to_phrases(self, as_words: bool) -> list[str]:
        """Return the name and value for each row; with `as_words`, a level such as "very low"."""
        name, ranks = _normalize_name(self.name), np.nan_to_num(self._compute_ranks(self.values))
        levels = _LEVEL_WORDS[np.rint(ranks * (len(_LEVEL_WORDS) - 1)).astype(int)]
        return [
            "" if np.isnan(value) else f"{name} {level if as_words else _format_number(value)}"
            for value, level in zip(self.values, levels, strict=True)
        ]

    def to_terms(self) -> list[SparseEntries]:
        """Return terms for the exact value (possibly a code), rank, magnitude and nearest knots."""
        is_missing = np.isnan(self.values)
        rows = np.flatnonzero(~is_missing)
        exact_rows = rows[~np.isin(self.values[rows], self.rare_values)]
        values = self.values[rows].clip(self.knots[0], self.knots[-1])
        ranks, scaled_knots = self._compute_ranks(values), np.arcsinh(self.knots)
        magnitudes = (np.arcsinh(values) - scaled_knots.mean()) / max(scaled_knots.std(), 1e-9)
        lower_knots, fractions = np.divmod(ranks * (len(self.knots) - 1), 1)
        return [
            _build_entries(np.flatnonzero(is_missing), _MISSING_KEY, 1),
            _build_entries(exact_rows, ~(self.values[exact_rows] + 0.0).view(np.uint64), 0.5),
            _build_entries(rows, _RANK_KEY, _DENSE_SCALE * (4 * ranks - 2)),
            _build_entries(rows, _MAGNITUDE_KEY, _DENSE_SCALE * magnitudes),
            _build_entries(rows, _FIRST_KNOT_KEY + lower_knots, _DENSE_SCALE * (1 - fractions)),
            _build_entries(rows, _FIRST_KNOT_KEY + lower_knots + 1, _DENSE_SCALE * fractions),
        ]

    def _compute_ranks(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots, np.linspace(0, 1, len(self.knots)))


@dataclass(frozen=True)
class HistoryFeature(_LabelIndependentFeature):
    """For each row and class, the number of the author's other rows with that label."""

    counts: np.ndarray
    classes: tuple[str, ...]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, counts=self.counts[rows])

    def to_phrases(self, as_words: bool) -> list[str]:
        """Return each row's top classes with counts; with `as_words`, words such as "often"."""
        top_classes = np.argsort(-self.counts, axis=1, kind="stable")[:, :_MAX_PHRASE_CLASSES]
        counts = np.take_along_axis(self.counts, top_classes, axis=1)
        fractions = counts / (self.counts.sum(axis=1, keepdims=True) + 1)  # 1 of 1 is not "always"
        frequency_words = _FREQUENCY_WORDS[np.searchsorted([0.25, 0.5, 0.8], fractions)]
        names = np.array(list(map(_normalize_name, self.classes)), object)[top_classes]
        phrases = (
            ", ".join(f"{amount} {name}" for amount, name, count in zip(*row, strict=True) if count)
            for row in zip(frequency_words if as_words else counts, names, counts, strict=True)
        )
        return [phrase and f"history {phrase}" for phrase in phrases]

    def to_terms(self) -> list[SparseEntries]:
        """Return two terms per class: its fraction, lightly smoothed and heavily smoothed.

        Heavy smoothing gives more weight to an author with many rows.
        """
        rows, columns = np.nonzero(self.counts)
        scaled_counts = 2 * _DENSE_SCALE * self.counts[rows, columns]
        totals = self.counts.sum(axis=1)[rows]
        return [
            _build_entries(rows, 2 * columns + index, scaled_counts / (totals + smoothing))
            for index, smoothing in enumerate((1, 10))
        ]


def build_phrases(features: Sequence[MetadataFeature], number_format: str) -> list[list[str]]:
    """Return a list of per-row phrases for each of `features`.

    `number_format` is "digits", "words" or "compared". A small transformer is slow to learn numeric
    comparison, so "compared" appends a list that names each row's highest numeric feature.
    """
    phrases = [feature.to_phrases(number_format == "words") for feature in features]
    numeric_features = [feature for feature in features if isinstance(feature, NumericFeature)]
    if number_format == "compared" and len(numeric_features) > 1:
        values = np.nan_to_num([feature.values for feature in numeric_features], nan=-np.inf)
        names = [f"highest {_normalize_name(feature.name)}" for feature in numeric_features]
        highest_names = np.array(names, object)[values.argmax(axis=0)]
        phrases.append(np.where(values.max(axis=0) > 0, highest_names, "").tolist())
    return phrases


def _build_entries(rows: np.ndarray, keys: ArrayLike, values: ArrayLike) -> SparseEntries:
    key_array = np.broadcast_to(keys, rows.shape).astype(np.uint64)
    return rows, key_array, np.broadcast_to(values, rows.shape).astype(np.float32)


def _normalize_name(name: str) -> str:
    return " ".join(name.replace("_", " ").lower().split())


def _format_number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
