"""Parse DOCX and legacy DOC."""

from collections.abc import Iterator
from typing import Any, Literal

from office_oxide import Document, OfficeOxideError

from classmark.core.errors import DataError
from classmark.io.manuscripts.blocks import Block, Style, TextRun, build_paragraph
from classmark.io.manuscripts.formats.text_normalization import decode_legacy_font
from classmark.io.manuscripts.formats.validation import build_password_error, open_archive


def parse_word(content: bytes, file_format: Literal["doc", "docx"]) -> list[Block]:
    """Return the paragraphs of `content`, a Word file in `file_format`."""
    if file_format == "docx":
        open_archive(content)
    try:
        document = Document.from_bytes(content, file_format).to_ir()
    except OfficeOxideError as error:
        if "encrypt" in str(error).lower() or "password" in str(error).lower():
            raise build_password_error() from None
        raise DataError(f"The file is cut off or damaged ({error}).") from None
    return list(_iterate_blocks([section["elements"] for section in document["sections"]]))


def _iterate_blocks(node: Any) -> Iterator[Block]:
    """Yield the paragraphs under `node`, including those in lists, tables and text boxes."""
    if isinstance(node, dict) and node.get("type") in ("paragraph", "heading"):
        runs = [_build_run(inline_node) for inline_node in node["content"]]
        yield from build_paragraph(runs, node["type"] == "heading")
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _iterate_blocks(child)


def _build_run(node: dict[str, Any]) -> TextRun:
    if node["type"] == "line_break":
        return TextRun("\n")
    if node["type"] != "text":
        return TextRun(node.get("marker") or "*", is_superscript=True)
    style = Style(node.get("font_size_half_pt", 0) / 2, node.get("bold", False))
    text = decode_legacy_font(node["text"], node.get("font_name", ""))
    return TextRun(text, style, node.get("vertical_align") == "superscript")
