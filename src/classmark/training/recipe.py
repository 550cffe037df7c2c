"""The training options, validated before any work starts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Annotated, Any

from classmark.core.constraints import Range, Requires
from classmark.core.errors import UsageError
from classmark.core.formatting import format_names
from classmark.core.runtime.deadline import parse_seconds
from classmark.models.error_limits import ErrorLimits
from classmark.models.families import metadata_head
from classmark.models.families.registry import get_settings_class
from classmark.models.families.setting_types import find_constraint, parse_setting, validate_setting


@dataclass(frozen=True)
class Effort:
    """A preset of families."""

    families: tuple[str, ...]
    """In ascending order of cost."""
    held_out_row_count: int
    """The target number of rows to score out of fold."""
    conditional_families: tuple[str, ...] = ()
    """The families that are trained only if the holdout is large enough to evaluate them."""
    repeated_families: tuple[str, ...] = ()
    """The families whose cross-validation is repeated on small data."""


METADATA = "metadata"
"""The component name of the metadata head, whose settings every recipe accepts."""
DEFAULT_EFFORT = "balanced"
EFFORTS = {
    "fast": Effort(("ngram",), 4000),
    "balanced": Effort(("ngram", "encoder"), 20_000, (), ("ngram", "encoder")),
    "best": Effort(("ngram", "encoder", "bert"), 20_000, ("bert",), ("ngram", "encoder")),
}


@dataclass(frozen=True)
class Recipe:
    """The training parameters of `Classifier`. Raises `UsageError` if one is invalid."""

    effort: str = DEFAULT_EFFORT
    family: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Unparsed values by `KEY` or `COMPONENT.KEY`; the latter takes precedence."""
    error_limits: ErrorLimits = field(default_factory=ErrorLimits)
    seed: Annotated[int, Range(0)] = 0
    threads: Annotated[int, Range(1)] | None = None
    time: str | float | None = None

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            effort_names = format_names(EFFORTS)
            raise UsageError(f"There is no effort {self.effort!r}. Use one of {effort_names}.")
        for name in ("seed", "threads"):
            validate_setting(name, getattr(self, name), Recipe.__annotations__[name])
        parse_seconds(self.time)
        validate_setting_names(self.settings, self.families)
        if errors := self.find_inapplicable_settings(self.settings):
            raise UsageError(" ".join(errors.values()))

    def describe(self) -> dict[str, Any]:
        """Return the parameters of `Classifier` that determine the model, as JSON values."""
        return {
            "effort": self.effort,
            "family": self.family,
            "settings": {key: str(value) for key, value in self.settings.items()} or None,
            "max_error": float(self.error_limits.max_error),
            "recall": {str(k): float(v) for k, v in self.error_limits.recall.items()} or None,
            "time": None if self.time is None else parse_seconds(self.time),
            "seed": int(self.seed),
        }

    @property
    def families(self) -> tuple[str, ...]:
        """The names of the families to train."""
        return (self.family,) if self.family else EFFORTS[self.effort].families

    @property
    def components(self) -> tuple[str, ...]:
        """The names of everything that has settings: the families and the metadata head."""
        return (*self.families, METADATA)

    def parse_settings(self) -> dict[str, Any]:
        """Return `settings` under the same keys, with each value converted to its type."""
        types = {key: f.type for key, f in get_setting_fields(*self.components).items()}
        return {key: parse_setting(key, value, types[key]) for key, value in self.settings.items()}

    def build_settings(self) -> dict[str, Any]:
        """Return an instance of each component's settings class, by component name."""
        return {name: _build_component_settings(name, self.settings) for name in self.components}

    def find_inapplicable_settings(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """Return an error message for each key of `settings` that would affect no component.

        A key has no effect on a component if its `Requires` constraint is unmet, or if
        `COMPONENT.KEY` overrides it. Raises `UsageError` if a value is invalid.
        """
        reasons, applied_keys = {}, set()
        for component in self.components:
            values = _build_component_settings(component, settings)
            setting_fields = get_setting_fields(component)
            for key in settings.keys() & setting_fields.keys():
                requirement = find_constraint(setting_fields[key].type, Requires)
                if f"{component}.{key}" in settings:
                    reasons[key] = f"{component}.{key} overrides it"
                elif requirement and getattr(values, requirement.name) != requirement.value:
                    reasons[key] = f"it applies only {requirement}"
                else:
                    applied_keys.add(key)
        return {
            key: f"The setting {key} has no effect: {reasons[key]}. Remove it."
            for key in sorted(reasons.keys() - applied_keys)
        }


def _get_component_class(component: str) -> type[Any]:
    """Return the settings dataclass of `component`."""
    return metadata_head.Settings if component == METADATA else get_settings_class(component)


def _build_component_settings(component: str, settings: Mapping[str, Any]) -> Any:
    """Return the settings dataclass of `component`, filled from its keys in `settings`."""
    values = {
        setting_field.name: parse_setting(key, settings[key], setting_field.type)
        for key, setting_field in get_setting_fields(component).items()
        if key in settings
    }
    return _get_component_class(component)(**values)


def get_setting_fields(*components: str) -> dict[str, Field[Any]]:
    """Return the dataclass fields of `components`, by `KEY` and then by `COMPONENT.KEY`."""
    return {
        prefix + setting_field.name: setting_field
        for component in components
        for prefix in ("", f"{component}.")
        for setting_field in fields(_get_component_class(component))
    }


def validate_setting_names(keys: Iterable[str], families: Sequence[str]) -> None:
    """Raise `UsageError` unless all `keys` are settings of `families` or of the metadata head."""
    valid_keys = get_setting_fields(*families, METADATA).keys()
    if unknown_keys := sorted(set(keys) - valid_keys):
        unprefixed_keys = sorted(key for key in valid_keys if "." not in key)
        raise UsageError(
            f"There is no setting {format_names(unknown_keys)} for {format_names(families)}. "
            f"The settings are {format_names(unprefixed_keys, 50)}."
        )
