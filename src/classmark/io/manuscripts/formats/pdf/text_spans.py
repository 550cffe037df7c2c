"""Extract a PDF page's text, with styles and positions."""

import cmath
import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from classmark.io.manuscripts.blocks import Style
from classmark.io.manuscripts.formats import text_normalization

_WORD_PATTERN = re.compile("([^ \r\n\x02]+\x02?|\x02)( ?)")  # \x02 is PDFium's line-end hyphen
_ACCENT_PATTERN = re.compile(f" ?([{text_normalization.SPACING_ACCENTS}]) ?")
_BOLD_FONT_PATTERN = re.compile(r"(?i:bold|black|heavy|demi)|-Medi|-Bd|[.-]BI?\b|BX\d|SimHei")


class TextSpan(NamedTuple):
    """`text` with one `style` and `baseline`. Coordinates are those of `Box`."""

    text: str
    style: Style
    left: float
    right: float
    baseline: float


def extract_pdfium_spans(page: Any) -> list[TextSpan]:
    """Return the words of `page` at its dominant angle, which excludes stamps and watermarks."""
    text_page = page.get_textpage()
    words = list(_iterate_words(text_page.raw))
    text_page.close()
    angle_counts = Counter(angle for angle, _ in words)
    dominant_angle = max(angle_counts, key=angle_counts.__getitem__, default=0)
    return [span for angle, span in words if angle == dominant_angle]


def _iterate_words(page: Any) -> Iterator[tuple[int, TextSpan]]:
    """Yield the angle in degrees and the span of each word, split where its text object changes."""
    indices = range(pdfium.FPDFText_CountChars(page))
    code_points = (pdfium.FPDFText_GetUnicode(page, index) for index in indices)
    text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in code_points)
    text = _compose_accents(page, text)
    object_formats: dict[int | None, tuple[int, Style]] = {}
    x, y, box = ctypes.c_double(), ctypes.c_double(), pdfium.FS_RECTF()

    def get_object_id(index: int) -> int | None:
        text_object = pdfium.FPDFText_GetTextObject(page, index)
        return ctypes.addressof(text_object.contents) if text_object else None

    for word in _WORD_PATTERN.finditer(text):
        start, end = word.span(1)
        first_id = get_object_id(start)
        if first_id == get_object_id(end - 1):  # the common case, which saves a call per character
            runs = [(first_id, end - start)]
        else:
            object_ids = map(get_object_id, range(start, end))
            runs = [(object_id, len(list(group))) for object_id, group in groupby(object_ids)]
        for object_id, length in runs:
            if object_id not in object_formats:
                object_formats[object_id] = _read_angle_and_style(page, start)
            angle, style = object_formats[object_id]
            pdfium.FPDFText_GetCharOrigin(page, start, x, y)
            pdfium.FPDFText_GetLooseCharBox(page, start + length - 1, box)
            rotation = cmath.rect(1, -math.radians(angle))
            origin = complex(x.value, y.value) * rotation
            top_left, bottom_right = complex(box.left, box.top), complex(box.right, box.bottom)
            right = max((top_left * rotation).real, (bottom_right * rotation).real)
            run_text = _decode_text(text[start : start + length], style.font)
            start += length
            space = word[2] if start == end else ""
            yield angle, TextSpan(run_text + space, style, origin.real, right, -origin.imag)


def _compose_accents(page: Any, text: str) -> str:
    """Merge the accents that TeX draws separately into their letters, preserving every index."""
    characters, box = list(text), pdfium.FS_RECTF()
    for accent in _ACCENT_PATTERN.finditer(text):
        accent_index = accent.start(1)
        pdfium.FPDFText_GetLooseCharBox(page, accent_index, box)
        centre, bottom = (box.left + box.right) / 2, box.bottom
        window = range(max(accent_index - 80, 0), min(accent_index + 80, len(text)))
        for index in sorted(window, key=lambda index: abs(index - accent_index))[1:]:
            if composed := text_normalization.compose_accent(characters[index], accent[1]):
                pdfium.FPDFText_GetLooseCharBox(page, index, box)
                if box.left < centre < box.right and abs(box.bottom - bottom) < 6:
                    characters[index] = composed
                    # \r ends a span without a space, so the gap on the page decides the spacing.
                    characters[accent.start() : accent.end()] = "\r" * len(accent[0])
                    break
    return "".join(characters)


def _read_angle_and_style(page: Any, index: int) -> tuple[int, Style]:
    """Return the angle, rounded to 10 degrees, and the style of the character at `index`."""
    matrix, font_name = pdfium.FS_MATRIX(), ctypes.create_string_buffer(200)
    pdfium.FPDFText_GetMatrix(page, index, matrix)
    pdfium.FPDFText_GetFontInfo(page, index, font_name, len(font_name), None)
    direction = complex(matrix.a, matrix.b)
    vertical_scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (abs(direction) or 1)
    size = abs(pdfium.FPDFText_GetFontSize(page, index)) * vertical_scale
    angle = 10 * round(math.degrees(cmath.phase(direction)) / 10)
    return angle, _build_style(size, font_name.value.decode("latin-1"))


@lru_cache(maxsize=1000)
def _build_style(size: float, font: str) -> Style:
    font = re.sub(r"^[A-Z]{6}\+|\+\w\w$", "", font)  # font subset tags
    return Style(max(round(size, 1), 1), bool(_BOLD_FONT_PATTERN.search(font)), font)


def _decode_text(text: str, font: str) -> str:
    if not text.isascii():  # PDFium returns supplementary characters as surrogate pairs
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = text_normalization.decode_legacy_font(text, font)
    return text.replace("\x02", "-")


def extract_oxide_spans(document: Any, page_index: int) -> list[TextSpan]:
    """Return the spans of page `page_index` of a pdf-oxide `document`.

    pdf-oxide decodes more text wrongly than PDFium, but needs no installed font for Chinese.
    """
    spans = []
    for span in sorted(document.extract_spans(page_index), key=lambda span: span.sequence):
        left, bottom, width, _ = span.bbox
        style = _build_style(span.font_size, span.font_name)
        spans.append(TextSpan(span.text, style, left, left + width, -bottom))
    return spans
