"""A transformer fine-tuned on text and features, as in Hu, Ding, Dou and Chang (2022)."""

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.errors import UnavailableError
from classmark.models.exclusion_reasons import ExclusionReason
from classmark.models.families.base import FitContext, FitResult
from classmark.models.families.bert.scorer import restore
from classmark.models.families.bert.settings import Settings

__all__ = ["Settings", "fit", "restore"]

_MIN_SECONDS = 10.0  # to import torch, and to load and save a small encoder


def fit(
    documents: Documents, targets: Targets, settings: Settings, context: FitContext
) -> FitResult:
    """Fine-tune on `documents` within `context.deadline`, or raise `UnavailableError`."""
    if context.deadline.remaining_seconds < _MIN_SECONDS:
        raise UnavailableError(ExclusionReason.NO_TIME, f"it takes {_MIN_SECONDS:g} s to start")
    from classmark.models.families.bert.fine_tuning import fine_tune_model

    return fine_tune_model(documents, targets, settings, context)
