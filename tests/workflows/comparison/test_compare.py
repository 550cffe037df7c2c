import json
from dataclasses import replace

import numpy as np
import pytest
from support.samples import generate_noisy_topics, write_csv

import classmark
from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.models.families.tfidf import base as tfidf_base
from classmark.models.families.tfidf import svm
from classmark.workflows.comparison.splits import build_cross_validation_splits, build_time_splits

TEXTS, LABELS = generate_noisy_topics(300, signal=0.6)


@pytest.fixture
def csv_path(cli, tmp_path):
    rows = [
        (text, label, index % 30, f"2024-{index // 25 + 1}-1")
        for index, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
    ]
    return write_csv(tmp_path / "a.csv", [("text", "label", "writer", "day"), *rows])


def test_command_and_python_give_equal_metrics(cli, csv_path):
    arguments = "--family", "svm", "--family", "tree", "--effort", "fast", "--folds", 3
    command_results = json.loads(cli("compare", csv_path, *arguments, "--json").stdout)["results"]
    python_results = classmark.compare(
        TEXTS, LABELS, families=["svm", "tree"], efforts=["fast"], folds=3
    )["results"]
    assert [result["family"] for result in command_results] == ["fast", "svm", "tree"]
    assert [result["metrics"] for result in command_results] == [
        result["metrics"] for result in python_results
    ]
    assert [result["within_noise"] for result in command_results] == [True, True, False]
    assert "within noise" in cli("compare", csv_path, *arguments).stdout


def test_test_set_metrics_equal_fit_and_evaluate():
    test = TEXTS[200:], LABELS[200:]
    (result,) = classmark.compare(TEXTS[:200], LABELS[:200], families="nb", test=test)["results"]
    model = classmark.Classifier(family="nb").fit(TEXTS[:200], LABELS[:200])
    assert result["metrics"] == pytest.approx(model.evaluate(*test)["metrics"])


def test_grid_applies_to_matching_families_and_features_are_cached(cli, csv_path, monkeypatch):
    fit_sizes, original_fit = [], tfidf_base.fit_tfidf
    monkeypatch.setattr(
        tfidf_base,
        "fit_tfidf",
        lambda documents, *arguments: (
            fit_sizes.append(len(documents)) or original_fit(documents, *arguments)
        ),
    )
    arguments = [
        "--family",
        "mlp",
        "--family",
        "nb",
        "--grid",
        "layers=1,2",
        "--grid",
        "units=2,8",
        "--folds",
        "3",
    ]
    results = json.loads(cli("compare", csv_path, *arguments, "--json").stdout)["results"]
    assert [result["settings"] for result in results] == [
        *({"layers": n, "units": u} for n in (1, 2) for u in (2, 8)),
        {},
    ]
    assert len(fit_sizes) == 3
    assert sum(fit_sizes) == 2 * len(TEXTS)  # so no fit includes a test fold
    assert "no setting 'nope'" in cli("compare", csv_path, "--grid", "nope=1,2", exit_code=2).stderr


@pytest.mark.parametrize("folds", [1, 2.5, "3"])
def test_compare_rejects_invalid_fold_count(folds):
    with pytest.raises(classmark.UsageError, match="integer of at least 2"):
        classmark.compare(TEXTS, LABELS, families="svm", folds=folds)


@pytest.mark.parametrize("values", ["12", 1, []])
def test_grid_rejects_non_list_values(values):
    with pytest.raises(classmark.UsageError, match="list of values"):
        classmark.compare(TEXTS, LABELS, families="svm", grid={"cost": values})


def test_duplicates_and_groups_stay_in_one_fold(papers):
    texts = [text + suffix for text in papers[0][:90] for suffix in ("", "\n", " Reprinted.")]
    groups = np.arange(270) // 6
    for provided_groups, expected_groups in ((None, np.arange(270) // 3), (groups, groups)):
        dataset = Dataset.from_labelled_documents(
            Documents.from_texts(texts), np.repeat(papers[1][:90], 3), provided_groups
        )
        splits = build_cross_validation_splits(dataset, 3, 0, 1)
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(270))
        assert not any(
            np.isin(expected_groups[test], expected_groups[train]).any() for train, test in splits
        )


def test_folds_are_stratified():
    dataset = Dataset.from_labelled_documents(Documents.from_texts(TEXTS), LABELS)
    counts = np.array(
        [np.bincount(LABELS[test]) for _, test in build_cross_validation_splits(dataset, 4, 0, 1)]
    )
    assert np.ptp(counts, axis=0).max() <= 1


def test_time_splits_train_on_earlier_rows(cli, csv_path):
    dates = np.random.default_rng(0).integers(20, size=300)
    splits = build_time_splits(
        Dataset.from_labelled_documents(Documents.from_texts(TEXTS), LABELS), dates, 4, 1
    )
    assert len(splits) == 4
    assert all(dates[train].max() < dates[test].min() for train, test in splits)
    assert (
        "3 steps in time order"
        in cli("compare", csv_path, "--family", "nb", "--date", "day", "--folds", 3).stdout
    )
    assert (
        "too few for 40 folds"
        in cli("compare", csv_path, "--group", "writer", "--folds", 40, exit_code=1).stderr
    )


def test_class_missing_from_a_fold_is_still_measured():
    families = ["mlp", "svm", "tree", "nb", "knn"]
    summary = classmark.compare(
        [*TEXTS, "lone words"], [*LABELS, 9], families=families, efforts="fast", folds=3
    )
    assert summary["unseen_labels"] == [9]
    for result in summary["results"]:
        metrics = result["metrics"]
        assert metrics["accuracy"] * 301 == pytest.approx(round(metrics["accuracy"] * 301))
        assert 0.3 < metrics["macro_recall"] <= 3 / 4  # the single row of class 9 is always wrong


@pytest.mark.parametrize("fault", ["MemoryError", "diverged"])
def test_failed_candidate_does_not_stop_others(monkeypatch, fault):
    def train(job):
        if fault == "MemoryError":
            raise MemoryError
        return {name: array * np.nan for name, array in svm._train_head(job).items()}

    monkeypatch.setattr(svm, "fit", replace(svm._FAMILY, train=train).fit)
    failed, succeeded = classmark.compare(TEXTS, LABELS, families=["svm", "nb"], folds=2)["results"]
    assert failed["metrics"] is None
    assert fault in failed["error"]
    assert succeeded["metrics"]["accuracy"] > 0.8


def test_test_set_labels_match_across_types():
    texts, labels = generate_noisy_topics(200, signal=0.9)
    test = texts[150:], list(map(str, labels[150:]))
    summary = classmark.compare(texts[:150], labels[:150], efforts=["fast"], test=test)
    assert summary["unseen_labels"] == []
    assert summary["results"][0]["metrics"]["accuracy"] > 0.9
