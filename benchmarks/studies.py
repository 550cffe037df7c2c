"""Measure `compare`, `audit` and the word segmenters."""

from itertools import accumulate, pairwise
from pathlib import Path

import corpora
import numpy as np
import polars as pl
from measuring import measure_median_seconds, parse_arguments, report_figures
from peers import THREAD_COUNT
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import classmark
from classmark.core.data.documents import Documents
from classmark.core.text.segmentation import segment_words
from classmark.features.duplicates import find_near_duplicates

FEATURE_COUNT = 5693


def measure_comparison(data_directory: Path) -> list[tuple]:
    """Return figures for `compare` against `cross_validate`, on ttc3600 in `data_directory`."""
    rows = corpora.load_all_rows(data_directory, "ttc3600")
    texts, labels = rows["text"].to_list(), rows["label"].to_numpy()

    def run_compare(stride: int) -> None:
        classmark.compare(
            texts[::stride],
            labels[::stride],
            families=["mlp", "svm", "tree"],
            folds=3,
            settings={"max_features": FEATURE_COUNT},
            threads=THREAD_COUNT,
        )

    def run_cross_validate(stride: int) -> None:
        mlp = MLPClassifier((16,), batch_size=100, max_iter=10)
        for classifier in (mlp, LinearSVC(), DecisionTreeClassifier()):
            vectorizer = TfidfVectorizer(max_features=FEATURE_COUNT, sublinear_tf=True)
            cross_validate(
                make_pipeline(vectorizer, classifier),
                texts[::stride],
                labels[::stride],
                cv=StratifiedKFold(3, shuffle=True),
                n_jobs=THREAD_COUNT,
            )

    durations = []
    for run_comparison in (run_compare, run_cross_validate):
        run_comparison(20)  # exclude imports and worker start-up from the timing
        durations.append(measure_median_seconds(lambda: 1, run_comparison)[0])
    compare_seconds, sklearn_seconds = durations
    return [
        ("Comparing three families on ttc3600, s", compare_seconds),
        ("The same with `cross_validate`, s", sklearn_seconds),
        ("Times as fast as `cross_validate`", sklearn_seconds / compare_seconds, ">=", 2),
    ]


def measure_leak_detection(data_directory: Path) -> list[tuple]:
    """Return figures for the columns that `audit` flags as leaks in LIAR in `data_directory`."""
    liar = corpora.load_all_rows(data_directory, "liar")
    columns = liar.drop("text", "label")
    report = classmark.audit(liar["text"], liar["label"], columns=columns, effort="fast")
    leaks = [finding for finding in report["findings"] if finding["kind"] == "leak"]
    flagged_columns = {name for leak in leaks for name in leak["columns"]}
    count_columns = {name for name in liar.columns if name.endswith("_count")}
    return [
        ("LIAR's count columns named as a leak", len(flagged_columns & count_columns), ">=", 5),
        ("LIAR's other columns named as a leak", len(flagged_columns - count_columns), "<=", 0),
    ]


def measure_label_error_detection(data_directory: Path) -> list[tuple]:
    """Return a figure for `audit`'s precision on the noisy AG News labels in `data_directory`."""
    rows = pl.read_parquet(data_directory / "ag_news/train.parquet")
    noisy_labels = pl.read_parquet(data_directory / "ag_news/train_noisy_labels.parquet")[:, 0]
    findings = classmark.audit(rows["text"], noisy_labels)["findings"]
    ranked_rows = next(finding["rows"] for finding in findings if finding["kind"] == "label_error")
    changed_count = (noisy_labels != rows["label"]).to_numpy()[ranked_rows[:500]].sum()
    return [("Changed labels among the 500 ranked first, %", 100 * changed_count / 500, ">=", 75)]


def measure_duplicate_search(data_directory: Path) -> list[tuple]:
    """Return figures for how near-duplicate search scales, on AG News in `data_directory`."""
    texts = corpora.recombine_training_rows(
        corpora.load_dataset(data_directory, "ag_news"), 400_000
    )["text"]

    def measure_seconds(row_count: int) -> float:
        return measure_median_seconds(
            lambda: Documents.from_texts(texts[:row_count]),
            lambda documents: find_near_duplicates(documents, THREAD_COUNT),
        )[0]

    small_seconds, large_seconds = measure_seconds(40_000), measure_seconds(400_000)
    return [
        ("Finding repeats in 400,000 rows, s", large_seconds),
        ("The same, as a multiple of 40,000 rows", large_seconds / small_seconds, "<=", 15),
    ]


def compute_word_f1(path: Path, language: str) -> float:
    """Return the F1 in percent of `language`'s segmenter on the CoNLL-U file at `path`."""

    def compute_spans(words: list[str]) -> set[tuple[int, int]]:
        return set(pairwise(accumulate((len(word.replace(" ", "")) for word in words), initial=0)))

    separator, f1_terms = " " if language == "vi" else "", []
    for sentence in path.read_text(encoding="utf-8").strip().split("\n\n"):
        words = [line.split("\t")[1] for line in sentence.splitlines() if not line.startswith("#")]
        predicted_spans = compute_spans(segment_words(separator.join(words), language))
        match_count = len(predicted_spans & compute_spans(words))
        f1_terms.append((2 * match_count, len(predicted_spans) + len(words)))
    return 100 * np.divide(*np.sum(f1_terms, axis=0))


def main() -> None:
    data_directory = parse_arguments(__doc__).data
    segmentation_figures = [
        (f"Word F1 on {path.stem}", compute_word_f1(path, path.name[:2]))
        for path in sorted((data_directory / "segmentation").glob("*.conllu"))
    ]
    report_figures(
        [
            *measure_comparison(data_directory),
            *measure_duplicate_search(data_directory),
            *measure_leak_detection(data_directory),
            *measure_label_error_detection(data_directory),
            *segmentation_figures,
        ]
    )


if __name__ == "__main__":
    main()
