"""The query and update loop, independent of any user interface."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from classmark.core.data.class_limits import MAX_DENSE_CLASSES, validate_dense_class_count
from classmark.core.data.documents import Documents
from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.core.data.result_cache import ResultCache
from classmark.core.data.schema import Schema
from classmark.core.data.sequences import to_list
from classmark.core.data.targets import build_class_limit_error, is_indicator_matrix
from classmark.core.errors import DataError, UsageError
from classmark.core.formatting import format_names
from classmark.core.runtime.thread_pool import limit_blas_threads, resolve_thread_count
from classmark.io.loaders.class_files import read_classes
from classmark.io.loaders.python_inputs import read_python_input
from classmark.models.semi_supervised.name_prior import compute_name_prior
from classmark.models.semi_supervised.pool import Pool
from classmark.training.thresholds import MIN_HELD_OUT_ROWS
from classmark.workflows.estimator import Classifier, wrap_model
from classmark.workflows.labelling.learner import quality_estimate
from classmark.workflows.labelling.learner.arguments import (
    build_spelling_matcher,
    parse_indices,
    parse_label,
    validate_count,
)
from classmark.workflows.labelling.learner.embedding import RowEmbedder
from classmark.workflows.labelling.learner.find_queue import FindQueue
from classmark.workflows.labelling.learner.history import LabelHistory
from classmark.workflows.labelling.learner.pool_builder import IndexedPool, PoolBuilder
from classmark.workflows.labelling.learner.pool_model import PoolModel, Suggestion
from classmark.workflows.labelling.learner.query_strategy import build_query
from classmark.workflows.sources import build_read_options

_SUGGESTION_NEIGHBORS = 5
_OK_SAMPLE_ROWS = 2000


class ActiveLearner:
    """Chooses the texts to label, so that few labels give an accurate classifier.

    Its state follows from `seed` and the calls of `update` and `skip`. It is not thread-safe.

    Args:
        texts: The unlabelled texts, in any form that `Classifier.fit` takes.
        classes: Names, a dictionary of descriptions, or the path of a classes file. A label that
            is not among them adds a class.
        find: A class to screen for. `query` then returns the rows that most likely have it.
        seed: The random seed.
        multi_label: Whether a row has a list of labels.
        recall: With `find`, the fraction of its rows to find before the stopping rule is met.
        threads: The number of CPU cores to use; all by default.

    Raises:
        UsageError: A parameter is invalid.
        DataError: `texts` or `classes` is empty or cannot be read.
    """

    def __init__(
        self,
        texts: Any,
        classes: Any = None,
        find: Any = None,
        seed: int = 0,
        *,
        multi_label: bool = False,
        recall: float = 0.95,
        threads: int | None = None,
    ) -> None:
        self.seed, self.multi_label, self.recall = validate_count(seed, "seed"), multi_label, recall
        if not isinstance(recall, int | float | np.floating) or not 0 < recall <= 1:
            raise UsageError(f"`recall` must be above 0 and at most 1, got {recall!r}.")
        self.threads = None if threads is None else validate_count(threads, "threads", 1)
        self._given_classes = _read_given_classes(classes)
        given_labels = self._given_classes.labels
        self.find = parse_label(find, False, build_spelling_matcher(given_labels))
        if self.find is not None and given_labels and self.find not in given_labels:
            raise UsageError(f"`find` is {find!r}, not one of {format_names(given_labels)}.")
        self._documents, self._schema = _read_documents(texts, self.threads)
        thread_count = resolve_thread_count(self.threads)
        self._history = LabelHistory(self._documents.texts, self.seed, thread_count)
        self._embedder = RowEmbedder(self._documents, thread_count)
        self._pool_builder = PoolBuilder(self._embedder, self._history)
        self._find_queue = FindQueue(self._documents, self._history, self._embedder, self.seed)
        self._prior_key: tuple[IndexedPool, LabelIndex] | None = None
        self._prior: np.ndarray | None = None
        self._clear_fits()

    def __len__(self) -> int:
        return len(self._documents)

    @property
    def labels(self) -> list[Any]:
        """A label for each text, or None where it is unlabelled."""
        return [copy(self._history.labels.get(row)) for row in range(len(self))]

    @property
    def skipped_indices(self) -> np.ndarray:
        """The rows that were skipped and are still unlabelled."""
        return np.array(sorted(self._history.skipped_rows), np.intp)

    @property
    def classes(self) -> LabelIndex:
        """The given classes, then the other labels in use. It can be set like the parameter."""
        labels = [*self._given_classes.labels, *([] if self.find is None else [self.find])]
        for label in self._history.labels.values():
            labels.extend(label if self.multi_label else [label])
        return self._given_classes.select(list(dict.fromkeys(labels)))

    @classes.setter
    def classes(self, classes: Any) -> None:
        self._given_classes = _read_given_classes(classes)
        self._clear_fits()

    def query(self, count: int = 10, wait: bool = True, exclude: Iterable[int] = ()) -> np.ndarray:
        """Choose the rows to label next. The result changes only after `update` or `skip`.

        Args:
            count: The number of rows.
            wait: Embed the texts first. If False, use the vectors that exist.
            exclude: Rows to leave out because their labels will arrive.

        Returns:
            Row indices in labelling order; fewer than `count` only if no other text is left.
            No row is empty, or has the text of a labelled, skipped or other returned row.
        """
        count, pending_rows = validate_count(count, "count"), parse_indices(exclude, len(self))
        if wait:
            self._embedder.embed_rows(self._pool_builder.prioritize_rows(self._get_needed_rows()))
        with limit_blas_threads(self.threads):
            if self.find is not None:
                self._pool_builder.embed_recent_labels()
                return self._find_queue.rank_open_rows(self._get_target(), pending_rows)[:count]
            return build_query(self._history, self._fit_pool(), count, pending_rows, self.seed)

    def update(self, indices: Any, labels: Any, *, were_queried: bool = True) -> None:
        """Record labels. If an argument is invalid, nothing is recorded.

        Args:
            indices: Row indices.
            labels: For each index a label, or a list with `multi_label`. None removes the row's
                label or skip.
            were_queried: False for rows that did not come from `query`, such as search results.
                They train the model, but are no evidence for its accuracy or for stopping.

        Raises:
            UsageError: An index is out of range, or the lengths differ.
            DataError: A label is neither a string nor a number.
        """
        if is_indicator_matrix(labels):
            raise UsageError("`labels` must have a list of class labels per row, not a matrix.")
        rows, labels = parse_indices(indices, len(self)), to_list(labels, "labels")
        if isinstance(self.find, str):
            labels = [
                self.find if label is True or label is np.True_ else label for label in labels
            ]
        if len(rows) != len(labels):
            raise UsageError(f"Got {len(rows):,} `indices` but {len(labels):,} `labels`.")
        known_labels = self.classes.labels
        match_label = build_spelling_matcher(known_labels)
        labels = [parse_label(label, self.multi_label, match_label) for label in labels]
        for label in labels:
            known_labels.extend(label or () if self.multi_label else [label])
        if len(names := set(known_labels) - {None}) > MAX_DENSE_CLASSES:
            raise build_class_limit_error(sorted(names, key=str), MAX_DENSE_CLASSES)
        for row, label in zip(rows, labels, strict=True):
            self._history.set_label(row, label, were_queried)
        self._clear_fits()

    def skip(self, indices: Any) -> None:
        """Stop `query` from returning the unlabelled rows `indices`, until `update` names them."""
        rows = parse_indices(indices, len(self))
        self._history.skipped_rows.update(row for row in rows if row not in self._history.labels)
        self._clear_fits()

    @property
    def model(self) -> Classifier:
        """A `Classifier` trained on the classes, the labels and the unlabelled texts.

        Raises:
            DataError: There are fewer than two classes.
        """
        return self._train_classifier(self._pool_builder.sample_rows)

    def estimate_quality(self, with_ok_share: bool = True) -> dict[str, Any]:
        """Estimate how well `model` sorts the unlabelled texts.

        Args:
            with_ok_share: Compute `ok_share`, which trains the model and takes most of the time.

        Returns:
            JSON values, None while the random sample is too small: `accuracy`, its 95%
            `accuracy_interval`, `ok_share`, `random_rows`, `curve` (a list of `{labels,
            accuracy}`), `recent_gain` (the accuracy that the later half of the labels added) and
            `has_plateaued`. With `find` there is no random sample, and `screening` is added.
        """
        if self.find is not None:
            screening = self._find_queue.describe_progress(self.find, self.recall)
            return quality_estimate.estimate_quality(None) | {"screening": screening}
        with limit_blas_threads(self.threads):
            quality = quality_estimate.estimate_quality(self._fit_pool())
        if with_ok_share and quality["accuracy"] is not None:
            has_thresholds = quality["random_rows"] >= MIN_HELD_OUT_ROWS
            quality["ok_share"] = self._measure_ok_share() if has_thresholds else 0.0
        return quality

    def is_random(self, index: int) -> bool:
        """Return whether the row `index` is in the random sample, or will be once labelled."""
        rows = parse_indices([index], len(self))
        return rows[0] in self._find_random_rows(rows)

    def suggest(self, indices: Any, top: int = 3) -> list[list[Suggestion]]:
        """Return the `top` labels and their probabilities for each row of `indices`.

        The lists are empty before there are classes and vectors.
        """
        rows, top = parse_indices(indices, len(self)), validate_count(top, "top")
        if not (model := self._fit_pool()) or not model.class_labels:
            return [[] for _ in rows]
        suggestions = []
        for row in rows:
            if (positions := model.indexed.positions[[row]])[0] < 0:  # outside the pool
                positions = self._pool_builder.rank_neighbors(model.indexed.pool, row)
            suggestions.append(model.rank_classes(positions[:_SUGGESTION_NEIGHBORS], top))
        return suggestions

    def find_similar(self, index: int, count: int = 20) -> np.ndarray:
        """Return the `count` unlabelled rows of the pool that are nearest to the row `index`."""
        excluded_rows, count = parse_indices([index], len(self)), validate_count(count, "count")
        if not (indexed := self._pool_builder.update_pool()):
            return np.empty(0, np.intp)
        rows = indexed.rows[self._pool_builder.rank_neighbors(indexed.pool, excluded_rows[0])]
        return rows[np.isin(rows, self._history.find_open_rows(excluded_rows))][:count]

    def find_suspect_labels(self, count: int = 10) -> list[tuple[int, Any, float]]:
        """Return up to `count` likely wrong labels as (row index, suggested label, probability).

        With `find`, these are only rows that seem to have that class and were given another.
        """
        count = validate_count(count, "count")
        return model.find_suspect_labels(count, self.find) if (model := self._fit_pool()) else []

    def embed_next(self, max_seconds: float) -> float:
        """Embed texts for about `max_seconds`, and return the fraction that is done."""
        rows = self._get_needed_rows()
        if self.find is not None and not self._embedder.is_embedded(rows).all():
            rows = np.concatenate((self._find_queue.rank_for_embedding(self._get_target()), rows))
        self._embedder.embed_rows(rows := self._pool_builder.prioritize_rows(rows), max_seconds)
        return float(self._embedder.is_embedded(np.unique(rows)).mean())

    def encode(self, texts: list[str]) -> np.ndarray:
        """Return the vectors of `texts` from the encoder of `pool`."""
        return self._embedder.encode(texts)

    @property
    def pool(self) -> Pool | None:
        """The embedded rows that the queries use, or None before there are any."""
        return indexed.pool if (indexed := self._pool_builder.update_pool()) else None

    @property
    def pool_indices(self) -> np.ndarray:
        """The row index of each row of `pool`."""
        return (
            indexed.rows if (indexed := self._pool_builder.update_pool()) else np.empty(0, np.intp)
        )

    def _clear_fits(self) -> None:
        self._pool_model: PoolModel | None = None
        self._classifiers: dict[int, Classifier] = {}  # by the number of training rows

    def _train_classifier(self, pool_rows: np.ndarray) -> Classifier:
        """Return the classifier of all labelled rows and the unlabelled ones of `pool_rows`."""
        from classmark.workflows.train import train_on_pool

        history, classes = self._history, self.classes
        if len(classes) < 2:
            raise DataError(
                f"A model needs at least two classes, but `classes` has {len(classes)}. "
                "Give `classes`, or call `update` with labels."
            )
        unlabelled_rows = pool_rows[~history.build_text_mask(history.labels)[pool_rows]]
        rows = np.concatenate((history.get_labelled_rows(), unlabelled_rows))
        if len(rows) not in self._classifiers:
            labels = [history.labels.get(row) for row in rows.tolist()]
            random_mask = np.isin(rows, self._find_random_rows())
            options = self._schema, self.seed, self.threads, self.multi_label
            model = train_on_pool(
                self._documents.take(rows), labels, classes, random_mask, *options
            )
            self._classifiers = {len(rows): wrap_model(model)}
        return self._classifiers[len(rows)]

    def _measure_ok_share(self) -> float:
        """Return the `ok` fraction of a sample of the pool's unlabelled rows, if it has any."""
        rows = self.pool_indices
        model = self._train_classifier(rows).model_
        unlabelled_rows = rows[~self._history.build_text_mask(self._history.labels)[rows]]
        sample = (unlabelled_rows if len(unlabelled_rows) else rows)[:_OK_SAMPLE_ROWS]
        documents = self._embedder.masked_documents.take(sample)  # their vectors are cached
        return float(model.predict(documents, self.threads).ok_mask.mean())

    def _get_target(self) -> ClassEntry:
        return self._given_classes.select([self.find]).entries[0]

    def _find_random_rows(self, pending_rows: Iterable[int] = ()) -> np.ndarray:
        if self.find is not None:
            return np.empty(0, np.intp)
        return self._history.find_random_rows(pending_rows)

    def _get_needed_rows(self) -> np.ndarray:
        return self._pool_builder.sample_rows if self.find is None else self._history.order

    def _fit_pool(self) -> PoolModel | None:
        """Return the model of the current labels and vectors, reusing what has not changed."""
        if not (indexed := self._pool_builder.update_pool()):
            return None
        if self._pool_model is None or self._pool_model.indexed is not indexed:
            classes, multi_label = self.classes, self.multi_label
            with limit_blas_threads(self.threads):
                if self._prior_key != (indexed, classes):
                    self._prior_key, self._prior = (indexed, classes), None
                    if len(classes) > 1 and any(entry.phrase for entry in classes):
                        self._prior = compute_name_prior(
                            indexed.pool, classes, self.encode, multi_label
                        )
                self._pool_model = PoolModel(
                    indexed, self._prior, self._history, classes, self._given_classes, multi_label
                )
        return self._pool_model


def _read_documents(texts: Any, threads: int | None) -> tuple[Documents, Schema]:
    """Return `texts` as documents with a cache, which lets training reuse their vectors."""
    documents, schema = texts, Schema()
    if not isinstance(texts, Documents):
        documents, schema, _ = read_python_input(texts, None, build_read_options(threads=threads))
    if not len(documents) or documents.texts.empty_mask.all():
        raise DataError("`texts` has no text to label.")
    return replace(documents, cache=documents.cache or ResultCache()), schema


def _read_given_classes(classes: Any) -> LabelIndex:
    label_index = LabelIndex() if classes is None else read_classes(classes)
    validate_dense_class_count(len(label_index), "Active learning")
    return label_index
