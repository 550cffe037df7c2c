"""A linear SVM over TF-IDF."""

from dataclasses import dataclass

import numpy as np

from classmark.features.sparse.tfidf import TextSettings
from classmark.models.families.tfidf import base

_LOGITS_PER_MARGIN = 4


@dataclass(frozen=True)
class Settings(TextSettings):
    """The settings of `svm`; see docs/models.md."""

    cost: float = 1.0


def _train_head(job: base.TrainingJob) -> base.Head:
    from sklearn.svm import LinearSVC

    matrix = job.samples.matrix.astype(np.float64)

    def train_binary(class_mask: np.ndarray) -> tuple[np.ndarray, float]:
        # The dual solver shares one random generator among threads, so it is not reproducible.
        svm = LinearSVC(C=job.settings.cost, dual=False, tol=1e-2).fit(matrix, class_mask)
        return _LOGITS_PER_MARGIN * svm.coef_[0], _LOGITS_PER_MARGIN * svm.intercept_[0]

    return base.train_linear_head(job.samples, train_binary)


_FAMILY = base.TfidfFamily(_train_head, base.compute_linear_logits)
fit, restore = _FAMILY.fit, _FAMILY.restore
