import numpy as np

from classmark.features.metadata.feature_types import NumericFeature, build_phrases


def test_build_phrases_renders_each_number_format():
    knots = np.array([0.0, 10, 1000])
    features = [
        NumericFeature("Up_votes", np.array([1234.4, np.nan, 0]), knots),
        NumericFeature("age", np.array([0.12345, 10, 0]), knots),
    ]
    digits = [["up votes 1234", "", "up votes 0"], ["age 0.123", "age 10", "age 0"]]
    assert build_phrases(features, "digits") == digits
    assert build_phrases(features, "compared") == [*digits, ["highest up votes", "highest age", ""]]
    assert build_phrases(features, "words")[1] == ["age very low", "age middling", "age very low"]
