"""Resource limits for documents and archives. A thesis with figures is well within them."""

from classmark.core.errors import DataError

MAX_FILE_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_XML_BYTES = 100_000_000
MAX_ARCHIVE_ENTRIES = 100_000
MAX_ARCHIVE_BYTES = 20_000_000_000  # of all members, unpacked
MAX_LATEX_INCLUDES = 1000
MAX_LATEX_BYTES = 10_000_000  # of all included files
MAX_PAGES = 2000
MAX_OCR_PAGES = 100
TIMEOUT_SECONDS = 60.0  # per file, or per scanned page
MAX_MEMORY_BYTES = 3_000_000_000


def validate_size(byte_count: int, max_bytes: int, message_prefix: str) -> None:
    """Raise `DataError`, starting with `message_prefix`, if `byte_count` exceeds `max_bytes`."""
    if byte_count > max_bytes:
        size, limit = f"{byte_count / 1e6:,.0f} MB", f"{max_bytes / 1e6:,.0f} MB"
        raise DataError(f"{message_prefix} {size}, and the limit is {limit}.")
