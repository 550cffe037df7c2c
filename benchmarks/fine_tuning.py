"""Time the `bert` family beside transformers' Trainer, and measure it on Chinese."""

import tempfile
import time
from argparse import Namespace
from typing import NamedTuple

import corpora
import numpy as np
import torch
import transformers
from measuring import build_parts_parser, print_header, print_row, report_figures
from peers import THREAD_COUNT

import classmark

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
ROW_COUNT = 3000
EPOCH_COUNT = 3


class FineTuningResult(NamedTuple):
    """The training throughput, test accuracy in percent, and training time of one run."""

    rows_per_second: float
    accuracy: float
    seconds: float


def run_bert_family(
    dataset: corpora.Dataset, max_rows: int | None, thread_count: int = THREAD_COUNT, **settings
) -> FineTuningResult:
    """Train `bert` with `settings` on the first `max_rows` of `dataset`, and return its result.

    The time includes loading, exporting and calibrating the model.
    """
    model = classmark.Classifier(family="bert", settings=settings, threads=thread_count)
    start_time = time.perf_counter()
    model.fit(dataset.train_texts[:max_rows], dataset.train_labels[:max_rows])
    seconds, info = time.perf_counter() - start_time, model.info()
    sample_count = info["family_rows"]["bert"] * info["settings"]["bert"]["epochs"]
    accuracy = 100 * model.score(dataset.test_texts, dataset.test_labels)
    return FineTuningResult(sample_count / seconds, accuracy, seconds)


def run_trainer(
    dataset: corpora.Dataset,
    max_rows: int | None = ROW_COUNT,
    thread_count: int = THREAD_COUNT,
    model_name: str = MODEL_NAME,
    **arguments,
) -> FineTuningResult:
    """Return the result of `Trainer` on the first `max_rows` of `dataset`, with dynamic padding.

    `arguments` override the defaults of `TrainingArguments`. Only `Trainer.train` is timed.
    """
    torch.set_num_threads(thread_count)
    classes = sorted(set(dataset.train_labels))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)

    def tokenize_rows(texts: list[str], labels: list) -> list[dict]:
        return [
            {**tokenizer(text, truncation=True, max_length=128), "label": classes.index(label)}
            for text, label in zip(texts, labels, strict=True)
        ]

    train_rows = tokenize_rows(dataset.train_texts[:max_rows], dataset.train_labels[:max_rows])
    test_rows = tokenize_rows(dataset.test_texts, dataset.test_labels)
    transformers.set_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        model_name, num_labels=len(classes)
    )
    with tempfile.TemporaryDirectory() as output_directory:
        training_arguments = transformers.TrainingArguments(
            output_directory, num_train_epochs=EPOCH_COUNT, save_strategy="no", **arguments
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(model, training_arguments, collator, train_rows)
        trainer.remove_callback(transformers.ProgressCallback)
        start_time = time.perf_counter()
        trainer.train()
        seconds = time.perf_counter() - start_time
        logits, y_true, _ = trainer.predict(test_rows)
    accuracy = 100 * np.mean(logits.argmax(axis=1) == y_true)
    return FineTuningResult(EPOCH_COUNT * len(train_rows) / seconds, accuracy, seconds)


def measure_speed(args: Namespace) -> list[tuple]:
    """Return figures for `bert` against `Trainer` on TREC, from `args.data`."""
    dataset = corpora.load_dataset(args.data, "trec6")
    settings = {"model": MODEL_NAME, "epochs": EPOCH_COUNT}
    print_header("Fine-tuning", "Rows a second", "Accuracy", "Seconds")
    baseline = run_trainer(dataset)
    default = run_bert_family(dataset, ROW_COUNT, **settings)
    unfrozen = run_bert_family(dataset, ROW_COUNT, **settings, frozen=0, dropout=0.1)
    for name, (rows_per_second, accuracy, seconds) in {
        "`Trainer`": baseline,
        "`bert`": default,
        "`bert` with `frozen=0 dropout=0.1`": unfrozen,
    }.items():
        print_row(name, f"{rows_per_second:.0f}", f"{accuracy:.1f}", f"{seconds:.0f}")
    return [
        ("Times as fast as `Trainer`", default.rows_per_second / baseline.rows_per_second, ">=", 2),
        ("Accuracy above `Trainer`'s, points", default.accuracy - baseline.accuracy, ">=", -1),
    ]


def measure_chinese(args: Namespace) -> list[tuple]:
    """Return figures for `bert-base-chinese` on THUCNews titles, from `args.data`."""
    dataset = corpora.load_dataset(args.data, "thucnews_titles")
    result = run_bert_family(dataset, None, args.threads, model="google-bert/bert-base-chinese")
    return [
        ("Accuracy on thucnews_titles with bert-base-chinese", result.accuracy, ">=", 91),
        ("Seconds to train it", result.seconds),
    ]


def main() -> None:
    args = build_parts_parser(__doc__, [measure_speed, measure_chinese]).parse_args()
    report_figures([figure for measure_part in args.parts for figure in measure_part(args)])


if __name__ == "__main__":
    main()
