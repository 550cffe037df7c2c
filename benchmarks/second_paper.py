"""Rebuild the LIAR experiments of Hu, Ding, Dou and Chang (2022), with and without its leak.

Each `measure_*` function is one of the `--parts`, and returns its figures.
"""

from functools import cache

import polars as pl
from measuring import build_parts_parser, print_header, print_row, report_figures

import classmark

METADATA_COLUMNS = ("subject", "speaker", "job_title", "state", "party", "context")
COUNT_COLUMNS = tuple(
    f"{verdict}_count"
    for verdict in ("barely_true", "false", "half_true", "mostly_true", "pants_on_fire")
)
HISTORY_HEADINGS = "Published counts (leaking)", "Honest history"
MINILM_SETTINGS = {"model": "all-MiniLM-L6-v2", "epochs": 1}
BERT_BASE_SETTINGS = {"model": "google-bert/bert-base-uncased", "epochs": 1}
BASELINES = ("ngram", "encoder", "svm", "nb", "knn", "tree", "xgboost", "mlp", "cnn", "rnn")


@cache
def compute_accuracy(
    family: str, features: tuple = (), history: str | None = None, **settings
) -> float:
    """Return the accuracy of `family` with `features`, `history` and `settings` on `--on`."""
    train, test = (
        pl.read_parquet(ARGS.data / f"liar/{split}.parquet") for split in ("train", ARGS.on)
    )
    model = classmark.Classifier(
        family=family,
        settings=settings,
        text="text",
        features=features,
        history=history,
        threads=ARGS.threads,
    )
    return model.fit(train, train["label"]).score(test, test["label"])


def compare_histories(family: str, features: tuple, **settings) -> tuple[float, float]:
    """Return `family`'s accuracy with the published counts, and with a training-only history."""
    return (
        compute_accuracy(family, features + COUNT_COLUMNS, **settings),
        compute_accuracy(family, features, "speaker", **settings),
    )


def print_accuracies(name: str, *accuracies: float) -> None:
    """Print a table row of `name` and `accuracies`."""
    print_row(name, *(f"{accuracy:.3f}" for accuracy in accuracies))


def measure_numbers() -> list[tuple]:
    """Compare the values of the `numbers` setting."""
    print_header("Numbers as", *HISTORY_HEADINGS)
    for number_format in ("compared", "digits", "words"):
        accuracies = compare_histories("bert", (), **MINILM_SETTINGS, numbers=number_format)
        print_accuracies(number_format, *accuracies)
    return []


def measure_inputs() -> list[tuple]:
    """Compare the values of the `input` setting; the targets apply to the last, `joined`."""
    print_header("Input", *HISTORY_HEADINGS)
    for input_format in ("pair", "joined"):
        settings = MINILM_SETTINGS | {"input": input_format}
        leaking_accuracy, history_accuracy = compare_histories("bert", METADATA_COLUMNS, **settings)
        print_accuracies(f"MiniLM, {input_format}", leaking_accuracy, history_accuracy)
    return [
        ("MiniLM, joined, with the published counts", leaking_accuracy, ">=", 0.42),
        ("MiniLM, joined, with honest history", history_accuracy, ">=", 0.29),
    ]


def measure_longer() -> list[tuple]:
    """Train MiniLM for two epochs at a lower learning rate."""
    settings = MINILM_SETTINGS | {"epochs": 2, "learning_rate": 5e-5}
    accuracy = compute_accuracy("bert", METADATA_COLUMNS, "speaker", **settings)
    return [("MiniLM, joined, with honest history, 2 epochs at 5e-5", accuracy, ">=", 0.29)]


def measure_base() -> list[tuple]:
    """Train BERT-base with a training-only history."""
    accuracy = compute_accuracy("bert", METADATA_COLUMNS, "speaker", **BERT_BASE_SETTINGS)
    return [("BERT-base, joined, with honest history", accuracy, ">=", 0.29)]


def measure_base_leaking() -> list[tuple]:
    """Train BERT-base with the published counts, which leak the label."""
    accuracy = compute_accuracy("bert", METADATA_COLUMNS + COUNT_COLUMNS, **BERT_BASE_SETTINGS)
    return [("BERT-base, joined, with the published counts", accuracy, ">=", 0.42)]


def measure_ablation() -> list[tuple]:
    """Train MiniLM on the text and one metadata column at a time."""
    print_header("MiniLM, joined, on the text and", *HISTORY_HEADINGS)
    for features in ((), *((name,) for name in METADATA_COLUMNS)):
        accuracy = compute_accuracy("bert", features, **MINILM_SETTINGS)
        print_accuracies("".join(features) or "nothing", accuracy, accuracy)
    accuracy = compute_accuracy("bert", **MINILM_SETTINGS, need=True)
    print_accuracies("model-labelled need", accuracy, accuracy)
    print_accuracies("counts or history", *compare_histories("bert", (), **MINILM_SETTINGS))
    return []


def measure_baselines() -> list[tuple]:
    """Train each of `--families` with and without metadata."""
    print_header("Family", "Text alone", "Text and need", *HISTORY_HEADINGS)
    for family in ARGS.families:
        print_accuracies(
            f"`{family}`",
            compute_accuracy(family),
            compute_accuracy(family, need=True),
            *compare_histories(family, METADATA_COLUMNS),
        )
    return []


if __name__ == "__main__":
    default_parts = [
        measure_inputs,
        measure_longer,
        measure_ablation,
        measure_baselines,
        measure_base,
        measure_base_leaking,
    ]
    parser = build_parts_parser(__doc__.splitlines()[0], default_parts, [measure_numbers])
    parser.add_argument("--families", nargs="+", default=BASELINES)
    parser.add_argument("--on", choices=("test", "valid"), default="test")
    ARGS = parser.parse_args()
    report_figures([figure for measure_part in ARGS.parts for figure in measure_part()])
