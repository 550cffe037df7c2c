"""Predictions with their true labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from classmark.core.data.class_limits import MAX_DENSE_CLASSES
from classmark.core.data.dataset import Dataset
from classmark.core.data.indicators import Indicators
from classmark.core.data.targets import build_class_limit_error, build_label_matcher
from classmark.core.errors import DataError
from classmark.models.predictions import Predictions


@dataclass(frozen=True)
class LabelledPredictions:
    """The `predictions` and the true labels `indicators` for `rows` of `dataset`."""

    dataset: Dataset
    rows: np.ndarray
    predictions: Predictions
    indicators: Indicators

    @classmethod
    def align(cls, dataset: Dataset, predictions: Predictions) -> Self:
        """Give `dataset` and `predictions` the same classes; an unseen one has probability 0."""
        targets, is_present = dataset.targets, dataset.targets.class_counts > 0
        if not len(dataset):
            raise DataError("No row has both a text and a label, so there is nothing to evaluate.")
        if not predictions.rule.multi_label and (targets.indicators.row_counts != 1).any():
            raise DataError("This model gives one label a row, but some rows have several or none.")
        indices = {name: index for index, name in enumerate(predictions.classes.tolist())}
        names = map(build_label_matcher(list(indices)), targets.classes[is_present].tolist())
        columns = np.zeros(len(targets.classes), np.intp)
        columns[is_present] = [indices.setdefault(name, len(indices)) for name in names]
        unseen_count, logits = len(indices) - len(predictions.classes), predictions.logits
        if predictions.candidates is None:
            if unseen_count > MAX_DENSE_CLASSES:
                raise build_class_limit_error(targets.classes.tolist(), MAX_DENSE_CLASSES)
            logits = np.pad(logits, ((0, 0), (0, unseen_count)), constant_values=-np.inf)
        padded = replace(predictions, classes=np.array(list(indices), object), logits=logits)
        indicators = targets.indicators.map_classes(columns, len(indices))
        return cls(dataset, np.arange(len(dataset)), padded, indicators)

    @cached_property
    def y_true(self) -> np.ndarray:
        """`indicators` as a dense array. Raises `UsageError` if it is too large."""
        return self.indicators.to_dense()

    @cached_property
    def correct_mask(self) -> np.ndarray:
        """True for each row that has exactly its true labels."""
        return self.predictions.get_correct_mask(self.indicators)

    def rank_errors(self) -> np.ndarray:
        """Return the indices of the wrong predictions, the most confident error first."""
        actual, predicted = self.indicators, self.predictions.predicted
        error_sizes = np.zeros(len(actual))
        for labels, others, target in ((actual, predicted, 1), (predicted, actual, 0)):
            is_error = ~others.contains(labels.row_indices, labels.indices)
            rows, columns = labels.row_indices[is_error], labels.indices[is_error]
            residuals = np.abs(self.predictions.get_probabilities(rows, columns) - target)
            error_sizes += np.bincount(rows, residuals, len(actual))
        return np.argsort(-error_sizes, kind="stable")[: np.count_nonzero(~self.correct_mask)]

    def get_texts(self, indices: np.ndarray) -> Sequence[str]:
        """Return the texts of the predictions at `indices`."""
        return self.dataset.documents.texts.take(self.rows[indices]).to_strings()
