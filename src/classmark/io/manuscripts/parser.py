"""Parse one document in this process. Use `worker_pool` to be isolated from parser crashes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from classmark.core.errors import DataError
from classmark.core.text.decoding import decode_text
from classmark.io.manuscripts import archive, format_detection, limits
from classmark.io.manuscripts.blocks import Block
from classmark.io.manuscripts.formats import html, latex, odt, plain_text, validation, word
from classmark.io.manuscripts.formats.latex_inputs import expand_inputs
from classmark.io.manuscripts.formats.pdf.ocr import OcrReader
from classmark.io.manuscripts.formats.pdf.reader import parse_image, parse_pdf
from classmark.io.manuscripts.formats.text_normalization import normalize_unicode
from classmark.io.manuscripts.header.extraction import extract_header

_MAX_HEADER_PAGES = 3


class _ParserInput(NamedTuple):
    content: bytes
    text: str  # the decoded content; empty for binary formats
    ocr_reader: OcrReader


# Each parser returns the blocks of every page. An unpaginated format has one page.
_PARSERS: dict[str, Callable[[_ParserInput], Iterable[list[Block]]]] = {
    "pdf": lambda source: parse_pdf(source.content, source.ocr_reader),
    "image": lambda source: [parse_image(source.content, source.ocr_reader)],
    "doc": lambda source: [word.parse_word(source.content, "doc")],
    "docx": lambda source: [word.parse_word(source.content, "docx")],
    "odt": lambda source: [odt.parse_odt(source.content)],
    "rtf": lambda source: [plain_text.parse_rtf(source.content)],
    "html": lambda source: [html.parse_html(source.text)],
    "markdown": lambda source: [html.parse_markdown(source.text)],
    "latex": lambda source: [latex.parse_latex(source.text)],
    "plain": lambda source: [plain_text.parse_plain_text(source.text)],
}


def read_document(
    path: Path,
    read_all_pages: bool,
    encoding: str | None,
    send_heartbeat: Callable[[], None],
    follow_inputs: bool = False,
) -> dict[str, Any]:
    """Parse a document, or raise `DataError`, whose cause is the `OSError` if there was one.

    Args:
        path: The document.
        read_all_pages: Whether to continue after the pages that contain the header.
        encoding: The encoding of a text-based format; detected if None.
        send_heartbeat: Called before each page that requires OCR.
        follow_inputs: Whether LaTeX may include other files under the directory of `path`.

    Returns:
        The header fields and `text`, which is None if pages may have been skipped.
    """
    blocks: list[Block] = []
    header, ocr_reader, page_count = extract_header(blocks), OcrReader(send_heartbeat), 0
    for page_count, page in enumerate(_parse_pages(path, encoding, ocr_reader, follow_inputs), 1):
        blocks += [replace(block, raw_text=normalize_unicode(block.raw_text)) for block in page]
        if page_count <= _MAX_HEADER_PAGES and not header.is_complete:
            header = extract_header(blocks)
        is_header_final = header.is_complete or page_count >= _MAX_HEADER_PAGES
        if is_header_final and blocks and not read_all_pages:
            break
    ocr_reader.validate_skipped_pages(page_count, not read_all_pages and not header.abstract)
    if not blocks:
        raise DataError("The file holds no text. If it holds scanned pages, save it as PDF.")
    is_complete = read_all_pages or blocks[0].box is None
    text = "\n\n".join(block.text for block in blocks) if is_complete else None
    return {**header.to_dict(), "text": text}


def _read_content(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise DataError("It is not a file.")
        archive_path = archive.find_archive(path)
        content = (
            archive.read_member(archive_path, path, limits.MAX_FILE_BYTES) if archive_path else None
        )
        if content is None:
            limits.validate_size(path.stat().st_size, limits.MAX_FILE_BYTES, "The file has")
            content = path.read_bytes()
    except OSError as error:
        raise DataError(f"The file cannot be opened: {error.strerror}.") from error
    if not content:
        raise DataError("The file is empty.")
    return content


def _parse_pages(
    path: Path, encoding: str | None, ocr_reader: OcrReader, follow_inputs: bool
) -> Iterable[list[Block]]:
    content, text = _read_content(path), ""
    file_format = format_detection.detect_binary_format(content)
    if file_format == "locked":
        raise validation.build_password_error()
    if file_format is None:
        if content.startswith(format_detection.OFFICE_SIGNATURES):
            raise DataError("The file is a workbook or an archive, not a document.")
        text = normalize_unicode(decode_text(content, "The file", encoding))
        file_format = format_detection.detect_text_format(text, path.suffix.lower())
        if file_format == "latex" and follow_inputs:
            text = normalize_unicode(expand_inputs(text, path, encoding))
    return _PARSERS[file_format](_ParserInput(content, text, ocr_reader))
