import pytest
from support.exports import REFERENCES, render_html_table

from classmark import DataError
from classmark.io.formats import html_table
from classmark.io.formats.registry import read_table
from classmark.io.tables.read_options import ReadOptions


@pytest.fixture
def read_html(tmp_path):
    def read_frame(text):
        (path := tmp_path / "export.xls").write_text(text, "utf-8")
        return read_table(path, ReadOptions()).frame

    return read_frame


def test_rows_survive_batch_boundaries(read_html, monkeypatch):
    monkeypatch.setattr(html_table, "_ROWS_PER_BATCH", 2)
    rows = read_html(render_html_table(REFERENCES * 3)).to_dicts()
    assert rows == [reference.row for reference in REFERENCES] * 3


def test_layout_tables_nested_tables_and_spans(read_html):
    frame = read_html(
        """<html><style>td {color: red}</style><table><tr><td>Issue export</td></tr></table>
        <table><tr><td><table><tr><th>text<th>label<th>id
        <tr><td>one<br>two&nbsp;&amp;\n three<td rowspan=2>A<td>007
        <tr><td><table><tr><td>inner</td><td>cells</td></tr></table></td><td>8</td></tr>
        <tr><td colspan=2>wide<script>run()</script></td><td>9</td></tr></table></td></tr></table>
        <table><tr><td>Generated today</td></tr></table>"""
    )
    assert frame.columns == ["text", "label", "id"]
    expected_rows = [
        ("one\ntwo & three", "A", "007"),
        ("inner cells", "A", "8"),
        ("wide", None, "9"),
    ]
    assert frame.rows() == expected_rows


@pytest.mark.parametrize(
    ("text", "message"),
    [("<html><p>Sign in", "without a table"), ("<table><td colspan=99999>a", "over 1,000 cells")],
)
def test_invalid_html_is_rejected(read_html, text, message):
    with pytest.raises(DataError, match=message):
        read_html(text)
