import polars as pl
import pytest

import classmark
from classmark.io.tables.date_parsing import parse_dates


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-01", "2023-12-31T10:00:00Z"),
        ("01/03/2024", "31/12/2023 9:30"),
        ("3/1/24", "12/31/23"),
        ("1.3.2024", "31.12.2023"),
        ("1 Mar 2024", "31 December 2023"),
        ("March 1, 2024", "Dec 31, 2023"),
        ("2024年3月1日", "2023年12月31日"),
    ],
)
def test_read_dates_parses_common_formats(cells):
    assert parse_dates(pl.Series([*cells, ""])).astype(str).tolist() == [
        "2024-03-01",
        "2023-12-31",
        "NaT",
    ]


def test_read_dates_rejects_ambiguous_and_invalid_dates():
    with pytest.raises(classmark.DataError, match="day or the month"):
        parse_dates(pl.Series(["01/02/2024", "02/01/2024"]))
    with pytest.raises(classmark.DataError, match="'soon'"):
        parse_dates(pl.Series(["2024-01-02", "soon"]))
