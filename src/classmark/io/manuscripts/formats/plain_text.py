"""Parse plain text and RTF, neither of which yields styles."""

import re

from striprtf.striprtf import rtf_to_text

from classmark.core.errors import DataError
from classmark.io.manuscripts.blocks import Block

_MIN_WRAPPED_LINE_LENGTH = 55  # a shorter line is the last of its paragraph


def parse_plain_text(text: str) -> list[Block]:
    """Return the paragraphs of `text`, joining lines that were hard-wrapped."""
    paragraphs: list[list[str]] = []
    previous_line = ""
    for line in map(str.strip, text.splitlines()):
        if line and previous_line and _is_continuation(previous_line, line):
            paragraphs[-1].append(line)
        elif line:
            paragraphs.append([line])
        previous_line = line
    return [Block("\n".join(lines)) for lines in paragraphs]


def _is_continuation(previous_line: str, line: str) -> bool:
    is_full_width = _MIN_WRAPPED_LINE_LENGTH <= len(previous_line) < 130
    wraps_at_sentence_end = is_full_width and previous_line[-1] in ".!?"
    starts_lowercase = line[0].islower() and "@" not in line
    return starts_lowercase or previous_line[-1] == "," or wraps_at_sentence_end


def parse_rtf(content: bytes) -> list[Block]:
    """Return a block for each non-empty line of the RTF file in `content`."""
    source = content.decode("latin-1")  # RTF is ASCII, with escapes for other characters
    without_escapes = re.sub(r"\\[\\{}]", "", source)
    if without_escapes.count("{") > without_escapes.count("}"):
        raise DataError("The file is cut off or damaged.")
    lines = rtf_to_text(source, errors="replace").splitlines()
    return [Block(line.strip()) for line in lines if line.strip()]
