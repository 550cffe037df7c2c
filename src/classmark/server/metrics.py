"""Prometheus metrics, aggregated over all worker processes."""

import os
from collections.abc import Iterable
from functools import cache
from typing import Any

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

_REGISTRY = prometheus.CollectorRegistry()
_REQUEST_SECONDS = prometheus.Histogram(
    "classmark_request_seconds", "Response time.", ["route", "code"], registry=_REGISTRY,
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
)  # fmt: skip
_PREDICTION_COUNT = prometheus.Counter(
    "classmark_predictions", "Rows predicted.", ["status"], registry=_REGISTRY
)


@cache
def _get_child_metric(metric: Any, *label_values: object) -> Any:
    return metric.labels(*label_values)


def record_request(route: str, status_code: int, duration_seconds: float) -> None:
    """Record that a request to `route` returned `status_code` after `duration_seconds`."""
    _get_child_metric(_REQUEST_SECONDS, route, status_code).observe(duration_seconds)


def record_predictions(statuses: Iterable[str]) -> None:
    """Count one prediction for each of `statuses`."""
    for status in statuses:
        _get_child_metric(_PREDICTION_COUNT, status).inc()


def render_metrics() -> bytes:
    """Return all metrics in the Prometheus text format."""
    registry = _REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry := prometheus.CollectorRegistry())
    return prometheus.generate_latest(registry)
