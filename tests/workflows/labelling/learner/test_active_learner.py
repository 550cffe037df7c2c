import json

import numpy as np
import pytest

from classmark import DataError, UsageError
from classmark.workflows.labelling.learner import pool_builder
from classmark.workflows.labelling.learner.active_learner import ActiveLearner

pytestmark = pytest.mark.usefixtures("english_encoder")

TOPICS = {
    "sport": "football tennis goal referee stadium coach striker league tournament penalty",
    "cooking": "recipe oven garlic butter simmer flour soup roast spices dough",
    "finance": "shares dividend bank loan interest investor bond inflation credit stocks",
    "astronomy": "galaxy telescope orbit comet nebula planet eclipse asteroid quasar moon",
}


def generate_texts(labels):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(TOPICS[label].split(), 5, replace=False)) for label in labels]


LABELS = np.array(["sport", "cooking", "finance"] * 80, object)
TEXTS = generate_texts(LABELS)


def label_rows(learner, count, labels=LABELS, batch_size=10):
    queried = []
    while len(queried) < count and len(rows := learner.query(batch_size)):
        learner.update(rows, [labels[row] for row in rows])
        queried += rows.tolist()
    return queried


@pytest.fixture(scope="module")
def trained_learner(english_encoder):
    label_rows(learner := ActiveLearner(TEXTS), 120, batch_size=40)
    return learner


def test_the_model_and_the_estimate_agree(trained_learner):
    quality = json.loads(json.dumps(trained_learner.estimate_quality(), allow_nan=False))
    results = trained_learner.model.classify(TEXTS)
    accuracy = (results["predicted"].to_numpy() == LABELS).mean()
    assert accuracy > 0.98
    assert quality["accuracy_interval"][0] <= accuracy <= quality["accuracy_interval"][1]
    is_unlabelled = [label is None for label in trained_learner.labels]
    assert quality["ok_share"] == (results.filter(is_unlabelled)["status"] == "ok").mean() > 0
    assert quality["random_rows"] >= 30
    assert quality["curve"][-1] == {"labels": 120, "accuracy": quality["accuracy"]}
    assert quality["has_plateaued"]


def test_a_label_matches_its_class_in_any_case():
    learner = ActiveLearner(TEXTS, ["Sport"])
    learner.update([0, 1, 2], ["sport ", "Cooking", "COOKING"])
    assert learner.labels[:3] == ["Sport", "Cooking", "Cooking"]
    screener = ActiveLearner(TEXTS, find="include")
    screener.update([0, 1, 2], ["Include", True, False])
    assert screener.estimate_quality()["screening"]["found"] == 2


def test_a_label_matrix_is_refused():
    with pytest.raises(UsageError, match="not a matrix"):
        ActiveLearner(TEXTS, multi_label=True).update([0, 1], np.eye(2, dtype=int))


def test_the_interval_allows_for_classes_that_are_not_found_yet():
    words = [word for topic in TOPICS.values() for word in topic.split()]
    texts = [f"{opening} {word}" for word in words for opening in ("About", "News of", "The")]
    learner = ActiveLearner(texts)
    label_rows(learner, 24, [text.split()[-1] for text in texts], batch_size=24)
    unlabelled = [text for text, label in zip(texts, learner.labels, strict=True) if not label]
    known_share = np.mean([text.split()[-1] in learner.labels for text in unlabelled])
    assert learner.estimate_quality(with_ok_share=False)["accuracy_interval"][0] <= known_share


def test_replaying_the_history_restores_the_state(trained_learner):
    original = ActiveLearner(TEXTS, seed=3)
    rows = label_rows(original, 30)
    restored = ActiveLearner(TEXTS, seed=3)
    restored.update(rows, LABELS[rows])
    assert restored.query(10).tolist() == original.query(10).tolist()
    assert restored.estimate_quality() == original.estimate_quality()
    assert restored.query(10).tolist() != trained_learner.query(10).tolist()


def test_the_first_queries_reach_a_rare_class():
    labels = np.array([*LABELS, *["astronomy"] * 4], object)
    learner = ActiveLearner(generate_texts(labels))
    label_rows(learner, 10, labels, batch_size=2)  # at random, the chance is 16%
    assert set(learner.classes.labels) == set(TOPICS)


def test_every_distinct_text_is_queried_once(monkeypatch):
    monkeypatch.setattr(pool_builder, "MAX_POOL_ROWS", 20)
    texts = [*TEXTS[:50], "", "  ", TEXTS[0].upper(), TEXTS[1]]
    learner = ActiveLearner(texts)
    learner.skip([7])
    rows = label_rows(learner, 100, batch_size=7)
    assert sorted(rows) == [row for row in range(50) if row != 7]
    assert sorted(learner.pool_indices) == sorted({*rows, *learner.pool_indices[:20]})
    learner.update([7], [None])
    assert learner.query(5).tolist() == [7]


def test_rows_outside_the_pool_get_suggestions_and_join_it_once_labelled(monkeypatch):
    monkeypatch.setattr(pool_builder, "MAX_POOL_ROWS", 100)
    label_rows(learner := ActiveLearner(TEXTS), 10)
    row = int(np.setdiff1d(np.arange(len(TEXTS)), learner.pool_indices)[0])
    assert learner.suggest([row], 1)[0][0][0] == LABELS[row]
    assert set(LABELS[learner.find_similar(row, 5)]) == {LABELS[row]}
    learner.update([row], [LABELS[row]], were_queried=False)
    assert learner.pool_indices[100:].tolist() == [row]
    assert learner.suggest([row], 1)[0][0][0] == LABELS[row]


def test_a_quarter_is_random_when_only_the_head_of_each_query_is_labelled():
    learner = ActiveLearner(TEXTS)
    current = int(learner.query(1)[0])
    for _ in range(24):
        following = int(learner.query(5, exclude=[current])[0])
        learner.update([current], [LABELS[current]])
        current = following
    assert 6 <= learner.estimate_quality()["random_rows"] <= 8


def test_everything_works_before_vectors_and_classes_exist():
    learner = ActiveLearner(TEXTS)
    assert len(set(learner.query(5, wait=False))) == 5
    assert learner.pool is None
    assert len(learner.find_similar(0)) == 0
    fractions = []
    while not fractions or fractions[-1] < 1:
        fractions.append(learner.embed_next(0))
        assert learner.suggest([0]) == [[]]
        assert learner.find_suspect_labels() == []
        assert learner.estimate_quality()["accuracy"] is None
    assert fractions == sorted(set(fractions))
    assert len(learner.pool) == len(TEXTS)
    with pytest.raises(DataError, match="at least two classes"):
        learner.model  # noqa: B018


def test_class_names_give_suggestions_and_a_model_without_labels():
    learner = ActiveLearner(TEXTS, ["sport", "cooking", "finance"])
    learner.query(1)
    assert [pairs[0][0] for pairs in learner.suggest([0, 1, 2])] == LABELS[:3].tolist()
    assert (learner.model.predict(TEXTS) == LABELS).mean() > 0.95


def test_a_wrong_label_is_suspect_until_it_is_corrected():
    learner = ActiveLearner(TEXTS)
    row = label_rows(learner, 40)[20]
    learner.update([row], ["finance" if LABELS[row] == "sport" else "sport"])
    assert [item[:2] for item in learner.find_suspect_labels()] == [(row, LABELS[row])]
    learner.update([row], [LABELS[row]])
    assert learner.find_suspect_labels() == []


def test_classes_are_merged_by_setting_them_and_relabelling():
    learner = ActiveLearner(TEXTS, ["sport", "cooking", "finance"])
    rows = label_rows(learner, 10)
    learner.classes = {"leisure": "sport and cooking", "finance": ""}
    learner.update(rows, ["finance" if label == "finance" else "leisure" for label in LABELS[rows]])
    assert learner.classes.labels == ["leisure", "finance"]
    assert learner.suggest([0], 1)[0][0][0] == "leisure"


def test_several_labels_per_row():
    labels = [list(dict.fromkeys(pair)) for pair in zip(LABELS, np.sort(LABELS), strict=True)]
    other_texts = generate_texts(np.sort(LABELS))
    texts = [f"{first} {second}" for first, second in zip(TEXTS, other_texts, strict=True)]
    learner = ActiveLearner(texts, multi_label=True)
    label_rows(learner, 60, labels, batch_size=20)
    predicted = learner.model.predict(texts)
    assert np.mean([set(a) == set(b) for a, b in zip(predicted, labels, strict=True)]) > 0.85
    assert learner.estimate_quality()["accuracy"] > 0.7


def test_find_returns_the_likeliest_rows_first():
    labels = np.array([*LABELS, *["astronomy"] * 12], object)
    texts = generate_texts(labels)
    learner = ActiveLearner([*texts, texts[-1], ""], find="astronomy")
    learner.update([0, 240], labels[[0, 240]], were_queried=False)
    rows = label_rows(learner, 20, labels, batch_size=5)
    assert (labels[rows] == "astronomy").sum() == 11
    progress = learner.estimate_quality()["screening"]
    assert (progress["found"], progress["read"], progress["unread"]) == (12, 22, 230)
    assert not learner.is_random(rows[0])
    assert set(learner.model.predict(texts[240:])) == {"astronomy"}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.update([0, 240], ["a", "b"]), UsageError, "240 is out of range"),
        (lambda x: x.update([-1], ["a"]), UsageError, "-1 is out of range"),
        (lambda x: x.update([True], ["a"]), UsageError, "must be an integer"),
        (lambda x: x.update([0, 1], ["a"]), UsageError, "2 `indices` but 1 `labels`"),
        (lambda x: x.update([0], "a"), DataError, "Expected a list of labels"),
        (lambda x: x.update([0, 1], ["a", ["b"]]), DataError, "multi_label=True"),
        (lambda x: x.update([0, 1], ["a", " "]), DataError, "non-empty string"),
        (lambda x: x.skip([0.5]), UsageError, "must be an integer"),
        (lambda x: x.query(-1), UsageError, "`count` must be an integer"),
        (lambda x: ActiveLearner(TEXTS, ["a", "b"], "c"), UsageError, "not one of 'a', 'b'"),
        (lambda x: ActiveLearner(TEXTS, recall=0), UsageError, "`recall`"),
        (lambda x: ActiveLearner(["", None]), DataError, "no text"),
    ],
)
def test_invalid_arguments_are_refused_and_change_nothing(call, error, message):
    learner = ActiveLearner(TEXTS)
    with pytest.raises(error, match=message):
        call(learner)
    assert learner.labels == [None] * len(TEXTS)


def test_a_rare_class_is_not_suspect_for_being_rare():
    labels = ["rare" if row % 30 == 0 else label for row, label in enumerate(LABELS[:150])]
    labels[1] = "finance"
    learner = ActiveLearner(TEXTS)  # the rare rows have the words of sport
    learner.query(1)
    learner.update(range(150), labels)
    assert [item[:2] for item in learner.find_suspect_labels()] == [(1, "cooking")]


def test_screening_suspects_only_excludes():
    labels = ["sport" if label == "sport" else "other" for label in LABELS[:90]]
    labels[:2] = "other", "sport"
    learner = ActiveLearner(TEXTS, find="sport")
    learner.query(1)
    learner.update(range(90), labels)
    assert [item[:2] for item in learner.find_suspect_labels()] == [(0, "sport")]
