"""The paragraph model that every document parser produces."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

SUPERSCRIPT_START, SUPERSCRIPT_END = "\x0e", "\x0f"
# Chinese and Japanese characters and punctuation, which are written without spaces.
UNSPACED_RANGES = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
UNSPACED_PATTERN = re.compile(f"[{UNSPACED_RANGES}]")
_UNSPACED_LINE_BREAK_PATTERN = re.compile(f"(?<=[{UNSPACED_RANGES}])\n(?=[{UNSPACED_RANGES}])")


class Box(NamedTuple):
    """A bounding box in points; x increases to the right and y downwards."""

    left: float
    top: float
    right: float
    bottom: float


class Style(NamedTuple):
    """A font's `size` in points (0 if the format has none), weight and name."""

    size: float = 0
    is_bold: bool = False
    font: str = ""


DEFAULT_STYLE = Style()


class TextRun(NamedTuple):
    """Consecutive `text` in one `style`."""

    text: str
    style: Style = DEFAULT_STYLE
    is_superscript: bool = False


@dataclass(frozen=True)
class Block:
    """A paragraph. `page` and `box` are set only for paginated formats."""

    raw_text: str
    """The text with its line breaks and superscript markers."""
    style: Style = DEFAULT_STYLE
    is_heading: bool = False
    """Whether the file's markup declares a heading."""
    page: int = 0
    box: Box | None = None

    @cached_property
    def text(self) -> str:
        """The text on one line, without superscript markers."""
        return flatten_text(self.raw_text)


def flatten_text(raw_text: str) -> str:
    """Return `raw_text` without superscript markers, line breaks or repeated whitespace."""
    text = _UNSPACED_LINE_BREAK_PATTERN.sub("", raw_text)
    return " ".join(text.replace(SUPERSCRIPT_START, "").replace(SUPERSCRIPT_END, "").split())


def join_runs(runs: Iterable[TextRun]) -> str:
    """Return the concatenated text of `runs`, with markers around superscripts."""
    template = rf"{SUPERSCRIPT_START}\g<0>{SUPERSCRIPT_END}"
    texts = (
        re.sub(r"\S(.*\S)?", template, run.text) if run.is_superscript else run.text for run in runs
    )
    return "".join(texts).replace(SUPERSCRIPT_END + SUPERSCRIPT_START, "").strip()


def find_dominant_style(runs: Iterable[TextRun]) -> Style:
    """Return the style with the most characters in `runs`, superscripts excluded."""
    counts: Counter[Style] = Counter()
    for run in runs:
        counts[run.style] += 0 if run.is_superscript else len(run.text.strip())
    return counts.most_common(1)[0][0] if counts else DEFAULT_STYLE


def build_paragraph(runs: Sequence[TextRun], is_heading: bool = False) -> list[Block]:
    """Return a list of one block made of `runs` and `is_heading`, or [] if there is no text."""
    raw_text = join_runs(runs)
    return [Block(raw_text, find_dominant_style(runs), is_heading)] if raw_text else []
