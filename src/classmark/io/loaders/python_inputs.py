"""Load a Python argument: a sequence of texts or document paths, an array, or a data frame.

Modules that import Polars are imported only for the inputs that need them.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from classmark.core.data.documents import Documents
from classmark.core.data.schema import Schema
from classmark.core.data.sequences import to_list
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.tables.read_options import ReadOptions

if TYPE_CHECKING:
    import polars as pl


class PythonInput(NamedTuple):
    """The result of `read_python_input`."""

    documents: Documents
    schema: Schema
    errors: "pl.Series | None" = None
    """For document paths, each file's read error or null."""


def read_python_input(
    texts: Any, schema: Schema | None, options: ReadOptions, labels: Any = None
) -> PythonInput:
    """Return the documents in `texts`, with their schema.

    Args:
        texts: A sequence of strings or paths, a two-dimensional array, or a data frame.
        schema: A trained model's schema, or None when training.
        options: The columns of a data frame, and how to read document files.
        labels: The training labels. A column equal to them is never inferred as text.
    """
    options = options.apply_schema(schema) if schema else options
    is_two_dimensional = len(getattr(texts, "shape", ())) == 2
    if is_two_dimensional and not isinstance(texts, np.ndarray):
        from classmark.io.loaders.data_frames import read_frame

        return PythonInput(*read_frame(texts, schema, options.columns, labels))
    if names := options.columns.metadata_columns:
        raise DataError(
            f"The model needs {format_names(names)} besides the text. Pass a data frame with "
            f"those columns, not a {type(texts).__name__}."
        )
    if is_two_dimensional:
        from classmark.io.loaders.data_frames import read_array

        return PythonInput(read_array(texts), Schema())
    items = to_list(texts, "texts")
    if items and isinstance(items[0], os.PathLike):
        from classmark.io.loaders.document_columns import read_document_texts

        options = options.apply_schema(schema := schema or Schema(whole_documents=True))
        result = read_document_texts(list(map(Path, items)), options.source, options.execution)
        return PythonInput(Documents.from_texts(result.texts), schema, result.errors)
    return PythonInput(Documents.from_texts(items), Schema())


def read_python_dates(dates: Any, texts: Any) -> np.ndarray | None:
    """Return `dates`, a sequence or a column name in the frame `texts`, as an array, or None."""
    if dates is None:
        return None
    from classmark.io.loaders.data_frames import convert_dates

    return convert_dates(dates, texts)
