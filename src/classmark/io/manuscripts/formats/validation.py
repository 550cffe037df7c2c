"""The checks and errors that several parsers share."""

import io
import zipfile

from classmark.core.errors import DataError
from classmark.io.manuscripts import limits


def build_password_error() -> DataError:
    """Return the error for an encrypted file."""
    return DataError("The file has a password. Save a copy without one.")


def open_archive(content: bytes) -> zipfile.ZipFile:
    """Return `content` as a ZIP archive; raise `DataError` if it is corrupt or exceeds a limit."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except zipfile.BadZipFile:
        raise DataError("The file is cut off or damaged.") from None
    entries = archive.infolist()
    total_bytes = sum(entry.file_size for entry in entries)
    xml_bytes = sum(entry.file_size for entry in entries if entry.filename.endswith(".xml"))
    limits.validate_size(total_bytes, limits.MAX_UNPACKED_BYTES, "The file unpacks to")
    limits.validate_size(xml_bytes, limits.MAX_XML_BYTES, "Its text unpacks to")
    return archive
