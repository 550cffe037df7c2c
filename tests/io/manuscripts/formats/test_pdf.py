from unittest.mock import Mock

from support.papers import (
    Paper,
    build_column,
    build_first_page,
    build_pdf,
    get_header_fields,
    render_pdf,
)

from classmark.io.manuscripts.formats.pdf import text_spans
from classmark.io.manuscripts.parser import read_document

PAPER = Paper()


def test_pdf_line_numbers_and_rotated_stamp_are_ignored(extract):
    def draw_stamp(canvas):
        canvas.rotate(90)
        canvas.setFont("Times-Roman", 24)
        canvas.drawString(300, -20, "Submitted for review on a Tuesday")

    numbered_page = []
    for number, item in enumerate(build_first_page(PAPER), 1):
        numbered_page += [(38, item[1], "Times-Roman", 10, str(number)), item]
    assert get_header_fields(
        extract(build_pdf([[*numbered_page, draw_stamp]]))
    ) == get_header_fields(PAPER)


def test_pdf_numeric_column_is_not_removed_as_line_numbers(extract):
    rows = [("Maize", "310"), ("Beans", "42"), ("Millet", "97"), ("Wheat", "128")]
    cells = [
        (60 + 200 * column_index, 700 - 14 * row_index, "Courier", 10, cell)
        for row_index, row in enumerate(rows)
        for column_index, cell in enumerate(row)
    ]
    expected = sorted(cell for row in rows for cell in row)
    assert sorted(extract(build_pdf([cells])).text.split()) == expected


def test_pdf_columns_are_in_reading_order(extract):
    assert extract(render_pdf(PAPER)).text.endswith(
        "without rest.\n\n" + ("The second column comes last. " * 8).strip()
    )


def test_pdf_hyphens_ligatures_and_accents_are_normalized(extract):
    lines = [
        "The \ufb01rst classi-",
        "fier is self-",
        "taught and low-cost, like any low-",
        "cost tool in Gar",
    ]
    page = [
        (60, 700 - 12 * index, "Courier" if index else "Vera", 10, line)
        for index, line in enumerate(lines)
    ]
    page += [(156, 664, "Courier", 10, "¸"), (156, 664, "Courier", 10, "con")]
    expected = "The first classifier is self-taught and low-cost, like any low-cost tool in Garçon"
    assert extract(build_pdf([page])).text == expected


def test_pdf_parsing_stops_after_complete_header(tmp_path, monkeypatch):
    extract_spans = Mock(wraps=text_spans.extract_pdfium_spans)
    monkeypatch.setattr(text_spans, "extract_pdfium_spans", extract_spans)
    (path := tmp_path / "a.pdf").write_bytes(
        build_pdf([build_first_page(PAPER), *[build_column(PAPER.body, 60, 700)] * 9])
    )
    assert read_document(path, False, None, lambda: None)["abstract"] == PAPER.abstract
    assert extract_spans.call_count == 1
