"""The settings of the `bert` family."""

from dataclasses import dataclass
from typing import Literal

from classmark.models.families.setting_types import NonNegativeInt, Proportion


@dataclass(frozen=True)
class Settings:
    """The `--set` keys; see docs/fine-tuning.md. None is resolved from the model and the data."""

    model: str = "auto"
    input: Literal["joined", "pair"] = "joined"
    numbers: Literal["compared", "digits", "words"] = "compared"
    max_length: int = 128
    epochs: int | None = None
    batch_size: int = 32
    learning_rate: float | None = None
    head_boost: float = 10.0
    dropout: Proportion = 0.0
    frozen: NonNegativeInt | None = None
    pooling: Literal["mean", "first"] = "mean"
