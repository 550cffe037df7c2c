"""A multilayer perceptron over TF-IDF, as in Dien, Thanh-Hai and Thai-Nghe (2020)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classmark.features.sparse.tfidf import TextSettings
from classmark.models.families.tfidf import base


@dataclass(frozen=True)
class Settings(TextSettings):
    """The settings of `mlp`; see docs/models.md."""

    layers: int = 1
    units: int = 16
    learning_rate: float = 0.001
    batch_size: int = 100
    epochs: int = 10
    patience: int = 5
    penalty: float = 1.0
    """L2 regularization, needed because Adam updates rare words as fast as frequent ones."""
    scale: float = 6.0
    """The L2 norm of an input row. At 1, ten epochs on a small set barely change the weights."""


def _train_head(job: base.TrainingJob) -> base.Head:
    """Return the weights of the best epoch on `job.validation`, or of the last one without it."""
    from sklearn.neural_network import MLPClassifier

    settings, (matrix, targets) = job.settings, job.samples
    network = MLPClassifier(
        (settings.units,) * settings.layers,
        alpha=settings.penalty,
        learning_rate_init=settings.learning_rate,
        batch_size=min(settings.batch_size, len(targets)),
        random_state=job.seed,
        shuffle=False,  # scikit-learn's shuffling indexes each batch separately, which is slow
    )
    inputs, classes = matrix * np.float32(settings.scale), np.arange(len(targets.classes))
    y_true = targets.matrix.astype(int) if targets.multi_label else targets.class_indices
    rng = np.random.default_rng(job.seed)
    training_sample = job.samples.take(np.arange(0, len(targets), len(targets) // 500 + 1))
    for epoch in range(1, settings.epochs + 1):
        row_order = rng.permutation(len(y_true))
        network.partial_fit(inputs[row_order], y_true[row_order], classes=classes)
        head = _export_head(network, settings.scale)
        if job.validation:
            point = {"epoch": epoch, "training_loss": _compute_loss(head, training_sample)}
            job.curve.append(point | {"held_out_loss": _compute_loss(head, job.validation)})
        best_epoch = base.find_best_epoch(job.curve) if job.validation else epoch
        if best_epoch == epoch:
            best_head = head
        elif epoch - best_epoch >= settings.patience:
            break
    return best_head


def _export_head(network: Any, input_scale: float) -> base.Head:
    """Return a copy of the weights of `network`, with `input_scale` folded into the first layer."""
    head = {}
    for layer, (weights, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        head[f"weights{layer}"] = weights * np.float32(1 if layer else input_scale)
        head[f"bias{layer}"] = bias.copy()
    return head


def _compute_logits(head: base.Head, matrix: sparse.csr_array) -> np.ndarray:
    outputs = matrix @ head["weights0"] + head["bias0"]
    for layer in range(1, len(head) // 2):
        outputs = np.maximum(outputs, 0) @ head[f"weights{layer}"] + head[f"bias{layer}"]
    # A binary classifier has one sigmoid output; split its logit between the two classes.
    return outputs * np.array([-0.5, 0.5]) if outputs.shape[1] == 1 else outputs


def _compute_loss(head: base.Head, samples: base.TfidfSamples) -> float:
    """Return the mean log loss of `head` on `samples`."""
    matrix, targets = samples
    return targets.compute_log_loss(_compute_logits(head, matrix))[0] / len(targets)


_FAMILY = base.TfidfFamily(_train_head, _compute_logits)
fit, restore = _FAMILY.fit, _FAMILY.restore
