"""Inline the files that a LaTeX source includes from its own directory tree."""

import os
import re
from pathlib import Path

from classmark.core.errors import DataError
from classmark.core.text.decoding import decode_text
from classmark.io.manuscripts import archive, limits

# The first three alternatives consume text in which an include command has no effect.
_INCLUDE_PATTERN = re.compile(
    r"\\[\\%]|%.*|\\begin\{(verbatim|comment|lstlisting)\}(?s:.*?)(?:\\end\{\1\}|\Z)"
    r"|\\(?:input|include)\s*\{(?P<braced>[^{}\n\0]{1,250})\}|\\input +(?P<bare>[\w./-]{1,250})"
)
_MAX_DEPTH = 15  # the limit of TeX itself


def expand_inputs(source: str, path: Path, encoding: str | None) -> str:
    """Return `source`, the text of `path`, with each `\\input` and `\\include` replaced.

    A file is omitted if it is missing, includes itself, or is not a `.tex` file under the
    directory of `path`. Included files have `encoding`, which is detected if None.

    Raises `DataError` if the includes exceed a limit.
    """
    root = Path(os.path.realpath(path.parent))
    include_count = byte_count = 0

    def expand_text(text: str, ancestors: tuple[Path, ...]) -> str:
        def replace_command(match: re.Match[str]) -> str:
            nonlocal include_count, byte_count
            if not (name := match["braced"] or match["bare"]):
                return match[0]
            include_count += 1
            if include_count > limits.MAX_LATEX_INCLUDES or len(ancestors) > _MAX_DEPTH:
                raise DataError(
                    f"The file has over {limits.MAX_LATEX_INCLUDES:,} includes, or over "
                    f"{_MAX_DEPTH} levels of them, the limits."
                )
            name = name.strip(' "').removesuffix(".tex") + ".tex"
            file = Path(os.path.realpath(root / name))
            is_allowed = file.is_relative_to(root) and file.suffix == ".tex"
            if not is_allowed or file in ancestors or not (content := _read_file(file)):
                return ""
            byte_count += len(content)
            limits.validate_size(byte_count, limits.MAX_LATEX_BYTES, "Its includes have")
            included_text = decode_text(content, f"The included file {name}", encoding)
            return expand_text(included_text, (*ancestors, file)).rstrip() + "\n"

        return _INCLUDE_PATTERN.sub(replace_command, text)

    return expand_text(source, (root / path.name,))


def _read_file(path: Path) -> bytes | None:
    if archive_path := archive.find_archive(path):
        return archive.read_member(archive_path, path, limits.MAX_LATEX_BYTES)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        return None
    try:
        limits.validate_size(path.stat().st_size, limits.MAX_LATEX_BYTES, f"{path.name} has")
        return path.read_bytes()
    except OSError as error:
        raise DataError(
            f"The included file {path.name} cannot be read: {error.strerror}."
        ) from None
