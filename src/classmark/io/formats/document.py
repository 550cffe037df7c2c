"""A single document file, as a table of one row. The loaders extract its text later."""

from classmark.io.formats.bibliographic.pubmed import validate_is_not_display_text
from classmark.io.formats.delimited.reader import has_header
from classmark.io.formats.input_source import InputSource
from classmark.io.manuscripts.file_discovery import format_path
from classmark.io.manuscripts.format_detection import DOCUMENT_SUFFIXES, detect_binary_format
from classmark.io.tables.table import Table, build_frame


def has_document_suffix(source: InputSource) -> bool:
    """Return whether the suffix of `source` alone marks it as a document; it is not opened."""
    is_document = source.suffix in DOCUMENT_SUFFIXES and source.suffix != ".txt"
    return is_document and not source.options.lines


def is_binary_document(source: InputSource) -> bool:
    """Return whether `source` is a file with the signature of an unencrypted document."""
    return not source.is_stdin and detect_binary_format(source.first_bytes) not in (None, "locked")


def is_text_document(source: InputSource) -> bool:
    """Return whether `source` is a `.txt` file without a header, where those are documents."""
    return source.text_is_document and source.suffix == ".txt" and not has_header(source)


def read_document(source: InputSource) -> list[Table]:
    """Return one table whose only row references the file of `source`."""
    frame = build_frame(["file"], [[format_path(source.path)]])
    return [Table(frame, source.name, files=[source.path], expected_row_count=1)]


def read_text_document(source: InputSource) -> list[Table]:
    """Return `read_document(source)`; raise `DataError` if it is a list of PubMed results."""
    validate_is_not_display_text(source)
    return read_document(source)
