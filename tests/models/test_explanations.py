"""`explanation` and `explanation_weights`. `test_contract.py` covers each family."""

import re
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import LABELS, TEXTS, generate_noisy_topics, run_python

from classmark import Classifier
from classmark.core.text.filler_words import find_filler_words
from classmark.io.tables.column_names import is_output_name


def list_explanations(model, rows):
    frame = model.classify(rows, explain=True).select("explanation", "explanation_weights")
    return [dict(zip(*row, strict=True)) for row in frame.rows()]


def compute_decrease(model, original, occluded):
    """Return the decrease in the log-odds of the likeliest class of the one row in `original`."""
    before, after = model.predict_proba(original)[0], model.predict_proba(occluded)[0]
    probabilities = np.array([before, after])[:, before.argmax()]
    return np.subtract(*np.log(probabilities / (1 - probabilities)))


@pytest.mark.parametrize("multi_label", [False, True])
def test_weight_is_the_decrease_in_log_odds(multi_label, papers):
    texts, labels = papers
    labels = (
        [[a, b] for a, b in zip(labels, np.roll(labels, 1), strict=True)] if multi_label else labels
    )
    model = Classifier("fast").fit(texts[:250], labels[:250])
    for text, weights in zip(texts[250:260], list_explanations(model, texts[250:260]), strict=True):
        assert 0 < len(weights) <= 5
        assert list(weights.values()) == sorted(weights.values(), reverse=True)
        for word, weight in weights.items():
            occluded = re.sub(rf"(?i)\b{word}\b", " ", text)
            assert weight == pytest.approx(compute_decrease(model, [text], [occluded]), abs=1e-4)


@pytest.mark.parametrize(
    ("texts", "text", "expected"),
    [
        (["我们研究股票市场", "我们研究足球比赛"], "今天的股票很好", "股票"),
        (["わたしのカメラです", "わたしのりんごです"], "カメラ", "カメラ"),
    ],
)
def test_unspaced_script_yields_whole_words(texts, text, expected):
    model = Classifier("fast").fit(texts, [0, 1])
    ((word, weight), *_) = list_explanations(model, [f"{text} zzz"])[0].items()
    assert word == expected
    occluded = f"{text} zzz".replace(word, " ")
    assert weight == pytest.approx(compute_decrease(model, [f"{text} zzz"], [occluded]), abs=1e-4)


def test_file_output_preserves_spelling_and_joins_weights(cli, model_file):
    text = "We like the GARLIC and soup"
    table = cli("predict", model_file, "-s", text, "-s", "", "--explain").table
    assert table["explanation"][0].split(", ")[:2] in (["GARLIC", "soup"], ["soup", "GARLIC"])
    weights = table["explanation_weights"][0].split(", ")
    assert len(weights) == len(table["explanation"][0].split(", "))
    assert all(re.fullmatch(r"\d+\.\d{3}", weight) for weight in weights)
    assert table.select("explanation", "explanation_weights").row(1) == (None, None)
    assert is_output_name("explanation_weights")
    assert is_output_name("classmark_explanation_weights")


def test_unknown_words_and_stop_words_are_omitted():
    model = Classifier(family="svm").fit(TEXTS, LABELS)
    assert list(list_explanations(model, ["zzz and the soup"])[0]) == ["soup"]


def test_filler_is_omitted_unless_nothing_else_remains(fast_model, papers):
    words = {word.lower() for row in list_explanations(fast_model, papers[0]) for word in row}
    assert len(words) > 500
    assert not words & {"the", "of", "and", "we", "with", "that", "in", "a", "s"}
    assert len(list_explanations(fast_model, ["we and the of"])[0]) == 1


def test_stop_word_that_determines_the_class_is_kept():
    texts, labels = generate_noisy_topics(600)
    for row in range(300):  # the other rows make the content words predictive too
        texts[row] = f"{['who', 'where', 'not'][labels[row]]} {texts[row]}"
    explanations = list_explanations(Classifier("fast").fit(texts, labels), texts[:30])
    assert [next(iter(row)) for row in explanations] == [text.split()[0] for text in texts[:30]]
    assert sum(len(row) > 1 for row in explanations) > 20


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the computer research of 2020 x + 😀", "the of 2020 x +"),
        ("war crimes", ""),
        ("der krieg war nicht kurz", "der war nicht kurz"),
        ("bóng của đội và những", "của và những"),
        (unicodedata.normalize("NFD", "bóng của và"), unicodedata.normalize("NFD", "của và")),
        ("我们 的 股 股票", "我们 的"),
    ],
)
def test_filler_depends_on_the_language_of_the_text(text, expected):
    assert find_filler_words(text.split()) == set(expected.split())


WORDS = ["maize", "Soil", "the", "der", "war", "und", "7", "股票的", "カメラ", "của", "?", " "]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join), min_size=1, max_size=4))
def test_explanation_does_not_depend_on_other_rows(fast_model, texts):
    for text, weights in zip(texts, list_explanations(fast_model, texts), strict=True):
        assert list_explanations(fast_model, [text])[0] == pytest.approx(weights, abs=1e-5)


@pytest.mark.parametrize("family", ["ngram", "bert"])
def test_feature_weight_is_the_decrease_when_its_cell_is_blank(family, word_encoder):
    texts, labels = generate_noisy_topics(300, classes=2, signal=0.2)
    rng = np.random.default_rng(0)
    sizes, authors = (np.where(rng.random(300) < 0.9, labels, 1 - labels) for _ in range(2))
    rows = pl.DataFrame(
        {"text": texts, "size": np.array(["small", "large"])[sizes], "author": authors.astype(str)}
    )
    settings = {"model": str(word_encoder), "frozen": 0, "epochs": 4} if family == "bert" else None
    model = Classifier(family=family, settings=settings, features="size", history="author")
    model.fit(rows, labels)
    column_names = set()
    for index, weights in enumerate(list_explanations(model, rows[:12])):
        for item, weight in weights.items():
            row = rows[index]
            name, _, value = item.partition("=")
            if value:
                assert row[name][0] == value
                occluded = row.with_columns(pl.lit("").alias(name))
                column_names.add(name)
            else:
                occluded = row.with_columns(pl.col("text").str.replace_all(item, " "))
            assert weight == pytest.approx(compute_decrease(model, row, occluded), abs=0.01)
    assert column_names == {"size", "author"}
    assert list_explanations(model, rows[:1].with_columns(text=pl.lit(""))) == [{}]


def test_feature_item_has_no_separator_and_a_bounded_length():
    values = ["Paris,\n France", "x" * 100] * 50
    rows = pl.DataFrame({"text": generate_noisy_topics(100, signal=0)[0], "city": values})
    model = Classifier("fast", features="city").fit(rows, [0, 1] * 50)
    items = [next(iter(row)) for row in list_explanations(model, rows[:2])]
    assert items == ["city=Paris,France", f"city={'x' * 40}…"]


def test_derived_need_is_an_item(english_encoder):
    food = ["food", "drink", "sleep", "hunger", "thirst", "eating", "warmth", "meals"]
    love = ["family", "friends", "love", "partners", "neighbours", "company", "marriage", "kin"]
    texts = [f"{a} {b}" for words in (food, love) for a in words for b in words]
    model = Classifier("fast", settings={"need": True}).fit(texts, [0] * 64 + [1] * 64)
    explanations = list_explanations(model, ["food and drink", "family and friends"])
    assert explanations[0]["need=physiological"] > 0
    assert explanations[1]["need=belonging"] > 0


def test_explaining_does_not_import_scikit_learn(model_file):
    arguments = ["classmark", "predict", str(model_file), "--explain", "-s", "the soup của 股票"]
    code = f"import sys; sys.argv = {arguments}; from classmark.cli.app import main; main()"
    imports = run_python("-X", "importtime", "-c", code).stderr
    assert "stopwordsiso" in imports
    assert "sklearn" not in imports
