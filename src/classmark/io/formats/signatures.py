"""The start of an input as text, for matching ASCII signatures without detecting its encoding."""

import codecs

from classmark.io.formats.input_source import InputSource
from classmark.io.manuscripts.format_detection import DOCUMENT_SUFFIXES, OFFICE_SIGNATURES

_PREFIX_BYTES = 50_000
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_prefix(source: InputSource) -> str:
    """Return the start of `source` with LF line endings; only its ASCII characters are reliable.

    The result is "" with `--lines`, which overrides every signature, and for an unreadable file,
    whose reader reports the error.
    """
    if source.options.lines:
        return ""
    try:
        if not (source.is_stdin or source.is_gzipped) and source.path.is_file():
            with source.path.open("rb") as stream:  # `first_bytes` would load a whole ZIP file
                content = stream.read(_PREFIX_BYTES)
        else:
            content = b"" if source.suffix in DOCUMENT_SUFFIXES else source.first_bytes
    except OSError:
        return ""
    if content.startswith(OFFICE_SIGNATURES):  # its members may be stored uncompressed
        return ""
    content = content[:_PREFIX_BYTES].replace(b"\0", b"")  # ASCII in UTF-16 becomes plain ASCII
    for byte_order_mark in _BYTE_ORDER_MARKS:
        content = content.removeprefix(byte_order_mark)
    return content.decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")
