"""Options for reading data, grouped by the stage that uses them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from classmark.core.data.schema import Schema
from classmark.core.errors import UsageError
from classmark.core.formatting import format_names
from classmark.io.tables.column_names import normalize_column_name


@dataclass(frozen=True)
class SourceOptions:
    """How a file becomes a `Table` or a text."""

    sheet: str | None = None
    encoding: str | None = None
    lines: bool = False
    excluded_path: Path | None = None
    """The output file, which is skipped if it is inside an input directory."""
    full_documents: bool = True
    """Read the full text of a document rather than its header."""


@dataclass(frozen=True)
class ColumnOptions:
    """Which columns of a `Table` are used, and how labels are parsed."""

    text: tuple[str, ...] = ()
    label: str | tuple[str, ...] | None = None
    features: tuple[str, ...] = ()
    history: str | None = None
    label_separator: str | None = None
    exact_labels: bool = False
    trained_text: tuple[str, ...] = ()
    """The text columns that a model was trained on."""
    trained_labels: tuple[str, ...] = ()
    """The label columns that a model was trained on."""
    id_column: str | None = None
    """Of the rows with one value in this column, only the last is used."""
    label_levels: bool = False
    """The label columns are the levels of a hierarchy, from the top down."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The names in `label`."""
        return tuple(filter(None, to_names(self.label)))

    @property
    def metadata_columns(self) -> tuple[str, ...]:
        """The feature columns, then the history column."""
        return (*self.features, *filter(None, [self.history]))

    @property
    def requested_names(self) -> tuple[str, ...]:
        """Every named column; these help to detect the header row and the sheet."""
        names = (*self.text, *self.labels, *self.trained_text, *self.metadata_columns)
        return (*names, *self.trained_labels, *filter(None, [self.id_column]))

    def with_levels(self, levels: str | Iterable[str] | None) -> Self:
        """Return options whose labels are paths from the columns `levels`, if there are any."""
        if not (names := to_names(levels)):
            return self
        if self.labels:
            raise UsageError("--level names the label columns, so it cannot be used with --label.")
        return replace(self, label=names, label_levels=True)

    def apply_schema(self, schema: Schema) -> Self:
        """Return options that read `schema`'s columns. Renamed features match by position."""
        features = schema.feature_columns
        trained_keys = set(map(normalize_column_name, features))
        if not trained_keys.issuperset(map(normalize_column_name, self.features)):
            if len(self.features) != len(features):
                raise UsageError(
                    f"The model's features are {format_names(features) or 'none'}, not "
                    f"{format_names(self.features)}. To rename them, name them all, in order."
                )
            features = self.features
        if self.history and not schema.history_column:
            raise UsageError("The model was trained with no history column. Remove --history.")
        history = self.history or schema.history_column
        return replace(
            self,
            features=features,
            history=history,
            trained_text=schema.text_columns,
            trained_labels=schema.label_columns,
            label_levels=self.label_levels or schema.label_levels,
        )


@dataclass(frozen=True)
class ExecutionOptions:
    """Where documents are parsed and scored."""

    threads: int | None = None
    cluster: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """All options of a loader, which passes each stage its own group."""

    columns: ColumnOptions = ColumnOptions()
    source: SourceOptions = SourceOptions()
    execution: ExecutionOptions = ExecutionOptions()

    def apply_schema(self, schema: Schema) -> Self:
        """Return options that read input like the training data that `schema` describes."""
        source = replace(self.source, full_documents=schema.whole_documents)
        return replace(self, columns=self.columns.apply_schema(schema), source=source)


def to_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return `names` (one name, several names or None) as a tuple."""
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)
