import polars as pl
import pytest
from support.samples import TEXTS

from classmark.io.formats import chunked_stream
from classmark.workflows.batch import chunking


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked_stream, "FIRST_CHUNK_BYTES", 2000)
    monkeypatch.setattr(chunked_stream, "CHUNK_BYTES", 9000)
    monkeypatch.setattr(chunking, "FAST_CHUNK_BYTES", 4000)


@pytest.fixture
def build_rows():
    """A function that returns a frame of `row_count` rows with distinct IDs and texts."""

    def build_rows(row_count):
        row_index = pl.int_range(row_count)
        text = pl.lit(pl.Series(TEXTS)).gather(row_index % len(TEXTS))
        return pl.select(
            id=row_index.cast(str).str.zfill(7), text=pl.format("{} {}", text, row_index)
        )

    return build_rows
