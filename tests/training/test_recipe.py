"""Validation of the training options, and of the dependencies between settings."""

import pytest
from support.samples import LABELS, TEXTS, generate_noisy_topics

import classmark
from classmark.core.errors import UsageError
from classmark.models.error_limits import ErrorLimits
from classmark.training.recipe import Recipe
from classmark.workflows.comparison.candidates import build_recipes


@pytest.mark.parametrize(
    ("name", "value", "valid_range"),
    [
        ("seed", -1, "at least 0"),
        ("seed", 1.0, "at least 0"),
        ("seed", None, "at least 0"),
        ("threads", 0, "at least 1"),
    ],
)
def test_recipe_rejects_invalid_number(name, value, valid_range):
    with pytest.raises(UsageError, match=f"{name} is invalid.*{valid_range}.*got {value!r}"):
        Recipe(**{name: value})


@pytest.mark.parametrize(
    ("key", "value"), [("max_df", 1.5), ("stop_words", "all"), ("language", "english")]
)
def test_recipe_rejects_invalid_text_setting(key, value):
    with pytest.raises(UsageError, match=f"The setting {key} is invalid"):
        Recipe(family="svm", settings={key: value})


@pytest.mark.parametrize(
    ("settings", "key", "reason"),
    [
        ({"depth": 3}, "depth", "with wordnet=true"),
        ({"cnn.depth": 2, "wordnet": "off"}, "cnn.depth", "with wordnet=true"),
        ({"vectors": "v.txt", "dimensions": 50}, "dimensions", "without the setting vectors"),
        ({"cnn.vectors": "v.txt", "embedding": "glove"}, "embedding", "without the setting"),
        ({"tune": False, "emphasis": True}, "emphasis", "with tune=true"),
        ({"epochs": 1, "cnn.epochs": 2}, "epochs", "cnn.epochs overrides it"),
    ],
)
def test_fit_rejects_inapplicable_setting(settings, key, reason):
    with pytest.raises(UsageError, match=f"The setting {key} has no effect: .*{reason}"):
        classmark.Classifier(family="cnn", settings=settings).fit(TEXTS, LABELS)


def test_recipe_rejects_setting_of_another_family():
    with pytest.raises(UsageError, match="no setting 'units' for 'cnn'"):
        Recipe(family="cnn", settings={"units": 8})


def test_recipe_accepts_setting_whose_requirement_is_met():
    settings = {"cnn.wordnet": "true", "depth": "2", "vectors": "", "dimensions": "8"}
    cnn_settings = Recipe(family="cnn", settings=settings).build_settings()["cnn"]
    assert (cnn_settings.depth, cnn_settings.dimensions) == (2, 8)


def test_prefixed_key_overrides_plain_key_for_one_family():
    settings = Recipe("best", settings={"bert.epochs": 2, "epochs": 7}).build_settings()
    assert (settings["ngram"].epochs, settings["bert"].epochs) == (7, 2)


def test_compare_accepts_setting_that_applies_to_only_one_candidate():
    settings, grid = {"emphasis": False, "epochs": 1, "dimensions": 4}, {"tune": [False, True]}
    summary = classmark.compare(
        *generate_noisy_topics(60), families="cnn", settings=settings, grid=grid, folds=2
    )
    assert [result["metrics"] is not None for result in summary["results"]] == [True, True]


def test_grid_drops_inapplicable_setting_and_duplicate_recipes():
    recipes = build_recipes(["cnn"], [], {}, {"wordnet": [False, True], "depth": [2, 3]}, 0, 1)
    assert [recipe.settings for recipe in recipes] == [
        {"wordnet": False},
        {"wordnet": True, "depth": 2},
        {"wordnet": True, "depth": 3},
    ]


def test_grid_rejects_setting_that_applies_to_no_recipe():
    with pytest.raises(UsageError, match="The setting depth has no effect"):
        build_recipes(["cnn", "svm"], [], {"depth": 3}, {"tune": [False, True]}, 0, 1)


@pytest.mark.parametrize("value", [0, 1, "0.1", float("nan")])
def test_error_limits_reject_invalid_fraction(value):
    for limits in ({"max_error": value}, {"recall": {"a": value}}):
        with pytest.raises(UsageError, match=f"between 0 and 1.*got {value!r}"):
            ErrorLimits(**limits)
