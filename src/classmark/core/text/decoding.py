"""Decode the bytes of a text file."""

import codecs

import chardet

from classmark.core.errors import DataError, UsageError

# A few distinct non-ASCII bytes are valid in most code pages, so another encoding's confidence
# must then be a multiple of that of Windows-1252, the most common one.
_MAX_AMBIGUOUS_BYTES = 8
_MIN_CONFIDENCE_RATIO = 6


def decode_text(content: bytes, source_name: str, encoding: str | None) -> str:
    """Return `content` as text without a byte order mark; the other parameters are `Decoder`'s."""
    return Decoder(content, source_name, encoding).decode(content, True).removeprefix("\ufeff")


def _detect_encoding(sample: bytes, source_name: str) -> str:
    """Return the detector's best encoding, or raise `DataError` if it is not confident."""
    results = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=len(sample) + 1, prefer_superset=True
    )
    if (encoding := results[0]["encoding"]) is None:
        raise DataError(f"{source_name} is not a text file, nor in a supported format.")
    min_confidence = results[0]["confidence"] / _MIN_CONFIDENCE_RATIO
    if any(
        result["encoding"] == "Windows-1252" and result["confidence"] > min_confidence
        for result in results[1:]
    ):
        values = bytes(sorted(set(sample.translate(None, bytes(range(128))))))
        text, other_text = (values.decode(name, "replace") for name in ("cp1252", encoding))
        if len(values) <= _MAX_AMBIGUOUS_BYTES and text != other_text:
            raise DataError(
                f"{source_name} has too few non-ASCII characters to detect its encoding. Specify "
                f"--encoding cp1252 if they are {text!r}, or {encoding} if they are {other_text!r}."
            )
    return encoding


class Decoder:
    """An incremental decoder for `encoding`, which is detected from `sample` if it is None.

    `source_name` identifies the file in error messages.
    """

    def __init__(self, sample: bytes, source_name: str, encoding: str | None) -> None:
        encoding = encoding or _detect_encoding(sample, source_name)
        try:
            "".encode(encoding)  # rejects binary codecs such as base64
            self._decoder = codecs.getincrementaldecoder(encoding)()
        except (LookupError, UnicodeError):
            raise UsageError(
                f"--encoding {encoding} is unknown. Common values: utf-8, utf-16, cp1252, gbk."
            ) from None
        self.encoding, self._source_name = encoding, source_name

    def decode(self, chunk: bytes, is_last: bool, first_line_number: int = 1) -> str:
        """Return the text of the next `chunk`; `is_last` marks the end of the file.

        Raises `DataError` for invalid bytes, with a line number counted from `first_line_number`.
        """
        try:
            return self._decoder.decode(chunk, is_last)
        except UnicodeError as error:
            line_number = first_line_number + chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise DataError(
                f"{self._source_name} line {line_number} is not valid {self.encoding}. "
                "Specify the file's --encoding, or fix that line if only it uses another encoding."
            ) from None
