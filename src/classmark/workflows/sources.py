"""Labelled input for the workflows: files from the command line, or objects from Python.

A source is read only after a workflow has validated its options. Polars is imported lazily,
because `Classifier.fit` on a list of strings must not load it.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from classmark.core.data import targets
from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.label_index import LabelIndex
from classmark.core.data.schema import Schema
from classmark.core.data.sequences import to_list
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.loaders.class_matching import ClassMatcher, select_classes
from classmark.io.loaders.python_inputs import read_python_dates, read_python_input
from classmark.io.tables import read_options
from classmark.io.tables.column_names import normalize_name
from classmark.io.tables.read_options import ReadOptions, to_names
from classmark.models.model import Model

if TYPE_CHECKING:
    import polars as pl

ColumnNames = str | Sequence[str] | None

log = logging.getLogger(__name__)


def build_read_options(
    text: ColumnNames = None,
    features: ColumnNames = None,
    history: str | None = None,
    threads: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    label: ColumnNames = None,
    multi_label: str | None = None,
    exact_labels: bool = False,
    cluster: str | None = None,
    lines: bool = False,
    id_column: str | None = None,
    levels: ColumnNames = None,
) -> ReadOptions:
    """Return the `ReadOptions` for the command-line or Python options of the same names."""
    columns = read_options.ColumnOptions(
        to_names(text),
        to_names(label),
        to_names(features),
        history,
        multi_label,
        exact_labels,
        id_column=id_column,
    ).with_levels(levels)
    source = read_options.SourceOptions(sheet, encoding, lines)
    return ReadOptions(columns, source, read_options.ExecutionOptions(threads, cluster))


class LabelledData(NamedTuple):
    """The input of training, evaluation and comparison."""

    dataset: Dataset
    schema: Schema
    test_start: int | None
    """The source index of the first test row, if the source has a test set."""


class AuditInput(NamedTuple):
    """The input of an audit. All fields but `dataset` are indexed by source row."""

    dataset: Dataset
    columns: "pl.DataFrame"
    """The columns to test for leakage, as strings."""
    file_indices: np.ndarray
    format_location: Callable[[int], str]
    labels: Sequence[Any] = ()
    """The parsed label cells of a `FileSource`, which the terminal output quotes."""


@dataclass(frozen=True)
class FileSource:
    """Labelled files. `groups`, `dates` and `audit_columns` are column names."""

    paths: Sequence[Path]
    options: ReadOptions
    groups: str | None = None
    dates: str | None = None
    test_file_count: int = 0
    """The number of files at the end of `paths` that form the test set."""
    audit_columns: Sequence[str] | None = None
    label_index: LabelIndex | None = None
    """The user's classes, which make labels optional."""

    def load(self, model: Model | None = None) -> LabelledData:
        """Read the files, matching the columns and classes of `model` if one is given."""
        from classmark.io.loaders.labelled_files import read_labelled_files

        schema, classes = (model.schema, model.classes.tolist()) if model else (None, [])
        is_optional = self.label_index is not None
        classes = self.label_index.labels if self.label_index else classes
        matcher = _build_matcher(self.label_index, model)
        files = read_labelled_files(
            self.paths, self.options, schema, classes, self.test_file_count, is_optional, matcher
        )
        if not (model or is_optional):
            files.validate_has_labels()
        test_start = None
        if self.test_file_count:
            test_start = sum(len(table.frame) for table in files.tables[: -self.test_file_count])
            labels = _concatenate_labels(files.labels[:test_start], files.labels[test_start:])
            files = replace(files, labels=labels)
        dataset = files.to_dataset(self.groups, self.dates)
        if self.label_index:
            dataset = _add_classes(dataset, self.label_index, files.schema)
        return LabelledData(dataset, files.schema, test_start)

    def load_audit_input(self) -> AuditInput:
        """Read the files with `audit_columns`, which default to all but the text and the label."""
        import polars as pl

        from classmark.io.loaders.labelled_files import read_labelled_files

        files = read_labelled_files(self.paths, self.options)
        names = dict.fromkeys(self.audit_columns or files.list_other_columns())
        columns = pl.DataFrame([files.get_column(name, "--feature") for name in names])
        row_counts = [len(table.frame) for table in files.tables]
        file_indices = np.repeat(np.arange(len(row_counts)), row_counts)
        dataset = files.to_dataset(self.groups)
        return AuditInput(dataset, columns, file_indices, files.format_row_location, files.labels)


@dataclass(frozen=True)
class PythonSource:
    """Texts and labels in memory, in the forms that `Classifier.fit` accepts."""

    texts: Any
    labels: Any
    options: ReadOptions
    groups: Any = None
    dates: Any = None
    test: tuple[Any, Any] | None = None
    """The texts and labels of the test set."""
    audit_columns: Any = None
    """A data frame with a row for each training and test text."""
    paths: Sequence[Path] = ()
    label_index: LabelIndex | None = None
    """The user's classes, with which `labels` may be None."""

    def load(self, model: Model | None = None) -> LabelledData:
        """Convert the objects, matching the columns and classes of `model` if one is given."""
        expects_matrix = bool(model and model.schema.label_matrix)
        level_names = self.options.columns.labels
        if model and model.schema.label_levels:
            level_names = model.schema.label_columns
        labels = self.texts if level_names and self.labels is None else self.labels
        if level_names and (self.labels is None or hasattr(labels, "columns")):
            from classmark.io.loaders.data_frames import read_frame_paths

            labels = read_frame_paths(labels, level_names)
        labels, test_start = targets.convert_multi_hot(labels, expects_matrix), None
        is_matrix = targets.is_indicator_matrix(labels)
        if model:
            documents, schema, _ = read_python_input(self.texts, model.schema, self.options)
        else:
            documents, schema, _ = read_python_input(self.texts, None, self.options, labels)
        if labels is None:
            if not self.label_index:
                raise DataError(
                    "Expected labels, got None. Only Classifier(classes=...) needs none."
                )
            labels = [None] * len(documents)
        elif self.label_index and not is_matrix:  # a blank string is never a listed class
            labels = [
                None if isinstance(x, str) and not x.strip() else x for x in _to_label_list(labels)
            ]
        if (matcher := _build_matcher(self.label_index, model)) and not is_matrix:
            labels = matcher.match_rows(_to_label_list(labels))
        if level_names:
            first, *others = level_names
            schema = replace(
                schema, label_column=first, other_label_columns=tuple(others), label_levels=True
            )
        dates = read_python_dates(self.dates, self.texts)
        if self.test is not None:
            if not isinstance(self.test, tuple | list) or len(self.test) != 2:
                raise DataError("`test` must be a pair: (texts, labels).")
            test_start, (test_texts, test_labels) = len(documents), self.test
            test_labels = targets.convert_multi_hot(test_labels, True) if is_matrix else test_labels
            test_documents = read_python_input(test_texts, schema, self.options).documents
            _validate_label_count("training", documents, labels)
            _validate_label_count("test", test_documents, test_labels)
            documents = Documents.concatenate([documents, test_documents])
            labels = _concatenate_labels(labels, test_labels)
            if dates is not None and len(dates) == test_start:  # test rows need no dates
                dates = np.pad(dates, (0, len(test_documents)), "edge")
        dataset = Dataset.from_labelled_documents(documents, labels, self.groups, dates)
        has_unnamed_classes = is_matrix and not hasattr(labels, "columns")
        classes = model.classes if model else None
        if self.label_index:
            classes = np.array(self.label_index.labels, object)
        if classes is not None and has_unnamed_classes and _has_column_per_class(labels, classes):
            dataset = replace(dataset, targets=replace(dataset.targets, classes=classes))
        if self.label_index:
            dataset = _add_classes(dataset, self.label_index, schema)
        return LabelledData(dataset, replace(schema, label_matrix=is_matrix), test_start)

    def load_audit_input(self) -> AuditInput:
        """Convert the objects and `audit_columns`. The test set counts as a second file."""
        import polars as pl

        from classmark.io.loaders.data_frames import convert_frame
        from classmark.io.tables.table import format_column

        dataset, _, test_start = self.load()
        row_count = len(dataset) + sum(dataset.skipped_counts.values())
        frame = pl.DataFrame() if self.audit_columns is None else self.audit_columns
        columns = pl.DataFrame([format_column(column) for column in convert_frame(frame).frame])
        if columns.width and len(columns) != row_count:
            raise DataError(f"Expected `columns` to have {row_count:,} rows, got {len(columns):,}.")
        file_indices = (np.arange(row_count) >= (test_start or 0)).astype(int)
        return AuditInput(dataset, columns, file_indices, "row {}".format)


DataSource = FileSource | PythonSource


def _build_matcher(label_index: LabelIndex | None, model: Model | None) -> ClassMatcher | None:
    label_index = label_index or (model.label_index if model else None)
    return ClassMatcher(label_index) if label_index else None


def _add_classes(dataset: Dataset, label_index: LabelIndex, schema: Schema) -> Dataset:
    """Return `dataset.with_classes(...)`, and warn about labels that `label_index` lacks."""
    if schema.label_levels and schema.other_label_columns and not label_index.has_parents:
        raise DataError(
            "With --level, the classes need a hierarchy too: add the column 'parent', or write "
            "each label as a path, such as 'a > b'."
        )
    multi_label = bool(schema.label_separator) or dataset.targets.multi_label
    label_index = select_classes(label_index, dataset.targets.classes.tolist(), multi_label)
    dataset = dataset.with_classes(label_index, multi_label)
    if len(dataset.targets.classes) > len(label_index):
        listed = {normalize_name(str(label)) for label in label_index.labels}
        others = [x for x in dataset.targets.classes if normalize_name(str(x)) not in listed]
        log.warning("Check: the labels add classes that are not listed: %s.", format_names(others))
    return dataset


def _has_column_per_class(matrix: Any, classes: np.ndarray) -> bool:
    """Return whether `matrix` follows the order of `classes`, unless those are column indices."""
    indices = set(map(str, range(matrix.shape[1])))
    return matrix.shape[1] == len(classes) and set(map(str, classes.tolist())) != indices


def _validate_label_count(set_name: str, documents: Documents, labels: Any) -> None:
    if len(documents) != len(labels):
        counts = f"{len(documents):,} texts, but {len(labels):,} labels"
        raise DataError(f"The {set_name} set has {counts}. Give one label per text.")


def _concatenate_labels(training_labels: Any, test_labels: Any) -> Any:
    """Append `test_labels`, matched to the training classes as in evaluation: "1" equals 1."""
    if targets.is_indicator_matrix(training_labels):
        return np.concatenate((training_labels, test_labels))
    match_label = targets.build_label_matcher(
        targets.Targets.from_labels(training_labels).classes.tolist()
    )
    return _to_label_list(training_labels) + [
        [*map(match_label, row)] if isinstance(row, targets.COLLECTION_TYPES) else match_label(row)
        for row in _to_label_list(test_labels)
    ]


def _to_label_list(labels: Any) -> list[Any]:
    """Convert `labels` to a list with an item per row; a one-column table is one label per row."""
    is_one_column = getattr(labels, "shape", ())[1:] == (1,)
    return list(to_list(np.asarray(labels)[:, 0] if is_one_column else labels, "labels"))
