import time

import pytest

import classmark
from classmark.core.runtime.deadline import CLOCK, Deadline, parse_seconds


def test_excluded_time_does_not_reduce_the_deadline():
    deadline = Deadline(10)
    with CLOCK.exclude_time():
        expected = deadline.remaining_seconds
        time.sleep(0.01)
        assert deadline.remaining_seconds == expected


@pytest.mark.parametrize(
    ("duration", "expected"), [("90", 90), ("90s", 90), ("1.5m", 90), ("2 H", 7200), (3, 3)]
)
def test_parse_seconds_converts_units(duration, expected):
    assert parse_seconds(duration) == expected


@pytest.mark.parametrize("duration", ["soon", "0s", "-1", "5 days"])
def test_parse_seconds_rejects_invalid_duration(duration):
    with pytest.raises(classmark.UsageError, match="such as 90s"):
        parse_seconds(duration)
