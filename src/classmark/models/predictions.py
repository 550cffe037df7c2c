"""A model's output. Each derived array is computed on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from classmark.core.data.class_limits import validate_dense_shape
from classmark.core.data.indicators import Indicators
from classmark.core.log_loss import compute_probabilities

if TYPE_CHECKING:
    from scipy import sparse

STATUSES = ("ok", "unsure", "out_of_scope", "empty")
UNREACHABLE_CONFIDENCE = 2.0


@dataclass(frozen=True)
class DecisionRule:
    """The thresholds that map probabilities to labels and statuses."""

    multi_label: bool
    label_threshold: float = 0.5
    """Multi-label only: the minimum probability of a predicted label."""
    requires_label: bool = True
    """Multi-label only: every training row had a label, so an empty prediction is wrong."""
    min_confidence: float = UNREACHABLE_CONFIDENCE
    class_thresholds: tuple[float, ...] = ()
    """A row is not `ok` if a class that is not predicted has at least this probability."""
    level_thresholds: tuple[float, ...] = ()
    """For a hierarchy, from the top level down: the minimum confidence to end `ok_path` there."""

    @cached_property
    def threshold_array(self) -> np.ndarray:
        """`class_thresholds` as an array."""
        return np.array(self.class_thresholds)

    @cached_property
    def binding_thresholds(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices and values of the class thresholds that a confident row can reach."""
        thresholds = self.threshold_array
        indices = np.flatnonzero(thresholds < (1 if self.multi_label else 1 - self.min_confidence))
        return indices, thresholds[indices]


@dataclass(frozen=True)
class Predictions:
    """Calibrated logits for a set of rows, under a decision rule.

    The columns of `logits` are the classes, or each row's `candidates` if those are set.
    """

    classes: np.ndarray
    rule: DecisionRule
    logits: np.ndarray
    empty_mask: np.ndarray
    out_of_scope_mask: np.ndarray
    candidates: np.ndarray | None = None
    """The class index of each logit, or -1 for padding. The last column is always -1: its logit
    is that of a true label outside the candidates, so it lowers the confidence."""

    @cached_property
    def column_probabilities(self) -> np.ndarray:
        """The probability of each element of `logits`."""
        return compute_probabilities(self.logits.astype(np.float64), self.rule.multi_label)

    @cached_property
    def column_mask(self) -> np.ndarray:
        """True for each element of `logits` whose class is predicted."""
        if self.rule.multi_label:
            mask = self.column_probabilities >= self.rule.label_threshold
            mask &= ~self.empty_mask[:, None]
            return mask if self.candidates is None else mask & (self.candidates >= 0)
        columns = np.arange(len(self.classes)) if self.candidates is None else self.candidates
        return self.top_indices[:, None] == columns

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Rows by classes. Raises `UsageError` if it is too large.

        With `candidates` and one label a row, all classes share the probability of the last
        column equally, so that a row sums to 1 and keeps its ranking.
        """
        if self.candidates is None:
            return self.column_probabilities
        validate_dense_shape(shape := (len(self.logits), len(self.classes)))
        rows, columns = np.nonzero(self.candidates >= 0)
        dense = np.zeros(shape)
        if not self.rule.multi_label:
            dense[:] = self.column_probabilities[:, -1:] / shape[1]
        dense[rows, self.candidates[rows, columns]] += self.column_probabilities[rows, columns]
        return dense

    @cached_property
    def predicted_mask(self) -> np.ndarray:
        """`predicted` as a dense array. Raises `UsageError` if it is too large."""
        return self.column_mask if self.candidates is None else self.predicted.to_dense()

    @cached_property
    def predicted(self) -> Indicators:
        """The predicted classes of each row."""
        shape = len(self.logits), len(self.classes)
        if not self.rule.multi_label:
            return Indicators.from_pairs(np.arange(shape[0]), self.top_indices, shape)
        rows, columns = np.nonzero(self.column_mask)
        return Indicators.from_pairs(rows, self._get_class_indices(rows, columns), shape)

    @cached_property
    def top_indices(self) -> np.ndarray:
        """The index in `classes` of each row's most likely class."""
        if self.candidates is None:
            return self.logits.argmax(axis=1)
        columns = np.where(self.candidates >= 0, self.logits, -np.inf).argmax(axis=1)
        return self.candidates[np.arange(len(columns)), columns].clip(0).astype(np.intp)

    @cached_property
    def labels(self) -> np.ndarray:
        """A label per row, or for a multi-label model a list, the most likely first."""
        if not self.rule.multi_label:
            return self.classes[self.top_indices]
        rows, columns = np.nonzero(self.column_mask)
        order = np.lexsort((-self.logits[rows, columns], rows))
        names = self.classes[self._get_class_indices(rows, columns)[order]].tolist()
        ends = np.cumsum(self.column_mask.sum(axis=1)).tolist()
        lists = (names[start:end] for start, end in zip([0, *ends], ends, strict=False))
        return np.fromiter(lists, object, len(ends))

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability that each row's label, or exact label set, is correct."""
        probabilities = self.column_probabilities
        if not self.rule.multi_label:
            if self.candidates is not None:
                return (probabilities * self.column_mask).sum(axis=1)
            return probabilities[np.arange(len(probabilities)), self.top_indices]
        joint = np.where(self.column_mask, probabilities, 1 - probabilities).prod(axis=1)
        if self.rule.requires_label:
            any_label = np.maximum(1 - (1 - probabilities).prod(axis=1), 1e-12)
            joint = np.minimum(joint / any_label, 1) * self.column_mask.any(axis=1)
        return joint

    @cached_property
    def status_codes(self) -> np.ndarray:
        """Indices into `STATUSES`."""
        is_unsure = self.confidence < self.rule.min_confidence
        if len(self.rule.binding_thresholds[0]):
            is_unsure |= self._find_plausible_alternatives()
        codes = is_unsure.astype(np.intp)
        codes[self.out_of_scope_mask] = STATUSES.index("out_of_scope")
        codes[self.empty_mask] = STATUSES.index("empty")
        return codes

    @property
    def ok_mask(self) -> np.ndarray:
        """True for each row whose status is `ok`."""
        return self.status_codes == STATUSES.index("ok")

    @cached_property
    def status(self) -> np.ndarray:
        """Each row's status name."""
        return np.array(STATUSES, object)[self.status_codes]

    def with_rule(self, rule: DecisionRule) -> "Predictions":
        """Return the same rows under `rule`, without computing their probabilities again."""
        copy = replace(self, rule=rule)
        vars(copy)["column_probabilities"] = self.column_probabilities
        return copy

    def get_correct_mask(self, y_true: np.ndarray | Indicators) -> np.ndarray:
        """Return which rows have exactly the labels in the indicator matrix `y_true`."""
        y_true, predicted = Indicators.from_matrix(y_true), self.predicted
        hit_counts = predicted.intersect(y_true).row_counts
        return (hit_counts == y_true.row_counts) & (hit_counts == predicted.row_counts)

    def get_lost_mask(self, y_true: Indicators) -> np.ndarray:
        """Return which of `y_true.indices` are not predicted although their row is `ok`."""
        rows = y_true.row_indices
        return self.ok_mask[rows] & ~self.predicted.contains(rows, y_true.indices)

    def get_probabilities(self, rows: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
        """Return the probability of each pair of `rows` and `class_indices`."""
        if self.candidates is None:
            return self.column_probabilities[rows, class_indices]
        is_match = self.candidates[rows] == class_indices[:, None]
        return self.column_probabilities[rows, is_match.argmax(axis=1)] * is_match.any(axis=1)

    @staticmethod
    def concatenate(parts: Sequence["Predictions"]) -> "Predictions":
        """Join `parts` from models with the same classes; each row keeps its model's decision."""

        def stack_attribute(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts])

        arrays = map(stack_attribute, ("logits", "empty_mask", "out_of_scope_mask"))
        candidates = None if parts[0].candidates is None else stack_attribute("candidates")
        combined = Predictions(parts[0].classes, parts[0].rule, *arrays)
        combined = replace(combined, candidates=candidates)
        decisions = ("column_mask", "confidence", "status_codes")
        vars(combined).update({name: stack_attribute(name) for name in decisions})
        return combined

    def rank_classes(self, top: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of each row's `top` most likely classes, and their probabilities.

        There are no more columns than candidates. In a row with fewer candidates than columns,
        the first other classes follow with probability 0.
        """
        if self.candidates is None:
            order = np.argsort(-self.logits, axis=1, kind="stable")[:, :top]
            return order, np.take_along_axis(self.probabilities, order, axis=1)
        keys = np.where(self.candidates >= 0, -self.logits, np.inf)[:, :-1]
        order = np.argsort(keys, axis=1, kind="stable")[:, : min(top, len(self.classes))]
        indices = np.take_along_axis(self.candidates, order, axis=1)
        probabilities = np.take_along_axis(self.column_probabilities, order, axis=1)
        return _replace_padding(indices), probabilities * (indices >= 0)

    def to_sparse(self) -> tuple["sparse.csr_array", "sparse.csr_array"]:
        """Return `probabilities` and `predicted_mask` as CSR arrays of rows by classes."""
        from scipy import sparse

        is_stored = self.column_probabilities > 0
        if self.candidates is not None:
            is_stored &= self.candidates >= 0
        rows, columns = np.nonzero(is_stored)
        entries = (
            self.column_probabilities[is_stored],
            (rows, self._get_class_indices(rows, columns)),
        )
        return sparse.csr_array(entries, self.predicted.shape), self.predicted.to_csr()

    def _get_class_indices(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return columns if self.candidates is None else self.candidates[rows, columns]

    def _find_plausible_alternatives(self) -> np.ndarray:
        """Return the rows in which a class that is not predicted reaches its threshold."""
        if self.candidates is None:
            columns, thresholds = self.rule.binding_thresholds
            is_plausible = self.probabilities[:, columns] >= thresholds
            return (is_plausible & ~self.column_mask[:, columns]).any(axis=1)
        thresholds = self.rule.threshold_array[self.candidates]
        is_plausible = (self.column_probabilities >= thresholds) & (self.candidates >= 0)
        # A class reaches a threshold of 0 even if it is not a candidate.
        zero_count = np.count_nonzero(self.rule.threshold_array == 0)
        omits_class = (self.column_mask & (thresholds == 0)).sum(axis=1) < zero_count
        return (is_plausible & ~self.column_mask).any(axis=1) | omits_class


def _replace_padding(indices: np.ndarray) -> np.ndarray:
    """Return `indices` with each -1 replaced by the lowest index that its row does not have."""
    is_padding, width = indices < 0, indices.shape[1]
    result = indices.astype(np.intp)
    if is_padding.any():
        is_used = np.zeros((len(indices), width + 1), bool)
        np.put_along_axis(is_used, indices.clip(max=width), True, axis=1)
        unused = np.argsort(is_used[:, :-1], axis=1, kind="stable")
        result[is_padding] = unused[np.arange(width) < is_padding.sum(axis=1, keepdims=True)]
    return result
