"""Measure the default model and fine-tuning on a CUDA GPU, beside Hugging Face's libraries."""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

import corpora
import numpy as np
import torch
from fine_tuning import EPOCH_COUNT, run_bert_family, run_trainer
from measuring import build_parts_parser, measure_peer, print_header, print_row, report_figures
from peers import Classmark, MiniLM

import classmark
from classmark.core.runtime.thread_pool import resolve_thread_count
from classmark.features.encoders.loading import ENGLISH_ENCODER

CORE_COUNT = resolve_thread_count(None)
TIMED_SETS = ("ag_news", "banking77")
AGREEMENT_SETS = (*TIMED_SETS, "trec6", "ohsumed")
PROGRAM = """
import json, sys, numpy, classmark
command, model_path, rows_path = sys.argv[1:]
texts, labels = json.load(open(rows_path))
if command == "train":
    classmark.Classifier().fit(texts, labels).save(model_path)
else:
    numpy.save(rows_path + ".npy", classmark.load(model_path).predict_proba(texts))
"""


class GpuClassmark(Classmark):
    """The default model, on every core."""

    def __init__(self) -> None:
        self.model = classmark.Classifier()


class GpuMiniLM(MiniLM):
    """sentence-transformers in fp16 on the GPU, with logistic regression."""

    def __init__(self, model_name: str, batch_size: int) -> None:
        super().__init__(model_name)
        torch.set_num_threads(CORE_COUNT)
        self.encoder, self.batch_size = self.encoder.to("cuda").half(), batch_size

    def embed_texts(self, texts):
        """Return one unit-length float32 embedding for each of `texts`."""
        options = {"normalize_embeddings": True, "show_progress_bar": False}
        return self.encoder.encode(texts, batch_size=self.batch_size, **options).astype(np.float32)


def run_process(
    command: str, model_path: Path, texts: list[str], labels: list | None, uses_gpu: bool
) -> tuple[float, np.ndarray | None]:
    """Run `command` of `PROGRAM` in a new process; return its duration and any probabilities."""
    rows_path = model_path.with_name("rows.json")
    rows_path.write_text(json.dumps([texts, labels]))
    environment = os.environ | ({} if uses_gpu else {"CUDA_VISIBLE_DEVICES": ""})
    arguments = [sys.executable, "-c", PROGRAM, command, model_path, rows_path]
    start_time = time.perf_counter()
    subprocess.run(arguments, env=environment, check=True)
    seconds = time.perf_counter() - start_time
    return seconds, np.load(f"{rows_path}.npy") if command == "predict" else None


def measure_default_model(args: Namespace) -> list[tuple]:
    """Return speed figures for the default model against sentence-transformers, both warm."""
    figures = []
    peers = {"classmark": GpuClassmark()}
    peers |= {f"MiniLM, batch {size}": GpuMiniLM(args.small_model, size) for size in (32, 512)}
    print_header("Set", "Tool", "Accuracy", "Train s", "Predict rows a second")
    for name in TIMED_SETS:
        dataset, results = corpora.load_dataset(args.data, name), {}
        for title, peer in peers.items():
            peer.fit(dataset.train_texts, dataset.train_labels)  # warms up
            peer.predict(dataset.test_texts)
            result = results[title] = measure_peer(peer, dataset)
            rate = len(dataset.test_texts) / result.predict_seconds
            print_row(
                name, title, f"{result.accuracy:.1f}", f"{result.train_seconds:.2f}", f"{rate:,.0f}"
            )
        result, baseline, _ = results.values()
        train_speedup = baseline.train_seconds / result.train_seconds
        predict_speedup = baseline.predict_seconds / result.predict_seconds
        figures.append(("Training, times as fast as MiniLM", train_speedup, ">=", 2))
        figures.append(("Predicting, times as fast as MiniLM", predict_speedup, ">=", 5))
    return figures


def measure_agreement(args: Namespace) -> list[tuple]:
    """Return figures for how far predictions depend on the device and on the batch."""
    torch.cuda.init()  # so that this process uses the GPU for a job of any size
    figures = []
    print_header("Set", "Trained on", "Accuracy on GPU", "On CPU", "Equal labels %", "Batch effect")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model"
        for name in AGREEMENT_SETS:
            dataset = corpora.load_dataset(args.data, name)
            training, texts = (dataset.train_texts, dataset.train_labels), dataset.test_texts
            for device in ("GPU", "CPU"):
                if device == "GPU":
                    classmark.Classifier().fit(*training).save(path)
                else:
                    run_process("train", path, *training, uses_gpu=False)
                model = classmark.load(path)
                on_gpu = model.predict_proba(texts)
                on_cpu = run_process("predict", path, texts, None, uses_gpu=False)[1]
                labels = [model.classes_[values.argmax(axis=1)] for values in (on_gpu, on_cpu)]
                accuracies = [100 * np.mean(y_pred == dataset.test_labels) for y_pred in labels]
                equal_percent = 100 * np.mean(labels[0] == labels[1])
                unbatched = np.vstack([model.predict_proba([text]) for text in texts[::10]])
                batch_effect = np.abs(unbatched - on_gpu[::10]).max()
                percentages = (f"{value:.2f}" for value in (*accuracies, equal_percent))
                print_row(name, device, *percentages, f"{batch_effect:.4f}")
                figures.append(("Labels equal on both devices, %", equal_percent, ">=", 99.5))
                figures.append(("Probability, alone against in a batch", batch_effect, "<=", 0.01))
    return figures


def measure_processes(args: Namespace) -> list[tuple]:
    """Return figures for whole processes, which pay for starting the GPU if they use it."""
    dataset = corpora.load_dataset(args.data, "ag_news")
    texts, labels = dataset.train_texts, dataset.train_labels
    many_texts = [f"{text} {copy}" for copy in range(20) for text in dataset.test_texts]
    jobs = {
        f"Train on {len(texts):,} rows": ("train", texts, labels),
        "Predict one row": ("predict", ["An unfamiliar sentence"], None),
        f"Predict {len(many_texts):,} rows": ("predict", many_texts, None),
    }
    print_header("Job", "With the GPU, s", "Without, s")
    figures = []
    with tempfile.TemporaryDirectory() as directory:
        for title, (command, *rows) in jobs.items():
            with_gpu, without_gpu = (
                run_process(command, Path(directory) / "model", *rows, uses_gpu)[0]
                for uses_gpu in (True, False)
            )
            print_row(title, f"{with_gpu:.2f}", f"{without_gpu:.2f}")
            figures.append(("A process with the GPU, against without", with_gpu / without_gpu))
    return figures


def measure_fine_tuning(args: Namespace) -> list[tuple]:
    """Return figures for `bert` against `Trainer` in bf16, at the same batch size and epochs."""
    dataset, figures = corpora.load_dataset(args.data, "banking77"), []
    print_header("Model", "Fine-tuning", "Rows a second", "Accuracy", "Seconds")
    arguments = {"bf16": True, "per_device_train_batch_size": 32}
    run_trainer(dataset, 200, CORE_COUNT, args.small_model, **arguments)  # warms up
    run_bert_family(dataset, 200, CORE_COUNT, model=args.small_model, epochs=1)
    for model_name in (args.small_model, args.base_model):
        settings = {"model": model_name, "epochs": EPOCH_COUNT}
        results = {
            "`Trainer`": run_trainer(dataset, None, CORE_COUNT, model_name, **arguments),
            "`bert`": run_bert_family(dataset, None, CORE_COUNT, **settings),
            "`bert` with `frozen=0 dropout=0.1`": run_bert_family(
                dataset, None, CORE_COUNT, **settings, frozen=0, dropout=0.1
            ),
        }
        for title, (rate, accuracy, seconds) in results.items():
            cells = f"{rate:,.0f}", f"{accuracy:.1f}", f"{seconds:.1f}"
            print_row(Path(model_name).name, title, *cells)
        baseline, result, _ = results.values()
        speedup = result.rows_per_second / baseline.rows_per_second
        figures.append(("Fine-tuning, times as fast as `Trainer`", speedup, ">=", 5))
    return figures


def main() -> None:
    parts = [measure_default_model, measure_agreement, measure_processes, measure_fine_tuning]
    parser = build_parts_parser(__doc__, parts)
    parser.add_argument("--small-model", default=ENGLISH_ENCODER, help="a name or a directory")
    parser.add_argument("--base-model", default="sentence-transformers/all-mpnet-base-v2")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        print("Skipped: there is no CUDA GPU.")
        return
    report_figures([figure for measure_part in args.parts for figure in measure_part(args)])


if __name__ == "__main__":
    main()
