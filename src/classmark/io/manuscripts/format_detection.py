"""Detect a document's format from its content."""

import io
import re
import zipfile
import zlib

DOCUMENT_SUFFIXES = (
    ".pdf", ".docx", ".doc", ".odt", ".rtf", ".html", ".htm", ".md", ".markdown", ".tex", ".txt",
    ".png", ".jpg", ".jpeg",
)  # fmt: skip
ZIP_SIGNATURE, OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
OFFICE_SIGNATURES = (ZIP_SIGNATURE, OLE_SIGNATURE)
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")
_OLE_STREAM_FORMATS = {"EncryptedPackage": "locked", "WordDocument": "doc"}  # by priority
_HTML_PATTERN = re.compile(r"(?is)\s*(<[?!][^>]*>\s*)*<(html|head|body|meta|title|h1|div|p)\b")
_LATEX_PATTERN = re.compile(r"(?m)^\s*\\(documentclass|begin\{(document|abstract)\}|title[{\[])")


def detect_binary_format(content: bytes) -> str | None:
    """Return the format of `content`: pdf, docx, odt, doc, locked, rtf, image, or else None."""
    if content.startswith(ZIP_SIGNATURE):
        return _detect_zip_format(content)
    if content.startswith(OLE_SIGNATURE):
        streams = (name for name in _OLE_STREAM_FORMATS if name.encode("utf-16-le") in content)
        return _OLE_STREAM_FORMATS.get(next(streams, ""))
    if re.match(rb"(?s)(.{0,1000}\n)?\s*(\xef\xbb\xbf)?%PDF-\d\.\d\s*[\r\n%]", content):
        return "pdf"
    if re.match(rb"\s*(\xef\xbb\xbf)?\{\\rtf", content):
        return "rtf"
    return "image" if content.startswith(_IMAGE_SIGNATURES) else None


def _detect_zip_format(content: bytes) -> str | None:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if "mimetype" in archive.namelist():
            return "odt" if b".text" in archive.open("mimetype").read(100) else None
        return "docx" if any(name.startswith("word/") for name in archive.namelist()) else None
    except (zipfile.BadZipFile, RuntimeError, zlib.error):  # the format's parser reports the error
        return "docx" if b"word/" in content else "odt" if b"opendocument.text" in content else None


def detect_text_format(text: str, suffix: str) -> str:
    """Return the format of `text`: html, latex, markdown or plain.

    The file's `suffix` is used only for Markdown, because any text is valid Markdown.
    """
    prefix = text[:20_000]
    if _HTML_PATTERN.match(prefix):
        return "html"
    if _LATEX_PATTERN.search(prefix):
        return "latex"
    is_markdown = suffix in (".md", ".markdown") or re.match(r"\s*(# \S|---\s*\n\w+:)", prefix)
    return "markdown" if is_markdown else "plain"
