"""Measure the errors among `ok` rows: by set, for rare classes, after corrections, by seed."""

import argparse

import corpora
import numpy as np
import polars as pl
from measuring import build_parts_parser, print_header, print_row, report_figures

from classmark import Classifier

MAX_ERROR_PERCENT = 5
SHIFTED_SETS = {"vntc10": 5.5}  # its test rows are not drawn like its training rows
MIN_OK_PERCENT = {"banking77": 80, "vntc10": 70}
MIN_CLASS_TEST_ROWS = 50
SEEDS = range(5)


def summarize_ok_rows(results: pl.DataFrame, labels) -> tuple[float, float, float]:
    """Return the percentage of `results` that is `ok`, its error, and twice its standard error."""
    is_ok = (results["status"] == "ok").to_numpy()
    error_count = (results["predicted"].to_numpy() != np.array(labels))[is_ok].sum()
    ok_count = max(is_ok.sum(), 1)
    margin = 2 * (MAX_ERROR_PERCENT * (100 - MAX_ERROR_PERCENT) / ok_count) ** 0.5
    return 100 * is_ok.mean(), 100 * error_count / ok_count, margin


def compute_loss_percent(results: pl.DataFrame, labels, label) -> float:
    """Return the percentage of the rows of class `label` that are `ok` under another label."""
    is_lost = ((results["status"] == "ok") & (results["predicted"] != label)).to_numpy()
    return 100 * is_lost[np.array(labels) == label].mean()


def measure_sets(arguments: argparse.Namespace, effort: str) -> list[tuple]:
    """Train on each set, and return figures for its test rows."""
    print_header(f"Set, `{effort}`", "Accuracy", "`ok` %", "`ok` error %", "Worst loss rate %")
    figures = []
    for name in arguments.sets:
        dataset = corpora.load_dataset(arguments.data, name)
        model = Classifier(effort).fit(dataset.train_texts, dataset.train_labels)
        results, labels = model.classify(dataset.test_texts), np.array(dataset.test_labels)
        ok_percent, error_percent, margin = summarize_ok_rows(results, labels)
        classes, counts = np.unique(labels, return_counts=True)
        large_classes = classes[counts >= min(MIN_CLASS_TEST_ROWS, counts.max())].tolist()
        loss = max(compute_loss_percent(results, labels, label) for label in large_classes)
        accuracy = 100 * np.mean(results["predicted"].to_numpy() == labels)
        print_row(name, *(f"{x:.1f}" for x in (accuracy, ok_percent, error_percent, loss)))
        figures.append(("Loss rate of a class, %", loss, "<=", 25))
        if name in SHIFTED_SETS:
            figures.append((f"`ok` error on {name}, %", error_percent, "<=", SHIFTED_SETS[name]))
        else:
            title = "`ok` error less 2 standard errors, %"
            figures.append((title, error_percent - margin, "<=", MAX_ERROR_PERCENT))
        if name in MIN_OK_PERCENT and effort == "balanced":
            figures.append((f"`ok` rows of {name}, %", ok_percent, ">=", MIN_OK_PERCENT[name]))
    return figures


def measure_screening(arguments: argparse.Namespace, effort: str) -> list[tuple]:
    """Train on 1,000 random records of each screening set, and classify the others."""
    print_header(f"Set, `{effort}`", "`--recall`", "`ok` %", "Includes lost %", "By seed")
    figures = []
    for path in sorted((arguments.data / "screening").glob("*.parquet")):
        records, outcomes = pl.read_parquet(path), {None: [], 0.95: []}
        for seed in SEEDS[: arguments.seeds]:
            rows = records.sample(fraction=1, shuffle=True, seed=seed)
            texts, labels = rows.select("title", "abstract"), rows["included"]
            model = Classifier(effort).fit(texts[:1000], labels[:1000])
            for recall, values in outcomes.items():
                results = model.classify(texts[1000:], recall=recall and {1: recall})
                ok_percent = summarize_ok_rows(results, labels[1000:])[0]
                values.append((ok_percent, compute_loss_percent(results, labels[1000:], 1)))
        for recall, values in outcomes.items():
            ok_percent, loss = np.mean(values, axis=0)
            by_seed = ", ".join(f"{seed_loss:.0f}" for _, seed_loss in values)
            print_row(path.stem, recall or "", f"{ok_percent:.1f}", f"{loss:.1f}", by_seed)
            title = f"Includes lost, {'`--recall` 0.95' if recall else 'by default'}, %"
            figures.append((title, loss, "<=", 5 if recall else 20))
    return figures


def measure_corrections(arguments: argparse.Namespace, effort: str) -> list[tuple]:
    """On 20 classes of Banking77, label the 200 least confident rows and train again."""
    columns = "Bias found", "Stated accuracy", "Accuracy", "`ok` %", "`ok` error %"
    print_header(f"First model, `{effort}`", *columns)
    figures, all_rows = [], pl.read_parquet(arguments.data / "banking77/train.parquet")
    for seed in SEEDS[: arguments.seeds]:
        classes = all_rows["label"].unique().sort().sample(20, seed=100 + seed).to_list()
        rows = all_rows.filter(pl.col("label").is_in(classes))
        rows = rows.sample(fraction=1, shuffle=True, seed=seed)
        texts, labels = rows["text"], rows["label"].to_numpy()
        for start, initial_count in (("Class names", 0), ("100 random rows", 100)):
            examples = texts[:initial_count], labels[:initial_count]
            if not initial_count:
                examples = [name.replace("_", " ") for name in classes], classes
            confidence = Classifier(effort).fit(*examples).classify(texts)["confidence"]
            is_labelled = np.arange(len(rows)) < initial_count
            is_labelled[np.where(is_labelled, 2, confidence).argsort()[:200]] = True
            model = Classifier(effort).fit(texts, np.where(is_labelled, labels, None))
            results, quality = model.classify(texts.filter(~is_labelled)), model.info()["quality"]
            ok_percent, error_percent, _ = summarize_ok_rows(results, labels[~is_labelled])
            accuracy = 100 * np.mean(results["predicted"].to_numpy() == labels[~is_labelled])
            stated = quality["accuracy"] and 100 * quality["accuracy"]
            cells = (
                f"{x:.1f}" if x is not None else "unknown"
                for x in (stated, accuracy, ok_percent, error_percent)
            )
            print_row(start, quality["selection_bias"], *cells)
            figures.append(("`ok` error after corrections, %", error_percent, "<=", 7))
            figures.append(
                ("Stated accuracy, points off", abs((stated or accuracy) - accuracy), "<=", 5)
            )
    return figures


def measure_small_data(arguments: argparse.Namespace, effort: str) -> list[tuple]:
    """Train on the same 350 rows with 10 seeds, and classify 1,000 other training rows."""
    print_header(f"Set, `{effort}`", "Lowest `ok` %", "Highest `ok` %", "Mean `ok` error %")
    figures = []
    for name in ("ag_news", "sms_spam", "trec6"):
        dataset = corpora.load_dataset(arguments.data, name)
        texts, labels = dataset.train_texts, dataset.train_labels
        models = (
            Classifier(effort, seed=seed).fit(texts[:350], labels[:350]) for seed in range(10)
        )
        ok_percents, errors, _ = np.transpose(
            [
                summarize_ok_rows(model.classify(texts[350:1350]), labels[350:1350])
                for model in models
            ]
        )
        print_row(
            name, *(f"{x:.1f}" for x in (ok_percents.min(), ok_percents.max(), errors.mean()))
        )
        figures.append((f"Range of `ok` rows over seeds on {name}, points", np.ptp(ok_percents)))
    return figures


def main() -> None:
    parts = [measure_sets, measure_screening, measure_corrections, measure_small_data]
    parser = build_parts_parser(__doc__, parts)
    parser.add_argument("--sets", nargs="+", default=corpora.SINGLE_LABEL_SETS)
    parser.add_argument("--efforts", nargs="+", default=["balanced", "fast"])
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    arguments = parser.parse_args()
    report_figures(
        [
            (f"`{effort}`: {title}", *values)
            for effort in arguments.efforts
            for part in arguments.parts
            for title, *values in part(arguments, effort)
        ]
    )


if __name__ == "__main__":
    main()
