"""Parse a feature column as categorical or numeric, in any common number format."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl

from classmark.core.formatting import format_names
from classmark.core.text.constants import SPREADSHEET_ERRORS
from classmark.features.metadata.feature_types import CategoricalFeature, NumericFeature

_MISSING_VALUES = ["", "-", "--", "–", "—", "?", "n/a", "nan", "null", *SPREADSHEET_ERRORS]
# These are missing only in a numeric column; in a categorical one they may be valid categories.
_MISSING_NUMBERS = ["", "na", "none", "unknown", "missing", "inf", "-inf", "infinity"]
_MIN_NUMERIC_FRACTION = 0.9
_KNOT_COUNT = 17
_MAX_CELL_LENGTH = 2000
_OUTLIER_DISTANCE = 2.0  # in arcsinh space: about 7 times the maximum, or 1/7 of the minimum
_NUMBER = r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?(?:e[+-]?\d+)?$"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColumnParser:
    """Converts the cells of the column `name` to a feature, in the format inferred by `fit`."""

    name: str
    knots: tuple[float, ...] = ()
    """Quantiles of the training values; empty for a categorical column."""
    has_decimal_comma: bool = False
    """How to parse `1,234` or `1.234` when no other cell identifies the decimal separator."""

    @classmethod
    def fit(cls, name: str, cells: np.ndarray) -> Self:
        """Return the parser for the column `name`, inferred from its training `cells`."""
        texts = normalize_cells(cells)
        texts = texts.filter(~texts.is_in(_MISSING_NUMBERS))
        dot_values, comma_values, has_decimal_comma = _parse_both_formats(texts)
        values = comma_values if has_decimal_comma else dot_values
        values = values[~np.isnan(values)]
        if len(values) <= _MIN_NUMERIC_FRACTION * len(texts):
            return cls(name)
        # Each distinct value is added once more, or a column of mostly zeros would have few knots.
        values = np.concatenate((values, np.unique(values)))
        knots = np.quantile(values, np.linspace(0, 1, _KNOT_COUNT), method="nearest")
        return cls(name, tuple(np.unique(knots).tolist()), bool(has_decimal_comma))

    def transform(self, cells: np.ndarray) -> CategoricalFeature | NumericFeature:
        """Return the feature for `cells`. In a numeric column, an unparsable cell is missing."""
        texts = normalize_cells(cells)
        if not self.knots:
            return CategoricalFeature(self.name, texts.to_numpy())
        dot_values, comma_values, detected_comma = _parse_both_formats(texts)
        use_comma = self.has_decimal_comma if detected_comma is None else detected_comma
        # The two parses of 1,234 differ by a factor of 1000, so the training range often decides.
        dot_outliers, comma_outliers = map(self._find_outliers, (dot_values, comma_values))
        comma_mask = np.where(dot_outliers == comma_outliers, use_comma, dot_outliers)
        values = np.where(comma_mask, comma_values, dot_values)
        invalid_cells = texts.filter(np.isnan(values) & ~texts.is_in(_MISSING_NUMBERS).to_numpy())
        if len(invalid_cells):
            examples = format_names(invalid_cells.unique(maintain_order=True)[:3])
            _warn_about_invalid_cells(self.name, examples)
        return NumericFeature(self.name, values, np.array(self.knots))

    def _find_outliers(self, values: np.ndarray) -> np.ndarray:
        distances = np.arcsinh(values) - np.arcsinh(values.clip(self.knots[0], self.knots[-1]))
        return np.abs(distances) > _OUTLIER_DISTANCE


@lru_cache
def _warn_about_invalid_cells(name: str, examples: str) -> None:
    """Warn once per `name` and `examples`, although explanations parse a row again."""
    log.warning("Column %r is numeric, so cells such as %s count as missing.", name, examples)


def normalize_cells(cells: np.ndarray) -> pl.Series:
    """Return `cells` in lower case with single spaces; missing-value markers become ""."""
    texts = pl.Series(cells.tolist(), dtype=pl.String).str.head(_MAX_CELL_LENGTH)
    texts = texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    return texts.str.strip_chars().replace(_MISSING_VALUES, "")


def _parse_both_formats(cells: pl.Series) -> tuple[np.ndarray, np.ndarray, bool | None]:
    """Parse `cells` with each decimal separator. A non-numeric cell is NaN.

    Returns:
        The values if ambiguous cells use a decimal dot; the values if they use a decimal comma; and
        whether the unambiguous cells use a decimal comma, or None if they are absent or disagree.
    """
    texts = cells.str.replace_all(r"[\p{Sc}%'’ ]", "").str.replace("−", "-")
    texts = texts.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # accounting-style negatives
    divisors = np.where(cells.str.contains("%").to_numpy(), 100, 1)
    dot_values = _parse_decimal_dot(texts) / divisors
    comma_values = _parse_decimal_dot(texts.str.replace_many([".", ","], [",", "."])) / divisors
    needs_comma = np.isnan(dot_values) & ~np.isnan(comma_values)
    needs_dot = np.isnan(comma_values) & ~np.isnan(dot_values)
    has_decimal_comma = None if needs_comma.any() == needs_dot.any() else bool(needs_comma.any())
    values = np.where(needs_comma, comma_values, dot_values)
    return values, np.where(needs_dot, dot_values, comma_values), has_decimal_comma


def _parse_decimal_dot(texts: pl.Series) -> np.ndarray:
    """Parse `texts` with a decimal dot and comma grouping; invalid or infinite values are NaN."""
    digits = texts.set(~texts.str.contains(_NUMBER), None).str.replace_all(",", "")
    values = digits.cast(float, strict=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
