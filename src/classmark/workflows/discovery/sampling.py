"""Select the rows to cluster: a uniform sample of bounded size, the same for files and lists."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classmark.core.data.schema import Schema
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.runtime.progress import ProgressReporter
from classmark.io.loaders.document_columns import read_document_texts
from classmark.io.loaders.prediction_batches import InputRows, read_input_batches
from classmark.io.tables.read_options import ReadOptions
from classmark.workflows.monitoring.row_sample import RowSample

MAX_SAMPLE_ROWS = 10_000


class TextSample(NamedTuple):
    """The result of `read_sample`."""

    texts: TextBuffer
    """In input order. An unreadable document has an empty text."""
    row_count: int
    """The rows of the input, including empty ones."""
    scale: float
    """The number of input rows that each of `texts` represents."""


def select_sample_rows(rows: np.ndarray) -> np.ndarray:
    """Return up to `MAX_SAMPLE_ROWS` of the row indices in `rows`, in ascending order."""
    sample = RowSample(MAX_SAMPLE_ROWS)
    sample.add_rows(rows, np.zeros_like(rows), lambda _: {})
    return np.sort(sample.columns["row_index"])


def read_sample(paths: Sequence[Path], options: ReadOptions) -> TextSample:
    """Stream the inputs in `paths`, and return a sample of their non-empty rows.

    Only the sampled documents are parsed.
    """
    sample, row_count, candidate_count = RowSample(MAX_SAMPLE_ROWS), 0, 0
    with ProgressReporter("rows read") as progress:
        for table, batch in read_input_batches(paths, (), options, Schema(whole_documents=True)):
            if batch.files:
                offsets = np.flatnonzero([file is not None for file in batch.files])
            else:
                offsets = np.flatnonzero(~TextBuffer.from_texts(batch.texts).empty_mask)
            read_items = partial(_read_items, batch, offsets)
            sample.add_rows(row_count + offsets, np.zeros_like(offsets), read_items)
            row_count += len(table.frame)
            candidate_count += len(offsets)
            progress.advance(len(table.frame))
    items = sample.columns["item"][sample.columns["row_index"].argsort()]
    _parse_documents(items, options)
    return TextSample(TextBuffer.from_texts(items), row_count, candidate_count / max(len(items), 1))


def _read_items(batch: InputRows, offsets: np.ndarray, kept: np.ndarray) -> dict[str, np.ndarray]:
    """Return a column with the text or the document path of the rows `offsets[kept]`."""
    rows = offsets[kept]
    items = [batch.files[row] for row in rows] if batch.files else batch.texts[rows].to_list()
    return {"item": np.array(items, object)}


def _parse_documents(items: np.ndarray, options: ReadOptions) -> None:
    """Replace each path in `items` by the text of its document."""
    rows = np.flatnonzero([isinstance(item, Path) for item in items])
    if len(rows):
        result = read_document_texts(items[rows].tolist(), options.source, options.execution)
        items[rows] = result.texts.to_list()
