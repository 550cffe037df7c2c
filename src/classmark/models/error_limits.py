"""The user's limits on errors among `ok` rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from classmark.core.data.targets import build_label_matcher
from classmark.core.errors import UsageError
from classmark.core.formatting import format_names

DEFAULT_MAX_ERROR = 0.05


@dataclass(frozen=True)
class ErrorLimits:
    """Limits that a model's decision rule is derived from, in training or at prediction time."""

    max_error: float = DEFAULT_MAX_ERROR
    """The maximum fraction of `ok` rows that are wrong."""
    recall: Mapping[Any, float] = field(default_factory=dict)
    """By class, the minimum fraction of its rows that are not `ok` under another label."""

    def __post_init__(self) -> None:
        _validate_fraction("max_error", self.max_error, "0.05")
        if not isinstance(self.recall, Mapping):
            raise UsageError(f"recall must be like {{'CLASS': 0.95}}, got {self.recall!r}.")
        for name, recall in self.recall.items():
            _validate_fraction(f"The recall of {name!r}", recall, "0.95")

    def index_recall(self, classes: Sequence[Any]) -> dict[int, float]:
        """Return `recall` by index in `classes`; raise `UsageError` for an unknown class."""
        if not self.recall:
            return {}
        indices = {str(name).casefold(): index for index, name in enumerate(classes)}
        indices |= {name: index for index, name in enumerate(classes)}
        match_label, indexed = build_label_matcher(classes), {}
        for name, recall in self.recall.items():
            index = indices.get(match_label(name), indices.get(str(name).strip().casefold()))
            if index is None:
                raise UsageError(
                    f"recall names {name!r}, which is not a class. "
                    f"The classes are {format_names(classes)}."
                )
            indexed[index] = float(recall)
        return indexed

    def name_recall(self, classes: Sequence[Any]) -> dict[str, float]:
        """Return `recall` by the string form of each of `classes`, as a model file stores it."""
        return {str(classes[index]): value for index, value in self.index_recall(classes).items()}


def _validate_fraction(name: str, value: Any, example: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise UsageError(f"{name} must be between 0 and 1, such as {example}, got {value!r}.")


def parse_recall(arguments: Sequence[str] | None) -> dict[str, float]:
    """Convert CLASS=SHARE `arguments` to a dictionary; a class name may contain `=`."""
    recall = {}
    for argument in arguments or ():
        name, separator, value = argument.rpartition("=")
        try:
            recall[name] = float(separator and value)
        except ValueError:
            example = "CLASS=SHARE, such as include=0.95"
            raise UsageError(f"A recall must be {example}, got {argument!r}.") from None
    return recall
