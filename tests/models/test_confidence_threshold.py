import numpy as np
import pytest

from classmark.models.confidence_threshold import select_conformal_confidence, select_min_confidence
from classmark.models.predictions import UNREACHABLE_CONFIDENCE


def sample_outcomes(rng, row_count, error_factor=1.0):
    """Return confidences and errors; an `error_factor` above 1 makes the model overconfident."""
    confidence = rng.uniform(0.5, 1, row_count)
    return confidence, rng.random(row_count) < error_factor * (1 - confidence)


@pytest.mark.parametrize(("error_factor", "min_fraction"), [(1, 0.85), (1.5, 0.75)])
def test_error_limit_holds_in_most_samples(error_factor, min_fraction):
    rng = np.random.default_rng(0)
    thresholds = [
        select_min_confidence(*sample_outcomes(rng, 3000, error_factor), 0.05) for _ in range(200)
    ]
    true_errors = error_factor * (1 - np.minimum(thresholds, 1)) / 2
    assert np.mean(true_errors <= 0.0501) > min_fraction
    assert 0.035 < true_errors.mean() < 0.05


def test_conformal_threshold_distrusts_an_overconfident_model():
    confidence = np.linspace(1, 0.95, 40)
    every_tenth, last_five = np.arange(40) % 10 == 4, np.arange(40) >= 35
    assert select_min_confidence(confidence, every_tenth, 0.05) < 1
    assert select_conformal_confidence(confidence, every_tenth, 0.05) == UNREACHABLE_CONFIDENCE
    assert select_conformal_confidence(confidence, last_five, 0.05) == confidence[35]


def test_threshold_varies_little_on_small_samples():
    rng = np.random.default_rng(0)
    thresholds = [select_min_confidence(*sample_outcomes(rng, 350), 0.05) for _ in range(200)]
    assert min(thresholds) >= 0.9 and np.quantile(thresholds, 0.95) < 0.97 and max(thresholds) < 1


@pytest.mark.parametrize("max_error", [0.01, 0.05, 0.2])
def test_easy_rows_do_not_make_an_uncertain_row_ok(max_error):
    confidence = np.append(np.full(5000, 0.9999), np.linspace(0.5, 0.999, 50))
    threshold = select_min_confidence(confidence, np.zeros(5050, bool), max_error)
    assert threshold == pytest.approx(1 - 2 * max_error)


def test_threshold_never_splits_tied_rows():
    is_wrong = np.arange(40) >= 30
    assert select_min_confidence(np.full(40, 0.97), is_wrong, 0.05) == UNREACHABLE_CONFIDENCE


@pytest.mark.parametrize(("confidence", "max_error"), [(0.8, 0.05), (0.999999, 0.001)])
def test_few_correct_rows_are_not_enough_evidence(confidence, max_error):
    confidences = np.linspace(confidence, confidence - 1e-5, 30)
    threshold = select_min_confidence(confidences, np.zeros(30, bool), max_error)
    assert threshold == UNREACHABLE_CONFIDENCE
