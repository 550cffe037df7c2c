"""Multinomial naive Bayes over TF-IDF."""

from dataclasses import dataclass

import numpy as np

from classmark.features.sparse.tfidf import TextSettings
from classmark.models.families.tfidf import base


@dataclass(frozen=True)
class Settings(TextSettings):
    """The settings of `nb`; see docs/models.md."""

    smoothing: float = 0.1


def _train_head(job: base.TrainingJob) -> base.Head:
    from sklearn.naive_bayes import MultinomialNB

    def train_binary(class_mask: np.ndarray) -> tuple[np.ndarray, float]:
        model = MultinomialNB(alpha=job.settings.smoothing).fit(job.samples.matrix, class_mask)
        return np.diff(model.feature_log_prob_, axis=0)[0], np.diff(model.class_log_prior_)[0]

    return base.train_linear_head(job.samples, train_binary)


_FAMILY = base.TfidfFamily(_train_head, base.compute_linear_logits)
fit, restore = _FAMILY.fit, _FAMILY.restore
