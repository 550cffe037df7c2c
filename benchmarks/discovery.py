"""Measure `classmark discover`: its clusters and time against BERTopic's, and its classes file.

Every tool runs on one thread, and times are CPU seconds after a warm-up run.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import cache

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import numpy as np
from corpora import load_dataset
from measuring import build_parts_parser, print_header, print_row, report_figures
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

import classmark
from classmark.core.data.text_buffer import TextBuffer
from classmark.features.encoders.loading import select_default_encoder
from classmark.models.semi_supervised.pool import Pool
from classmark.workflows.discovery.proposal import discover_in_pool
from classmark.workflows.discovery.runners import load_encode_function

POOL_ROWS = 5000
SOURCE_ROWS = 10_000  # pools are drawn from this many shuffled training rows
WARM_UP_ROWS = 200


class PrecomputedReducer:
    """Gives BERTopic a UMAP result, so that its variants share one run."""

    def __init__(self, reduced_vectors: np.ndarray) -> None:
        self.reduced_vectors = reduced_vectors

    def fit(self, vectors, y=None):
        return self

    def transform(self, vectors):
        return self.reduced_vectors


def load_pool(data_directory, name: str, seed: int) -> tuple[list[str], list]:
    """Return the texts, without markup, and the labels of a random pool of the set `name`."""
    dataset = load_dataset(data_directory, name)
    row_count = min(SOURCE_ROWS, len(dataset.train_texts))
    rows = np.random.default_rng(seed).permutation(row_count)[:POOL_ROWS]
    texts = TextBuffer.from_texts([dataset.train_texts[row] for row in rows]).to_strings()
    return texts, [dataset.train_labels[row] for row in rows]


def embed_pool(texts: list[str], encode: Callable) -> np.ndarray:
    """Return the vectors that both tools cluster."""
    return encode(texts)


def measure_cpu_seconds(function: Callable, *arguments) -> tuple[float, object]:
    """Return the CPU time of `function(*arguments)`, and its result."""
    start_time = time.process_time()
    result = function(*arguments)
    return time.process_time() - start_time, result


def run_bertopic(texts: list[str], vectors: np.ndarray, topic_count: int, seed: int) -> tuple:
    """Return the topics of the default and k-means variants, and the faster one's CPU time."""
    from bertopic import BERTopic
    from umap import UMAP

    reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine", random_state=seed)
    umap_seconds, reduced_vectors = measure_cpu_seconds(reducer.fit_transform, vectors)

    def fit_topics(**settings) -> list[int]:
        model = BERTopic(umap_model=PrecomputedReducer(reduced_vectors), **settings)
        topics = model.fit_transform(texts, vectors)[0]
        if -1 not in topics or max(topics) < 0:
            return topics
        return model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)

    kmeans = KMeans(topic_count, n_init=10, random_state=seed)
    # `nr_topics` counts the topic of the outliers.
    default = measure_cpu_seconds(lambda: fit_topics(nr_topics=topic_count + 1))
    variant = measure_cpu_seconds(lambda: fit_topics(hdbscan_model=kmeans))
    return default[1], variant[1], umap_seconds + min(default[0], variant[0])


@cache
def load_peer_encoder(name: str):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu")


def measure_embedding_seconds(texts: list[str], encode: Callable, max_rows: int) -> np.ndarray:
    """Return classmark's and BERTopic's time to embed `texts`, scaled from the first `max_rows`."""
    functions = encode, load_peer_encoder(select_default_encoder(texts[:WARM_UP_ROWS])).encode
    for function in functions:
        function(texts[:2])
    seconds = [measure_cpu_seconds(function, texts[:max_rows])[0] for function in functions]
    return np.array(seconds) * len(texts) / len(texts[:max_rows])


def measure_clusters(arguments) -> Iterator[tuple]:
    """Compare the adjusted mutual information, given the number of classes, and the time."""
    print_header(
        "Set", "classmark", "BERTopic", "BERTopic, k-means", "Seconds without embedding",
        "BERTopic's", "Seconds", "BERTopic's",
    )  # fmt: skip
    for name in arguments.sets:
        runs = []
        for seed in range(arguments.seeds):
            texts, labels = load_pool(arguments.data, name, seed)
            encode, count = load_encode_function(TextBuffer.from_texts(texts), 1), len(set(labels))
            vectors = embed_pool(texts, encode)
            if name == arguments.sets[0] and not seed:  # UMAP compiles only what this size needs
                discover_in_pool(Pool(texts[:WARM_UP_ROWS], vectors[:WARM_UP_ROWS]), 2)
                run_bertopic(texts, vectors[:, 0], count, seed)
            seconds, discovery = measure_cpu_seconds(
                discover_in_pool, Pool(texts, vectors), count, seed, encode
            )
            *topics, peer_seconds = run_bertopic(texts, vectors[:, 0], count, seed)
            scores = [
                adjusted_mutual_info_score(labels, x) for x in (discovery.assignments, *topics)
            ]
            runs.append([*(100 * score for score in scores), seconds, peer_seconds])
        means = np.mean(runs, axis=0)
        totals = means[3:] + measure_embedding_seconds(texts, encode, arguments.embedding_rows)
        print_row(name, *(f"{value:.1f}" for value in (*means, *totals)))
        yield f"{name}: AMI above BERTopic's best", means[0] - max(means[1:3]), ">=", 0
        yield f"{name}: time as a share of BERTopic's", totals[0] / totals[1], "<=", 0.5


def measure_reproduction(arguments) -> Iterator[tuple]:
    """Train from the unedited classes, and count the rows that keep their category."""
    print_header("Set", "Categories", "AMI", "Rows that training assigns to their category, %")
    for name in arguments.sets:
        texts, labels = load_pool(arguments.data, name, 0)
        discovery = classmark.discover(texts, threads=arguments.threads)
        model = classmark.Classifier(classes=discovery.classes, threads=arguments.threads)
        agreement = 100 * np.mean(model.fit(texts).predict(texts) == discovery.assignments)
        score = 100 * adjusted_mutual_info_score(labels, discovery.assignments)
        print_row(name, len(discovery.classes), f"{score:.1f}", f"{agreement:.1f}")
        yield f"{name}: rows reproduced, %", agreement


def main() -> None:
    parser = build_parts_parser(__doc__, [measure_clusters, measure_reproduction])
    parser.add_argument("--sets", nargs="+", default=["ag_news", "banking77", "ohsumed"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--embedding-rows", type=int, default=POOL_ROWS, help="time the embedding on these rows"
    )
    arguments = parser.parse_args()
    report_figures([figure for part in arguments.parts for figure in part(arguments)])


if __name__ == "__main__":
    main()
