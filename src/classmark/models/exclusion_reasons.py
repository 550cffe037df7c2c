"""Why a family of the recipe is not in the model."""

from enum import StrEnum


class ExclusionReason(StrEnum):
    """The values are stored in model files and printed under `left_out`, so they never change."""

    FEW_LABELS = "it needs more labelled rows of each class"
    NO_GAIN = "it did not help"
    NO_TIME = "there was no time for it"
    TOO_FEW_ROWS = "there are too few rows to tell if it helps"
