"""Convert and validate settings according to their type annotations.

An annotation is `bool`, `str`, `int`, `float`, a `Literal` or `tuple[X, ...]`, optionally with
`Annotated` constraints and `| None`. A number without a `Range` must be positive and below 1e9.
"""

import re
from numbers import Integral, Real
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from classmark.core.constraints import LARGE_NUMBER, Pattern, Range
from classmark.core.errors import UsageError
from classmark.core.formatting import format_names

_Constraint = TypeVar("_Constraint")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER_TYPES: dict[type, tuple[Any, str, Range]] = {
    int: (Integral, "a whole number", Range(1, LARGE_NUMBER - 1)),
    float: (Real, "a number", Range(0, LARGE_NUMBER, excluded=(0, LARGE_NUMBER))),
}
"""For each annotation: the accepted class, its name in error messages, and the default range."""

NonNegativeInt = Annotated[int, Range(0, LARGE_NUMBER - 1)]
Proportion = Annotated[float, Range(0, 1, excluded=(1,))]


def parse_setting(name: str, raw_value: object, annotation: Any) -> Any:
    """Return `raw_value` converted to the type in `annotation`.

    Args:
        name: The setting's key, for the error message.
        raw_value: A string from the command line, or any Python value.
        annotation: The type and constraints. If it is optional, `auto` and `none` give None.

    Raises:
        UsageError: If `raw_value` cannot be converted or violates a constraint.
    """
    value_type, _, is_optional = _unpack_annotation(annotation)
    text = str(raw_value).strip().lower()
    if is_optional and text in ("auto", "none"):
        return None
    if get_origin(value_type) is tuple:  # --grid splits at commas, so `+` and spaces also separate
        items = re.split(r"[\s,+]+", text.strip("[](), "))
        return tuple(parse_setting(name, item, get_args(value_type)[0]) for item in items)
    if value_type in _NUMBER_TYPES:
        value = _convert_number(raw_value, value_type)
    else:
        value = _get_choices(value_type).get(text, str(raw_value))
    validate_setting(name, value, annotation)
    return value


def validate_setting(name: str, value: Any, annotation: Any) -> None:
    """Raise `UsageError` unless the scalar `value` of setting `name` satisfies `annotation`."""
    value_type, _, is_optional = _unpack_annotation(annotation)
    if value_type in _NUMBER_TYPES:
        number_class, type_name, default_range = _NUMBER_TYPES[value_type]
        valid_range = find_constraint(annotation, Range) or default_range
        is_valid = isinstance(value, number_class) and valid_range.includes(value)
        expected = f"{type_name} {valid_range}"
    elif choices := _get_choices(value_type):
        is_valid, expected = value in choices.values(), f"one of {format_names(choices)}"
    elif pattern := find_constraint(annotation, Pattern):
        is_valid, expected = bool(re.fullmatch(pattern.regex, value)), pattern.description
    else:
        return
    if not is_valid and not (is_optional and value is None):
        raise UsageError(f"The setting {name} is invalid: expected {expected}, got {value!r}.")


def find_constraint(annotation: Any, constraint_type: type[_Constraint]) -> _Constraint | None:
    """Return the instance of `constraint_type` that `annotation` declares, or None."""
    _, constraints, _ = _unpack_annotation(annotation)
    return next((item for item in constraints if isinstance(item, constraint_type)), None)


def _unpack_annotation(annotation: Any) -> tuple[Any, tuple[object, ...], bool]:
    """Return the value type, the `Annotated` constraints, and whether None is allowed."""
    if is_optional := type(None) in get_args(annotation):
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[0], get_args(annotation)[1:], is_optional
    return annotation, (), is_optional


def _get_choices(value_type: Any) -> dict[str, Any]:
    """Map each accepted spelling of a `bool` or `Literal` to its value; empty for other types."""
    if get_origin(value_type) is Literal:
        return {choice: choice for choice in get_args(value_type)}
    return _BOOLEANS if value_type is bool else {}


def _convert_number(raw_value: Any, number_type: type) -> object:
    """Return `raw_value` as `number_type` if that is lossless; otherwise return it unchanged."""
    try:
        number = float(raw_value)
    except (OverflowError, TypeError, ValueError):
        return raw_value
    return number_type(number) if number.is_integer() else number
