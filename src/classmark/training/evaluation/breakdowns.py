"""Metrics by the level of a hierarchy, and by the number of training rows of a class."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from classmark.core.data.label_index import LabelIndex
from classmark.core.data.targets import Targets
from classmark.models.model import Model
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.evaluation.ranking_metrics import select_top_classes

_FREQUENCY_BOUNDS = (0, 1, 5, 20, 100)  # the lowest row count of each band


class TrainedClasses(NamedTuple):
    """The names and parents of a model's classes, and their numbers of training rows by label."""

    label_index: LabelIndex
    row_counts: Mapping[Any, int]

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Describe the classes of `model`."""
        counts = zip(model.classes.tolist(), model.training["class_rows"], strict=True)
        return cls(model.label_index or LabelIndex(), dict(counts))

    @classmethod
    def from_targets(cls, targets: Targets) -> Self:
        """Describe the classes of a model that was trained on `targets`."""
        counts = zip(targets.classes.tolist(), targets.class_counts.tolist(), strict=True)
        return cls(targets.label_index or LabelIndex(), dict(counts))


def compute_frequency_metrics(
    labelled: LabelledPredictions, trained: TrainedClasses
) -> Iterator[dict[str, Any]]:
    """Yield micro-averaged metrics for each band of `trained.row_counts` that has a true label."""
    predictions, y_true = labelled.predictions, labelled.indicators
    row_counts = [trained.row_counts.get(label, 0) for label in predictions.classes.tolist()]
    bands = np.searchsorted(_FREQUENCY_BOUNDS, row_counts, "right") - 1
    y_pred, top_classes = predictions.predicted, select_top_classes(predictions, 5)
    matrices = y_true, y_pred, y_pred.intersect(y_true), top_classes.intersect(y_true)
    upper_bounds = [*(bound - 1 for bound in _FREQUENCY_BOUNDS[1:]), None]
    for band in np.unique(bands[y_true.indices]):
        mask = bands == band
        actual, predicted, correct, found = (int(x.class_counts[mask].sum()) for x in matrices)
        yield {
            "min_training_rows": _FREQUENCY_BOUNDS[band],
            "max_training_rows": upper_bounds[band],
            "classes": int(np.count_nonzero(y_true.class_counts[mask])),
            "labels": actual,
            "precision": correct / max(predicted, 1),
            "recall": correct / actual,
            "f1": 2 * correct / (predicted + actual),
            "recall_at_5": found / actual,
        }


def compute_level_metrics(
    labelled: LabelledPredictions, trained: TrainedClasses
) -> Iterator[dict[str, Any]]:
    """Yield the accuracy at each level of the hierarchy of `trained`, if it has one.

    A row counts at a level if a true label is that deep. It is correct if the most likely class
    has the same ancestor there as a true label. A label outside the hierarchy is wrong at all.
    """
    if not trained.label_index.has_parents:
        return
    y_true, top_indices = labelled.indicators, labelled.predictions.top_indices
    paths = [_find_path(x, labelled, trained) for x in labelled.predictions.classes.tolist()]
    for level in range(max(map(len, paths))):
        node_ids: dict[Any, int] = {}
        nodes = np.array(
            [node_ids.setdefault(x[level], len(node_ids)) if level < len(x) else -1 for x in paths]
        )
        is_counted = (nodes >= 0) | np.array([not path for path in paths])
        true_nodes, rows = nodes[y_true.indices], y_true.row_indices
        is_correct = (true_nodes >= 0) & (true_nodes == nodes[top_indices][rows])
        if row_count := len(np.unique(rows[is_counted[y_true.indices]])):
            accuracy = len(np.unique(rows[is_correct])) / row_count
            yield {"level": level + 1, "rows": row_count, "accuracy": accuracy}


def _find_path(label: Any, labelled: LabelledPredictions, trained: TrainedClasses) -> list[Any]:
    """Return the ancestors of `label` and then itself; nothing if its position is unknown."""
    for index in filter(None, (trained.label_index, labelled.dataset.targets.label_index)):
        if (ancestors := index.get_ancestors(label)) or trained.label_index.has_node(label):
            return [*ancestors, label]
    return []
