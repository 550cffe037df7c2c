"""Group a page's lines into blocks."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from classmark.io.manuscripts.blocks import Block, Box, TextRun, find_dominant_style
from classmark.io.manuscripts.formats.pdf.line_grouping import MAX_LOOKBACK, build_lines
from classmark.io.manuscripts.formats.pdf.text_spans import TextSpan
from classmark.io.manuscripts.formats.text_normalization import remove_hyphenation


def build_blocks(spans: Sequence[TextSpan], page_index: int) -> list[Block]:
    """Return the blocks of page `page_index`. `spans` are in drawing order, column by column."""
    lines = build_lines(spans)
    page_text = " ".join(line.text for line in lines).lower()
    spacings = Counter(
        round((lower.baseline - upper.baseline) / upper.style.size, 1)
        for upper, lower in pairwise(lines)
    )
    line_spacing = next((value for value, _ in spacings.most_common() if 0.9 < value < 3), 1.2)
    groups: list[list[TextSpan]] = []
    for line in lines:
        for group in groups[:-MAX_LOOKBACK:-1]:
            if _is_continuation(group, line, line_spacing):
                group.append(line)
                break
        else:
            groups.append([line])
    return [_build_block(group, page_index, page_text) for group in groups]


def _build_block(lines: Sequence[TextSpan], page_index: int, page_text: str) -> Block:
    raw_text = remove_hyphenation("\n".join(line.text for line in lines), page_text)
    style = find_dominant_style(TextRun(line.text, line.style) for line in lines)
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    box = Box(left, lines[0].baseline - lines[0].style.size, right, lines[-1].baseline)
    return Block(raw_text, style, page=page_index, box=box)


def _is_continuation(group: Sequence[TextSpan], line: TextSpan, line_spacing: float) -> bool:
    """Return whether `line` continues `group`. `line_spacing` is the page's mode, in ems."""
    last, size = group[-1], line.style.size
    is_beside = line.left > last.right or line.right < last.left
    if is_beside or abs(size - last.style.size) > 0.06 * size:
        return False
    width = max(other.right for other in (*group[-3:], line)) - min(last.left, line.left)
    is_full_width = last.right - last.left > 0.8 * width and last.right > line.right - 0.15 * width
    if line.style.is_bold != last.style.is_bold and not (is_full_width and line.text[0].islower()):
        return False
    if last.text[-1] in ".:。" and not is_full_width:
        return False
    spacing = (line.baseline - last.baseline) / size
    if len(group) > 1 and spacing > (last.baseline - group[-2].baseline) / size + 0.3:
        return False
    return 0.5 < spacing < max(1.6, line_spacing + 0.15)
