"""The stopping rule: its p-value, its error rate, and rows outside the ranking."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest

from classmark.core.errors import UsageError
from classmark.workflows.labelling.screening.stopping import describe_screening


def compute_exact_p_value(decisions, row_count, recall):
    """Follow the paper's definition in exact arithmetic, over suffixes of up to 16 includes."""
    found_count = sum(decisions)
    missed_count = math.floor(found_count / Fraction(str(recall))) + 1 - found_count
    unread_count = row_count - len(decisions)
    if missed_count > unread_count:
        return 0
    p_values = [1]
    for length in range(1, len(decisions) + 1):
        hit_count = sum(decisions[-length:])
        if hit_count > 16:
            break
        include_count, population = missed_count + hit_count, unread_count + length
        outcome_count = sum(
            math.comb(include_count, hits) * math.comb(population - include_count, length - hits)
            for hits in range(hit_count + 1)
        )
        p_values.append(outcome_count / math.comb(population, length))
    return min(p_values)


def draw_decisions(rng, row_count, include_count, odds):
    """Return a reading order in which an include is `odds` times as likely to come next."""
    is_included = np.arange(row_count) < include_count
    return is_included[np.argsort(rng.exponential(size=row_count) / np.where(is_included, odds, 1))]


def test_p_value_equals_the_authors_worked_example():
    progress = describe_screening([True] * 20 + [False] * 70, 100, 0.9)
    assert progress["p_value"] == pytest.approx(0.00146056475)
    assert (progress["found"], progress["read"], progress["unread"]) == (20, 90, 10)
    assert progress["can_stop"]


@pytest.mark.parametrize("recall", [0.55, 0.8, 0.95, 1])
def test_p_value_equals_its_definition(recall):
    rng = np.random.default_rng(0)
    for include_count in range(0, 45, 3):
        decisions = draw_decisions(rng, 100, include_count, 8)[: rng.integers(101)].tolist()
        expected = compute_exact_p_value(decisions, 100, recall)
        assert describe_screening(decisions, 100, recall)["p_value"] == pytest.approx(expected)


@pytest.mark.parametrize("odds", [1, 2, 10], ids=["random", "weak", "strong"])
@pytest.mark.parametrize("recall", [0.8, 0.95])
def test_recall_is_reached_in_95_percent_of_runs(recall, odds):
    rng, failure_count = np.random.default_rng(0), 0
    for _ in range(100):
        decisions = draw_decisions(rng, 300, 41, odds)
        # The p-value is lowest just before an include. The last six below `recall` are checked.
        ends = np.flatnonzero(decisions)[: math.ceil(41 * recall)][-6:]
        failure_count += any(
            describe_screening(decisions[:x], 300, recall)["can_stop"] for x in ends
        )
    assert failure_count <= 5


def test_significance_level_is_strict_until_includes_are_front_loaded():
    decisions = np.arange(600) % 20 == 0
    assert describe_screening(decisions, 1000, 0.9)["significance_level"] == 0.002
    assert describe_screening(np.sort(decisions)[::-1], 1000, 0.9)["significance_level"] == 0.05


def test_rows_outside_the_ranking_are_no_evidence():
    decisions = np.arange(900) < 40
    assert describe_screening(decisions, 1000, 0.95)["can_stop"]
    progress = describe_screening(decisions, 1000, 0.95, is_ranked=decisions)
    assert (progress["read"], progress["p_value"], progress["can_stop"]) == (900, 1, False)


def test_rows_outside_the_ranking_count_the_same_at_any_position():
    rng = np.random.default_rng(0)
    decisions, is_ranked = draw_decisions(rng, 1000, 60, 9)[:600], rng.random(600) < 0.8
    order = np.argsort(is_ranked, kind="stable")
    progress = describe_screening(decisions, 1000, 0.9, is_ranked)
    reordered = describe_screening(decisions[order], 1000, 0.9, is_ranked[order])
    assert 0 < progress["p_value"] == reordered["p_value"] < 1
    assert progress["found"] == decisions.sum()


def test_skipped_rows_count_as_missed_includes():
    decisions = np.arange(950) < 40  # recall is below 0.95 with 3 missed includes
    results = [describe_screening(decisions, 1000, 0.95, skipped_count=x) for x in range(4)]
    assert np.all(np.diff([result["p_value"] for result in results]) > 0)
    assert [result["can_stop"] for result in results] == [True, True, False, False]
    assert [result["is_blocked_by_skipped"] for result in results] == [False, False, True, True]
    assert not describe_screening(decisions, 953, 0.95, skipped_count=3)["can_stop"]
    assert not describe_screening(decisions[:50], 1000, 0.95, None, 3)["is_blocked_by_skipped"]


@pytest.mark.parametrize(("read_count", "expected"), [(0, False), (900, False), (1000, True)])
def test_without_an_include_nearly_every_row_is_read(read_count, expected):
    assert describe_screening([False] * read_count, 1000, 0.95)["can_stop"] is expected


@pytest.mark.parametrize("read_count", [0, 1, 7, 5000])
def test_curve_is_short_json_from_the_origin_to_the_totals(read_count):
    decisions = np.arange(read_count) % 3 == 0
    curve = json.loads(json.dumps(describe_screening(decisions, 5000, 0.95)))["curve"]
    assert len(curve) == min(read_count + 1, 200)
    assert (curve[0]["read"], curve[-1]["read"]) == (0, read_count)
    assert all(point["found"] == decisions[: point["read"]].sum() for point in curve)


@pytest.mark.parametrize(
    ("row_count", "recall", "message"), [(5, 0, "recall"), (5, 95, "recall"), (1, 1, "row_count")]
)
def test_invalid_arguments_are_named(row_count, recall, message):
    with pytest.raises(UsageError, match=message):
        describe_screening([True, False], row_count, recall)
