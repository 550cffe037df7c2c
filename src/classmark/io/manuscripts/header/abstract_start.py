"""Find where an abstract starts, by its label or else by its position."""

import re
from collections.abc import Sequence
from dataclasses import replace

from classmark.io.manuscripts.blocks import Block
from classmark.io.manuscripts.header import patterns, predicates
from classmark.io.manuscripts.header.abstract_end import Abstract, collect_abstract, is_body_start

_SAME_LANGUAGE_OVERLAP = 0.4  # this fraction of the title's words establishes the same language


def find_abstract(blocks: Sequence[Block], title: Block | None) -> Abstract | None:
    """Return the abstract in `blocks`, preferring one in the language of `title`, or None."""
    abstracts: list[Abstract] = []
    for index, block in enumerate(blocks):
        if not (label := predicates.match_label(patterns.ABSTRACT_LABEL, block.raw_text)):
            continue
        if inline_text := block.raw_text[label.end() :]:
            content = [replace(block, raw_text=inline_text), *blocks[index + 1 :]]
        else:
            content = list(blocks[_find_content_index(blocks, index) :])
        if abstract := collect_abstract(content, has_label=True):
            # "Summary" may be the heading of a body section, which has citations.
            if label["name"].lower() == "summary" and patterns.CITATION.search(abstract.text):
                return next(iter(abstracts), None)
            abstracts.append(abstract)
    if not title:
        return next(iter(abstracts), None)
    if not abstracts:
        return _find_unlabelled_abstract(blocks, title)
    overlaps = [predicates.compute_word_overlap(title.text, text) for text, _ in abstracts]
    scores = [min(overlap, _SAME_LANGUAGE_OVERLAP) for overlap in overlaps]
    return abstracts[scores.index(max(scores))]


def _find_content_index(blocks: Sequence[Block], label_index: int) -> int:
    """Return the index of the block printed below or beside the label at `label_index`."""
    label, candidates = blocks[label_index], []
    for index, block in enumerate(blocks):
        if not (label.box and block.box) or block.page != label.page or index == label_index:
            continue
        is_aligned = block.box.right > label.box.left + 1 and block.box.left < label.box.right + 100
        is_content = predicates.is_prose(block, 60) or patterns.SECTION.match(block.text)
        if is_aligned and is_content and block.box.top > label.box.top - 5:
            candidates.append((block.box.top, index))
    return min(candidates)[1] if candidates else label_index + 1


def _find_unlabelled_abstract(blocks: Sequence[Block], title: Block) -> Abstract | None:
    """Return the first prose below `title`, if it precedes the body and is distinct from it."""
    positions = [(block.page, block.box.top if block.box else i) for i, block in enumerate(blocks)]
    title_position = (title.page, title.box.top if title.box else -1)
    for index in sorted(range(len(blocks)), key=positions.__getitem__):
        block, text = blocks[index], blocks[index].text
        if positions[index] <= title_position or block.raw_text in title.raw_text:
            continue
        is_section = patterns.SECTION.match(text) and re.match(r"[\w /]{3,30}:\s*\S", text)
        if is_section or predicates.is_prose(block):
            has_heading = index and patterns.SECTION.fullmatch(blocks[index - 1].text.rstrip(":"))
            content = blocks[index - 1 if has_heading else index :]
            abstract = collect_abstract(content, has_label=False)
            return abstract if abstract and _is_distinct_from_body(abstract, content) else None
        if is_body_start(block.raw_text):
            return None
    return None


def _is_distinct_from_body(abstract: Abstract, blocks: Sequence[Block]) -> bool:
    """Return whether `abstract`, which starts `blocks`, is not the body's first paragraph."""
    paragraphs = [block for block in blocks if block.text[:60] in abstract.text] or [blocks[0]]
    has_inline_headings = len(re.findall(r"\b[A-Z][a-z]+s?:\s", abstract.text)) >= 3
    if has_inline_headings or (len(paragraphs) > 3 and patterns.CONCLUSION.search(abstract.text)):
        return True
    if len(patterns.CITATION.findall(abstract.text)) > 1 or not abstract.is_terminated:
        return False
    main_block = max(paragraphs, key=lambda block: len(block.text))
    main_style, main_width = main_block.style, _get_width(main_block)
    for block in (block for block in blocks if block not in paragraphs):
        if predicates.detect_label(block) == "keywords" or is_body_start(block.raw_text):
            return True
        if predicates.is_prose(block):
            return block.style != main_style or main_width > 1.3 * _get_width(block)
    return main_block.box is not None and len(paragraphs) == 1


def _get_width(block: Block) -> float:
    return block.box.right - block.box.left if block.box else 0
