"""Measure `ActiveLearner` against random labels and small-text, and check its estimates.

A pool is the first 5,000 shuffled training rows, and a model is scored on its unlabelled rows.
"""

import importlib.util
import itertools
import time
from argparse import Namespace

import numpy as np
from corpora import load_dataset
from measuring import build_parts_parser, print_header, print_row, report_figures

from classmark import ActiveLearner, Classifier

TOPICAL_SETS = ["ag_news", "banking77", "ohsumed", "thucnews_titles"]
OTHER_SETS = ["trec6", "sms_spam", "polarity_v2"]
POOL_ROWS, LABEL_COUNT, BATCH_SIZE = 5000, 200, 10
CHECKPOINTS = (50, 100, 200, 400, 800)


def load_pool(arguments: Namespace, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the texts and labels of the pool of the data set `name`."""
    dataset = load_dataset(arguments.data, name)
    columns = dataset.train_texts, dataset.train_labels
    return tuple(np.array(column[:POOL_ROWS], object) for column in columns)


def score_unlabelled(predict, texts, labels, labelled_rows) -> float:
    """Return the accuracy in percent of `predict` on the rows other than `labelled_rows`."""
    is_correct = predict(np.delete(texts, labelled_rows, 0)) == np.delete(labels, labelled_rows)
    return 100 * is_correct.mean()


def label_rows(learner: ActiveLearner, labels, label_count: int, batch_size: int) -> list[int]:
    """Answer the queries of `learner` until it has `label_count` labels; return their rows."""
    rows = [row for row, label in enumerate(learner.labels) if label is not None]
    while len(rows) < label_count:
        batch = learner.query(min(batch_size, label_count - len(rows)))
        learner.update(batch, labels[batch])
        rows += batch.tolist()
    return rows


def score_random_labels(texts, labels, label_count: int, seed: int, threads: int) -> float:
    """Return the accuracy of the default model on `label_count` random labels alone."""
    rows = np.random.default_rng(seed).permutation(len(texts))[:label_count]
    model = Classifier(threads=threads).fit(texts[rows], labels[rows])
    return score_unlabelled(model.predict, texts, labels, rows)


def score_small_text(learner: ActiveLearner, labels, seed: int) -> float:
    """Return the accuracy of small-text's breaking ties on the sentence vectors of `learner`."""
    import small_text
    from sklearn.linear_model import LogisticRegression

    vectors = learner.pool.centered
    class_ids = np.unique(labels[learner.pool_indices], return_inverse=True)[1]
    class_count = int(class_ids.max()) + 1
    factory = small_text.SklearnClassifierFactory(LogisticRegression(C=30), class_count)
    dataset = small_text.SklearnDataset(vectors, class_ids, np.arange(class_count))
    peer = small_text.PoolBasedActiveLearner(factory, small_text.BreakingTies(), dataset)
    rows = np.random.default_rng(seed).permutation(len(vectors))
    start_count = max(2 * BATCH_SIZE, int((class_ids[rows] != class_ids[rows[0]]).argmax()) + 1)
    peer.initialize_data(rows[:start_count], class_ids[rows[:start_count]])
    while (remaining_count := LABEL_COUNT - len(peer.indices_labeled)) > 0:
        peer.update(class_ids[peer.query(min(BATCH_SIZE, remaining_count))])
    return score_unlabelled(peer.classifier.model.predict, vectors, class_ids, peer.indices_labeled)


def measure_accuracy(arguments: Namespace) -> list[tuple]:
    """Compare 200 queried labels, with and without `classes`, with random ones."""
    print_header(
        "Set", "200 random", "800 random", "small-text", "Queried, `classes` given",
        "Queried, no `classes`", "Gap closed",
    )  # fmt: skip
    figures, closed_gaps = [], []
    for name in arguments.sets:
        (texts, labels), runs = load_pool(arguments, name), []
        for seed in range(arguments.seeds):
            queried = []
            for classes in (sorted(set(labels)), None):
                learner = ActiveLearner(texts, classes, seed=seed, threads=arguments.threads)
                rows = label_rows(learner, labels, LABEL_COUNT, BATCH_SIZE)
                queried.append(score_unlabelled(learner.model.predict, texts, labels, rows))
            has_peer = importlib.util.find_spec("small_text")
            peer = score_small_text(learner, labels, seed) if has_peer else np.nan
            baselines = (
                score_random_labels(texts, labels, count, seed, arguments.threads)
                for count in (LABEL_COUNT, 4 * LABEL_COUNT)
            )
            runs.append([*baselines, peer, *queried])
        few, many, _, *queried = means = np.mean(runs, axis=0)
        gaps = 100 * (np.array(queried) - few) / (many - few)
        print_row(name, *(f"{x:.1f}" for x in means), " / ".join(f"{x:.0f}%" for x in gaps))
        figures.append(("Points above 200 random labels", min(queried) - few, ">=", -1))
        closed_gaps += [gaps] * (name not in OTHER_SETS)
    if closed_gaps:
        for title, gap in zip(("given", "omitted"), np.mean(closed_gaps, axis=0), strict=True):
            figures.append((f"Gap closed on topical sets, `classes` {title}", gap, ">=", 60))
    return figures


def simulate_estimates(texts, labels, seed: int, threads: int) -> list[dict]:
    """Return the estimate and the model's true accuracy at each checkpoint of one run.

    Every third `seed` runs without `classes`.
    """
    classes = None if seed % 3 == 2 else sorted(set(labels))
    learner, results = ActiveLearner(texts, classes, None, seed, threads=threads), []
    for count in CHECKPOINTS:
        rows = label_rows(learner, labels, count, max(count // 8, BATCH_SIZE))
        quality = learner.estimate_quality(with_ok_share=False)
        answers = learner.model.classify(np.delete(texts, rows))
        is_correct = answers["predicted"].to_numpy() == np.delete(labels, rows)
        quality["truth"] = is_correct.mean()
        quality["ok_errors"] = ~is_correct[answers["status"].to_numpy() == "ok"]
        quality["ok_share"] = len(quality["ok_errors"]) / len(answers)
        results.append(quality)
    return results


def measure_estimates(arguments: Namespace) -> list[tuple]:
    """Check the interval, `has_plateaued` and the `ok` rows against the true labels."""
    print_header(
        "Set", "Estimates", "Covered", "Mean error", "Width at 200", "Width at 800",
        "Plateaus", "Gain from doubling: plateau", "Gain from doubling: no plateau",
        "`ok` at 100 / 200 / 400 / 800", "Their error",
    )  # fmt: skip
    all_covered, all_ok_errors = [], []
    for name in arguments.sets:
        texts, labels = load_pool(arguments, name)
        seeds = range(arguments.seeds)
        runs = [simulate_estimates(texts, labels, seed, arguments.threads) for seed in seeds]
        results = [result for run in runs for result in run if result["accuracy"] is not None]
        covered = [
            x["accuracy_interval"][0] <= x["truth"] <= x["accuracy_interval"][1] for x in results
        ]
        all_covered += covered
        gains = {True: [], False: []}
        for before, after in itertools.chain(*map(itertools.pairwise, runs)):
            gains[before["has_plateaued"]].append(after["truth"] - before["truth"])
        widths = [
            [np.ptp(run[CHECKPOINTS.index(count)]["accuracy_interval"]) for run in runs]
            for count in (200, 800)
        ]
        errors = [result["accuracy"] - result["truth"] for result in results]
        checkpoints = list(zip(*runs, strict=True))[1:]
        ok_shares = [format_mean([x["ok_share"] for x in group]) for group in checkpoints]
        ok_errors = [np.concatenate([x["ok_errors"] for x in group]) for group in checkpoints]
        all_ok_errors += [100 * errors.mean() for errors in ok_errors if len(errors)]
        print_row(
            name, len(results), sum(covered), *map(format_mean, (errors, *widths)),
            len(gains[True]), *map(format_mean, gains.values()),
            " / ".join(ok_shares), " / ".join(format_mean(x.tolist()) or "-" for x in ok_errors),
        )  # fmt: skip
    return [
        ("Intervals that cover the accuracy, %", 100 * np.mean(all_covered), ">=", 90),
        ("Highest error among `ok` rows, %", max(all_ok_errors, default=0), "<=", 5),
    ]


def format_mean(fractions: list[float]) -> str:
    """Return the mean of `fractions` in points, or an empty string if there are none."""
    return f"{100 * np.mean(fractions):.1f}" if fractions else ""


def measure_speed(arguments: Namespace) -> list[tuple]:
    """Measure the CPU seconds of an update and the next query, on 20,000 rows."""
    dataset = load_dataset(arguments.data, "ag_news")
    texts, labels = dataset.train_texts[:20_000], np.array(dataset.train_labels[:20_000], object)
    learner = ActiveLearner(texts, sorted(set(labels)), threads=1)
    learner.query(1)
    figures = []
    for count, limit in ((200, 1), (3000, 10)):
        learner.update(np.arange(count), labels[:count])
        start_time = time.process_time()
        learner.query(BATCH_SIZE)
        seconds = time.process_time() - start_time
        figures.append((f"CPU seconds for a query at {count:,} labels", seconds, "<=", limit))
    return figures


def main() -> None:
    """Run the selected parts and report their figures."""
    parser = build_parts_parser(__doc__, [measure_accuracy, measure_estimates, measure_speed])
    parser.add_argument("--sets", nargs="+", default=TOPICAL_SETS + OTHER_SETS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    report_figures([figure for part in arguments.parts for figure in part(arguments)])


if __name__ == "__main__":
    main()
