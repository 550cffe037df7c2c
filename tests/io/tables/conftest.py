import pytest
from support.samples import write_csv

import classmark


@pytest.fixture
def read_columns(tmp_path):
    """A function that writes a dict of columns as CSV, and returns `classmark.read` of it."""

    def write_and_read(columns, **options):
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        return classmark.read(write_csv(tmp_path / "a.csv", rows), **options)

    return write_and_read
