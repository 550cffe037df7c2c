"""Gradient-boosted trees over TF-IDF."""

from dataclasses import dataclass

import numpy as np
import xgboost
from scipy import sparse

from classmark.features.sparse.tfidf import TextSettings
from classmark.models.families.tfidf import base

# Fits run concurrently, so each has one thread. Few bins suffice for sparse features.
_FIXED_OPTIONS = {"nthread": 1, "max_bin": 16, "min_child_weight": 0.1}


@dataclass(frozen=True)
class Settings(TextSettings):
    """The settings of `xgboost`; see docs/models.md."""

    rounds: int = 100
    max_depth: int = 6
    learning_rate: float = 0.3


def _train_head(job: base.TrainingJob) -> base.Head:
    settings, (matrix, targets) = job.settings, job.samples
    options = {"max_depth": settings.max_depth, "eta": settings.learning_rate, "seed": job.seed}
    options |= _FIXED_OPTIONS | {"objective": "binary:logistic"}
    if not targets.multi_label:
        options |= {"objective": "multi:softprob", "num_class": len(targets.classes)}
    y_true = targets.matrix if targets.multi_label else targets.class_indices
    booster = xgboost.train(options, xgboost.DMatrix(matrix, y_true), settings.rounds)
    booster_bytes = np.frombuffer(booster.save_raw("ubj"), np.uint8)
    return {"booster": booster_bytes, "classes": np.array([len(targets.classes)])}


def _compute_logits(head: base.Head, matrix: sparse.csr_array) -> np.ndarray:
    booster = xgboost.Booster(model_file=bytearray(head["booster"].data))
    margins = booster.predict(xgboost.DMatrix(matrix), output_margin=True)
    return margins.reshape(-1, head["classes"][0])


_FAMILY = base.TfidfFamily(_train_head, _compute_logits, "trees of tests on them")
fit, restore = _FAMILY.fit, _FAMILY.restore
