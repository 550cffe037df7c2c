"""Build the result columns once, and convert them to JSON records or to a data frame."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from classmark.core.data.documents import Documents
from classmark.core.data.label_index import LabelIndex
from classmark.core.errors import UsageError
from classmark.io.tables.table import build_frame, deduplicate_names, format_cell
from classmark.models.explanations import ITEM_SEPARATOR, explain_predictions
from classmark.models.model import Model
from classmark.models.path_decisions import PathDecisions
from classmark.models.predictions import STATUSES

DEFAULT_SEPARATOR = "|"
_STATUSES = np.array(STATUSES, object)


@dataclass(frozen=True)
class ResultOptions:
    """Per-call options, which select the optional result columns."""

    top: int = 0
    """The number of ranked candidates per row."""
    explain: bool = False
    """Add the words and features that contributed most to each prediction, and their weights."""
    probabilities: bool = False
    """Add the probability of every class."""

    def __post_init__(self) -> None:
        if self.top and not (isinstance(self.top, Integral) and self.top > 0):
            raise UsageError(f"`top` must be a non-negative integer, got {self.top!r}.")


class _ScalarColumn(NamedTuple):
    """One value per row. If `categories` is set, `values` contains indices into it."""

    values: np.ndarray
    categories: np.ndarray | None = None

    def to_list(self) -> list[Any]:
        return (self.values if self.categories is None else self.categories[self.values]).tolist()

    def to_series(self, name: str, as_text: bool) -> list[pl.Series]:
        if self.categories is None:
            return [pl.Series(name, self.values)]
        return [_build_series(self.categories).gather(self.values).alias(name)]


class _ListColumn(NamedTuple):
    """One list per row, whose items are strings or elements of `categories`."""

    rows: list[list[Any]]
    separator: str
    categories: np.ndarray | None = None

    def to_list(self) -> list[Any]:
        return self.rows

    def to_series(self, name: str, as_text: bool) -> list[pl.Series]:
        dtype = pl.String() if self.categories is None else _build_series(self.categories).dtype
        if not as_text and dtype != pl.Object:  # Polars has no list of objects
            return [pl.Series(name, self.rows, pl.List(dtype))]
        join = (self.separator if as_text else DEFAULT_SEPARATOR).join
        return [pl.Series(name, [join(map(format_cell, row)) for row in self.rows], pl.String)]


class _WeightsColumn(NamedTuple):
    """One list of floats per row, rounded if it is joined into a string."""

    rows: list[list[float]]

    def to_list(self) -> list[Any]:
        return self.rows

    def to_series(self, name: str, as_text: bool) -> list[pl.Series]:
        if not as_text:
            return [pl.Series(name, self.rows, pl.List(pl.Float64))]
        cells = [ITEM_SEPARATOR.join(f"{weight:.3f}" for weight in row) for row in self.rows]
        return [pl.Series(name, cells, pl.String)]


class _CandidatesColumn(NamedTuple):
    """Ranked classes: nested in a record, and a group of columns per rank in a data frame."""

    classes: np.ndarray
    class_indices: np.ndarray
    probabilities: np.ndarray
    names: np.ndarray | None

    def to_list(self) -> list[Any]:
        fields = {"label": self.classes[self.class_indices], "probability": self.probabilities}
        if self.names is not None:
            fields["name"] = self.names[self.class_indices]
        return [
            [dict(zip(fields, values, strict=True)) for values in zip(*row, strict=True)]
            for row in zip(*(values.tolist() for values in fields.values()), strict=True)
        ]

    def to_series(self, name: str, as_text: bool) -> list[pl.Series]:
        classes, series = _build_series(self.classes), []
        for rank, indices in enumerate(self.class_indices.T, 1):
            series.append(classes.gather(indices).alias(f"predicted_{rank}"))
            if self.names is not None:
                names = self.names[indices].tolist()
                series.append(pl.Series(f"predicted_name_{rank}", names, pl.String))
            series.append(pl.Series(f"confidence_{rank}", self.probabilities[:, rank - 1]))
        return series


class _ProbabilitiesColumn(NamedTuple):
    """All probabilities: an object in a record, and a column per class in a data frame."""

    class_names: list[str]
    values: np.ndarray

    def to_list(self) -> list[Any]:
        return [dict(zip(self.class_names, row, strict=True)) for row in self.values.tolist()]

    def to_series(self, name: str, as_text: bool) -> list[pl.Series]:
        columns = zip(self.class_names, self.values.T, strict=True)
        return [pl.Series(f"probability_{class_name}", values) for class_name, values in columns]


_Columns = dict[
    str, _ScalarColumn | _ListColumn | _WeightsColumn | _CandidatesColumn | _ProbabilitiesColumn
]


@dataclass(frozen=True)
class ResultColumns:
    """Result columns by name, in output order, as NumPy arrays and lists."""

    columns: _Columns
    empty_mask: np.ndarray
    """True for each row without text, whose prediction is null in the output."""

    def to_records(self) -> list[dict[str, Any]]:
        """Return a JSON-serializable dict per row, without calling Polars."""
        rows = zip(*(column.to_list() for column in self.columns.values()), strict=True)
        records = [dict(zip(self.columns, row, strict=True)) for row in rows]
        for index in self.empty_mask.nonzero()[0]:
            records[index] = dict.fromkeys(self.columns) | {"status": "empty"}
        return records

    def to_frame(self, as_text: bool = False) -> pl.DataFrame:
        """Return a data frame. With `as_text`, each list is joined into one string."""
        groups = (column.to_series(name, as_text) for name, column in self.columns.items())
        frame = pl.DataFrame([series for group in groups for series in group])
        if not self.empty_mask.any():
            return frame
        indices = pl.Series(np.arange(len(frame))).scatter(np.flatnonzero(self.empty_mask), None)
        nullable_columns = pl.exclude("status", "explanation", "explanation_weights")
        return frame.with_columns(nullable_columns.gather(indices))


def build_result_columns(
    model: Model, documents: Documents, options: ResultOptions, threads: int | None
) -> ResultColumns:
    """Predict `documents` with `model` on `threads` threads.

    Returns `predicted`, `confidence` and `status`, with any names and paths of the classes, then
    the columns that `options` selects.
    """
    predictions = model.predict(documents, threads)
    classes, separator = predictions.classes, get_label_separator(model)
    columns: _Columns = {}
    if predictions.rule.multi_label:
        columns["predicted"] = _ListColumn(predictions.labels.tolist(), separator, classes)
    else:
        columns["predicted"] = _ScalarColumn(predictions.top_indices, classes)
    label_index = model.label_index or LabelIndex()
    paths = PathDecisions(predictions, label_index)
    names = label_index.names if label_index.has_names else None
    if names is not None:
        columns["predicted_name"] = _build_label_column(
            paths, paths.class_indices, names.item, separator
        )
    columns["confidence"] = _ScalarColumn(predictions.confidence)
    columns["status"] = _ScalarColumn(predictions.status_codes, _STATUSES)
    if label_index.has_parents:
        columns |= _build_path_columns(paths, separator)
    if options.top:
        columns["candidates"] = _CandidatesColumn(
            classes, *predictions.rank_classes(options.top), names
        )
    if options.probabilities:
        keys = deduplicate_names(map(format_cell, classes.tolist()))
        columns["probabilities"] = _ProbabilitiesColumn(keys, predictions.probabilities)
    if options.explain:
        rows = explain_predictions(model, documents, predictions.top_indices, threads)
        items = [[item for item, _ in row] for row in rows]
        columns["explanation"] = _ListColumn(items, ITEM_SEPARATOR)
        columns["explanation_weights"] = _WeightsColumn([[w for _, w in row] for row in rows])
    return ResultColumns(columns, predictions.empty_mask)


def _build_path_columns(paths: PathDecisions, separator: str) -> _Columns:
    def format_node(node: int) -> str:
        return (
            paths.label_index.format_path(paths.label_index.nodes[node].label) if node >= 0 else ""
        )

    nodes = {"predicted_path": paths.class_indices, "ok_path": paths.find_ok_nodes()}
    return {
        name: _build_label_column(paths, x, format_node, separator) for name, x in nodes.items()
    }


def _build_label_column(
    paths: PathDecisions, nodes: np.ndarray, format_node: Callable[[int], str], separator: str
) -> _ScalarColumn | _ListColumn:
    """Return a text for each predicted label's node. A list omits blank and repeated paths."""
    distinct_nodes, indices = np.unique(nodes, return_inverse=True)
    texts = np.array(list(map(format_node, distinct_nodes.tolist())), object)
    if not paths.predictions.rule.multi_label:
        return _ScalarColumn(indices, texts)
    rows: list[dict[int, str]] = [{} for _ in paths.predictions.empty_mask]
    for row, node, text in zip(paths.rows.tolist(), nodes.tolist(), texts[indices], strict=True):
        if node >= 0:
            rows[row][node] = text
    return _ListColumn([list(row.values()) for row in rows], separator)


def classify_documents(
    model: Model,
    documents: Documents,
    errors: pl.Series | None,
    options: ResultOptions,
    threads: int | None,
    as_text: bool = False,
) -> pl.DataFrame:
    """Return the result columns for `documents` as a data frame.

    Args:
        model: The model to predict with.
        documents: The input rows.
        errors: Per row, why its document could not be read, or null. Becomes the last column.
        options: The optional columns.
        threads: The thread count; None for the default.
        as_text: Join multiple labels, explanation items and weights into one string per row.
    """
    frame = build_result_columns(model, documents, options, threads).to_frame(as_text)
    if errors is None:
        return frame
    status = pl.when(errors.is_null()).then("status").otherwise(pl.lit("error"))
    return frame.with_columns(status=status, error=errors)


def get_label_separator(model: Model) -> str:
    """Return the string that joins several predicted labels of `model` in one cell."""
    return model.schema.label_separator or DEFAULT_SEPARATOR


def _build_series(values: np.ndarray) -> pl.Series:
    return build_frame(["value"], [values.tolist()]).to_series()
