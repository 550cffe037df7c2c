"""A model's input rows: texts, and the other columns that belong to them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from classmark.core.data.result_cache import ResultCache
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels.tokenization import HASH_MULTIPLIER

Result = TypeVar("Result")


class MetadataFeature(Protocol):
    """A per-row feature besides the text; see `features.metadata.feature_types`."""

    def __getitem__(self, rows: np.ndarray) -> Self: ...

    def mask_labels(self, rows: np.ndarray) -> Self:
        """Recompute the feature without the labels of `rows`, so that they can be held out."""

    def to_phrases(self, as_words: bool) -> list[str]:
        """Return a phrase per row, empty for a missing value; `as_words` spells out numbers."""

    def to_terms(self) -> Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Return sparse entries as arrays of row indices, column keys and values."""


@dataclass(frozen=True)
class Documents:
    """Row-aligned texts, cells and metadata features."""

    texts: TextBuffer
    cells: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The other input columns, as strings."""
    features: tuple[MetadataFeature, ...] = ()
    """What the model's `MetadataTransformer` derived from `cells`."""
    cache: ResultCache | None = None
    """Set during training and comparison, and shared by the results of `take`."""

    @classmethod
    def from_texts(cls, texts: Any, cells: Mapping[str, np.ndarray] | None = None) -> Self:
        """Build from any `texts` that `TextBuffer.from_texts` accepts, and optional `cells`."""
        return cls(TextBuffer.from_texts(texts), cells or {})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the texts and cells of all `parts`, in order."""
        cells = {name: np.concatenate([p.cells[name] for p in parts]) for name in parts[0].cells}
        return cls(TextBuffer.concatenate([part.texts for part in parts]), cells)

    def __len__(self) -> int:
        return len(self.texts)

    def with_features(self, features: Sequence[MetadataFeature]) -> Self:
        """Return a copy with `features`."""
        return replace(self, features=tuple(features))

    def select_cells(self, column_names: Sequence[str]) -> Self:
        """Return a copy with only the cells of `column_names`."""
        return replace(self, cells={name: self.cells[name] for name in column_names})

    def take(self, rows: np.ndarray) -> Self:
        """Return the documents at the indices `rows`."""
        cells = {name: column[rows] for name, column in self.cells.items()}
        features = tuple(feature[rows] for feature in self.features)
        return type(self)(self.texts.take(rows), cells, features, self.cache)

    def map_cached(self, key: Hashable, function: Callable[[Sequence[str]], Any]) -> Any:
        """Apply `function` to the texts. Each result must depend only on `key` and its text."""
        strings = self.texts.to_strings()
        return self.cache.map_texts(key, strings, function) if self.cache else function(strings)

    def compute_cached(self, key: Hashable, function: Callable[[], Result]) -> Result:
        """Call `function`, whose result must depend only on `key` and the texts' fingerprints."""
        if not self.cache:
            return function()
        return self.cache.compute((key, self.texts.compute_fingerprints(1).tobytes()), function)

    def compute_row_fingerprints(self, threads: int) -> np.ndarray:
        """Return a hash per row of its text and all its cells."""
        fingerprints = self.texts.compute_fingerprints(threads)
        for column in self.cells.values():
            cell_hashes = TextBuffer.from_texts(column).compute_fingerprints(threads)
            fingerprints = fingerprints * HASH_MULTIPLIER + cell_hashes
        return fingerprints
