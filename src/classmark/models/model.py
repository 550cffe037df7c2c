"""The one inference path from documents to predictions."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.label_index import LabelIndex
from classmark.core.data.schema import Schema
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.models.calibration import Calibration
from classmark.models.candidate_columns import build_calibration_terms, build_column_classes
from classmark.models.cascade import Cascade
from classmark.models.families.base import Scorer, Scores
from classmark.models.families.registry import get_family_spec
from classmark.models.held_out_sample import HeldOutSample
from classmark.models.overlap_sketch import OverlapSketch
from classmark.models.path_calibration import calibrate_paths
from classmark.models.predictions import DecisionRule, Predictions
from classmark.models.scope import ScopeLimit, compute_out_of_scope_mask

if TYPE_CHECKING:
    from classmark.features.metadata.transformer import MetadataTransformer

_IDENTIFIER_DESCRIPTIONS = {
    True: "No rare number, code, e-mail address or URL from the texts: each was replaced with"
    " random characters before training.",
    False: "Rare numbers, codes, e-mail addresses and URLs from the texts, which can be recovered."
    " Train it again to remove them.",
}


@dataclass(frozen=True)
class Member:
    """One trained family of the ensemble."""

    family: str
    scorer: Scorer
    scope_limits: tuple[ScopeLimit, ...]
    """A text whose scores exceed any of them is out of scope."""


@dataclass(frozen=True)
class Model:
    """A calibrated ensemble with its decision rule."""

    classes: np.ndarray
    members: tuple[Member, ...]
    calibration: Calibration
    cascade: Cascade | None
    rule: DecisionRule
    schema: Schema
    training: Mapping[str, Any]
    """The training summary: data counts, recipe and measured quality, as JSON values."""
    overlap_sketch: OverlapSketch
    metadata: "MetadataTransformer | None" = None
    metadata_head: Scorer | None = None
    """Its scores precede the members' in every calibration."""
    held_out: HeldOutSample | None = None
    """None if too few rows were held out, and in files before format 3."""
    label_index: LabelIndex | None = None
    """An entry for each of `classes`, if they were listed or form a hierarchy."""
    path_weights: tuple[float, ...] = ()
    """The weights of `calibrate_paths`, if it follows `calibration`."""

    def predict(
        self, documents: Documents, threads: int | None = None, with_status: bool = True
    ) -> Predictions:
        """Return the predictions for `documents`, computed on up to `threads` threads.

        If not `with_status`, only the labels and probabilities are valid, which saves time.
        """
        threads, empty_mask = resolve_thread_count(threads), documents.texts.empty_mask
        if self.metadata:
            documents = self.metadata.add_features(documents, threads)
        first = self.members[0].scorer.score(documents, threads)
        head = [self.metadata_head.score(documents, threads).values] if self.metadata_head else []
        if self.cascade is None:
            logits, out_of_scope = self._score_ensemble(head, first, documents, threads)
        else:
            logits = self.cascade.calibration.compute_logits([*head, first.values])
            out_of_scope = np.zeros(len(documents), bool)
            exit_mask = self.cascade.compute_exit_mask(
                logits, first.novelty, np.diff(documents.texts.offsets), self.rule.multi_label
            )
            if len(rows := np.flatnonzero(~exit_mask & ~empty_mask)):
                logits[rows], out_of_scope[rows] = self._score_ensemble(
                    [x[rows] for x in head], first.take(rows), documents.take(rows), threads
                )
        if self.path_weights and self.label_index:
            logits = calibrate_paths(logits, self.label_index.path_nodes, self.path_weights)
        if with_status:
            out_of_scope |= compute_out_of_scope_mask(first, self.members[0].scope_limits)
        candidates = build_column_classes(first)
        return Predictions(self.classes, self.rule, logits, empty_mask, out_of_scope, candidates)

    def _score_ensemble(
        self, head_scores: list[np.ndarray], first: Scores, documents: Documents, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits of all members combined, and the later members' out-of-scope mask."""
        scores = [first, *(member.scorer.score(documents, threads) for member in self.members[1:])]
        terms = [term for x in scores for term in build_calibration_terms(x, len(self.classes))]
        logits = self.calibration.compute_logits([*head_scores, *terms])
        out_of_scope = np.zeros(len(documents), bool)
        for member, member_scores in zip(self.members[1:], scores[1:], strict=True):
            out_of_scope |= compute_out_of_scope_mask(member_scores, member.scope_limits)
        return logits, out_of_scope

    @cached_property
    def variants(self) -> dict[Any, "Model"]:
        """A cache of this model under other error limits."""
        return {}

    @property
    def class_shares(self) -> np.ndarray:
        """The fraction of the training input that has each class."""
        if shares := self.training.get("class_shares"):  # estimated on the unlabelled rows
            return np.array(shares)
        return np.array(self.training["class_rows"]) / self.training["rows"]

    @property
    def is_transductive(self) -> bool:
        """Whether it learned from unlabelled texts, and so is less confident about new ones."""
        return "unlabelled_rows" in self.training

    @property
    def reference_row_count(self) -> int:
        """The size of the sample that new input is compared with: held-out or training rows."""
        training = self.training
        if training["quality"]:
            return int(training["quality"]["rows"])
        return int(training["rows"] + training.get("unlabelled_rows", 0))

    @property
    def returns_candidates(self) -> bool:
        """Whether its predictions score only a shortlist of the classes."""
        return get_family_spec(self.members[0].family).returns_candidates

    @property
    def scorers(self) -> list[Scorer]:
        """The members' scorers, then any metadata head."""
        return [*(member.scorer for member in self.members), *filter(None, [self.metadata_head])]

    def describe(self) -> dict[str, Any]:
        """Return what `classmark info --json` prints."""
        return {
            "families": [member.family for member in self.members],
            "classes": self.classes.tolist(),
            "multi_label": self.rule.multi_label,
            "min_confidence": self.rule.min_confidence,
            **asdict(self.schema),
            "features": self.metadata.describe_features() if self.metadata else [],
            **self.training,
            "holds": [
                "The names of the classes, the columns that it reads and the data files, and any"
                " descriptions of the classes.",
                "A sketch that estimates how many test texts it was trained on. About a quarter of"
                " all texts match it, so it confirms none.",
                _IDENTIFIER_DESCRIPTIONS[self.overlap_sketch.ignores_identifiers],
                *(scorer.retained_data_description for scorer in self.scorers),
                *(self.metadata.describe_retained_data() if self.metadata else ()),
            ],
        }
