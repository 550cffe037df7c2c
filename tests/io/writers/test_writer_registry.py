"""The contract that every row of `WRITERS` must satisfy."""

import pytest
from support.samples import LABELS, ROWS, TEXTS

from classmark import UsageError
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.table import Table, build_frame
from classmark.io.writers import parquet
from classmark.io.writers.registry import WRITERS, validate_output_path, write_tables


@pytest.mark.parametrize("suffix", WRITERS)
def test_batches_round_trip_without_temporary_files(suffix, monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "_PARTITION_BYTES", 200)
    columns = [TEXTS, LABELS]
    if suffix == ".ris":  # it has each value on one line
        columns = [[" ".join(cell.split()) for cell in column] for column in columns]
    table = Table(build_frame(["abstract", "label"], columns), "samples")
    batches = (table.take(slice(start, start + 2)) for start in range(0, len(ROWS), 2))
    write_tables(batches, path := tmp_path / f"output{suffix.upper()}", tmp_path)
    frame = read_table(path, ReadOptions()).frame
    # The RIS reader always returns a title and a record type.
    assert (frame.drop("title", "record_type") if suffix == ".ris" else frame).equals(table.frame)
    assert list(tmp_path.iterdir()) == [path]


def test_unknown_suffix_error_lists_supported_suffixes(tmp_path):
    with pytest.raises(UsageError) as error:
        validate_output_path(tmp_path / "output.xml", [])
    assert all(suffix in str(error.value) for suffix in WRITERS)
