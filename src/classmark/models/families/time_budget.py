"""Keep an uninterruptible fit within a deadline by subsampling its rows."""

import math
from collections.abc import Callable

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.runtime.deadline import CLOCK
from classmark.models.families.base import FitContext, FitResult

_INITIAL_COST = 4_000_000  # bytes times classes: about 0.1 s
_BYTES_PER_FEATURE = 100  # the text length that costs as much as one metadata feature
_SAFETY_FACTOR = 0.6  # the cost per row grows with the row count


def fit_within_deadline(
    fit: Callable[[Documents, Targets, FitContext], FitResult],
    documents: Documents,
    targets: Targets,
    context: FitContext,
    class_count: int | None = None,
) -> FitResult:
    """Call `fit` on growing samples of `documents` and `targets`, and return the last result.

    Each sample is as large as the previous fit's throughput allows within `context.deadline`.
    `class_count` replaces that of `targets` if the cost of `fit` does not grow with the classes.
    """
    class_count = class_count or len(targets.classes)
    feature_bytes = _BYTES_PER_FEATURE * len(documents) * len(documents.features)
    total_cost = (len(documents.texts.data) + feature_bytes) * max(class_count, 8)
    if total_cost <= _INITIAL_COST or math.isinf(context.deadline.seconds):
        return fit(documents, targets, context)
    row_order = context.prioritize_rows(targets)
    row_count = max(int(_INITIAL_COST / total_cost * len(row_order)), 2 * class_count)
    while row_count < len(documents):
        start_time, rows = CLOCK.now(), np.sort(row_order[:row_count])
        result = fit(documents.take(rows), targets.take(rows), context.take(rows))
        available_seconds = _SAFETY_FACTOR * context.deadline.remaining_seconds
        row_count = int(len(rows) * available_seconds / (CLOCK.now() - start_time))
        if row_count < len(documents) and min(row_count, len(row_order)) < 1.3 * len(rows):
            return result._replace(held_out_rows=rows[result.held_out_rows])
    return fit(documents, targets, context)
