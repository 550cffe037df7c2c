"""Group a page's text spans into lines. Gaps are in ems: multiples of the font size."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from classmark.io.manuscripts import blocks
from classmark.io.manuscripts.blocks import UNSPACED_PATTERN, TextRun, find_dominant_style
from classmark.io.manuscripts.formats.pdf.text_spans import TextSpan
from classmark.io.manuscripts.formats.text_normalization import expand_ligatures

MAX_LOOKBACK = 50  # how many earlier lines or blocks are searched for one that was interrupted


@dataclass
class _LineBuilder:
    spans: list[TextSpan]
    size: float
    baseline: float
    right: float

    def can_append(self, span: TextSpan, min_gap: float, max_gap: float) -> bool:
        em = max(self.size, span.style.size)
        gap = (span.left - self.right) / em
        return abs(span.baseline - self.baseline) < 0.7 * em and min_gap < gap < max_gap

    def append_span(self, span: TextSpan) -> None:
        self.spans.append(span)
        self.right = max(self.right, span.right)
        if span.style.size > self.size and span.text.strip():
            self.size, self.baseline = span.style.size, span.baseline


def build_lines(spans: Sequence[TextSpan]) -> list[TextSpan]:
    """Merge `spans`, and return one span per line, with superscript markers in its text."""
    lines = map(_merge_spans, _group_spans(_remove_line_numbers(spans)))
    return [line for line in lines if any(map(str.isalnum, line.text))]


def _is_word(span: TextSpan) -> bool:
    return sum(map(str.isalpha, span.text)) > 2


def _remove_line_numbers(spans: Sequence[TextSpan]) -> Sequence[TextSpan]:
    if not (words := list(filter(_is_word, spans))):
        return spans
    left, right = min(word.left for word in words), max(word.right for word in words)
    margin_spans = (span for span in spans if span.right <= left or span.left >= right)
    numbers = [span for span in margin_spans if re.fullmatch(r"\d{1,5} ?", span.text)]
    steps = [int(current.text) - int(previous.text) for previous, current in pairwise(numbers)]
    is_sequence = sum(step in (1, 5, 10) for step in steps) >= max(2, 0.7 * len(steps))
    return [span for span in spans if span not in numbers] if is_sequence else spans


def _group_spans(spans: Sequence[TextSpan]) -> list[list[TextSpan]]:
    """Append each span to the current line, or else to an earlier line that it is adjacent to."""
    lines: list[_LineBuilder] = []
    current = None
    for span in spans:
        if not (current and current.can_append(span, -2, 2.5)):
            if not span.text.strip():
                continue
            candidates = lines[:-MAX_LOOKBACK:-1]
            current = next((line for line in candidates if line.can_append(span, -0.2, 0.4)), None)
        if not current:
            lines.append(current := _LineBuilder([], 0, span.baseline, span.right))
        current.append_span(span)
    return [line.spans for line in lines]


def _merge_spans(spans: Sequence[TextSpan]) -> TextSpan:
    text_spans = [span for span in spans if span.text.strip()]
    dominant_style = find_dominant_style(TextRun(span.text, span.style) for span in text_spans)
    # With small capitals, or more superscripts than letters, the dominant size is too small.
    letter_spans = (span for span in text_spans if any(map(str.isalpha, span.text)))
    reference = max(letter_spans, key=lambda span: span.style.size, default=text_spans[0])
    if reference.style.size >= 1.8 * dominant_style.size:
        reference = next(span for span in text_spans if span.style == dominant_style)
    runs: list[TextRun] = []
    size, right = reference.style.size, spans[0].left
    for span in spans:
        gap, right = (span.left - right) / size, max(right, span.right)
        last_char = runs[-1].text.rstrip(" ")[-1:] if runs else ""
        if UNSPACED_PATTERN.match(last_char) and UNSPACED_PATTERN.match(span.text) and gap < 0.45:
            runs[-1] = runs[-1]._replace(text=runs[-1].text.rstrip(" "))
        elif gap > 1.2:
            runs.append(TextRun("\t"))
        elif gap > 0.2 and not runs[-1].text.endswith(" "):
            runs.append(TextRun(" "))
        runs.append(TextRun(span.text, span.style, _is_superscript(span, reference)))
    style = find_dominant_style(runs)
    if "".join(span.text for span in text_spans).isupper():
        style = style._replace(size=size)
    text, style = expand_ligatures(blocks.join_runs(runs)), style if style.size else dominant_style
    return TextSpan(text, style, text_spans[0].left, right, reference.baseline)


def _is_superscript(span: TextSpan, reference: TextSpan) -> bool:
    """Return whether `span` is a superscript relative to `reference`, its line's normal text."""
    is_raised = reference.baseline - span.baseline > 0.15 * reference.style.size
    if not (is_raised or span.style.size < 0.85 * reference.style.size):
        return False
    is_text = _is_word(span) or span.text.isupper() or UNSPACED_PATTERN.search(span.text)
    return (is_raised and len(span.text) < 20) or not is_text
