"""The settings of the `shortlist` family."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The settings of `shortlist`; see docs/models.md."""

    cost: float = 1.0
    epochs: int = 3
    negatives: int = 20
    max_weights: int = 1500
    max_terms: int = 500_000
