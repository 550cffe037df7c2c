from dataclasses import replace

import corpora
import numpy as np
import pytest
from support.samples import generate_noisy_topics

import classmark
from classmark.core.data.documents import Documents
from classmark.models.cascade import Cascade
from classmark.models.families.base import FitResult, Scores
from classmark.models.scope import compute_out_of_scope_mask
from classmark.training.ensemble_selection import Ensemble
from classmark.training.scope_fit import fit_scope_limits

RECIPE = "Carrot cake\nGrate the carrots, stir in wheat flour, oil and milk, and bake until golden."
COVER_PAGE = (
    "University of Exampleton. Faculty of Graduate Studies. A thesis submitted in partial "
    "fulfilment of the requirements for the degree of Doctor of Philosophy. I declare that this "
    "thesis is my own work and has not been submitted for any other degree. All rights reserved. "
)


def generate_scores(labels, class_count, seed):
    """Return in-scope scores, in which class 0 has a higher novelty than the others."""
    rng = np.random.default_rng(seed)
    values = rng.normal(-4, 0.3, (len(labels), class_count))
    values[np.arange(len(labels)), labels] = rng.normal(4, 1.5, len(labels))
    novelty = rng.normal(0.3, 0.05, len(labels)) + 0.15 * (labels == 0)
    return Scores(values.astype(np.float32), novelty.astype(np.float32))


def fit_encoder_limits(labels, class_count, seed=0):
    rows = np.arange(len(labels))
    fit = FitResult(None, len(rows), rows, generate_scores(labels, class_count, seed))
    ensemble = Ensemble(("encoder",), None, rows, None, np.zeros(len(rows), bool))
    class_counts = np.bincount(labels, minlength=class_count)
    return fit_scope_limits({"encoder": fit}, ensemble, class_counts).limits["encoder"]


@pytest.mark.parametrize(
    ("row_count", "class_count", "min_rate"), [(100, 2, 0.003), (300, 60, 0.01), (5000, 20, 0.017)]
)
def test_false_alarm_rate_on_new_rows_approaches_two_percent(row_count, class_count, min_rate):
    new_scores = generate_scores(np.arange(6000) % class_count, class_count, seed=100)
    labels = np.arange(row_count) % class_count
    rates = [
        compute_out_of_scope_mask(new_scores, fit_encoder_limits(labels, class_count, seed)).mean()
        for seed in range(20)
    ]
    assert min_rate < np.mean(rates) < 0.025


@pytest.mark.parametrize("class_count", [2, 20])
def test_rare_class_with_high_novelty_stays_in_scope(class_count):
    labels = np.concatenate((np.zeros(40, int), 1 + np.arange(4000) % (class_count - 1)))
    rare_scores = generate_scores(np.zeros(2000, int), class_count, seed=1)
    limits = fit_encoder_limits(labels, class_count)
    assert compute_out_of_scope_mask(rare_scores, limits).mean() < 0.1


@pytest.mark.parametrize(("class_count", "expected"), [(2, False), (20, True)])
def test_low_scores_are_out_of_scope_only_with_many_classes(class_count, expected):
    limits = fit_encoder_limits(np.arange(2000) % class_count, class_count)
    scores = generate_scores(np.array([1]), class_count, seed=1)
    scores.values[0, 1] = -3
    assert compute_out_of_scope_mask(scores, limits).tolist() == [expected]


def test_recipe_and_boilerplate_are_out_of_scope_in_any_batch(default_model, papers, tmp_path):
    default_model.save(tmp_path / "m")
    model = classmark.load(tmp_path / "m")
    texts = [RECIPE, COVER_PAGE * 6, COVER_PAGE * 4 + papers[0][0]]
    assert [model.classify([text])["status"][0] for text in texts] == ["out_of_scope"] * 3
    assert model.classify([*papers[0][:5], *texts])["status"][5:].to_list() == ["out_of_scope"] * 3
    for loaded, trained in zip(model.model_.members, default_model.model_.members, strict=True):
        assert loaded.scope_limits == trained.scope_limits


def test_first_member_flags_a_text_that_the_others_accept(default_model):
    first, second = default_model.model_.members
    model = replace(default_model.model_, members=(first, replace(second, scope_limits=())))
    documents = Documents.from_texts(["Whisk meringue, ganache and marzipan for the patients"])
    assert model.predict(documents).status.tolist() == ["out_of_scope"]


def test_text_without_known_words_is_out_of_scope_despite_one_such_training_row():
    texts, labels = generate_noisy_topics(300, classes=2)
    model = classmark.Classifier("fast").fit([*texts, "zzzzzz"], [*labels, 0])
    assert model.classify(["yyyyyy"])["status"].to_list() == ["out_of_scope"]


def test_text_of_unusual_length_does_not_exit_early():
    cascade, logits = Cascade(None, 0.9, 0.1, (20, 200)), np.tile([9.0, 0.0], (4, 1))
    exit_mask = cascade.compute_exit_mask(logits, np.zeros(4), np.array([19, 20, 200, 201]), False)
    assert exit_mask.tolist() == [False, True, True, False]


def test_fast_model_flags_foreign_questions(public_data):
    intents, questions = (corpora.load_dataset(public_data, x) for x in ("banking77", "trec6"))
    model = classmark.Classifier("fast").fit(
        intents.train_texts[:4000], intents.train_labels[:4000]
    )
    in_scope, foreign = (
        (model.classify(texts)["status"] == "out_of_scope").mean()
        for texts in (intents.train_texts[4000:], questions.train_texts)
    )
    assert in_scope < 0.025
    assert foreign > 0.9
