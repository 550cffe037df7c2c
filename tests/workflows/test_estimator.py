import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from support.samples import LABELS, TEXTS, generate_noisy_topics

import classmark
from classmark import Classifier

COLUMN_CONVERTERS = [
    tuple,
    iter,
    np.array,
    lambda values: np.array(values)[:, None],
    pd.Series,
    lambda values: pd.Series(values, index=range(50, 59), dtype="category"),
    lambda values: pd.DataFrame({"any": values}),
    pl.Series,
    lambda values: pl.DataFrame({"any": values}),
    pa.array,
    lambda values: pa.chunked_array([values[:2], values[2:]]),
    lambda values: pa.table({"any": values}),
]


@pytest.mark.parametrize("to_column", COLUMN_CONVERTERS)
def test_every_column_type_gives_the_same_model(to_column):
    model = Classifier("fast").fit(to_column(TEXTS), to_column(LABELS))
    expected = Classifier("fast").fit(TEXTS, LABELS).predict_proba(TEXTS)
    assert np.array_equal(model.predict_proba(to_column(TEXTS)), expected)
    assert model.predict(to_column(TEXTS)).tolist() == LABELS


@pytest.mark.parametrize(
    "names",
    [
        [3, 10, -1],
        [True, False, True],
        [0.5, 2.0, 1.0],
        ["1", "01", " 1"],
        ["Bio", "bio", ""],
        [1, "1", "a"],
    ],
)
def test_predictions_preserve_label_types(names, tmp_path):
    labels = names * 3
    Classifier("fast").fit(TEXTS, labels).save(tmp_path / "m")
    model = classmark.load(tmp_path / "m")
    for predicted in (model.predict(TEXTS).tolist(), model.classify(TEXTS)["predicted"].to_list()):
        assert [(type(x), x) for x in predicted] == [(type(x), x) for x in labels]


def test_predictions_preserve_numpy_dtype():
    assert Classifier("fast").fit(TEXTS, np.int8([0, 1, 2] * 3)).predict(TEXTS).dtype == np.int8


def test_missing_texts_and_labels_are_skipped():
    labels = pd.Series([*LABELS, None, "Food"], dtype="string")
    model = Classifier("fast").fit([*TEXTS, "new", np.nan], labels)
    assert model.info()["skipped"] == {"no label": 1, "no text": 1}
    results = model.classify([None, pd.NA, " \n", "soup\0\ud800"])
    assert results["status"].to_list()[:3] == ["empty"] * 3
    assert results["predicted"].to_list() == [None, None, None, "Food"]
    assert model.predict_proba([]).shape == (0, 3)


def test_data_frame_columns_are_stored_and_matched_by_name():
    frame = pd.DataFrame({"id": range(9), "abstract": TEXTS, "title": [None, "x", "y"] * 3})
    model = Classifier("fast").fit(frame, LABELS)
    assert model.info()["text_columns"] == ("title", "abstract")
    assert model.predict(pl.DataFrame({"Abstract": TEXTS, "Title": ""})).tolist() == LABELS


def test_classifier_works_in_scikit_learn_tools(papers):
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), Classifier("fast"))
    assert is_classifier(pipeline)
    assert cross_val_score(pipeline, *papers, cv=3).min() > 0.8
    assert cross_val_score(pipeline, *papers, cv=3, scoring="roc_auc_ovr").min() > 0.95
    search = GridSearchCV(Classifier("fast"), {"settings__max_terms": [5, 50_000]}, cv=2).fit(
        *papers
    )
    assert search.best_estimator_.settings == {"max_terms": 50_000}
    assert repr(clone(search.best_estimator_)).endswith("settings={'max_terms': 50000})")


def test_pickled_classifier_gives_equal_probabilities(fast_model):
    restored_model = pickle.loads(pickle.dumps(fast_model))
    assert np.array_equal(restored_model.predict_proba(TEXTS), fast_model.predict_proba(TEXTS))


def test_multi_label_lists_and_matrix_give_equal_predictions():
    texts, labels = generate_noisy_topics(600, classes=4, signal=0.9)
    joined_texts = [f"{a} {b}" for a, b in zip(texts[::2], texts[1::2], strict=True)]
    label_sets = [{int(a), int(b)} for a, b in zip(labels[::2], labels[1::2], strict=True)]
    predicted = (
        Classifier("fast").fit(joined_texts[:250], label_sets[:250]).predict(joined_texts[250:])
    )
    assert np.mean([set(p) == s for p, s in zip(predicted, label_sets[250:], strict=True)]) > 0.8
    binarizer = MultiLabelBinarizer().fit(label_sets)
    model = Classifier("fast").fit(joined_texts[:250], binarizer.transform(label_sets[:250]))
    assert np.array_equal(model.predict(joined_texts[250:]), binarizer.transform(predicted))


def test_no_label_is_predicted_below_threshold():
    texts, labels = generate_noisy_topics(2000, classes=30, signal=0.5)
    model = Classifier("fast").fit(texts, [[label] for label in labels])
    row = model.classify(["zzz"], top=2).row(0, named=True)
    assert (row["predicted"], row["confidence"]) == ([], 0)
    assert row["status"] != "ok"
    assert row["confidence_1"] >= row["confidence_2"] > 0


def test_invalid_input_errors_name_expected_value(fast_model):
    with pytest.raises(NotFittedError):
        Classifier().predict(TEXTS)
    with pytest.raises(ValueError, match="list of texts, got one str"):
        fast_model.predict("one text")
    with pytest.raises(ValueError, match="string, got list"):
        fast_model.predict([["two", "words"]])
    with pytest.raises(ValueError, match="each of 9 texts, got 8"):
        Classifier().fit(TEXTS, LABELS[1:])
    with pytest.raises(ValueError, match="got one dict"):
        fast_model.predict({"text": TEXTS})


def test_label_column_is_never_selected_as_text():
    frame = pd.DataFrame({"text": TEXTS, "review": LABELS})
    assert Classifier("fast").fit(frame, frame["review"]).info()["text_columns"] == ("text",)


def test_score_matches_numbers_to_string_labels():
    model = Classifier("fast").fit(TEXTS, ["1", "2", "3"] * 3)
    assert model.score(TEXTS, [1, 2.0, "3.0"] * 3) == 1
