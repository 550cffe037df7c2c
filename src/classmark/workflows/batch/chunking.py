"""Split batches into chunks of at most a second's work, and predict one, locally or on a worker."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from classmark.core.data.documents import Documents
from classmark.core.data.result_cache import ResultCache
from classmark.io.loaders.document_columns import extract_document_texts
from classmark.io.loaders.prediction_batches import InputBatch, InputRows
from classmark.io.manuscripts.archive import find_archive
from classmark.io.manuscripts.manuscript import (
    FILES_PER_JOB,
    ReadScope,
    get_error_code,
    read_manuscript,
)
from classmark.models.families.registry import get_family_spec
from classmark.models.model import Model
from classmark.models.result_columns import ResultOptions, classify_documents

FAST_CHUNK_BYTES, SLOW_CHUNK_BYTES = 8_000_000, 200_000
_SHORTLIST_CHUNK_BYTES = 1_000_000  # amortizes the work per class in each chunk
MAX_CHUNK_SCORES = 1_000_000  # rows times classes
_TYPICAL_CANDIDATE_COUNT = 100
_MIN_ROW_BYTES = 20  # the fixed cost of a row, in bytes of text
_MAX_RETURNED_TEXT_LENGTH = 2000
PROBABILITY_COLUMNS = pl.selectors.starts_with("probability_")


@dataclass(frozen=True)
class ChunkPredictor:
    """A picklable callable that predicts one chunk; the fields are options of `predict`."""

    model: Model
    options: ResultOptions
    encoding: str | None
    returns_texts: bool = False
    """Add the start of each document file's text, which only the worker has read, as `text`."""
    cache: ResultCache | None = None
    """Earlier results for some texts. It does not grow."""

    def __call__(self, rows: InputRows, threads: int) -> pl.DataFrame:
        """Return the result columns for `rows`, then `title` and `error_code` for documents."""
        (texts, files, cells, has_documents), errors, document_columns = rows, None, []
        if files:
            use_full_text = self.model.schema.whole_documents
            scope = ReadScope.for_model(use_full_text)
            manuscripts = [
                read_manuscript(file, scope, self.encoding, follow_inputs=True) if file else None
                for file in files
            ]
            texts, titles, errors = extract_document_texts(manuscripts, use_full_text)
            error_codes = pl.Series("error_code", map(get_error_code, manuscripts), pl.Int32)
            document_columns = [titles, error_codes]
            if self.returns_texts:
                document_columns.append(texts.str.head(_MAX_RETURNED_TEXT_LENGTH).alias("text"))
        elif has_documents:
            errors = texts.clear(len(texts))
        documents = replace(
            Documents.from_texts(texts, cells), cache=self.cache and self.cache.fork()
        )
        predictions = classify_documents(
            self.model, documents, errors, self.options, threads, as_text=True
        )
        return predictions.hstack(document_columns)

    def split_batch(self, batch: InputBatch) -> Iterator[InputBatch]:
        """Yield the chunks of `batch`. Boundaries are deterministic, which resuming requires."""
        if batch.rows.files:
            sizes, max_size = np.ones(len(batch.rows.files), int), FILES_PER_JOB
        else:
            max_size = FAST_CHUNK_BYTES if self._is_fast else SLOW_CHUNK_BYTES
            if self.model.returns_candidates and not self.options.explain:
                max_size = _SHORTLIST_CHUNK_BYTES
            min_size = max(_MIN_ROW_BYTES, max_size * self._score_count // MAX_CHUNK_SCORES)
            sizes = batch.rows.texts.str.len_bytes().to_numpy().clip(min_size).astype(int)
        boundaries = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // max_size)) + 1
        for start, end in pairwise([0, *boundaries.tolist(), len(sizes)]):
            rows = slice(start, end)
            yield InputBatch(batch.table.take(rows), batch.rows.take(rows))

    @property
    def _score_count(self) -> int:
        """About how many scores each row has."""
        if self.model.returns_candidates and not self.options.probabilities:
            return _TYPICAL_CANDIDATE_COUNT
        return len(self.model.classes)

    @property
    def _is_fast(self) -> bool:
        is_fast = all(get_family_spec(member.family).is_fast for member in self.model.members)
        derives_need = self.model.metadata and self.model.metadata.need
        return is_fast and not self.options.explain and not derives_need


def compute_digest(rows: InputRows) -> bytes:
    """Return a hash of everything in `rows` that can affect a prediction."""
    texts, files, cells, has_documents = rows
    hasher = hashlib.sha256(repr([has_documents, *map(_get_file_signature, files or ())]).encode())
    for column in (texts, *(pl.Series(values, dtype=pl.String) for values in cells.values())):
        hasher.update(column.hash().to_numpy().tobytes())
    return hasher.digest()


def _get_file_signature(file: Path | None) -> tuple[object, ...]:
    if file is None:
        return (file,)
    try:
        file_stat = (file if file.exists() else find_archive(file) or file).stat()
    except (OSError, ValueError):
        return (file,)
    return file, file_stat.st_size, file_stat.st_mtime_ns
