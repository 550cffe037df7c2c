"""Report the progress, rate and estimated remaining time of a long job."""

import logging
import sys
import time
from datetime import timedelta
from typing import Any, Self

FIRST_REPORT_SECONDS = 2.0
_MAX_INTERVAL_SECONDS = 30.0

log = logging.getLogger(__name__)


class ProgressReporter:
    """Redraws one line on a terminal; otherwise logs at increasing intervals."""

    def __init__(self, unit: str, total: int | None = None) -> None:
        """`unit` is the plural name of the counted items, and `total` their number if known."""
        self.total, self._unit = total, unit
        self._completed = self._skipped = 0
        self._start_time = self._rate_start_time = time.monotonic()
        self._next_report_time = self._start_time + FIRST_REPORT_SECONDS
        self._display: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()

    def skip(self, count: int) -> None:
        """Record `count` items that an earlier run completed, and exclude them from the rate."""
        self._completed, self._skipped = self._completed + count, self._skipped + count
        self._rate_start_time = time.monotonic()

    def advance(self, count: int, detail: str = "", fraction: float | None = None) -> None:
        """Record `count` completed items, and report if a report is due.

        `detail` is appended to the report. If given, the job's completed `fraction` sets `total`.
        """
        self._completed += count
        if fraction:
            self.total = round(self._completed / min(fraction, 1))
        now = time.monotonic()
        if now < self._next_report_time or self._completed in (self._skipped, self.total):
            return
        report = f"{self._format_report(now)} {detail}".rstrip()
        if sys.stderr.isatty():
            self._draw_line(report)
        else:
            self._next_report_time = now + min(now - self._start_time, _MAX_INTERVAL_SECONDS)
            log.info("%s", report)

    def _format_report(self, now: float) -> str:
        rate = (self._completed - self._skipped) / (now - self._rate_start_time)
        text = f"{self._completed:,} {self._unit}, {rate:,.{0 if rate > 10 else 2}f} a second"
        if not self.total or self.total < self._completed:
            return f"{text}."
        remaining = timedelta(seconds=round((self.total - self._completed) / rate))
        return f"{self._completed * 100 // self.total}%: {text}, about {remaining} left."

    def _draw_line(self, text: str) -> None:
        from rich.console import Console
        from rich.live import Live

        if not self._display:
            console = Console(stderr=True)
            self._display = Live(console=console, transient=True, redirect_stdout=False)
            self._display.start()
        self._display.update(text)
