import pypdfium2
import pytest
from reportlab.lib.utils import ImageReader
from support.papers import (
    Paper,
    build_pdf,
    render_pdf,
)

import classmark
from classmark.io.manuscripts.formats.pdf import ocr
from classmark.io.manuscripts.parser import read_document

PAPER = Paper()


def build_scanned_pdf():
    image = pypdfium2.PdfDocument(render_pdf(PAPER))[0].render(scale=2).to_pil()
    return build_pdf([[lambda canvas: canvas.drawImage(ImageReader(image), 0, 0, 595, 842)]])


def test_scanned_pdf_is_parsed_with_ocr_extra(extract):
    pytest.importorskip("rapidocr")
    manuscript = extract(build_scanned_pdf())
    assert (manuscript.title, manuscript.keywords) == (PAPER.title, list(PAPER.keywords))
    assert "sowed legumes between maize seasons" in manuscript.abstract


def test_scanned_pdf_without_ocr_extra_reports_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "has_extra", lambda name: False)
    (tmp_path / "a.pdf").write_bytes(build_scanned_pdf())
    with pytest.raises(classmark.DataError, match=r"is a scan.*pip install"):
        read_document(tmp_path / "a.pdf", False, None, lambda: None)
