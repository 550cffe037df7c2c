"""The result of a data check."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    """A problem in the data. The field names are JSON keys of `classmark audit --json`."""

    kind: str
    message: str
    columns: list[str] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    """Zero-based indices into all input rows, including the skipped ones."""


def log_findings(findings: Iterable[Finding]) -> None:
    """Log a warning for each of `findings`."""
    for finding in findings:
        log.warning("Check: %s `classmark audit` says more.", finding.message)
