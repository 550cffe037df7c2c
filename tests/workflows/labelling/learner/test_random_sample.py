import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.core.data.text_buffer import TextBuffer
from classmark.workflows.labelling.learner.history import LabelHistory
from classmark.workflows.labelling.learner.quality_estimate import estimate_accuracy

TEXTS = TextBuffer.from_texts([f"text {index}" for index in range(40)])


def test_the_sample_passes_over_skips_and_ends_at_a_removed_label():
    history = LabelHistory(TEXTS, 0, 1)
    order = history.order.tolist()
    history.skipped_rows.add(order[1])
    history.set_label(order[2], "a", was_queried=False)
    for position in (0, 3, 4, 9):
        history.set_label(order[position], "a", was_queried=True)
    assert set(history.find_random_rows()) == {order[0], order[3], order[4]}
    history.set_label(order[3], None, was_queried=True)
    assert set(history.find_random_rows()) == {order[0]}
    assert set(history.find_random_rows([order[3]])) == {order[0], order[3], order[4]}


@given(st.lists(st.tuples(st.integers(0, 39), st.sampled_from(["a", None]), st.booleans())))
def test_the_sample_is_the_queried_part_of_the_labelled_prefix(events):
    history = LabelHistory(TEXTS, 0, 1)
    for event in events:
        history.set_label(*event)
    expected = set()
    for row in history.order.tolist():
        if row not in history.labels:
            break
        expected |= {row} & history.queried_rows
    assert set(history.find_random_rows()) == expected


def test_rows_accepted_after_a_random_row_are_held_out_with_it():
    history = LabelHistory(TEXTS, 0, 1)
    for position, was_queried in ((30, False), (0, True), (31, False), (32, True), (33, False)):
        history.set_label(int(history.order[position]), "a", was_queried)
    group_ids = history.build_group_ids(history.get_labelled_rows())
    assert group_ids[1] == group_ids[2]
    assert len(set(group_ids)) == 4


@pytest.mark.parametrize("miscalibration", [0.5, 1, 2])
@pytest.mark.parametrize("row_count", [15, 100])
def test_the_estimate_is_unbiased_and_its_interval_covers(row_count, miscalibration):
    rng = np.random.default_rng(0)
    probabilities = rng.beta(2, 0.7, 5000)
    confidence, accuracy = probabilities**miscalibration, probabilities.mean()
    results = []
    for rows in rng.integers(5000, size=(400, row_count)):
        is_correct = rng.random(row_count) < probabilities[rows]
        results.append(estimate_accuracy(is_correct, confidence[rows], confidence.mean()))
    assert np.mean([estimate for estimate, _ in results]) == pytest.approx(accuracy, abs=0.015)
    assert np.mean([low <= accuracy <= high for _, (low, high) in results]) >= 0.9


def test_other_rows_do_not_change_the_order_but_the_seed_does():
    def get_ordered_texts(texts, seed=0):
        return texts.take(LabelHistory(texts, seed, 1).order).to_strings()

    expected = [text for text in get_ordered_texts(TEXTS) if text != "text 0"]
    fewer_texts = TEXTS.take(np.arange(39, 0, -1))
    assert get_ordered_texts(fewer_texts) == expected
    assert get_ordered_texts(fewer_texts, seed=1) != expected
