"""Parse a list of person names, removing footnote marks, degrees and affiliations."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise, takewhile

from classmark.io.manuscripts.blocks import SUPERSCRIPT_END, SUPERSCRIPT_START, UNSPACED_PATTERN
from classmark.io.manuscripts.header.patterns import ABSTRACT_LABEL, AUTHORS_LABEL, INSTITUTION

_PARTICLES = "al|bin(ti)?|ben|d[aeiou]?s?|del(la)?|de[nr]|el?|i|l[ae]|op|te[nr]|v[ao]n|y|zu"
_NON_NAME_WORD_PATTERN = re.compile(
    "of|the|for|with|from|by|using|via|abstract|introduction|keywords|article|review(er)?|received"
    "|study|anonymous|note|accepted|published|editor|analysis|report|lecturer|professor|count"
    "|january|february|(septem|octo|novem|decem)ber"
)
_SURNAME_FIRST_PATTERN = re.compile(
    r"(?<![\w.] )\b([^\W\d][\w'’-]+), ((?:[A-Z]\.[ -]?)+)(?=\s*(?:[,;&]|and |$))"
)
_CONTACT_OR_NOTE_PATTERN = re.compile(
    r"\{[^}]*\}\s*@\S+|\S+@\S+|https?://\S+|\([^()]*\)|（[^（）]*）|\[[^\]]*\]"
)
_FOOTNOTE_MARK_PATTERN = re.compile(r"[\d*∗†‡§¶#‖⁎⋆★☆✉✝♯♦◊¤☯+⁰-₉¹²³¹\u2460-\u24ff\u2600-\u27bf]+")
_DEGREE_PATTERN = re.compile(
    r"(?<![\w.-])(?:Ph\.? ?D|[BM]\.?Sc|MPH|MBBS|MBA|PharmD|DDS|DVM|FRC[A-Z]+|[A-Z]\.[A-Z]{3,5}"
    r"|(?:(?:Assoc|Asst|Prof|Dr|Doç|Öğr|Arş|Gör|Üyesi|ThS|PGS|TS|GS)\.?)+(?= )"
    r"|(?:(?:Senior|Student|Graduate|Life|Associate) )*(?:Member|Fellow),? [A-Z]{3,5})\.?(?!\w)"
)
_SEPARATOR_PATTERN = re.compile(
    r"(?<=[a-z]{4})\. |[,;，；、·•∙|&\t]|\s{3,}|(?<!\S)(?:and|AND|und|et|ve|và)(?!\S)"
)
_SUFFIX_PATTERN = re.compile(r"(?:Jr|Sr|II|III|IV)\.?")
# Abbreviations such as MD and P.E., single letters, punctuation, and the end of "et al."
_NON_NAME_TOKEN_PATTERN = re.compile(r"(?:[A-Z]\.?[a-z]?){2,4}|[A-Za-z]\.?|\W*|al\.?")
_SUPERSCRIPT_PATTERN = re.compile(f"{SUPERSCRIPT_START}[^{SUPERSCRIPT_END}]*{SUPERSCRIPT_END}")
_NAME_WORD_PATTERN = re.compile(r"[^\W\d_][\w'’ʼ\-‐–]*")
_HAN = "[\u3400-\u9fff]"


def parse_names(raw_text: str) -> list[str]:
    """Return the names on the first lines of `raw_text`, up to the first non-name field."""
    label = AUTHORS_LABEL.match(raw_text)
    if label and (label["separator"] or label["name"].lower() == "by"):
        raw_text = raw_text[label.end() :]
    names: list[str] = []
    follows_affiliation = False
    for line, next_line in pairwise(chain(_unwrap_lines(raw_text.split("\n")), [""])):
        if names and line.startswith(SUPERSCRIPT_START):  # a numbered affiliation
            break
        fields = _split_fields(line)
        line_names = list(takewhile(_is_name, fields))
        remaining_fields = fields[len(line_names) :]
        # "Jane Doe, University of Leeds" contains a name; "Deep Learning, a survey" does not.
        has_affiliation = remaining_fields and INSTITUTION.search(remaining_fields[0])
        # After an affiliation, "New Town" is a name only if another affiliation follows it.
        expects_names = not follows_affiliation or INSTITUTION.search(next_line)
        if has_affiliation or (expects_names and (not remaining_fields or len(line_names) > 2)):
            names += line_names
        if remaining_fields and not (has_affiliation and names):
            break
        follows_affiliation = follows_affiliation or bool(INSTITUTION.search(line))
    return names


def _unwrap_lines(lines: list[str]) -> Iterator[str]:
    """Join `lines` where a name wraps across two. This is lazy because most blocks are prose."""
    current = lines[0]
    for line in lines[1:]:
        fields = _split_fields(current)
        may_wrap = len(fields) > 1 and not re.search(rf"[,;*{SUPERSCRIPT_END}]\s*$|\band$", current)
        next_fields = _split_fields(line) if may_wrap else ()
        is_continuation = next_fields and not INSTITUTION.search(next_fields[0])
        if is_continuation and not (_is_name(fields[-1]) and _is_name(next_fields[0])):
            current += " " + line
        else:
            yield current
            current = line
    yield current


@lru_cache(maxsize=1000)  # each block is parsed once per title candidate
def _split_fields(line: str) -> tuple[str, ...]:
    line = _SUPERSCRIPT_PATTERN.sub(",", _SURNAME_FIRST_PATTERN.sub(r"\1 \2", line))
    line = _DEGREE_PATTERN.sub(",", _CONTACT_OR_NOTE_PATTERN.sub(" ", line))
    line = _separate_chinese_names(_FOOTNOTE_MARK_PATTERN.sub(",", line))
    fields: list[str] = []
    for field in (" ".join(text.split()) for text in _SEPARATOR_PATTERN.split(line)):
        if _SUFFIX_PATTERN.fullmatch(field) and fields:
            fields[-1] += " " + field
        elif not _NON_NAME_TOKEN_PATTERN.fullmatch(field):
            fields.append(re.sub(r"(?<=\w{3})[.:]$|(?<=\w\w) [a-h]$", "", field))
    return tuple(fields)


def _separate_chinese_names(line: str) -> str:
    """Replace spaces between names with commas, and remove those that pad a two-character name."""
    if not UNSPACED_PATTERN.search(line):
        return line
    line = re.sub(rf"(?<!{_HAN})({_HAN})\s+({_HAN})(?!{_HAN})", r"\1\2", line)
    return re.sub(rf"(?<={_HAN})\s+(?={_HAN})", ",", line)


def _is_name(field: str) -> bool:
    if INSTITUTION.search(field):
        return False
    if UNSPACED_PATTERN.search(field):
        return bool(re.fullmatch(_HAN + "{2,4}", field)) and not ABSTRACT_LABEL.match(field)
    all_words = re.findall(r"[^\s.]+", field.replace(".-", "-"))
    words = [word for word in all_words if not re.fullmatch(_PARTICLES, word)]
    return (
        2 <= len(words) <= 6
        and sum(len(word) > 2 for word in words) <= 5
        and all(_NAME_WORD_PATTERN.fullmatch(word) and not word.islower() for word in words)
        and not any(_NON_NAME_WORD_PATTERN.fullmatch(word.lower()) for word in all_words)
    )
