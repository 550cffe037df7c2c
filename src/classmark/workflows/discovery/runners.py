"""The discovery workflow of `classmark discover` and `classmark.discover`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.errors import ClassmarkError, UnavailableError
from classmark.core.runtime.progress import ProgressReporter
from classmark.core.runtime.thread_pool import limit_blas_threads, resolve_thread_count
from classmark.features.encoders.cached_encoder import DEFAULT_WINDOWS, load_cached_encoder
from classmark.io.loaders.python_inputs import read_python_input
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import Table
from classmark.io.writers.registry import write_tables
from classmark.models.semi_supervised.pool import Pool
from classmark.workflows.discovery.clustering import assign_by_neighbors
from classmark.workflows.discovery.proposal import (
    EXAMPLE_COLUMNS,
    Discovery,
    Encode,
    discover_in_pool,
    find_distinct_rows,
    validate_options,
)
from classmark.workflows.discovery.sampling import read_sample, select_sample_rows
from classmark.workflows.output_validation import validate_classes_path
from classmark.workflows.sources import ColumnNames, build_read_options

_WINDOW_BUDGET = 5000  # a small sample is read further into each text
_BATCH_ROWS = 1024


def discover(
    texts: Any,
    topic_count: int | None = None,
    *,
    text: ColumnNames = None,
    seed: int = 0,
    threads: int | None = None,
) -> Discovery:
    """Propose categories for unlabelled texts.

    Args:
        texts: The texts, in any form that `Classifier.fit` accepts.
        topic_count: The number of categories; None selects it. There are never more categories
            than distinct texts.
        text: The text columns of a data frame; inferred by default.
        seed: The random seed.
        threads: The number of CPU cores to use; all by default.

    Returns:
        `classes`, a Polars frame for `Classifier(classes=...)`, and `assignments`, a list with
        the label of each text, or None if it is empty or unreadable.

    Raises:
        UsageError: An option is invalid.
        DataError: Every text is empty.
    """
    validate_options(topic_count, seed, threads)
    options = build_read_options(text, threads=threads)
    buffer = read_python_input(texts, None, options).documents.texts
    threads = resolve_thread_count(threads)
    rows, indices = find_distinct_rows(buffer, threads)
    sample_rows = select_sample_rows(np.flatnonzero(indices >= 0))
    with limit_blas_threads(threads):
        sample, pool, encode = _discover_in_sample(
            buffer.take(sample_rows), topic_count, seed, threads
        )
        labels = np.full(len(rows) + 1, None)  # per distinct text, and last for the empty text
        labels[indices[sample_rows]] = sample.assignments
        other_indices = np.setdiff1d(np.arange(len(rows)), indices[sample_rows])
        names, cluster_ids = np.unique(sample.assignments, return_inverse=True)  # type: ignore[call-overload]
        for batch, vectors in _stream_vectors(buffer.take(rows[other_indices]), encode):
            labels[other_indices[batch]] = names[assign_by_neighbors(pool, cluster_ids, vectors)]
    assignments = labels[indices].tolist()
    counts = Counter(assignments)
    classes = sample.classes.with_columns(
        size=pl.Series([counts[label] for label in sample.classes["label"]])
    )
    return Discovery(classes.sort("size", descending=True, maintain_order=True), assignments)


def discover_in_files(
    paths: Sequence[Path], output: Path, options: ReadOptions, topic_count: int | None, seed: int
) -> dict[str, Any]:
    """Write the categories of the inputs in `paths` to the classes file `output`.

    Only a sample of a large input is embedded, so its sizes are estimates.

    Returns:
        The dictionary that `classmark discover --json` prints.
    """
    validate_options(topic_count, seed, options.execution.threads)
    validate_classes_path(output, paths)
    sample = read_sample(
        paths, replace(options, source=replace(options.source, excluded_path=output))
    )
    threads = resolve_thread_count(options.execution.threads)
    with limit_blas_threads(threads):
        classes = _discover_in_sample(sample.texts, topic_count, seed, threads)[0].classes
    # Rounding the cumulative sum preserves the total.
    totals = np.round(classes["size"].cum_sum().to_numpy() * sample.scale).astype(int)
    classes = classes.with_columns(size=np.diff(totals, prepend=0))
    # People edit this file in a spreadsheet, which needs a BOM to read a CSV file as UTF-8.
    write_tables([Table(classes, str(output), is_from_spreadsheet=True)], output, output.parent)
    examples = pl.concat_list(EXAMPLE_COLUMNS).list.drop_nulls()
    keywords = pl.col("keywords").str.extract_all(r"[^, ][^,]*")
    return {
        "output": str(output),
        "rows": sample.row_count,
        "empty_rows": sample.row_count - int(totals[-1]),
        "sampled_rows": len(sample.texts),
        "sizes_are_estimates": sample.scale > 1,
        "classes": classes.select(
            "label", "description", keywords, "size", examples=examples
        ).to_dicts(),
    }


def load_encode_function(texts: TextBuffer, threads: int) -> Encode:
    """Return a function that embeds strings on `threads` threads, to suit the sample `texts`."""
    windows = min(max(_WINDOW_BUDGET // len(texts), 1), DEFAULT_WINDOWS)
    try:
        encoder = load_cached_encoder(Documents(texts), windows=windows)
    except UnavailableError as error:
        message = f"Discovery needs the text encoder, but {error}. Check the network connection."
        raise ClassmarkError(message) from None
    return partial(encoder.encode, threads=threads)


def _discover_in_sample(
    texts: TextBuffer, topic_count: int | None, seed: int, threads: int
) -> tuple[Discovery, Pool, Encode]:
    """Embed and cluster `texts`; also return them as a pool, and the function that embeds."""
    rows, indices = find_distinct_rows(texts, threads)
    distinct_texts = texts.take(rows)
    encode = load_encode_function(distinct_texts, threads)
    vectors = np.concatenate([batch for _, batch in _stream_vectors(distinct_texts, encode)])
    pool = Pool(texts.to_strings(), vectors[indices], threads)
    return discover_in_pool(pool, topic_count, seed, encode), pool, encode


def _stream_vectors(texts: TextBuffer, encode: Encode) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the row indices and the vectors of each batch of `texts`, reporting the progress."""
    with ProgressReporter("texts embedded", len(texts)) as progress:
        for start in range(0, len(texts), _BATCH_ROWS):
            rows = np.arange(start, min(start + _BATCH_ROWS, len(texts)))
            yield rows, encode(texts.take(rows).to_strings())
            progress.advance(len(rows))
