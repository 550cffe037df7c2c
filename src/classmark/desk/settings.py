"""A desk's settings, stored in `desk.json`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from classmark.core.errors import DataError, UsageError
from classmark.core.formatting import format_names
from classmark.core.runtime.atomic_write import write_atomically
from classmark.core.runtime.deadline import parse_seconds
from classmark.models.error_limits import ErrorLimits
from classmark.training.recipe import DEFAULT_EFFORT, Recipe

SETTINGS_FILE_NAME = "desk.json"
# The stored keys are documented, and must not change.
_FIELDS_BY_KEY = {
    "name": "name",
    "database": "database_url",
    "effort": "effort",
    "max_error": "max_error",
    "retrain_every": "retrain_interval",
    "keep_versions": "max_versions",
    "uploads_an_hour": "max_uploads_per_hour",
    "whole_documents": "full_documents",
}


@dataclass(frozen=True)
class DeskSettings:
    """The validated contents of `desk.json`; docs/desk.md describes each key."""

    name: str = "Submission desk"
    database_url: str | None = None
    effort: str = DEFAULT_EFFORT
    max_error: float = 0.05
    retrain_interval: str = "24h"
    max_versions: int = 5
    max_uploads_per_hour: int = 30
    full_documents: bool = False
    """The catalogue contained full papers rather than abstracts."""

    def __post_init__(self) -> None:
        self.build_recipe()  # validates `effort` and `max_error`
        if not re.fullmatch(r"\d*\.?\d+ *[smh]", str(interval := self.retrain_interval)):
            raise UsageError(f'retrain_every must be a duration such as "24h", got {interval!r}.')
        parse_seconds(interval)
        for key in ("keep_versions", "uploads_an_hour"):
            if not isinstance(value := getattr(self, _FIELDS_BY_KEY[key]), int) or value < 1:
                raise UsageError(f"{key} must be an integer of at least 1, got {value!r}.")

    def build_recipe(self) -> Recipe:
        """Return the training options for every model version."""
        return Recipe(self.effort, error_limits=ErrorLimits(self.max_error))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Return the settings in `directory`; raise `DataError` if they are missing or invalid."""
        if not (path := directory / SETTINGS_FILE_NAME).is_file():
            raise DataError(f"{directory} is not a desk. Create one with `classmark desk init`.")
        try:
            values = json.loads(path.read_bytes())
            if unknown_keys := set(values) - set(_FIELDS_BY_KEY):
                valid_keys = format_names(_FIELDS_BY_KEY)
                raise UsageError(f"unknown keys {format_names(unknown_keys)}; use {valid_keys}.")
            return cls(**{_FIELDS_BY_KEY[key]: value for key, value in values.items()})
        except (AttributeError, TypeError, ValueError) as error:
            raise DataError(f"{path} cannot be used: {error}") from None

    def save(self, directory: Path) -> None:
        """Write `desk.json` in `directory` atomically."""
        values = {key: getattr(self, field) for key, field in _FIELDS_BY_KEY.items()}
        with write_atomically(directory / SETTINGS_FILE_NAME) as stream:
            stream.write(json.dumps(values, indent=2, ensure_ascii=False).encode() + b"\n")
