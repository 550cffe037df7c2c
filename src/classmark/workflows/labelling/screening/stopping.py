"""Decide when screening can stop, by the test of Callaghan and Müller-Hansen (2020).

See "Statistical stopping criteria for automated screening in systematic reviews", Systematic
Reviews 9, 273. The null hypothesis is that recall is below its target. The latest ranked rows are
treated as a random sample of the rows that were unread before them, which is conservative as long
as the ranking is better than a random order. On a random order, testing after every row stops too
early in up to a third of the runs. So a lower significance level applies until the decisions show
that the ranking works.
"""

import math
from typing import Any

import numpy as np
from scipy.special import bdtr
from scipy.stats import hypergeom

from classmark.core.errors import UsageError

_SIGNIFICANCE_LEVEL, _STRICT_SIGNIFICANCE_LEVEL = 0.05, 0.002
_MAX_SUFFIX_INCLUDES = 16  # bounds the time; leaving out longer suffixes can only delay the stop
_MAX_CURVE_POINTS = 200


def describe_screening(
    is_included: np.ndarray,
    row_count: int,
    recall: float,
    is_ranked: np.ndarray | None = None,
    skipped_count: int = 0,
) -> dict[str, Any]:
    """Return the progress of a screening and the result of the stopping test, as JSON values.

    Args:
        is_included: The decision on each labelled row, in reading order.
        row_count: The number of rows, labelled or not.
        recall: The target fraction of all includes, in (0, 1].
        is_ranked: For each labelled row, whether it was read because it was next in the ranking.
            Other rows, such as search results, count as found but not as evidence. None means all.
        skipped_count: The number of rows that were skipped and are still unlabelled. The test
            counts each of them as a missed include.

    Returns:
        `found`, `read`, `skipped`, `unread`, `recall`, `p_value`, `significance_level`,
        `can_stop`, `curve` (a list of `{read, found}`), and `is_blocked_by_skipped`, which is true
        if screening could stop were the skipped rows excludes.

    Raises:
        UsageError: If `recall` is out of range, or the counts exceed `row_count`.
    """
    is_included = np.asarray(is_included, bool)
    unread_count = row_count - len(is_included) - skipped_count
    if not 0 < recall <= 1:
        raise UsageError(f"recall must be above 0 and at most 1, got {recall}.")
    if unread_count < 0:
        raise UsageError(
            f"{len(is_included)} labelled and {skipped_count} skipped rows exceed "
            f"row_count={row_count}."
        )
    sample = is_included if is_ranked is None else is_included[np.asarray(is_ranked, bool)]
    found_count = int(is_included.sum())
    # The fewest missed includes with which recall is below its target; 1e-9 absorbs rounding.
    missed_count = math.floor(found_count / recall + 1e-9) + 1 - found_count
    p_value = _compute_p_value(sample, unread_count, missed_count - skipped_count)
    significance_level = _select_significance_level(sample)
    can_stop = p_value < significance_level
    return {
        "found": found_count,
        "read": len(is_included),
        "skipped": skipped_count,
        "unread": unread_count,
        "recall": recall,
        "p_value": p_value,
        "significance_level": significance_level,
        "can_stop": can_stop,
        "is_blocked_by_skipped": bool(skipped_count)
        and not can_stop
        and _compute_p_value(sample, unread_count, missed_count) < significance_level,
        "curve": _build_curve(is_included),
    }


def _select_significance_level(sample: np.ndarray) -> float:
    """Return the usual level only if a sign test finds fewer includes in `sample`'s later half."""
    late_count = int(sample[len(sample) // 2 :].sum())
    is_front_loaded = bdtr(late_count, int(sample.sum()), 0.5) < _STRICT_SIGNIFICANCE_LEVEL
    return _SIGNIFICANCE_LEVEL if is_front_loaded else _STRICT_SIGNIFICANCE_LEVEL


def _compute_p_value(sample: np.ndarray, unread_count: int, missed_count: int) -> float:
    """Return the p-value of "at least `missed_count` of the `unread_count` rows are includes"."""
    if missed_count <= 0:
        return 1.0
    if missed_count > unread_count:
        return 0.0
    # Of the suffixes of `sample` with equally many includes, the longest has the lowest p-value.
    suffix_lengths = np.append(np.flatnonzero(sample[::-1]), len(sample))
    suffix_lengths = suffix_lengths[: _MAX_SUFFIX_INCLUDES + 1]
    include_counts = np.arange(len(suffix_lengths))
    p_values = hypergeom.cdf(
        include_counts, unread_count + suffix_lengths, missed_count + include_counts, suffix_lengths
    )
    return float(p_values.min())


def _build_curve(is_included: np.ndarray) -> list[dict[str, int]]:
    """Return the cumulative include count at up to `_MAX_CURVE_POINTS` evenly spaced positions."""
    found_counts = np.append(0, np.cumsum(is_included))
    point_count = min(len(found_counts), _MAX_CURVE_POINTS)
    read_counts = np.linspace(0, len(is_included), point_count).round().astype(int)
    return [{"read": int(count), "found": int(found_counts[count])} for count in read_counts]
