"""Find the authors that belong to a title."""

import math
import re
from collections.abc import Sequence

from classmark.io.manuscripts.blocks import SUPERSCRIPT_START, UNSPACED_PATTERN, Block
from classmark.io.manuscripts.header import patterns
from classmark.io.manuscripts.header.person_names import parse_names
from classmark.io.manuscripts.header.predicates import detect_label, estimate_body_size, is_prose

_METADATA_LINE_PATTERN = re.compile(r"[^\W\d][\w ]{3,25}:.*\n")  # such as "Running title: ..."


def find_authors(blocks: Sequence[Block], title_index: int) -> list[str]:
    """Return the names below `blocks[title_index]`, else above it, else in large type beside it."""
    title, body_size = blocks[title_index].box, estimate_body_size(blocks)
    lower_blocks = _sort_by_row(find_blocks_below(blocks, title_index))
    upper_blocks = [block for block in blocks[:title_index][-1:] if is_byline(block.raw_text)]
    left_blocks = (item for item in blocks if title and item.box and item.box.right < title.left)
    side_blocks = [block for block in left_blocks if block.style.size > body_size]
    return next(filter(None, map(_collect_names, (lower_blocks, upper_blocks, side_blocks))), [])


def is_byline(raw_text: str) -> bool:
    """Return whether `raw_text` has names that could not be the end of a capitalized title."""
    if not (names := parse_names(raw_text)):
        return False
    has_separator = SUPERSCRIPT_START in raw_text or "," in raw_text
    return has_separator or "." in names[0] or bool(UNSPACED_PATTERN.match(names[0]))


def find_blocks_below(blocks: Sequence[Block], title_index: int) -> list[Block]:
    """Return the blocks below `blocks[title_index]`, except small ones in the left margin."""
    title, title_size = blocks[title_index].box, blocks[title_index].style.size

    def is_below(block: Block) -> bool:
        if not (title and block.box):
            return True
        is_in_margin = block.box.right < title.left and block.style.size < 0.6 * title_size
        return not is_in_margin and block.box.top >= title.bottom - title_size

    candidates = filter(is_below, blocks[title_index + 1 :])
    return [block for block in candidates if any(map(str.isalpha, block.text))]


def _collect_names(blocks: Sequence[Block]) -> list[str]:
    """Return the names in the first of `blocks` that has any, and in later blocks of its style."""
    names: list[str] = []
    byline = None
    for index, block in enumerate(blocks):
        block_names = parse_block_names(block)
        is_body = patterns.INTRODUCTION.match(block.text) or (is_prose(block) and not block_names)
        if is_body or detect_label(block) == "abstract" or (index > 4 and not byline):
            break
        if block_names and (not byline or _is_byline_continuation(block, byline)):
            byline = byline or block
            names += [name for name in block_names if name not in names]
    return names


def parse_block_names(block: Block) -> list[str]:
    """Return the names in `block`, skipping the metadata lines that may precede them."""
    text = block.raw_text
    while not patterns.AUTHORS_LABEL.match(text) and (line := _METADATA_LINE_PATTERN.match(text)):
        text = text[line.end() :]
    return parse_names(text)


def _sort_by_row(blocks: Sequence[Block]) -> list[Block]:
    """Order each run of `blocks` with about the same top coordinate from left to right."""
    sort_keys, row_top = [], -math.inf
    for index, block in enumerate(blocks):
        if not block.box:
            return list(blocks)
        row_top = row_top if block.box.top - row_top < 0.5 * block.style.size else block.box.top
        sort_keys.append((row_top, block.box.left, index))
    return [blocks[index] for *_, index in sorted(sort_keys)]


def _is_byline_continuation(block: Block, byline: Block) -> bool:
    is_same_size = abs(block.style.size - byline.style.size) <= 0.12 * byline.style.size
    is_same_style = is_same_size and block.style._replace(size=byline.style.size) == byline.style
    has_unspaced_text = UNSPACED_PATTERN.search(block.text + byline.text)
    is_same_script = block.text.isascii() == byline.text.isascii() or not has_unspaced_text
    return is_same_style and is_same_script and not block.raw_text.startswith(SUPERSCRIPT_START)
