"""Rebuild the comparison of hybrid word embeddings under a CNN on polarity_v2."""

import json
import subprocess
import sys
import time
from argparse import Namespace
from collections import defaultdict
from statistics import mean
from unittest.mock import patch

import corpora
import numpy as np
import polars as pl
from measuring import build_parts_parser, print_header, print_row, report_figures
from processes import run_python

import classmark
from classmark.core.data.documents import Documents
from classmark.core.runtime.deadline import Deadline
from classmark.features.word_vectors import lexicon_builder
from classmark.features.word_vectors.corpus import hash_stop_words, tokenize_corpus
from classmark.features.word_vectors.wordnet import hypernyms, lemma_index, pos_tagging

WORDNET_DEPTH = 3
SEEDS = (0, 1, 2)
METRIC_HEADINGS = {
    "accuracy": "Accuracy", "training_accuracy": "On training", "macro_precision": "Precision",
    "macro_recall": "Recall", "macro_f1": "F1", "log_loss": "Log loss", "auc": "AUC", "mrr": "MRR",
    "ndcg": "NDCG", "mae": "MAE", "error_rate": "Error", "mcc": "MCC",
}  # fmt: skip
PUBLISHED_METRICS = {  # the paper's Tables 12 and 13, and its Tables 2 to 10 at batch size 10
    "learned": (0.825, 0.96, 0.868, 0.887, 0.875, 1.65, 0.71, 0.72, 0.618, 0.687, 0.72, 0.61),
    "word2vec": (0.985, 0.995, 0.901, 0.905, 0.901, 0.35, 0.97, 0.87, 0.961, 0.930, 0.21, 0.91),
    "glove": (0.92, 0.96, 0.874, 0.886, 0.877, 0.50, 0.89, 0.84, 0.838, 0.815, 0.49, 0.83),
}
EMBEDDINGS = list(PUBLISHED_METRICS)
SWEEPS = {"batch_size": "5,10", "learning_rate": "0.3,0.5", "dropout": "0.2,0.5"}
PUBLISHED_SWEEP_ACCURACIES = {  # the paper's Table 8
    "learned": (0.84, 0.825, 0.857, 0.852, 0.872, 0.868),
    "word2vec": (0.987, 0.985, 0.979, 0.974, 0.981, 0.976),
    "glove": (0.925, 0.92, 0.917, 0.911, 0.899, 0.898),
}
PUBLISHED_SETTINGS = {
    "widths": 8,
    "filters": 32,
    "pool": 2,
    "readout": "flatten",
    "dense": 10,
    "optimizer": "sgd",
    "word_dropout": 0,
    "repeats": True,
    "emphasis": False,
    "wordnet": True,
    "batch_size": 10,
    "learning_rate": 0.3,
    "dropout": 0.5,
}
ADAM_SETTINGS = PUBLISHED_SETTINGS | {"learning_rate": 0.001, "epochs": 10}

GridMetrics = dict[tuple[str, bool], list[dict]]
"""The metrics of each seed, keyed by the settings `embedding` and `wordnet`."""


def run_embedding_grid(args: Namespace, row_count: int | None) -> GridMetrics:
    """Return the metrics on the paper's split; each seed trains on `row_count` rows, or all."""
    dataset, grid_metrics = corpora.load_dataset(args.data, "polarity_v2"), defaultdict(list)
    for seed in SEEDS:
        rows = slice(seed * row_count, (seed + 1) * row_count) if row_count else slice(None)
        summary = classmark.compare(
            dataset.train_texts[rows],
            dataset.train_labels[rows],
            families="cnn",
            test=(dataset.test_texts, dataset.test_labels),
            seed=seed,
            threads=args.threads,
            grid={"embedding": EMBEDDINGS, "wordnet": [False, True]},
        )
        for result in summary["results"]:
            grid_metrics[tuple(result["settings"].values())].append(result["metrics"])
    return grid_metrics


def format_accuracy_range(seed_metrics: list[dict]) -> str:
    """Return the minimum and maximum accuracy in `seed_metrics` as a table cell."""
    accuracies = [metrics["accuracy"] for metrics in seed_metrics]
    return f"{min(accuracies):.3f}-{max(accuracies):.3f}"


def compute_wordnet_gain(grid_metrics: GridMetrics) -> float:
    """Return the mean accuracy in `grid_metrics` with WordNet minus that without, in points."""
    accuracies = defaultdict(list)
    for (_, uses_wordnet), seed_metrics in grid_metrics.items():
        accuracies[uses_wordnet] += [metrics["accuracy"] for metrics in seed_metrics]
    return 100 * (mean(accuracies[True]) - mean(accuracies[False]))


def measure_comparison(args: Namespace) -> list[tuple]:
    """Print every metric beside the paper's, and return a figure for WordNet's gain."""
    grid_metrics = run_embedding_grid(args, None)
    print_header("Embedding", "WordNet", "Range", *METRIC_HEADINGS.values())
    for (embedding, uses_wordnet), seed_metrics in grid_metrics.items():
        means = (f"{mean(metrics[key] for metrics in seed_metrics):.3f}" for key in METRIC_HEADINGS)
        accuracy_range = format_accuracy_range(seed_metrics)
        print_row(embedding, "yes" if uses_wordnet else "no", accuracy_range, *means)
        if uses_wordnet:
            print_row(embedding, "the paper", "", *PUBLISHED_METRICS[embedding])
    return [("WordNet's gain with 1,800 rows, points", compute_wordnet_gain(grid_metrics))]


def measure_few_rows(args: Namespace) -> list[tuple]:
    """Print the accuracies from 200 training rows, and return a figure for WordNet's gain."""
    grid_metrics = run_embedding_grid(args, 200)
    print_header("Embedding, 200 rows", "WordNet", "Range", "Accuracy")
    for (embedding, uses_wordnet), seed_metrics in grid_metrics.items():
        accuracy = mean(metrics["accuracy"] for metrics in seed_metrics)
        accuracy_range = format_accuracy_range(seed_metrics)
        print_row(embedding, "yes" if uses_wordnet else "no", accuracy_range, f"{accuracy:.3f}")
    return [("WordNet's gain with 200 rows, points", compute_wordnet_gain(grid_metrics))]


def measure_sweeps(args: Namespace) -> list[tuple]:
    """Print the sweeps of the paper's network, run by the command line; there are no figures."""
    train, test = (args.data / f"polarity_v2/{split}.parquet" for split in ("train", "test"))
    command = [sys.executable, "-m", "classmark", "compare", train, "--test", test, "--json"]
    command += ["--family", "cnn", "--threads", str(args.threads)]
    command += ["--grid", f"embedding={','.join(EMBEDDINGS)}"]
    accuracies = {embedding: [] for embedding in EMBEDDINGS}
    sweeps = [(PUBLISHED_SETTINGS, key, values) for key, values in SWEEPS.items()]
    for settings, key, values in (*sweeps, (ADAM_SETTINGS, "optimizer", "adam")):
        options = [f"--set={name}={value}" for name, value in settings.items() if name != key]
        stdout = subprocess.check_output([*command, *options, "--grid", f"{key}={values}"])
        for result in json.loads(stdout)["results"]:
            accuracies[result["settings"]["embedding"]].append(result["metrics"]["accuracy"])
    headings = (f"`{key}={value}`" for key, values in SWEEPS.items() for value in values.split(","))
    print_header("Embedding", *headings, "Adam")
    for embedding, (*sgd_accuracies, adam_accuracy) in accuracies.items():
        pairs = zip(sgd_accuracies, PUBLISHED_SWEEP_ACCURACIES[embedding], strict=True)
        cells = (f"{measured:.3f} ({published})" for measured, published in pairs)
        print_row(embedding, *cells, f"{adam_accuracy:.3f}")
    return []


def measure_folds(args: Namespace) -> list[tuple]:
    """Return figures for the default `cnn` over the data set's ten standard folds."""
    rows, accuracies, durations = corpora.load_all_rows(args.data, "polarity_v2"), [], []
    for fold_id in range(10):
        train, test = rows.filter(pl.col("fold") != fold_id), rows.filter(fold=fold_id)
        start_time = time.perf_counter()
        model = classmark.Classifier(family="cnn", threads=2).fit(train["text"], train["label"])
        accuracies.append(100 * model.score(test["text"], test["label"]))
        durations.append(time.perf_counter() - start_time)
    return [
        ("The default `cnn` over the ten folds, accuracy", mean(accuracies), ">=", 87),
        ("Its slowest fold, s", max(durations), "<=", 60),
    ]


def measure_nltk_seconds(words: list[str], tokens: np.ndarray, pos_tags: dict[int, str]) -> float:
    """Return the time for NLTK to find hypernyms for each of `tokens`, which index `words`."""
    import nltk

    uncached_reader = nltk.corpus.reader.WordNetCorpusReader(hypernyms.load_wordnet().root, None)
    start_time = time.perf_counter()
    for token in tokens.tolist():
        word, pos_tag = words[token], pos_tags.get(token, "n")
        synsets = uncached_reader.synsets(uncached_reader.morphy(word, pos_tag) or word, pos_tag)[
            :2
        ]
        for _ in range(WORDNET_DEPTH):
            synsets = [hypernym for synset in synsets for hypernym in synset.hypernyms()]
    return time.perf_counter() - start_time


def measure_lookups(args: Namespace) -> list[tuple]:
    """Return figures for WordNet lookups against NLTK's, both preloaded and with the same tags."""
    texts = corpora.load_all_rows(args.data, "polarity_v2")["text"]
    corpus = tokenize_corpus(Documents.from_texts(texts), "en", 10**4)
    keep_mask = corpus.compute_keep_mask(hash_stop_words("en"))
    tokens = corpus.tokens[keep_mask[corpus.tokens]]
    tag_words, pos_tags, tagging_durations = pos_tagging.select_parts_of_speech, {}, []

    def tag_words_with_timing(*arguments):
        start_time = time.perf_counter()
        pos_tags.update(tag_words(*arguments))
        tagging_durations.append(time.perf_counter() - start_time)
        return pos_tags

    hypernyms.load_wordnet()
    pos_tagging.load_tagger()
    module_name, function_name = lemma_index.__name__, lemma_index.build_lemma_index.__name__
    build_script = f"from {module_name} import {function_name}; {function_name}({WORDNET_DEPTH})"
    build_seconds = run_python("-c", build_script).seconds
    lemma_index.load_lemma_index(WORDNET_DEPTH)
    with patch.object(pos_tagging, tag_words.__name__, tag_words_with_timing):
        start_time = time.perf_counter()
        lexicon_builder.link_to_wordnet(corpus, keep_mask, WORDNET_DEPTH, Deadline()).trees[tokens]
        lookup_seconds = time.perf_counter() - start_time - tagging_durations[0]
    nltk_seconds = measure_nltk_seconds(corpus.words, tokens, pos_tags)
    return [
        (f"WordNet for {len(tokens):,} tokens, s", lookup_seconds),
        ("The same by calling NLTK for each token, s", nltk_seconds),
        ("Times as fast", nltk_seconds / lookup_seconds, ">=", 10),
        ("Building the table of trees, once for each computer, s", build_seconds),
        ("Tagging, s", tagging_durations[0]),
    ]


def main() -> None:
    parts = [measure_lookups, measure_folds, measure_comparison, measure_few_rows, measure_sweeps]
    args = build_parts_parser(__doc__, parts).parse_args()
    report_figures([figure for measure_part in args.parts for figure in measure_part(args)])


if __name__ == "__main__":
    main()
