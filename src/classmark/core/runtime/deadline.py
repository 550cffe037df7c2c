"""Time budgets, which exclude one-time work such as compilation and downloads."""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from classmark.core.errors import UsageError

_SECONDS_PER_UNIT = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


class _PausableClock:
    """A monotonic clock that stops while any thread has paused it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pause_count = 0
        self._paused_at = self._paused_total = 0.0

    def now(self) -> float:
        """Return the time in seconds, less all paused intervals."""
        return (self._paused_at if self._pause_count else time.monotonic()) - self._paused_total

    def pause(self) -> None:
        """Stop the clock until a matching `resume`."""
        with self._lock:
            self._paused_at = self._paused_at if self._pause_count else time.monotonic()
            self._pause_count += 1

    def resume(self) -> None:
        """Undo one `pause`."""
        with self._lock:
            self._pause_count -= 1
            self._paused_total += 0 if self._pause_count else time.monotonic() - self._paused_at

    @contextmanager
    def exclude_time(self) -> Iterator[None]:
        """Pause the clock for the duration of the block."""
        self.pause()
        try:
            yield
        finally:
            self.resume()


CLOCK = _PausableClock()


@dataclass(frozen=True)
class Deadline:
    """A budget of `seconds` from `start` on `CLOCK`."""

    seconds: float = math.inf
    start: float = field(default_factory=lambda: CLOCK.now())

    @property
    def remaining_seconds(self) -> float:
        """Negative once the deadline has passed."""
        return self.start + self.seconds - CLOCK.now()

    def allocate_fraction(self, fraction: float) -> "Deadline":
        """Return a deadline for one step, with `fraction` of the remaining time."""
        return Deadline(self.remaining_seconds * fraction)


def parse_seconds(duration: str | float | None) -> float:
    """Convert a `duration` such as `90`, `90s`, `20m` or `1.5h` to seconds; None is infinite."""
    if duration is None:
        return math.inf
    match = re.fullmatch(r"(\d*\.?\d+) *([a-z]*)", str(duration).strip().lower())
    if not match or match[2] not in _SECONDS_PER_UNIT or not float(match[1]):
        raise UsageError(f"Expected a duration such as 90s, 20m or 1.5h, got {duration!r}.")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]
