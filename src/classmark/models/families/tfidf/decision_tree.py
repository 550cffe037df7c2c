"""A decision tree over TF-IDF."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from classmark.features.sparse.tfidf import TextSettings
from classmark.models.families.tfidf import base

_TENSOR_KEYS = ("children", "word", "threshold", "shares")
"""Per node: the child indices, the feature index, the threshold and the class fractions."""


@dataclass(frozen=True)
class Settings(TextSettings):
    """The settings of `tree`; see docs/models.md."""

    max_depth: int | None = None
    min_leaf: int = 1


def _train_head(job: base.TrainingJob) -> base.Head:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    settings, (matrix, targets) = job.settings, job.samples
    # For multi-label targets, squared error is equivalent to Gini impurity.
    estimator_class = DecisionTreeRegressor if targets.multi_label else DecisionTreeClassifier
    estimator = estimator_class(
        max_depth=settings.max_depth, min_samples_leaf=settings.min_leaf, random_state=job.seed
    )
    y_true = targets.matrix if targets.multi_label else targets.class_indices
    tree = estimator.fit(matrix, y_true).tree_
    class_fractions = np.zeros((tree.node_count, len(targets.classes)), np.float32)
    trained_classes = getattr(estimator, "classes_", slice(None))
    class_fractions[:, trained_classes] = tree.value.reshape(tree.node_count, -1)
    children = np.stack((tree.children_left, tree.children_right), axis=1)
    tensors = children, tree.feature.copy(), tree.threshold.copy(), class_fractions
    return dict(zip(_TENSOR_KEYS, tensors, strict=True))


def _compute_logits(head: base.Head, matrix: sparse.csr_array) -> np.ndarray:
    children, feature_indices, thresholds, class_fractions = (head[key] for key in _TENSOR_KEYS)
    nodes = np.zeros(matrix.shape[0], np.intp)
    for _ in feature_indices:  # the node count bounds the path length
        if not len(rows := np.flatnonzero(feature_indices[nodes] >= 0)):
            break
        split_nodes = nodes[rows]
        exceeds_threshold = matrix[rows, feature_indices[split_nodes]] > thresholds[split_nodes]
        nodes[rows] = children[split_nodes, exceeds_threshold.astype(np.intp)]
    return base.convert_votes_to_logits(class_fractions[nodes])


_FAMILY = base.TfidfFamily(_train_head, _compute_logits, "a tree of tests on them")
fit, restore = _FAMILY.fit, _FAMILY.restore
