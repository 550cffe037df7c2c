import numpy as np

from classmark.core.data.hierarchy import build_model_index
from classmark.models.path_decisions import PathDecisions
from classmark.models.predictions import DecisionRule, Predictions

LABELS = ["a > x", "a > y", "b > x"]


def test_probability_outside_the_candidates_does_not_count_against_an_ancestor():
    label_index = build_model_index(None, LABELS, has_levels=True)
    rule = DecisionRule(multi_label=False, min_confidence=0.9, level_thresholds=(0.9, 2.0))
    logits, candidates = np.log([[0.4, 0.3, 0.3]] * 2), np.array([[0, 1, -1], [0, 2, -1]])
    mask = np.zeros(2, bool)
    predictions = Predictions(np.array(LABELS), rule, logits, mask, mask, candidates)
    first, second = PathDecisions(predictions, label_index).find_ok_nodes()
    assert (label_index.nodes[first].label, second) == ("a", -1)
