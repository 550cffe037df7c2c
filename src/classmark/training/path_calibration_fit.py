"""Fit the weights of `calibrate_paths` to held-out logits."""

from dataclasses import replace

import numpy as np

from classmark.core.log_loss import compute_log_loss
from classmark.models.held_out_sample import HeldOutSample
from classmark.models.model import Model
from classmark.models.path_calibration import build_path_terms, calibrate_paths

_MIN_ROWS = 200  # the thresholds are chosen on the same rows
_PRIOR_PRECISION = 20.0
_WEIGHT_BOUNDS = (0.0, 2.0)


def fit_path_calibration(model: Model, sample: HeldOutSample) -> tuple[Model, HeldOutSample]:
    """Return `model` with `path_weights`, and `sample` with the logits that result.

    Both are unchanged unless the model scores every class of a hierarchy for one label per row.
    """
    label_index = model.label_index
    if not (label_index and label_index.has_parents) or len(sample.logits) < _MIN_ROWS:
        return model, sample
    if model.rule.multi_label or model.is_transductive or sample.candidates is not None:
        return model, sample
    from scipy.optimize import minimize  # slow to import

    logits, y_true = sample.logits.astype(np.float32), sample.indicators.to_dense()
    terms = np.stack(list(build_path_terms(logits, label_index.path_nodes)))
    prior_mean = np.eye(len(terms))[0]

    def compute_objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        combined = np.einsum("p,pij->ij", weights.astype(np.float32), terms)
        losses, probabilities = compute_log_loss(combined, y_true, False)
        gradient = np.einsum("pij,ij->pi", terms, probabilities - y_true).sum(1, dtype=np.float64)
        offset = weights - prior_mean
        loss = losses.sum(dtype=np.float64) + _PRIOR_PRECISION * offset @ offset / 2
        return loss / len(logits), (gradient + _PRIOR_PRECISION * offset) / len(logits)

    bounds = [_WEIGHT_BOUNDS] * len(terms)
    result = minimize(compute_objective, prior_mean, jac=True, bounds=bounds, tol=1e-4)
    weights = tuple(result.x.tolist())
    logits = calibrate_paths(logits, label_index.path_nodes, weights)
    logits -= logits.max(axis=1, keepdims=True)  # float16 is most precise near 0
    return replace(model, path_weights=weights), replace(sample, logits=logits.astype(np.float16))
