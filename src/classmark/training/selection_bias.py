"""Test whether the labelled rows are a random sample of the input, using its unlabelled rows."""

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.models.families.registry import get_family, get_settings_class
from classmark.models.held_out_sample import SelectionBias
from classmark.training.folds import build_fit_context

MIN_UNLABELLED_ROWS = 50
_MAX_LABELLED_ROWS = 2000
_MIN_Z = 3.0  # three tests together give about 1% of false alarms
# Smaller effects hardly change the estimates. The confidence also rises by a few points because
# the final model has more training rows than those of the folds.
_MIN_CONFIDENCE_GAP, _MIN_AUC, _MIN_UNCOVERED = 0.05, 0.55, 0.05
_TAIL_FRACTION = 0.1
_SEVERE_UNCOVERED = 0.5


def detect_selection_bias(
    texts: tuple[TextBuffer, TextBuffer], confidences: tuple[np.ndarray, np.ndarray], threads: int
) -> SelectionBias:
    """Compare labelled with unlabelled rows; `texts` and `confidences` are pairs in that order.

    The model's confidence reveals uncertainty sampling, and a classifier two-sample test on the
    texts reveals missing topics.
    """
    gap = abs(confidences[0].mean() - confidences[1].mean())
    gap_variance = sum(values.var() / len(values) for values in confidences)
    is_biased = gap > max(_MIN_Z * gap_variance**0.5, _MIN_CONFIDENCE_GAP)

    labelled, unlabelled = _score_membership(*texts, threads)
    if len(labelled) and len(unlabelled):
        inverse_size, ordered = 1 / len(labelled) + 1 / len(unlabelled), np.sort(labelled)
        ranks = ordered.searchsorted(unlabelled, "left") + ordered.searchsorted(unlabelled, "right")
        auc = ranks.mean() / (2 * len(labelled))
        is_biased |= auc > max(0.5 + _MIN_Z * (inverse_size / 12) ** 0.5, _MIN_AUC)
        # The excess of unlabelled rows in the region that has hardly any labelled rows.
        tail_start = np.quantile(labelled, 1 - _TAIL_FRACTION, method="higher")
        uncovered = np.mean(unlabelled > tail_start) - _TAIL_FRACTION
        noise = _MIN_Z * (inverse_size * _TAIL_FRACTION * (1 - _TAIL_FRACTION)) ** 0.5
        if uncovered > max(noise, _SEVERE_UNCOVERED):
            return SelectionBias.SEVERE
        is_biased |= uncovered > max(noise, _MIN_UNCOVERED)
    return SelectionBias.MODERATE if is_biased else SelectionBias.NONE


def _score_membership(
    labelled: TextBuffer, unlabelled: TextBuffer, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return out-of-fold scores for "is unlabelled", of the labelled and the unlabelled rows."""
    rows = np.random.default_rng(0).permutation(len(labelled))[:_MAX_LABELLED_ROWS]
    texts = TextBuffer.concatenate([labelled.take(np.sort(rows)), unlabelled])
    is_unlabelled = np.arange(len(texts)) >= len(rows)
    pooled = Dataset.from_labelled_documents(Documents(texts), is_unlabelled)
    family, context = get_family("ngram"), build_fit_context(pooled, 0, threads, len(pooled))
    settings = get_settings_class("ngram")(cost=0.5)
    fit = family.fit(pooled.documents, pooled.targets, settings, context)
    scores, is_unlabelled = fit.held_out_scores.values[:, 1], is_unlabelled[fit.held_out_rows]
    return scores[~is_unlabelled], scores[is_unlabelled]
