"""Parse PDF files page by page, and images as single scanned pages."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import pdf_oxide
import pypdfium2
import pypdfium2.raw as pdfium

from classmark.core.errors import DataError
from classmark.io.manuscripts.blocks import Block
from classmark.io.manuscripts.formats.pdf import text_spans
from classmark.io.manuscripts.formats.pdf.block_grouping import build_blocks
from classmark.io.manuscripts.formats.pdf.ocr import OcrReader
from classmark.io.manuscripts.formats.validation import build_password_error
from classmark.io.manuscripts.limits import MAX_PAGES

_MIN_TEXT_PAGE_LENGTH = 200  # a page with fewer characters and a large image is a scan
# Code points that result from glyphs without a Unicode mapping.
_UNMAPPED_PATTERN = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd-\uffff]")
_RENDER_PIXELS = 2000  # along the longer side of a page


def parse_pdf(content: bytes, ocr_reader: OcrReader) -> Iterator[list[Block]]:
    """Lazily yield the blocks of each page of `content`, using `ocr_reader` for scanned pages."""
    document = _open_document(content)
    load_fallback_document = cache(partial(pdf_oxide.PdfDocument.from_bytes, content))
    try:
        for page_index, page in enumerate(document):
            spans = text_spans.extract_pdfium_spans(page)
            if _has_unembedded_font(page):
                fallback = text_spans.extract_oxide_spans(load_fallback_document(), page_index)
                spans = max(spans, fallback, key=_count_cjk_characters)
            run_ocr = partial(ocr_reader.read_page, partial(_render_page, page))
            text = _join_spans(spans).replace(" ", "")
            if len(_UNMAPPED_PATTERN.findall(text)) > 0.3 * len(text):
                spans = run_ocr("Its fonts do not say which letters they show.")
            elif len(text) < _MIN_TEXT_PAGE_LENGTH and _has_large_images(page):
                spans = run_ocr(f"Page {page_index + 1} is a scan.") or spans
            page.close()
            if _UNMAPPED_PATTERN.search(_join_spans(spans)):
                spans = [span._replace(text=_UNMAPPED_PATTERN.sub("", span.text)) for span in spans]
            yield build_blocks(spans, page_index)
    finally:
        document.close()


def parse_image(content: bytes, ocr_reader: OcrReader) -> list[Block]:
    """Return the blocks that `ocr_reader` recognizes in `content`, a PNG or JPEG file."""
    return build_blocks(ocr_reader.read_page(lambda: content, "The file is a picture."), 0)


def _open_document(content: bytes) -> Any:
    # PDFium would silently return the recoverable pages of a truncated file.
    eof_offset = content.rfind(b"%%EOF")
    if eof_offset < 0 or re.search(rb"\d \d+ obj", content[eof_offset:]):
        raise DataError("The file is cut off.")
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise build_password_error() from None
        raise DataError("The file is damaged.") from None
    if len(document) > MAX_PAGES:
        raise DataError(f"The file has {len(document):,} pages, and the limit is {MAX_PAGES:,}.")
    return document


def _has_unembedded_font(page: Any) -> bool:
    """PDFium omits Chinese text whose font is neither embedded nor installed."""
    text_objects = page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT])
    fonts = (pdfium.FPDFTextObj_GetFont(text_object.raw) for text_object in text_objects)
    return not all(map(pdfium.FPDFFont_GetIsEmbedded, fonts))


def _join_spans(spans: Sequence[text_spans.TextSpan]) -> str:
    return "".join(span.text for span in spans)


def _count_cjk_characters(spans: Sequence[text_spans.TextSpan]) -> int:
    return len(re.findall("[\u3040-\u9fff\uac00-\ud7af]", _join_spans(spans)))


def _has_large_images(page: Any) -> bool:
    boxes = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return area > 0.3 * page.get_width() * page.get_height()


def _render_page(page: Any) -> Any:
    return page.render(scale=_RENDER_PIXELS / max(page.get_size())).to_pil()
