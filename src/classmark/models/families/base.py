"""The protocols that a model family implements, and the types that it receives and returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.runtime.deadline import Deadline

FOLD_COUNT = 5
LearningCurve = list[dict[str, float]]
"""Per epoch: `epoch`, `training_loss`, `held_out_loss` and, optionally, the accuracies."""
_HOLDOUT_FRACTION, _HOLDOUT_ROW_LIMITS = 0.1, (300, 2000)


class Scores(NamedTuple):
    """The output of a `Scorer` for a batch of texts."""

    values: np.ndarray
    """Shape (texts, classes), on roughly the scale of logits; higher is more probable."""
    novelty: np.ndarray
    """Each text's dissimilarity from the training texts, from 0 to 1."""
    candidates: np.ndarray | None = None
    """If set, `values[row, j]` scores the class `candidates[row, j]`, and any other class is
    improbable. Int32, distinct within a row; -1 is padding, whose value is ignored."""

    def take(self, rows: np.ndarray) -> "Scores":
        """Return the scores of `rows`."""
        candidates = None if self.candidates is None else self.candidates[rows]
        return Scores(self.values[rows], self.novelty[rows], candidates)


class ScorerState(NamedTuple):
    """A serialized scorer: JSON `fields` and tensors. Their keys are part of the file format."""

    fields: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]

    def get_attributes(self, key_map: Mapping[str, str]) -> dict[str, Any]:
        """Return stored values by attribute name; `key_map` maps stored keys to attributes."""
        stored_values = {**self.fields, **self.arrays}
        return {attribute: stored_values[key] for key, attribute in key_map.items()}


def export_attributes(source: object, key_map: Mapping[str, str]) -> dict[str, Any]:
    """Return attributes of `source` by stored key; `key_map` maps stored keys to attributes."""
    return {key: getattr(source, attribute) for key, attribute in key_map.items()}


class Scorer(Protocol):
    """A trained member of a model."""

    @property
    def retained_data_description(self) -> str:
        """A sentence for users on what the scorer retains of the training data."""

    def score(self, documents: Documents, threads: int) -> Scores:
        """Return the scores of `documents`, using up to `threads` threads."""

    def get_state(self) -> ScorerState:
        """Return the state from which `Family.restore` rebuilds this scorer."""


class UnlabelledTexts(NamedTuple):
    """Distinct texts without a label, in random order."""

    texts: TextBuffer
    representative_mask: np.ndarray
    """As in `FitContext`; False for a near-duplicate of a labelled text."""


@dataclass(frozen=True)
class FitContext:
    """The seed, resources and row partitions that all families of one training run share."""

    seed: int
    threads: int
    fold_ids: np.ndarray
    """For each row, the fold that holds it out, or -1."""
    first_occurrences: np.ndarray
    """For each row, the index of the first row with the same text."""
    representative_mask: np.ndarray
    """True for one row per group of near-duplicates, so that duplicates do not lower novelty."""
    group_ids: np.ndarray
    """Rows with the same ID stay on the same side of every split."""
    deadline: Deadline = field(default_factory=Deadline)
    unlabelled: UnlabelledTexts | None = None
    """Set if the families that can should learn from unlabelled texts and the class names."""

    @cached_property
    def distinct_mask(self) -> np.ndarray:
        """True for the first occurrence of each text."""
        return self.first_occurrences == np.arange(len(self.first_occurrences))

    @cached_property
    def held_out_rows(self) -> np.ndarray:
        """The indices of the rows to score with a head that was trained without their fold."""
        return np.flatnonzero((self.fold_ids >= 0) & self.distinct_mask)

    @cached_property
    def fold_count(self) -> int:
        """The number of held-out folds."""
        return int(self.fold_ids.max(initial=-1)) + 1

    @cached_property
    def holdout_split(self) -> tuple[np.ndarray, np.ndarray]:
        """The training and held-out row indices, for a family too costly to cross-validate.

        The held-out rows are complete groups from fold 0, so every family scores them.
        """
        candidate_rows = self.held_out_rows[self.fold_ids[self.held_out_rows] == 0]
        row_count = int(np.clip(_HOLDOUT_FRACTION * self.distinct_mask.sum(), *_HOLDOUT_ROW_LIMITS))
        sampled_rows = np.random.default_rng(self.seed).permutation(candidate_rows)[:row_count]
        held_out_mask = np.isin(self.group_ids, self.group_ids[sampled_rows])
        return np.flatnonzero(~held_out_mask), np.flatnonzero(held_out_mask & self.distinct_mask)

    def prioritize_rows(self, targets: Targets) -> np.ndarray:
        """Return the distinct rows, ordered so that a family can train on any prefix.

        One row of each class in `targets` comes first. A longer prefix is a random sample in which
        each fold makes up a fifth, until that fold is exhausted.
        """
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.distinct_mask))
        ranks = np.empty(len(rows))
        for fold in range(-1, self.fold_count):
            fold_mask = self.fold_ids[rows] == fold
            sampling_rate = max(FOLD_COUNT - self.fold_count, 1) if fold < 0 else 1
            ranks[fold_mask] = np.arange(fold_mask.sum()) / sampling_rate
        if len(rows):
            indicators = targets.indicators.take(rows)
            class_indices, entries = np.unique(indicators.indices, return_index=True)
            first_rows = np.zeros(len(targets.classes), np.intp)
            first_rows[class_indices] = indicators.row_indices[entries]
            ranks[first_rows] = -1
        return rows[np.argsort(ranks, kind="stable")]

    def take(self, rows: np.ndarray) -> Self:
        """Return this context restricted to `rows`, which must have distinct texts."""
        names = ("fold_ids", "representative_mask", "group_ids")
        row_arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, first_occurrences=np.arange(len(rows)), **row_arrays)


class PoolSummary(NamedTuple):
    """What a family learned about the labelled and unlabelled texts together."""

    unlabelled_count: int
    class_shares: np.ndarray
    """Each class's mean probability."""
    labels_are_skewed: bool
    """The labels omit common classes or are only corrections, so they can measure nothing."""


class FitResult(NamedTuple):
    """A trained scorer with its out-of-fold scores."""

    scorer: Scorer
    trained_row_count: int
    """The number of rows that the scorer was trained on, including held-out rows."""
    held_out_rows: np.ndarray
    """The sorted subset of `FitContext.held_out_rows` that was scored."""
    held_out_scores: Scores
    curve: LearningCurve | None = None
    settings: Mapping[str, Any] | None = None
    """The effective settings, if the family resolved any automatic ones."""
    provides_novelty: bool = True
    """False if any other member's novelty is more reliable."""
    pool: PoolSummary | None = None
    """Set if the scorer learned from `FitContext.unlabelled`."""

    def get_scores(self, rows: np.ndarray) -> Scores:
        """Return the out-of-fold scores of `rows`, which must all be in `held_out_rows`."""
        return self.held_out_scores.take(np.searchsorted(self.held_out_rows, rows))


class Family(Protocol):
    """The module that a `FamilySpec` names."""

    def fit(
        self, documents: Documents, targets: Targets, settings: Any, context: FitContext
    ) -> FitResult:
        """Train on `documents` and `targets` within `context.deadline`, and return the result.

        `settings` is an instance of the family's settings class. Raises `UnavailableError` if the
        family cannot be trained in this environment or time budget.
        """

    def restore(self, state: ScorerState) -> Scorer:
        """Return the scorer that `state` serializes."""
