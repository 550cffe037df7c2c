"""Labels as the indicator matrix that training and evaluation use."""

import re
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.core.data.label_index import LabelIndex
from classmark.core.data.sequences import is_missing, to_list
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.core.log_loss import compute_log_loss

MAX_CLASSES = 100_000
COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)
_FLAG_TYPES = (int, float, np.number, np.bool_)


@dataclass(frozen=True)
class Targets:
    """The labels of a set of rows."""

    classes: np.ndarray
    """Sorted, and of the type of the input labels."""
    indicators: Indicators
    labelled_mask: np.ndarray
    multi_label: bool
    label_index: LabelIndex | None = None
    """An entry for each of `classes`, if the user listed classes."""

    @classmethod
    def from_labels(cls, labels: Any) -> Self:
        """Build from one label per row, a collection of labels per row, or a 0/1 matrix."""
        if is_indicator_matrix(labels):
            names = list(getattr(labels, "columns", range(labels.shape[1])))
            if len(names) > MAX_CLASSES:
                raise build_class_limit_error(names)
            return cls(_build_class_array(names), *_read_indicator_matrix(labels), True)
        if getattr(labels, "shape", ())[1:] == (1,):
            labels = np.asarray(labels)[:, 0]

        items = to_list(labels, "labels")
        multi_label = any(issubclass(type_, COLLECTION_TYPES) for type_ in set(map(type, items)))
        rows = np.arange(row_count := len(items))
        if multi_label:
            mask = np.array([isinstance(x, COLLECTION_TYPES) or not is_missing(x) for x in items])
            sets = [item if isinstance(item, COLLECTION_TYPES) else [item] for item in items]
            rows, items = np.repeat(rows, list(map(len, sets))), list(chain.from_iterable(sets))
        names, class_indices = _encode_labels(items)
        is_present = class_indices >= 0
        shape = row_count, len(names)
        indicators = Indicators.from_pairs(rows[is_present], class_indices[is_present], shape)
        classes = _build_class_array(names, getattr(labels, "dtype", None))
        return cls(classes, indicators, mask if multi_label else is_present, multi_label)

    def add_classes(self, label_index: LabelIndex) -> Self:
        """Return the targets with the classes of `label_index`, whether or not they have rows.

        An entry describes the class whose label equals its own, ignoring type and letter case.
        """
        labels = self.classes.tolist()
        match_label = build_label_matcher(labels)
        unlisted = set(labels).difference(map(match_label, label_index.labels))
        by_key = {_format_label(label).casefold(): label for label in labels if label in unlisted}
        listed = label_index.relabel(
            [by_key.pop(_format_label(x).casefold(), match_label(x)) for x in label_index.labels]
        )
        names, indices = _encode_labels([*labels, *listed.labels])
        if len(names) == len(labels):  # keeps the column order of a label matrix
            return replace(self, label_index=listed.select(labels))
        indicators = self.indicators.map_classes(indices[: len(labels)], len(names))
        classes = _build_class_array(names)
        return replace(
            self, classes=classes, indicators=indicators, label_index=listed.select(names)
        )

    def describe_classes(self) -> LabelIndex:
        """Return an entry for each of `classes`, with any description."""
        return self.label_index or LabelIndex().select(self.classes.tolist())

    def __len__(self) -> int:
        return len(self.indicators)

    @cached_property
    def matrix(self) -> np.ndarray:
        """`indicators` as a dense array, for whatever is limited to `MAX_DENSE_CLASSES`."""
        return self.indicators.to_dense()

    @property
    def class_indices(self) -> np.ndarray:
        """The index in `classes` of each row's first class."""
        return self.indicators.first_indices

    @property
    def class_counts(self) -> np.ndarray:
        """The number of rows of each class."""
        return self.indicators.class_counts

    def compute_prior_logits(self) -> np.ndarray:
        """Return the logits of a model that uses only the class frequencies."""
        frequencies = ((self.class_counts + 0.5) / (len(self) + 1)).astype(np.float32)
        logs = np.log(frequencies)
        return logs - (np.log1p(-frequencies) if self.multi_label else logs.mean())

    def compute_log_loss(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the total log loss of `logits`, and its gradient with respect to them."""
        losses, probabilities = compute_log_loss(logits, self.matrix, self.multi_label)
        return float(losses.sum(dtype=np.float64)), probabilities - self.matrix

    def take(self, rows: np.ndarray) -> Self:
        """Return the targets at `rows`, with the same classes."""
        indicators = self.indicators.take(rows)
        return replace(self, indicators=indicators, labelled_mask=self.labelled_mask[rows])


def build_class_limit_error(names: Sequence[Any], limit: int = MAX_CLASSES) -> DataError:
    """Return the error for more than `limit` distinct labels `names`."""
    return DataError(
        f"The labels have {len(names):,} different values ({format_names(names[:3])}, ...), and "
        f"the limit is {limit:,} classes. Is the label column really an ID or a text?"
    )


def build_label_matcher(classes: Sequence[Any]) -> Callable[[Any], Any]:
    """Return a function that maps 1, "1" and "1.0" to whichever of them is in `classes`."""
    exact, by_text = set(classes), {_format_label(name): name for name in classes}
    return lambda name: (
        name if is_missing(name) or name in exact else by_text.get(_format_label(name), name)
    )


def is_indicator_matrix(labels: Any) -> bool:
    """Return whether `labels` is two-dimensional with several columns."""
    shape: tuple[int, ...] = getattr(labels, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def is_multi_hot(rows: Sequence[Any], is_expected: bool = False) -> bool:
    """Return whether all non-missing `rows` are lists of 0 and 1 of one length, at least 2.

    Lists of class IDs differ in length or have other values. Rows that are all `[0, 1]` fit both
    forms, and are multi-hot only if `is_expected`.
    """
    distinct_rows = set()
    for row in rows:
        if isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1):
            if len(row) < 2 or not all(isinstance(x, _FLAG_TYPES) and x in (0, 1) for x in row):
                return False
            distinct_rows.add(tuple(row))
        elif isinstance(row, COLLECTION_TYPES) or not is_missing(row):
            return False
    return len(set(map(len, distinct_rows))) == 1 and (is_expected or distinct_rows != {(0, 1)})


def convert_multi_hot(labels: Any, is_expected: bool = False) -> Any:
    """Return `labels` as a matrix if `is_multi_hot(labels, is_expected)`, else unchanged.

    A missing row becomes a row of NaN.
    """
    is_scalar_array = getattr(getattr(labels, "dtype", None), "kind", "O") != "O"
    if not isinstance(labels, Sized) or is_scalar_array or len(getattr(labels, "shape", ())) > 1:
        return labels
    if not is_multi_hot(rows := to_list(labels, "labels"), is_expected):
        return labels
    width = next(len(row) for row in rows if isinstance(row, COLLECTION_TYPES))
    rows = [row if isinstance(row, COLLECTION_TYPES) else [np.nan] * width for row in rows]
    return np.array(rows, np.float32)


def _read_indicator_matrix(labels: Any) -> tuple[Indicators, np.ndarray]:
    """Return the ones of a dense or SciPy matrix, and its labelled rows: those not all NaN."""
    row_count, class_count = labels.shape
    if hasattr(labels, "tocoo"):
        (entries := labels.tocoo(copy=True)).sum_duplicates()
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        rows, columns = np.nonzero((matrix := np.asarray(labels)) != 0)
        values = matrix[rows, columns]
    mask = np.ones(row_count, bool)
    if values.dtype.kind == "f":
        mask = np.bincount(rows[np.isnan(values)], minlength=row_count) < class_count
    if not np.isin(values[mask[rows]], (0, 1)).all():
        raise DataError("Expected a matrix of labels to hold only 0 and 1.")
    is_one = np.equal(values, 1).astype(bool)
    return Indicators.from_pairs(rows[is_one], columns[is_one], (row_count, class_count)), mask


def _encode_labels(items: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """Return the sorted class names, and each item's index among them, or -1 if it is missing."""
    try:
        distinct = set(items)
    except TypeError as error:
        raise DataError(f"Expected labels to be strings or numbers: {error}.") from None
    names = sorted(
        (x for x in distinct if not is_missing(x)), key=lambda x: (isinstance(x, str), x)
    )
    if len(names) > MAX_CLASSES:
        raise build_class_limit_error(names)
    indices = dict.fromkeys(distinct, -1) | {name: index for index, name in enumerate(names)}
    return names, np.fromiter(map(indices.__getitem__, items), np.intp, len(items))


def _format_label(label: Any) -> str:
    text = str(label).lower() if isinstance(label, bool) else str(label)
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _build_class_array(names: Sequence[Any], dtype: Any = None) -> np.ndarray:
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return np.array(names, dtype)
    types = set(map(type, names))
    if len(types) == 1 and issubclass(types.pop(), int | float | np.number | np.bool_):
        return np.array(names)
    return np.array([x.item() if isinstance(x, np.generic) else x for x in names], object)
