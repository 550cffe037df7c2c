"""The contract that every row of the `FamilySpec` table satisfies."""

import re
from dataclasses import asdict
from functools import partial

import numpy as np
import polars as pl
import pytest
from support.samples import LABELS, TEXTS, generate_noisy_topics

import classmark
from classmark.models.families.registry import FAMILIES, get_family_spec, get_settings_class
from classmark.training.recipe import Recipe

WORD_NETWORKS = [name for name, spec in FAMILIES.items() if spec.module == "word_network.family"]
# Trees and randomly initialized networks learn little from 200 rows; the random baseline is 0.17.
MIN_ACCURACY = {"tree": 0.4, "xgboost": 0.4, "mlp": 0.5, "bert": 0.6}
MIN_ACCURACY |= dict.fromkeys(WORD_NETWORKS, 0.6)


@pytest.fixture(params=FAMILIES)
def family(request):
    if request.param == "encoder":
        request.getfixturevalue("english_encoder")
    return request.param


@pytest.fixture
def build_classifier(family, word_encoder):
    """A `Classifier` factory for `family`, with settings that train quickly."""
    settings = {
        "bert": {"model": str(word_encoder), "frozen": 0, "epochs": 8, "batch_size": 16},
        "xgboost": {"rounds": 30},
        **{name: {"epochs": 12, "dimensions": 32} for name in WORD_NETWORKS},
    }
    return partial(classmark.Classifier, family=family, settings=settings.get(family), threads=1)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_default_setting_parses_from_its_string_form(name):
    defaults = get_settings_class(name)()
    for key, value in asdict(defaults).items():
        settings = {key: str(value)} | ({"wordnet": True} if key == "depth" else {})
        assert getattr(Recipe(family=name, settings=settings).build_settings()[name], key) == value


def test_predictions_survive_saving_and_ignore_batching(family, build_classifier, papers, tmp_path):
    texts, labels = papers
    overrides = {"settings": None} if family in (*WORD_NETWORKS, "xgboost") else {}
    model = build_classifier(**overrides).fit(texts[:200], labels[:200])
    assert model.score(texts[200:], labels[200:]) > MIN_ACCURACY.get(family, 0.8)
    model.save(tmp_path / "model")
    loaded_model = classmark.load(tmp_path / "model")
    assert loaded_model.info()["families"] == [family]
    probabilities = loaded_model.predict_proba(texts[200:])
    assert np.array_equal(probabilities, model.predict_proba(texts[200:]))
    single_probabilities = [loaded_model.predict_proba([text]) for text in texts[200:220]]
    assert np.abs(np.vstack(single_probabilities) - probabilities[:20]).max() < 1e-3


def test_same_seed_produces_identical_model_file(family, build_classifier, papers, tmp_path):
    texts, labels = papers[0][:130], papers[1][:130]
    for file_name in "ab":
        build_classifier(threads=3).fit(texts, labels).save(tmp_path / file_name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    single_thread_model = build_classifier(threads=1).fit(texts, labels)
    assert np.allclose(
        single_thread_model.predict_proba(texts[:20]),
        classmark.load(tmp_path / "a").predict_proba(texts[:20]),
        # In torch, the rounding of a sum depends on how it is split among threads.
        atol=0.2 if get_family_spec(family).extra == "neural" else 1e-4,
    )


def test_explanation_words_affect_probability_more_than_random_words(
    family, build_classifier, papers
):
    texts, labels = papers
    model = build_classifier().fit(texts[:250], labels[:250])
    predictions, rng = model.classify(texts[250:280], explain=True), np.random.default_rng(0)
    outcomes = []
    rows = predictions.select("predicted", "explanation").rows()
    for text, (predicted, explanation) in zip(texts[250:280], rows, strict=True):
        if not explanation:  # a tree can predict from the absence of words
            continue
        assert all(word in text for word in explanation)
        random_words = rng.choice(re.findall(r"\w+", text), len(explanation), replace=False)
        occluded_texts = [
            re.sub(rf"(?i)\b({'|'.join(map(re.escape, words))})\b", "", text)
            for words in (explanation, random_words)
        ]
        class_index = list(model.classes_).index(predicted)
        probabilities = model.predict_proba(occluded_texts)[:, class_index]
        outcomes.append(probabilities[0] < probabilities[1])
    assert len(outcomes) >= 15
    assert np.mean(outcomes) > (0.6 if family == "xgboost" else 0.8)


def test_held_out_rows_do_not_leak_into_training(family, build_classifier, papers):
    """A random label is predictable only by training on its row or on a duplicate of it."""
    texts = papers[0][:150]
    labels = np.random.default_rng(0).integers(3, size=150).tolist()
    holds_out_one_fold = get_family_spec(family).extra == "neural"
    duplicates = [text.upper() + "\n" for text in texts]
    quality = build_classifier().fit(texts + duplicates, labels * 2).info()["quality"]
    assert quality["accuracy"] < (0.6 if holds_out_one_fold else 0.45)
    assert quality["rows"] == (30 if holds_out_one_fold else 150)


@pytest.mark.parametrize("topic_labels", [[["a"], ["b"], ["a", "c"]], ["a", "b", "b"]])
def test_fit_supports_multi_label_and_binary_targets(build_classifier, topic_labels):
    texts, topics = generate_noisy_topics(600, signal=0.95)
    labels = [topic_labels[topic] for topic in topics]
    model = build_classifier().fit(texts[:500], labels[:500])
    assert model.score(texts[500:], labels[500:]) > 0.85
    assert model.predict_proba([]).shape == (0, len(model.classes_))
    assert np.isfinite(model.predict_proba(["", "zzz"])).all()


def test_fit_accepts_one_row_per_class(build_classifier):
    model = build_classifier().fit(TEXTS[:3], LABELS[:3])
    assert model.predict_proba(TEXTS).sum(axis=1) == pytest.approx(1)


def test_fit_learns_from_metadata_features(family, build_classifier):
    texts, _ = generate_noisy_topics(400, signal=0)
    labels = np.random.default_rng(1).integers(2, size=400)
    frame = pl.DataFrame({"text": texts, "field": np.array(["soil", "students"])[labels]})
    if get_family_spec(family).returns_candidates:
        with pytest.raises(classmark.UsageError, match="reads only text"):
            build_classifier(features="field").fit(frame, labels)
        return
    model = build_classifier(features="field").fit(frame[:300], labels[:300])
    assert model.score(frame[300:], labels[300:]) > 0.95
    assert (model.model_.metadata_head is None) == get_family_spec(family).reads_features
