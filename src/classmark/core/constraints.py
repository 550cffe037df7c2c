"""Constraints that a setting declares in its `Annotated` type.

`models.families.setting_types` enforces them.
"""

import math
from typing import Annotated, NamedTuple

LARGE_NUMBER = 10**9
"""The exclusive upper limit of a setting that declares none."""


class Range(NamedTuple):
    """A number from `minimum` to `maximum`, inclusive except for the `excluded` endpoints."""

    minimum: float
    maximum: float = math.inf
    excluded: tuple[float, ...] = ()

    def includes(self, number: float) -> bool:
        """Return whether `number` is in the range; NaN never is."""
        return self.minimum <= number <= self.maximum and number not in self.excluded

    def __str__(self) -> str:
        if math.isinf(self.maximum):
            return f"of at least {self.minimum:,}"
        if self.maximum >= LARGE_NUMBER - 1:
            relation = "above" if self.minimum in self.excluded else "of at least"
            return f"{relation} {self.minimum:,}, below a billion"
        exclusions = " and ".join(f"{endpoint:,}" for endpoint in self.excluded)
        suffix = f" (excluding {exclusions})" if exclusions else ""
        return f"between {self.minimum:,} and {self.maximum:,}{suffix}"


class Pattern(NamedTuple):
    """A string that matches `regex` in full; error messages show `description`."""

    regex: str
    description: str


class Requires(NamedTuple):
    """The annotated setting has an effect only if the setting `name` equals `value`."""

    name: str
    value: object

    def __str__(self) -> str:
        if self.value == "":
            return f"without the setting {self.name}"
        return f"with {self.name}={str(self.value).lower()}"


Language = Annotated[str, Pattern("auto|[a-z]{2}", "'auto' or a lower-case code such as 'vi'")]
