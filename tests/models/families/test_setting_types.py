"""Conversion and validation of settings by their annotations."""

from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.core.constraints import Language, Range
from classmark.core.errors import UsageError
from classmark.models.families.setting_types import NonNegativeInt, Proportion, parse_setting

Widths = tuple[Annotated[int, Range(1, 50)], ...]


@pytest.mark.parametrize(
    ("annotation", "raw_value", "expected"),
    [
        (int, "1e3", 1000),
        (float, 2, 2.0),
        (NonNegativeInt, "0", 0),
        (NonNegativeInt | None, "Auto", None),
        (float | None, None, None),
        (bool, " Yes", True),
        (bool, False, False),
        (Literal["list", "none"], "None", "none"),
        (str, "Some/Path", "Some/Path"),
        (Language, "vi", "vi"),
        (Widths, "3+4", (3, 4)),
    ],
)
def test_parse_setting_converts_to_annotated_type(annotation, raw_value, expected):
    value = parse_setting("x", raw_value, annotation)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("annotation", "raw_value", "expected_message"),
    [
        (int, "1.5", "a whole number of at least 1, below a billion, got 1.5"),
        (int, None, "a whole number of at least 1, below a billion, got None"),
        (NonNegativeInt | None, -1, "a whole number of at least 0, below a billion, got -1"),
        (Proportion, "1", "a number between 0 and 1 (excluding 1), got 1.0"),
        (Proportion, "nan", "a number between 0 and 1 (excluding 1), got nan"),
        (Literal["a", "b"], "c", "one of 'a', 'b', got 'c'"),
        (bool, 1, "one of 'true', 'yes', 'on', 'false', 'no', 'off', got '1'"),
        (Language, "VI", "'auto' or a lower-case code such as 'vi', got 'VI'"),
        (Widths, "3,51", "a whole number between 1 and 50, got 51"),
    ],
)
def test_error_names_setting_range_and_value(annotation, raw_value, expected_message):
    with pytest.raises(UsageError) as error:
        parse_setting("x", raw_value, annotation)
    assert str(error.value) == f"The setting x is invalid: expected {expected_message}."


@given(st.floats() | st.integers() | st.just(10**400))
def test_unconstrained_float_accepts_exactly_the_default_range(number):
    if 0 < number < 1e9:
        assert parse_setting("x", str(number), float) == number
    else:
        with pytest.raises(UsageError, match="The setting x is invalid"):
            parse_setting("x", number, float)
