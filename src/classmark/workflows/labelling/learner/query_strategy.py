"""Choose the rows to label next: informative ones, with a random sample mixed in."""

import numpy as np

from classmark.core.log_loss import compute_probabilities
from classmark.models.semi_supervised.pool_regression import PoolRegression
from classmark.workflows.labelling.learner.history import LabelHistory
from classmark.workflows.labelling.learner.pool_model import PoolModel

_RANDOM_SHARE = 0.25
_MAX_RANDOM_ROWS = 500  # the interval of the accuracy is then within 4.4 points
_CANDIDATE_COUNT = 500
_MAX_GREEDY_COUNT = 1000  # a larger query ends with rows sampled by uncertainty alone
_MIN_UNCERTAINTY = 1e-3


def build_query(
    history: LabelHistory, model: PoolModel | None, count: int, pending_rows: list[int], seed: int
) -> np.ndarray:
    """Return the next `count` input rows to label after `pending_rows`.

    Without a `model`, or once its pool has no open row, all of them are random.
    """
    open_rows = history.find_open_rows(pending_rows)
    count = min(count, len(open_rows))
    if model is None or not count:
        return open_rows[:count]
    start = len({*history.labels, *pending_rows})
    is_random = _plan_random_turns(start, count, len(history.find_random_rows(pending_rows)))
    random_rows, open_rows = np.split(open_rows, [is_random.sum()])
    positions = model.indexed.positions
    open_positions, pending_positions = (
        positions[open_rows],
        positions[[*pending_rows, *random_rows]],
    )
    chosen = _select_informative_rows(
        model.regression,
        _compute_uncertainty(model),
        open_positions[open_positions >= 0],
        pending_positions[pending_positions >= 0],
        count - len(random_rows),
        np.random.default_rng([seed, start]),
    )
    other_rows = np.concatenate((model.indexed.rows[chosen], open_rows[open_positions < 0]))
    rows = np.empty(count, np.intp)
    rows[is_random], rows[~is_random] = random_rows, other_rows[: count - len(random_rows)]
    return rows


def _plan_random_turns(start: int, count: int, random_count: int) -> np.ndarray:
    """Return which of `count` rows are random, after `start` labels with `random_count` such rows.

    At most every second row is, so a sample that lags behind the labels catches up gradually.
    """
    is_random = np.zeros(count, bool)
    for position in range(start | 1, start + count, 2):
        if random_count < min(_RANDOM_SHARE * position, _MAX_RANDOM_ROWS):
            is_random[position - start], random_count = True, random_count + 1
    return is_random


def _compute_uncertainty(model: PoolModel) -> np.ndarray:
    """Return a value from 0 to 1 for each pool row; with one label, 1 minus the margin."""
    if len(model.class_labels) < (1 if model.multi_label else 2):
        return np.ones(len(model.scores), np.float32)
    probabilities = compute_probabilities(model.scores, model.multi_label)
    if not model.multi_label:
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return 1 - (first - second)
    confidence = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    if model.requires_label:  # then a row without a likely label may have a new class
        confidence *= np.minimum(2 * probabilities.max(axis=1), 1)
    return 1 - confidence


def _select_informative_rows(
    regression: PoolRegression,
    uncertainty: np.ndarray,
    open_rows: np.ndarray,
    pending_rows: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return up to `count` of `open_rows`, each of which most reduces the remaining variance.

    The variance is that of `regression` over a sample of uncertain rows. It is highest in dense
    regions without a label, so the rows are diverse, and they reach classes that have no label yet.

    Args:
        regression: The fit to the current labels.
        uncertainty: A value from 0 to 1 for each pool row.
        open_rows: The pool rows to choose from.
        pending_rows: Pool rows whose labels will arrive, so that their neighbours are not chosen.
        count: The number of rows.
        rng: Draws the candidates.
    """
    if not count or not len(open_rows):
        return open_rows[:0]
    weights = np.maximum(uncertainty, _MIN_UNCERTAINTY)
    keys = rng.exponential(size=len(open_rows)) / weights[open_rows] ** 2
    ranked_rows = open_rows[np.argsort(keys)]  # a weighted sample without replacement
    greedy_count = min(count, len(open_rows), _MAX_GREEDY_COUNT)
    pending_rows = pending_rows[-_CANDIDATE_COUNT:]
    candidates = np.concatenate((pending_rows, ranked_rows[: _CANDIDATE_COUNT + greedy_count]))
    covariance, weights = regression.compute_covariance(candidates), weights[candidates]
    noise, chosen = regression.settings["noise"], list[int]()
    for step in range(len(pending_rows) + greedy_count):
        variances, index = covariance.diagonal().clip(0) + noise, step
        if step >= len(pending_rows):
            gains = covariance**2 @ weights * weights / variances
            gains[chosen] = -1
            index = int(gains.argmax())
        chosen.append(index)
        covariance -= np.outer(covariance[index], covariance[index] / variances[index])
    rows = candidates[chosen[len(pending_rows) :]]
    return np.concatenate((rows, ranked_rows[~np.isin(ranked_rows, rows)]))[:count]
