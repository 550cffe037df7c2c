"""Measure the default model beside fastText, scikit-learn and a frozen MiniLM."""

from statistics import geometric_mean, mean

import corpora
import numpy as np
from measuring import measure_peer, parse_arguments, print_header, print_row, report_figures
from peers import Classmark, FastText, MiniLM, ScikitLearn

from classmark.core.text.language import is_english
from classmark.features.encoders.loading import ENGLISH_ENCODER, MULTILINGUAL_ENCODER

TIMED_SETS = ("ag_news", "banking77")
FEW_SHOT_SETS = ("ag_news", "banking77", "trec6")


def measure_batch_invariance(model, texts: list[str]) -> tuple:
    """Return a figure for how far batching changes `model`'s probabilities for `texts`."""
    unbatched = np.vstack([model.predict_proba([text]) for text in texts[::10]])
    batched = model.predict_proba(texts)[::10]
    return "Probability, alone against in a batch", np.abs(unbatched - batched).max(), "<=", 0.001


def measure_few_shot(dataset: corpora.Dataset, peer: MiniLM) -> tuple:
    """Return a figure for accuracy from 8 rows a class of `dataset`; `peer` sets the target."""
    texts, labels = np.array(dataset.train_texts), np.array(dataset.train_labels)
    class_rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    test_embeddings, accuracies, peer_accuracies = peer.embed_texts(dataset.test_texts), [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        indices = np.concatenate([rng.permutation(rows)[:8] for rows in class_rows])
        model = Classmark("balanced").model.fit(texts[indices], labels[indices])
        is_correct = model.predict(dataset.test_texts) == np.array(dataset.test_labels)
        accuracies.append(100 * np.mean(is_correct))
        head = peer.build_head().fit(peer.embed_texts(texts[indices].tolist()), labels[indices])
        peer_accuracies.append(100 * head.score(test_embeddings, dataset.test_labels))
    title = f"Accuracy on {dataset.name} from 8 rows a class, against MiniLM"
    return title, mean(accuracies), ">=", mean(peer_accuracies)


def main() -> None:
    args = parse_arguments(__doc__)
    Classmark("balanced").fit(["warm up the encoder", "and the compiled code"], [0, 1])
    figures, error_ratios = [], []
    print_header(
        "Set", "Accuracy", "fastText", "scikit-learn", "MiniLM", "Members",
        "Train s", "MiniLM", "Predict s", "MiniLM",
    )  # fmt: skip
    for name in sorted(args.sets, key=lambda name: name not in TIMED_SETS):
        dataset, classifier = corpora.load_dataset(args.data, name), Classmark("balanced")
        minilm = MiniLM(
            ENGLISH_ENCODER if is_english(dataset.train_texts[:200]) else MULTILINGUAL_ENCODER
        )
        result, *baselines = (
            measure_peer(peer, dataset) for peer in (classifier, FastText(), ScikitLearn(), minilm)
        )
        minilm_result = baselines[-1]
        error_ratios.append([(100 - result.accuracy) / (100 - peer.accuracy) for peer in baselines])
        print_row(
            name,
            *(f"{peer.accuracy:.1f}" for peer in (result, *baselines)),
            " + ".join(classifier.model.info()["families"]),
            *(f"{peer.train_seconds:.1f}" for peer in (result, minilm_result)),
            *(f"{peer.predict_seconds:.2f}" for peer in (result, minilm_result)),
        )
        tolerance = max(0.5, 200 / len(dataset.test_texts))
        accuracy_gap = max(peer.accuracy for peer in baselines) - result.accuracy
        excess_gap = round(accuracy_gap - tolerance, 6)
        figures.append(("Points behind the best peer, less 0.5 or two rows", excess_gap, "<=", 0))
        if name in TIMED_SETS:
            train_speedup = minilm_result.train_seconds / result.train_seconds
            predict_speedup = minilm_result.predict_seconds / result.predict_seconds
            figures.append(("Training, times as fast as MiniLM", train_speedup, ">=", 2))
            figures.append(("Predicting, times as fast as MiniLM", predict_speedup, ">=", 8))
        if name in FEW_SHOT_SETS:
            figures.append(measure_few_shot(dataset, minilm))
        if name == "banking77":
            figures.append(("Accuracy on Banking77", result.accuracy, ">=", 94))
            figures.append(measure_batch_invariance(classifier.model, dataset.test_texts))
    fasttext_ratio, sklearn_ratio, _ = map(geometric_mean, zip(*error_ratios, strict=True))
    report_figures(
        [
            ("Errors, as a share of fastText's", fasttext_ratio, "<=", 0.65),
            ("Errors, as a share of scikit-learn's", sklearn_ratio, "<=", 0.88),
            *figures,
        ]
    )


if __name__ == "__main__":
    main()
