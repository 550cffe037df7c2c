"""Wilson score intervals and McNemar's test."""

from statistics import NormalDist

import numpy as np


def compute_wilson_upper_bound(
    successes: np.ndarray, trials: np.ndarray | int, confidence: float
) -> np.ndarray:
    """Return the upper bound of the proportion `successes / trials` at a one-sided `confidence`."""
    z = NormalDist().inv_cdf(confidence)
    half_width = z * np.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return np.minimum((successes + z * z / 2 + half_width) / (trials + z * z), 1)


def compute_wilson_interval(successes: int, trials: int) -> list[float]:
    """Return the two-sided 95% interval of the proportion `successes / trials`."""
    counts = np.array([trials - successes, successes])
    failure_bound, success_bound = compute_wilson_upper_bound(counts, trials, 0.975).tolist()
    return [1 - failure_bound, success_bound]


def compute_mcnemar_p_value(wins: int, losses: int) -> float:
    """Return the one-sided exact p-value of at most `wins` among the discordant rows."""
    from scipy.special import bdtr

    return float(bdtr(wins, wins + losses, 0.5))
