"""Distinguish prose and labels from the other blocks of a header."""

import re
from collections import Counter
from collections.abc import Sequence

from classmark.io.manuscripts.blocks import UNSPACED_PATTERN, UNSPACED_RANGES, Block
from classmark.io.manuscripts.header.patterns import ABSTRACT_LABEL, BOILERPLATE, KEYWORDS_LABEL


def measure_length(text: str) -> int:
    """Return the length of `text`, counting each Chinese or Japanese character as three."""
    return len(text) + 2 * len(UNSPACED_PATTERN.findall(text))


def estimate_body_size(blocks: Sequence[Block]) -> float:
    """Return the font size with the most characters in the first `blocks`, or 11 if unknown."""
    character_counts: Counter[float] = Counter()
    for block in blocks[:200]:
        character_counts[block.style.size] += len(block.raw_text)
    return (character_counts.most_common(1)[0][0] if character_counts else 0) or 11


def is_prose(block: Block, min_length: int = 250) -> bool:
    """Return whether `block` has `min_length` of sentences, not names, addresses or a licence."""
    text = block.text
    if measure_length(text) < min_length:
        return False
    if BOILERPLATE.match(text) or "Creative Commons" in text[:400]:
        return False
    if len(UNSPACED_PATTERN.findall(text)) > len(text) / 3:
        return "。" in text or "．" in text or "." in text
    words = text.split()
    return sum(word[0].islower() for word in words) > 0.55 * len(words) and text.count("@") < 2


def match_label(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Return the match of the label `pattern` at the start of `text`, or None.

    A word that only begins a sentence or a title is not a label.
    """
    if not (match := pattern.match(text)):
        return None
    content, separator = text[match.end() :], match["separator"]
    if match["name"].islower() and content and not separator:
        return None
    is_plausible_content = measure_length(content) > 150 or pattern is KEYWORDS_LABEL
    starts_sentence = is_plausible_content and not content[:1].islower()
    is_standalone = not content or "\n" in match[0].lstrip() or "\t" in match[0]
    return match if separator not in (None, "-") or is_standalone or starts_sentence else None


def detect_label(block: Block) -> str | None:
    """Return "abstract" or "keywords" if `block` starts with that label, and otherwise None."""
    if match_label(ABSTRACT_LABEL, block.raw_text):
        return "abstract"
    return "keywords" if match_label(KEYWORDS_LABEL, block.raw_text) else None


def compute_word_overlap(query: str, text: str) -> float:
    """Return the fraction of the words of `query` in `text`, which is low across languages."""
    words = set(re.findall(rf"[{UNSPACED_RANGES}]|[^\W\d]{{4,}}", query.lower()))
    lowercase_text = text.lower()
    return sum(word in lowercase_text for word in words) / max(len(words), 1)
