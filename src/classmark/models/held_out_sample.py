"""The held-out predictions that a model keeps, so that it can derive thresholds at any time."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.models.families.base import ScorerState
from classmark.models.predictions import DecisionRule, Predictions


class SelectionBias(StrEnum):
    """How the labelled rows differed from the unlabelled rows of the same input."""

    NONE = "none"
    MODERATE = "moderate"
    SEVERE = "severe"


@dataclass(frozen=True)
class HeldOutSample:
    """Cross-fitted logits and true labels. It contains no text."""

    logits: np.ndarray
    """As in `Predictions`, in float16."""
    indicators: Indicators
    out_of_scope_mask: np.ndarray
    selection_bias: SelectionBias = SelectionBias.NONE
    unseen_share: float | None = None
    """Set if the rows are the random part of labels that a query strategy chose: the estimated
    fraction of the input whose class has no label."""
    candidates: np.ndarray | None = None
    """As in `Predictions`."""

    def to_predictions(self, classes: np.ndarray, rule: DecisionRule) -> Predictions:
        """Return the rows as predictions of `classes` under `rule`."""
        logits, empty_mask = self.logits.astype(np.float32), np.zeros(len(self.logits), bool)
        return Predictions(
            classes, rule, logits, empty_mask, self.out_of_scope_mask, self.candidates
        )

    def get_state(self) -> ScorerState:
        """Return the manifest fields and the tensors."""
        fields: dict[str, Any] = {
            "selection_bias": self.selection_bias.value,
            "unseen_share": self.unseen_share,
        }
        arrays = {"logits": self.logits, "out_of_scope": self.out_of_scope_mask}
        if self.candidates is None:
            arrays["labels"] = np.packbits(self.indicators.to_dense(), axis=1)
        else:
            fields["class_count"] = self.indicators.class_count
            arrays["candidates"] = self.candidates
            arrays["label_offsets"] = self.indicators.indptr
            arrays["label_indices"] = self.indicators.indices
        return ScorerState(fields, arrays)

    @classmethod
    def restore(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Build from the `fields` and `arrays` that `get_state` returned."""
        logits, bias = arrays["logits"], SelectionBias(fields["selection_bias"])
        if (candidates := arrays.get("candidates")) is None:
            y_true = np.unpackbits(arrays["labels"], axis=1, count=logits.shape[1]).view(bool)
            labels = Indicators.from_matrix(y_true)
        else:
            offsets, indices = arrays["label_offsets"], arrays["label_indices"]
            labels = Indicators(offsets, indices, fields["class_count"])
        unseen_share = fields.get("unseen_share")
        return cls(logits, labels, arrays["out_of_scope"], bias, unseen_share, candidates)
