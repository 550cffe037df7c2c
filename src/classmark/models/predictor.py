"""A loaded model that converts request values to documents, and predictions to JSON records."""

import timeit
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from classmark.core.data.documents import Documents
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.core.text.sanitization import sanitize_text
from classmark.io.loaders.python_inputs import read_python_input
from classmark.io.manuscripts.manuscript import Manuscript, ReadScope, read_manuscript
from classmark.io.tables.column_selection import find_column
from classmark.io.tables.read_options import ColumnOptions, ReadOptions
from classmark.io.tables.table import Table, build_frame
from classmark.models.result_columns import ResultOptions, build_result_columns
from classmark.models.rule_derivation import override_error_limits
from classmark.models.serialization import load_model

Record = dict[str, Any]
_DEFAULT_OPTIONS = ResultOptions()
_LOW_LATENCY_SECONDS = 0.0005
_PROBE_TEXT = "Zyxt quorple 42"  # out of vocabulary, so the cascade runs every member


class Predictor:
    """Loads and warms up the model file at `path`, and predicts on `threads` threads."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        self.model, self._threads = load_model(path), threads
        empty_cells = dict.fromkeys(self.model.schema.metadata_columns, "")
        probe = self.read_texts([_PROBE_TEXT], empty_cells)
        durations = timeit.repeat(lambda: self.model.predict(probe, threads), number=1, repeat=4)
        self.is_low_latency = min(durations) < _LOW_LATENCY_SECONDS
        """Predicting a short text takes less time than dispatching it to a thread."""

    def read_texts(self, texts: Sequence[str], cells: Mapping[str, Any] | None = None) -> Documents:
        """Return documents for `texts`. They share `cells`, the model's metadata values by name."""
        if not (columns := self.model.schema.metadata_columns):
            return Documents.from_texts(texts)
        if not cells:
            raise DataError(
                f"The model needs {format_names(columns)} besides the text. Send `rows`."
            )
        return self.read_rows([{**cells, "": text} for text in texts], ("column_1",))

    def read_rows(
        self, rows: Sequence[Mapping[str, Any]], text_columns: tuple[str, ...] = ()
    ) -> Documents:
        """Return documents for `rows`, read like a table; a key that a row lacks is an empty cell.

        `text_columns` overrides the text columns in the model's schema.
        """
        if not (names := sorted({name for row in rows for name in row})):
            return self.read_texts([""] * len(rows))
        columns = [[sanitize_text(row.get(name)) for row in rows] for name in names]
        frame = build_frame(map(sanitize_text, names), columns)
        schema, table = self.model.schema, Table(frame, "")
        required = (*(() if text_columns else schema.text_columns), *schema.metadata_columns)
        if missing := [name for name in required if not find_column(table, name)]:
            raise DataError(f"The model needs {format_names(missing)} in the rows, even if empty.")
        return read_python_input(frame, schema, ReadOptions(ColumnOptions(text_columns))).documents

    def read_manuscript(self, path: Path) -> tuple[Manuscript, str]:
        """Parse the file at `path`; return the manuscript and the text that the model reads."""
        full_documents = self.model.schema.whole_documents
        manuscript = read_manuscript(path, ReadScope.for_model(full_documents), None)
        return manuscript, manuscript.get_model_text(full_documents)

    def predict_records(
        self,
        documents: Documents,
        options: ResultOptions = _DEFAULT_OPTIONS,
        max_error: float | None = None,
        recall: Mapping[str, float] | None = None,
    ) -> list[Record]:
        """Return a record per row of `documents`, with the fields that `options` selects.

        `max_error` and `recall` override the limits of the model.
        """
        model = override_error_limits(self.model, max_error, recall)
        if not len(documents):
            return []
        return build_result_columns(model, documents, options, self._threads).to_records()

    def predict_text(self, text: str, top: int = 0) -> Record:
        """Return the record for `text` with `top` candidates. The model must need no metadata."""
        return self.predict_records(self.read_texts([text]), ResultOptions(top))[0]
