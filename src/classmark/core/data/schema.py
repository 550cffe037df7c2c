"""The columns and input form that a model was trained on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schema:
    """The field names are also the keys of `classmark info --json`."""

    text_columns: tuple[str, ...] = ()
    """Empty if the texts had no column names, as in a list or a directory."""
    label_column: str | None = None
    label_separator: str | None = None
    label_matrix: bool = False
    """The labels were a 0/1 matrix, so `Classifier.predict` returns one."""
    whole_documents: bool = False
    """Training used full documents, so prediction reads more than the header."""
    feature_columns: tuple[str, ...] = ()
    history_column: str | None = None
    """The column that identifies each row's author."""
    other_label_columns: tuple[str, ...] = ()
    """The label columns after `label_column`, if several were named."""
    label_levels: bool = False
    """The label columns are the levels of a hierarchy, from the top down."""

    @property
    def label_columns(self) -> tuple[str, ...]:
        """`label_column`, then `other_label_columns`."""
        return (*filter(None, [self.label_column]), *self.other_label_columns)

    @property
    def metadata_columns(self) -> tuple[str, ...]:
        """The feature columns, then the history column."""
        return (*self.feature_columns, *filter(None, [self.history_column]))
