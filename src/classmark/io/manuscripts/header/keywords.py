"""Find a document's keywords."""

import re
from collections.abc import Iterator, Sequence

from classmark.io.manuscripts.blocks import Block, flatten_text
from classmark.io.manuscripts.header import patterns, predicates
from classmark.io.manuscripts.header.abstract_end import is_body_start


def find_keywords(blocks: Sequence[Block], header_text: str) -> list[str] | None:
    """Return the keywords in `blocks` that best match the language of `header_text`, or None."""
    candidates = list(filter(None, _iterate_keyword_lists(blocks)))
    scores = [predicates.compute_word_overlap(" ".join(words), header_text) for words in candidates]
    return candidates[scores.index(max(scores))] if candidates else None


def _iterate_keyword_lists(blocks: Sequence[Block]) -> Iterator[list[str]]:
    for index, block in enumerate(blocks):
        for boundary in re.finditer(r"^|\n|(?<=[.。])\s*", block.raw_text):
            text = block.raw_text[boundary.end() :]
            label = predicates.match_label(patterns.KEYWORDS_LABEL, text)
            if label and not (boundary.start() and label["name"].islower()):
                raw_text = _extend_list(text[label.end() :], blocks[index + 1 : index + 12])
                yield _split_keywords(raw_text)


def _extend_list(raw_text: str, next_blocks: Sequence[Block]) -> str:
    """Return the keyword list `raw_text`, extended by the `next_blocks` that continue it."""
    is_one_per_block = not raw_text
    for block in next_blocks:
        text = block.text
        is_wrapped = not raw_text or raw_text[-1] in ",;·，；" or (block.box and text[0].islower())
        is_item = len(text) < 50 and not (block.is_heading or block.style.is_bold or block.box)
        is_continuation = is_wrapped or (is_one_per_block and is_item)
        if not is_continuation or is_body_start(text) or predicates.detect_label(block):
            break
        raw_text = f"{raw_text}\n{block.raw_text}".strip()
        is_one_per_block &= not re.search("[,;，；]", raw_text)
    return raw_text


def _split_keywords(raw_text: str) -> list[str]:
    lines = []
    for line in raw_text.split("\n"):
        if patterns.BOILERPLATE.match(line) or patterns.INTRODUCTION.fullmatch(line):
            break
        lines.append(line)
    text = re.split(r"\s(?=中图|DOI)", flatten_text("\n".join(lines)))[0]
    for separator in ("[;；·•∙|]", "[,，、]", r"\s[–—-]\s|\.\s"):
        if len(items := re.split(separator, text)) > 1:
            break
    else:
        items = list(map(flatten_text, lines)) if len(lines) > 1 or text.isascii() else text.split()
    keywords = list(filter(None, (item.strip(" .。") for item in items)))
    return keywords if all(predicates.measure_length(keyword) < 120 for keyword in keywords) else []
