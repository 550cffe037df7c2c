"""Recognize the text of scanned pages, if the `ocr` extra is installed."""

from collections.abc import Callable
from functools import cache
from typing import Any

from classmark.core.errors import DataError
from classmark.core.runtime.extras import format_install_hint, has_extra
from classmark.io.manuscripts.blocks import Box, Style
from classmark.io.manuscripts.formats.pdf.text_spans import TextSpan
from classmark.io.manuscripts.limits import MAX_OCR_PAGES

_ASSUMED_PAGE_HEIGHT = 800  # points


class OcrReader:
    """Runs OCR on the pages of one file, calling `send_heartbeat` before each."""

    def __init__(self, send_heartbeat: Callable[[], None]) -> None:
        self._send_heartbeat = send_heartbeat
        self._page_count = 0
        self._skipped_page_reasons: list[str] = []

    def read_page(self, render_image: Callable[[], Any], reason: str) -> list[TextSpan]:
        """Return a span for each line of text in the image that `render_image` returns.

        Without the extra, return [] and record `reason`, a sentence on why the page needs OCR.
        """
        if not has_extra("ocr"):
            self._skipped_page_reasons.append(reason)
            return []
        self._page_count += 1
        if self._page_count > MAX_OCR_PAGES:
            message = f"The file has more than {MAX_OCR_PAGES} scanned pages, which is the limit."
            raise DataError(message)
        self._send_heartbeat()
        result = _load_engine()(render_image())
        if not result.txts:
            return []
        polygons = result.boxes * (_ASSUMED_PAGE_HEIGHT / result.img.shape[0])
        boxes = [Box(*points.min(0).tolist(), *points.max(0).tolist()) for points in polygons]
        sizes = _smooth_sizes([0.8 * (box.bottom - box.top) for box in boxes])
        lines = [
            TextSpan(text, Style(size), box.left, box.right, (box.top + box.bottom) / 2)
            for text, size, box in zip(result.txts, sizes, boxes, strict=True)
        ]
        return _sort_by_column(lines)

    def validate_skipped_pages(self, page_count: int, lacks_header: bool) -> None:
        """Raise `DataError` if pages were skipped because the extra is not installed.

        Up to half of `page_count` may be skipped, or none if the document `lacks_header`.
        """
        reasons = self._skipped_page_reasons
        if 2 * len(reasons) > page_count or (reasons and lacks_header):
            install_hint = format_install_hint("ocr")
            raise DataError(f"{reasons[0]} Reading it requires the ocr extra. {install_hint}")


@cache
def _load_engine() -> Any:
    from rapidocr import RapidOCR

    threads_key = "EngineConfig.onnxruntime.intra_op_num_threads"
    return RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False, threads_key: 1})


def _smooth_sizes(sizes: list[float]) -> list[float]:
    """Snap each size to the median or the previous size, as line heights vary with the letters."""
    median = sorted(sizes)[len(sizes) // 2]
    smoothed = [median]
    for size in sizes:
        similar_sizes = (target for target in (median, smoothed[-1]) if 0.75 < size / target < 1.25)
        smoothed.append(next(similar_sizes, size))
    return smoothed[1:]


def _sort_by_column(lines: list[TextSpan]) -> list[TextSpan]:
    """Between `lines` that cross the page's centre, put the left column before the right."""
    centre = (min(line.left for line in lines) + max(line.right for line in lines)) / 2
    sorted_lines: list[TextSpan] = []
    right_column: list[TextSpan] = []
    for line in lines:
        if line.left < centre < line.right:
            sorted_lines, right_column = sorted_lines + right_column, []
        (right_column if line.left >= centre else sorted_lines).append(line)
    return sorted_lines + right_column
