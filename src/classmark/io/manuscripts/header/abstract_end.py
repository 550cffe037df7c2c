"""Find where an abstract ends."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from classmark.io.manuscripts.blocks import Block, flatten_text
from classmark.io.manuscripts.header import patterns, predicates
from classmark.io.manuscripts.header.predicates import detect_label, is_prose, measure_length

_MIN_ABSTRACT_LENGTH, _MAX_ABSTRACT_LENGTH = 40, 5000
_MAX_SECTION_HEADING_LENGTH = 40
_BOUNDARY_PATTERN = re.compile(r"^|\n|(?<=[.。])\s*(?=©|Key ?[Ww]ords\s*:|关键[词字])")
_LATER_SECTION_PATTERN = re.compile(r"\b(?:Methods?|METHODS?|Results)\b|\. [A-Z][a-z ]{3,15}:")


class Abstract(NamedTuple):
    """An abstract's `text`. It `is_terminated` if it cannot continue on the next page."""

    text: str
    is_terminated: bool


def collect_abstract(blocks: Sequence[Block], has_label: bool) -> Abstract | None:
    """Return the abstract that starts at the first of `blocks`, or None if it is too short.

    `has_label` states whether a label such as "Abstract" precedes it.
    """
    collected: list[Block] = []
    is_terminated = False
    for block in blocks:
        if collected and len(block.text) < 4:  # an isolated subscript or page number
            continue
        raw_text = _strip_trailing_matter(block.raw_text)
        if raw_text and (not collected or _is_continuation(block, collected, has_label)):
            collected.append(replace(block, raw_text=raw_text))
            is_terminated = raw_text != block.raw_text and not _is_incomplete(collected)
        else:  # a page footer may interrupt an abstract
            is_footer = block.box and not (detect_label(block) or is_body_start(block.raw_text))
            is_terminated = not (is_footer and _is_incomplete(collected))
        if is_terminated:
            break
    text = flatten_text("\n".join(block.raw_text for block in collected))
    return Abstract(text, is_terminated) if measure_length(text) >= _MIN_ABSTRACT_LENGTH else None


def is_body_start(raw_text: str) -> bool:
    """Return whether the first line of `raw_text` is the first heading of a document's body."""
    line = flatten_text(raw_text.partition("\n")[0])
    is_affiliation = "," in line or patterns.INSTITUTION.search(line)
    is_numbered = patterns.NUMBERED_HEADING.match(raw_text) and not is_affiliation
    return len(line) < 60 and bool(is_numbered or patterns.INTRODUCTION.match(line))


def _strip_trailing_matter(raw_text: str) -> str:
    """Truncate `raw_text` at a line or sentence that starts keywords, boilerplate or the body."""
    for boundary in _BOUNDARY_PATTERN.finditer(raw_text):
        prefix, suffix = raw_text[: boundary.start()], raw_text[boundary.end() :]
        ends_sentence = not prefix or prefix.rstrip().endswith((".", "。", ")"))
        has_keywords_label = predicates.match_label(patterns.KEYWORDS_LABEL, suffix)
        is_keywords = has_keywords_label and (ends_sentence or not suffix[0].islower())
        is_body = prefix and is_body_start(suffix) and ":" not in suffix[:30]
        if is_keywords or (ends_sentence and (is_body or patterns.BOILERPLATE.match(suffix))):
            return prefix
    return raw_text


def _is_incomplete(blocks: Sequence[Block]) -> bool:
    """Return whether `blocks` lack a conclusion, and are structured or end mid-sentence."""
    text = " ".join(block.text for block in blocks)
    is_structured = patterns.SECTION.match(text) and _LATER_SECTION_PATTERN.search(text)
    ends_mid_sentence = measure_length(text) > 100 and text[-1].isalpha()
    return bool(is_structured or ends_mid_sentence) and not patterns.CONCLUSION.search(text)


def _is_continuation(block: Block, collected: Sequence[Block], has_label: bool) -> bool:
    text, abstract = block.text, " ".join(member.text for member in collected)
    style, previous = max(collected, key=lambda member: len(member.text)).style, collected[-1]
    section = patterns.SECTION.match(text)
    is_next_section = section and patterns.SECTION.match(abstract)
    if detect_label(block) or measure_length(abstract + text) > _MAX_ABSTRACT_LENGTH:
        return False
    if section and section[0].lower() in ("background", "introduction"):
        return False
    if is_next_section and len(text) < _MAX_SECTION_HEADING_LENGTH:
        return True
    if is_body_start(block.raw_text) or block.is_heading:
        return False
    if patterns.SECTION.match(previous.text) and len(previous.text) < _MAX_SECTION_HEADING_LENGTH:
        return True
    sizes = block.style.size, style.size
    if all(sizes) and min(sizes) < 0.94 * max(sizes):
        return False
    if not _is_directly_below(block, previous, max_gap=2.5 if section else 1.6):
        is_similar_prose = block.style == style and is_prose(block, 100) and abstract[-1] != "."
        may_resume = section or text[0].islower() or is_similar_prose
        return bool(is_next_section or (may_resume and _is_incomplete(collected)))
    if section or abstract[-1] not in ".?!。．”":
        return True
    is_heading = measure_length(text) < 80 and text[-1] not in ".。"
    return not is_heading and block.style.is_bold == style.is_bold and bool(has_label or block.box)


def _is_directly_below(block: Block, previous: Block, max_gap: float) -> bool:
    """Return whether `block` is within `max_gap` ems below `previous`, or has no position."""
    if not (block.box and previous.box):
        return True
    gap = (block.box.top - previous.box.bottom) / block.style.size
    is_same_column = block.page == previous.page and block.box.right > previous.box.left
    return is_same_column and -1.5 < gap < max_gap
