"""The `Family` entry points of the word networks. Only `fit` imports torch."""

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.errors import UnavailableError
from classmark.models.exclusion_reasons import ExclusionReason
from classmark.models.families.base import FitContext, FitResult
from classmark.models.families.word_network.scorer import restore as restore
from classmark.models.families.word_network.settings import WordSettings

_MIN_SECONDS = 5.0  # to import torch


def fit(
    documents: Documents, targets: Targets, settings: WordSettings, context: FitContext
) -> FitResult:
    """Return a network trained on `documents` and `targets` under `settings`; see `Family.fit`."""
    if context.deadline.remaining_seconds < _MIN_SECONDS:
        raise UnavailableError(ExclusionReason.NO_TIME, f"it takes {_MIN_SECONDS:g} s to start")
    from classmark.models.families.word_network.training import fit_word_network

    return fit_word_network(documents, targets, settings, context)
