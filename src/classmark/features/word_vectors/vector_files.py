"""Read and write word vectors as text: GloVe's format, or word2vec's, which adds a header line."""

import gzip
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np

from classmark.core.errors import DataError
from classmark.core.runtime.output_files import write_output

_FORMAT_HINT = (
    "Each line must contain a word and its numbers, separated by spaces, with decimal points, in "
    "UTF-8; a binary file must be saved as text first."
)


def read_vectors(
    path: Path, limit: int, extra_words: Container[str]
) -> tuple[list[str], np.ndarray]:
    """Return the words and vectors of the plain or gzipped file at `path`.

    Reads the first `limit` words, and any later word whose lower case is in `extra_words`.
    Raises `DataError` if the file is unreadable, empty or malformed.
    """
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            entries = list(_parse_lines(lines, path, limit, extra_words))
    except (OSError, EOFError) as error:
        raise DataError(f"Cannot read {path}: {getattr(error, 'strerror', '') or error}.") from None
    if not entries:
        raise DataError(f"{path} holds no word vectors. {_FORMAT_HINT}")
    words, vectors = zip(*entries, strict=True)
    return list(words), np.array(vectors)


def _parse_lines(
    lines: Iterable[str], path: Path, limit: int, extra_words: Container[str]
) -> Iterator[tuple[str, np.ndarray]]:
    dimensions = word_index = 0
    for line_number, line in enumerate(lines, 1):
        if not (fields := line.split(None, 1)):
            continue
        word_index += bool(dimensions)
        if word_index >= limit and fields[0].lower() not in extra_words:
            continue
        if not dimensions:
            fields = line.split()
            if len(fields) == 2 and all(map(str.isdecimal, fields)):  # the header line
                dimensions, word_index = int(fields[1]), -1
                continue
            dimensions = len(fields) - 1
        # Split from the right, because a few published words contain or consist of white space.
        fields = line.rsplit(None, dimensions)
        if len(fields) == dimensions and line[0].isspace():
            continue
        try:
            vector = np.array(fields[1:], np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        has_wrong_length = len(vector) != dimensions or re.search(r"[ \t]-?[\d.]*\d$", fields[0])
        if not dimensions or has_wrong_length or not np.isfinite(vector).all():
            expected_format = f"a word and {dimensions or 'its'} numbers"
            raise DataError(f"{path} line {line_number} is not {expected_format}. {_FORMAT_HINT}")
        yield fields[0].strip(), vector


def write_vectors(path: Path, words: Sequence[str], vectors: np.ndarray) -> None:
    """Write `words` and `vectors` to `path` in word2vec's format, gzipped if it ends in `.gz`."""
    row_format = " ".join(["%.5g"] * vectors.shape[1])
    open_stream = partial(gzip.open, mode="wb") if path.suffix.lower() == ".gz" else nullcontext
    with write_output(path) as file, open_stream(file) as stream:
        stream.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        for word, vector in zip(words, vectors, strict=True):
            stream.write(f"{'_'.join(word.split())} {row_format % tuple(vector)}\n".encode())
