"""Find a document's title."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from classmark.io.manuscripts.blocks import SUPERSCRIPT_END, SUPERSCRIPT_START, Block, flatten_text
from classmark.io.manuscripts.header import authors, patterns, predicates
from classmark.io.manuscripts.header.predicates import detect_label, is_prose, measure_length

_MAX_UNPAGINATED_BLOCKS = 25  # searched for the title
_MIN_TITLE_SCORE = 0.9
_ENGLISH_WORD_PATTERN = re.compile(r"\b(?:of|the|and|for|with|in|on|using)\b", re.IGNORECASE)
_NON_ENGLISH_PATTERN = re.compile(r"[^\W\d_A-Za-zΑ-ω]")  # Greek letters are symbols in any language
_FOOTNOTE_MARK = rf"{SUPERSCRIPT_START}[^{SUPERSCRIPT_END}\w]*\d?{SUPERSCRIPT_END}|[*∗†‡☆⋆✩]"


def find_title_and_authors(blocks: Sequence[Block]) -> tuple[Block | None, list[str]]:
    """Return the title's block among `blocks`, or None, and the names of the authors."""
    body_size = predicates.estimate_body_size(blocks)
    best_candidate, best_score = None, _MIN_TITLE_SCORE
    for page_index in sorted({block.page for block in blocks}):
        page = [block for block in blocks if block.page == page_index]
        page = _merge_title_lines(page, body_size)
        page.sort(key=lambda block: block.box.top if block.box else 0)
        page = page if page[0].box else page[:_MAX_UNPAGINATED_BLOCKS]
        for index, block in enumerate(page):
            label = patterns.TITLE_LABEL.match(block.raw_text)
            if label and label["separator"] and (raw_text := block.raw_text[label.end() :]):
                return replace(block, raw_text=raw_text), authors.find_authors(page, index)
            if _is_candidate(block):
                score = _score_candidate(page, index, body_size) - page_index
                if score > best_score:
                    best_candidate, best_score = (page, index), score
    if not best_candidate:
        return None, []
    page, index = best_candidate
    while index and _is_translation_pair(page[index - 1], page[index], body_size):
        index -= 1
    return _remove_translation(page[index]), authors.find_authors(*best_candidate)


def _is_translation_pair(upper: Block, lower: Block, body_size: float) -> bool:
    """Return whether `upper` is the title, and `lower`, nearer to the authors, its translation."""
    size = upper.style.size
    is_adjacent = not (upper.box and lower.box) or lower.box.top - upper.box.bottom < 2.5 * size
    has_title_size = 0.95 < size / (lower.style.size or 1) < 1.4 and size > 1.1 * body_size
    is_similar = has_title_size and measure_length(upper.text) > 0.7 * measure_length(lower.text)
    is_metadata = patterns.JOURNAL_HEADER.search(upper.text) or authors.is_byline(upper.raw_text)
    return is_adjacent and is_similar and _is_candidate(upper, 25) and not is_metadata


def _remove_translation(block: Block) -> Block:
    """Return `block` without an English translation that follows the title."""
    for newline in re.finditer("\n", block.raw_text):
        title, suffix = block.raw_text[: newline.start()], block.raw_text[newline.end() :]
        if len(_NON_ENGLISH_PATTERN.findall(title)) < 3 or _ENGLISH_WORD_PATTERN.search(title):
            continue
        if suffix.isascii() and suffix[0].isupper() and _ENGLISH_WORD_PATTERN.search(suffix):
            return replace(block, raw_text=title)
    return block


def format_title(block: Block) -> str:
    """Return the text of the title `block`, without trailing footnote marks."""
    return flatten_text(re.sub(rf"\s*(?:{_FOOTNOTE_MARK})+\s*$", "", block.raw_text))


def _merge_title_lines(blocks: Sequence[Block], body_size: float) -> list[Block]:
    """Return `blocks`, merging consecutive ones that are lines of the same title."""
    merged = list(blocks[:1])
    for block in blocks[1:]:
        if _is_title_continuation(last := merged[-1], block, body_size):
            box = last.box and block.box and last.box._replace(bottom=block.box.bottom)
            merged[-1] = replace(last, raw_text=f"{last.raw_text}\n{block.raw_text}", box=box)
        else:
            merged.append(block)
    return merged


def _is_title_continuation(upper: Block, lower: Block, body_size: float) -> bool:
    size, is_bold = lower.style.size, lower.style.is_bold
    is_prominent = size > 1.15 * body_size or is_bold or (upper.text + lower.text).isupper()
    is_same_style = abs(size - upper.style.size) <= 0.06 * size and is_bold == upper.style.is_bold
    if upper.box and lower.box and not -size < lower.box.top - upper.box.bottom < 1.3 * size:
        return False
    if not (is_prominent and is_same_style) or authors.is_byline(lower.raw_text):
        return False
    return _is_candidate(lower, 1) and _is_candidate(upper, 1)


def _is_candidate(block: Block, min_length: int = 6) -> bool:
    text = block.text
    return (
        min_length <= measure_length(text) <= 400
        and sum(map(str.isalpha, text)) > len(text) / 2
        and not (detect_label(block) or patterns.ARTICLE_TYPE.fullmatch(text))
        and not (patterns.BOILERPLATE.match(text) and not block.style.is_bold)
        and not (patterns.INTRODUCTION.match(text) and len(text) < 25)
    )


def _score_candidate(blocks: Sequence[Block], index: int, body_size: float) -> float:
    """Return a score that increases with the likelihood that `blocks[index]` is the title."""
    block, text, size = blocks[index], blocks[index].text, blocks[index].style.size
    above, below = blocks[:index], authors.find_blocks_below(blocks, index)
    # Names below a competing title belong to that title.
    limit = next((i for i, other in enumerate(below) if _is_competitor(other, block, body_size)), 3)
    byline_bonuses = zip(below[:limit], (1.5, 1.0, 0.6), strict=False)
    score = 3 * min(math.log(size / body_size), 0.9) if size and body_size else 0
    score += 0.5 * (block.style.is_bold or block.is_heading or text.isupper())
    score += 0.4 * (index == 0 and not block.box)
    score += next((bonus for other, bonus in byline_bonuses if authors.parse_block_names(other)), 0)
    score += 0.6 * any(map(detect_label, below[:8]))
    score -= 2.0 * (measure_length(text) < 16) + 0.7 * (measure_length(text) < 30)
    # A journal name capitalizes every long word; a title that mentions journals may not.
    is_sentence_case = sum(word.islower() and len(word) > 3 for word in text.split()) > 2
    score -= 2.0 * bool(patterns.JOURNAL_HEADER.search(text) and not is_sentence_case)
    score -= 2.0 * authors.is_byline(block.raw_text)
    score -= 0.7 * bool(patterns.INSTITUTION.match(text)) + 0.8 * (text[-1] in ".,。")
    score -= 1.5 * any(is_prose(other) or detect_label(other) == "abstract" for other in above)
    return score


def _is_competitor(block: Block, candidate: Block, body_size: float) -> bool:
    is_large = block.style.size > max(1.2 * body_size, 0.75 * candidate.style.size)
    is_longer = is_large and measure_length(block.text) > 1.5 * measure_length(candidate.text)
    return is_longer and not authors.parse_block_names(block)
