"""Columns besides the text: `--feature`, `--history`, the setting `need`, and `--ablate`."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import generate_noisy_topics, write_csv

import classmark
from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.features.metadata.author_history import fit_history
from classmark.features.metadata.column_parsing import ColumnParser

TEAMS = np.array(["North America", "Europe", "Asia"])


def generate_rows(row_count=400, seed=0):
    """Return rows in which every column except `text` and `noise` predicts the label."""
    texts, _ = generate_noisy_topics(row_count, signal=0, seed=seed)
    rng = np.random.default_rng(seed + 100)
    labels = rng.integers(3, size=row_count)
    subjects = np.array(["refund", "delivery", "invoice"])[labels]
    return pl.DataFrame(
        {
            "text": texts,
            "team": TEAMS[labels],
            "price": (np.array([1000, 0, 2000])[labels] + rng.uniform(50, 950, row_count)).round(2),
            "note": [f"ticket {rng.integers(10**6)} about a {subject}" for subject in subjects],
            "noise": rng.integers(4, size=row_count),
            "author": [f"writer {3 * rng.integers(12) + label}" for label in labels],
            "label": np.array(list("abc"))[labels],
        }
    )


def fit_classifier(rows=None, **parameters):
    rows = generate_rows() if rows is None else rows
    return classmark.Classifier("fast", **parameters).fit(rows, rows["label"])


@pytest.mark.parametrize(
    "parameters",
    [{"features": "team"}, {"features": ["price"]}, {"features": "note"}, {"history": "author"}],
)
def test_each_column_type_is_learned_and_serialized(parameters, tmp_path):
    model, new_rows = fit_classifier(**parameters), generate_rows(200, seed=1)
    assert model.score(new_rows, new_rows["label"]) > 0.93
    model.save(tmp_path / "m")
    loaded_model = classmark.load(tmp_path / "m")
    assert np.array_equal(
        loaded_model.predict_proba(new_rows.to_pandas()), model.predict_proba(new_rows)
    )
    assert np.allclose(
        loaded_model.predict_proba(new_rows[7:8]), model.predict_proba(new_rows)[7:8], atol=1e-6
    )
    assert not any(
        word in (tmp_path / "m").read_bytes() for word in (b"writer", b"refund", b"urope")
    )


def test_unselected_columns_are_ignored():
    new_rows = generate_rows(200, seed=1)
    assert fit_classifier().score(new_rows, new_rows["label"]) < 0.45


def test_missing_and_unseen_values_give_low_confidence():
    model = fit_classifier(features=["team", "price"], history="author")
    unseen_rows = pd.DataFrame(
        {
            "text": generate_rows(3, seed=1)["text"].to_list(),
            "team": [None, "Antarctica", "N/A"],
            "price": [np.nan, None, "ask"],
            "author": ["", "unknown author", None],
        }
    )
    assert model.predict_proba(unseen_rows).max() < 0.75


def test_rows_with_equal_text_and_different_features_are_not_duplicates():
    rows = generate_rows().with_columns(text=pl.Series(["fine", "thanks", "see above", "ok"] * 100))
    info = fit_classifier(rows, features=["team", "price"]).info()
    assert (info["repeats"], info["quality"]["rows"]) == (0, 400)
    assert info["quality"]["ok_share"] > 0.9


def test_history_supports_multi_label_targets():
    rows, new_rows = generate_rows(), generate_rows(100, seed=1)
    label_sets = {"a": ["x"], "b": ["x", "y"], "c": ["z"]}
    model = classmark.Classifier("fast", text="text", history="author")
    model.fit(rows, [label_sets[label] for label in rows["label"]])
    assert model.score(new_rows, [label_sets[label] for label in new_rows["label"]]) > 0.9


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        (["1,234.5", "1,000", " 7 ", "$3.50", "-2e3"], [1234.5, 1000, 7, 3.5, -2000]),
        (["1.234,5", "1.000", "1,000", "3,5 €", "−2"], [1234.5, 1000, 1, 3.5, -2]),
        (["1 234,5", "0,125", "1,125"], [1234.5, 0.125, 1.125]),
        (["1,000", "12,345,678", "50%", "1'000"], [1000, 12345678, 0.5, 1000]),
        (["(3.5)", "4-", "#DIV/0!", "inf", "1,23,456"], [-3.5, -4, np.nan, np.nan, 123456]),
        (["1.125", "2", "n/a", "", "NA"], [1.125, 2, np.nan, np.nan, np.nan]),
    ],
)
def test_parser_accepts_common_number_formats(cells, expected_values):
    cells = np.array(cells, object)
    np.testing.assert_array_equal(
        ColumnParser.fit("x", cells).transform(cells).values, expected_values
    )


@pytest.mark.parametrize(
    "cells", [["01.01.2020", "31.12.2021"], ["1.2.17", "2.0.1"], ["1,2,3", "4,5,6"]]
)
def test_dates_versions_and_lists_are_categorical(cells):
    assert not ColumnParser.fit("x", np.array(cells, object)).knots


def test_training_range_resolves_ambiguous_decimal_separator():
    price_parser = ColumnParser.fit("x", np.array(["1.800,00 €", "950,50", "2.400,00"], object))
    assert price_parser.transform(np.array(["1.900", "2.5"], object)).values.tolist() == [1900, 2.5]
    rating_parser = ColumnParser.fit("x", np.array(["1.5", "4.125"], object))
    assert rating_parser.transform(np.array(["3,125"], object)).values.tolist() == [3.125]


def test_train_warns_about_uninformative_columns(cli, tmp_path):
    generate_rows().with_columns(same=1).write_csv(tmp_path / "a.csv")
    column_options = "--feature", "same", "--history", "author", "--group", "author"
    stderr = cli("train", "a.csv", "-o", "m", "--effort", "fast", *column_options).stderr
    assert stderr.count("is uninformative") == 2


@given(st.lists(st.text(st.characters(codec="utf-8")) | st.floats().map(str), min_size=1))
def test_arbitrary_cells_give_finite_terms_and_one_phrase_per_row(cells):
    cells = np.array(cells, object)
    feature = ColumnParser.fit("x", cells).transform(cells)
    assert all(np.isfinite(values).all() for _, _, values in feature.to_terms())
    assert len(feature.to_phrases(True)) == len(feature.to_phrases(False)) == len(cells)


def test_predictions_are_invariant_to_cell_formatting(cli, tmp_path):
    rows = generate_rows()
    rows.write_csv(tmp_path / "clean.csv")
    reformatted_rows = rows.with_columns(
        pl.col("team", "author").str.to_uppercase() + " ",
        pl.col("price").cast(pl.String).str.replace(".", ",", literal=True),
    ).rename({"team": "Team "})
    records = [["Tickets"], reformatted_rows.columns, *reformatted_rows.rows()]
    write_csv(tmp_path / "reformatted.csv", records, delimiter=";")
    confidences = []
    for training_path in ("clean.csv", "reformatted.csv"):
        column_options = "--feature", "team", "--feature", "price", "--history", "author"
        cli("train", training_path, "-o", "m", "--effort", "fast", *column_options)
        confidences += [
            cli("predict", "m", path).table["confidence"]
            for path in ("clean.csv", "reformatted.csv")
        ]
    assert all(column.equals(confidences[0]) for column in confidences)
    model = fit_classifier(features=["team", "price"], history="author")
    assert np.allclose(confidences[0].cast(float), model.classify(rows)["confidence"], atol=1e-4)


def test_errors_name_missing_or_invalid_columns(cli, tmp_path):
    rows = generate_rows()
    fit_classifier(features=["team", "price"], history="author").save(tmp_path / "m")
    rows.drop("price").write_csv(tmp_path / "partial.csv")
    for arguments in (["predict", "m", "partial.csv"], ["evaluate", "m", "partial.csv"]):
        assert "needs 'price' besides" in cli(*arguments, exit_code=1).stderr
    assert (
        "needs 'team', 'price', 'author'" in cli("predict", "m", "-s", "soup", exit_code=1).stderr
    )
    with pytest.raises(classmark.DataError, match="needs 'team', 'price', 'author'"):
        classmark.load(tmp_path / "m").predict(["soup"])
    assert (
        "no column 'cost'"
        in cli("train", "partial.csv", "-o", "n", "--feature", "cost", exit_code=1).stderr
    )
    arguments = "train", "partial.csv", "-o", "n", "--label", "label", "--feature", "label"
    assert "is the label" in cli(*arguments, exit_code=1).stderr

    rows.rename({"price": "cost"}).write_csv(tmp_path / "renamed.csv")
    result = cli("evaluate", "m", "renamed.csv", "--feature", "team", "--feature", "cost", "--json")
    assert json.loads(result.stdout)["metrics"]["accuracy"] == 1
    assert "in order" in cli("predict", "m", "renamed.csv", "--feature", "cost", exit_code=2).stderr


def test_train_warns_about_label_leakage(cli, tmp_path):
    generate_rows().write_csv(tmp_path / "a.csv")
    stderr = cli("train", "a.csv", "-o", "m", "--effort", "fast", "--feature", "team").stderr
    assert "Column 'team' gives the label away" in stderr
    rows = generate_rows()
    classmark.Classifier("fast", features="team").fit(
        rows, rows["label"], report=tmp_path / "r.html"
    )
    assert "gives the label away" in (tmp_path / "r.html").read_text()


def fit_label_counts(labels, authors, dates=None, masked_rows=()):
    """Return the fit_classifier history, and the training rows' counts without `masked_rows`."""
    texts, _ = generate_noisy_topics(len(labels))
    documents = Documents.from_texts(texts, {"author": np.array(authors, object)})
    dataset = Dataset.from_labelled_documents(documents, np.eye(3, dtype=int)[labels], None, dates)
    history, feature = fit_history(dataset, "author", 0, 1)
    return history, feature.mask_labels(np.array(masked_rows, int)).counts


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from("xyz"), st.integers(0, 5)), min_size=1),
    st.booleans(),
    st.data(),
)
def test_row_history_is_independent_of_its_label(rows, has_dates, data):
    labels, authors, dates = map(list, zip(*rows, strict=True))
    dates = np.array(dates, "datetime64[D]") if has_dates else None
    row = data.draw(st.integers(0, len(rows) - 1))
    changed_labels = [(label + (index == row)) % 3 for index, label in enumerate(labels)]
    history, counts = fit_label_counts(labels, authors, dates)
    changed_history, changed_counts = fit_label_counts(changed_labels, authors, dates)
    assert np.array_equal(counts[row], changed_counts[row])
    assert not np.array_equal(history.counts, changed_history.counts)
    # A masked row's label contributes to no row's counts.
    _, masked_counts = fit_label_counts(labels, authors, dates, [row])
    _, changed_masked_counts = fit_label_counts(changed_labels, authors, dates, [row])
    assert np.array_equal(masked_counts, changed_masked_counts)


def test_dated_history_counts_only_earlier_dates():
    dates = np.array([3, 1, 2, 2, 1, 0], "datetime64[D]")
    authors = ["Ann", "ann ", "Ann", "Ann", "Bo", ""]
    history, counts = fit_label_counts([0, 1, 2, 2, 0, 1], authors, dates)
    assert counts.tolist() == [[0, 1, 2], [0, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0]]
    feature = history.transform(np.array(["ANN", "Cy", ""], object))
    assert feature.counts.tolist() == [[1, 1, 2], [0, 0, 0], [0, 0, 0]]
    assert feature.to_phrases(False) == ["history 2 2, 1 0, 1 1", "", ""]


def test_history_does_not_inflate_held_out_accuracy():
    texts, _ = generate_noisy_topics(3000, signal=0)
    rng = np.random.default_rng(5)
    rows = pl.DataFrame(
        {
            "text": texts,
            "author": rng.integers(400, size=3000),
            "label": rng.integers(2, size=3000),
        }
    )
    assert (
        fit_classifier(rows, features="author", history="author").info()["quality"]["accuracy"]
        < 0.53
    )


def test_date_option_orders_history_and_requires_it(cli, tmp_path):
    dates = [date(2020, 1, 1) + timedelta(offset) for offset in range(400)]
    generate_rows().with_columns(day=pl.Series(dates)).write_csv(tmp_path / "a.csv")
    arguments = "a.csv", "--effort", "fast", "--date", "day", "--json"
    info = json.loads(cli("train", "-o", "m", *arguments, "--history", "author").stdout)
    assert info["features"] == [{"name": "author", "kind": "history"}]
    assert 0.85 < info["quality"]["accuracy"] < 0.99  # an author's first row has no history
    assert "Add --history" in cli("train", "-o", "m", *arguments, exit_code=2).stderr
    (result,) = json.loads(cli("compare", *arguments, "--history", "author").stdout)["results"]
    assert result["metrics"]["accuracy"] > 0.85


def test_ablation_scores_each_feature_separately(cli, tmp_path):
    rows = generate_rows()
    rows.write_csv(tmp_path / "a.csv")
    arguments = "compare", "a.csv", "--effort", "fast", "--folds", "2", "--ablate"
    column_options = "--feature", "noise", "--feature", "team", "--history", "author"
    results = json.loads(cli(*arguments, *column_options, "--json").stdout)["results"]
    summaries = [
        (result["name"], result["features"], result["metrics"]["accuracy"] > 0.9)
        for result in results
    ]
    assert summaries == [
        ("fast: text alone", [], False),
        ("fast: text + noise", ["noise"], False),
        ("fast: text + team", ["team"], True),
        ("fast: text + history of author", [], True),
        ("fast: text + all", ["noise", "team"], True),
    ]
    api_report = classmark.compare(
        rows, rows["label"], efforts="fast", folds=2, ablate=True,
        features=["noise", "team"], history="author",
    )  # fmt: skip
    api_metrics = [result["metrics"] for result in api_report["results"]]
    assert api_metrics == [result["metrics"] for result in results]
    assert "Name a --feature" in cli(*arguments, exit_code=2).stderr


def test_need_feature_is_derived_from_text(english_encoder, papers, tmp_path):
    classmark.Classifier("fast", settings={"need": True}).fit(*papers).save(tmp_path / "m")
    model = classmark.load(tmp_path / "m")
    assert model.info()["features"] == [{"name": "need", "kind": "model-labelled"}]
    assert model.score(*papers) > 0.95
    expected_needs = {
        "I am so hungry and I need some sleep": "physiological",
        "Afraid of losing my job and my house": "safety",
        "I miss my friends and my family": "belonging",
        "Everyone admired me for winning the prize": "esteem",
        "Writing and studying give my life a purpose": "self-actualisation",
    }
    documents = Documents.from_texts(list(expected_needs))
    need = model.model_.metadata.add_features(documents, 1).features[-1]
    assert need.cells.tolist() == list(expected_needs.values())
