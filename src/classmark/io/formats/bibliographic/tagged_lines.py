"""The syntax that RIS, MEDLINE, refer and Web of Science share: a tag and a value per line."""

import re
from collections.abc import Collection, Iterable, Iterator

from classmark.io.formats.bibliographic.records import Record

_END_TAG = "ER"


def parse_tagged_lines(
    lines: Iterable[str], pattern: re.Pattern[str], start_tag: str, list_tags: Collection[str]
) -> Iterator[Record]:
    """Yield the records in `lines`. Untagged lines between records are ignored.

    Args:
        lines: The input. A line without a tag continues the previous field.
        pattern: Matches the start of a tagged line, with the tag as group 1.
        start_tag: Occurs once per record, so a repetition starts the next record even if the
            end tag is missing.
        list_tags: Tags for which each continuation line is a separate value.
    """
    fields: list[tuple[str, list[str]]] = []
    has_start_tag = False
    for line in lines:
        if not (match := pattern.match(line)):
            if fields and (text := line.strip()):
                if fields[-1][0] in list_tags:
                    fields.append((fields[-1][0], []))
                fields[-1][1].append(text)
            continue
        tag = match[1]
        if fields and (tag == _END_TAG or (tag == start_tag and has_start_tag)):
            yield _join_lines(fields)
            fields, has_start_tag = [], False
        if tag != _END_TAG:
            fields.append((tag, [line[match.end() :].strip()]))
            has_start_tag |= tag == start_tag
    if fields:
        yield _join_lines(fields)


def _join_lines(fields: list[tuple[str, list[str]]]) -> Record:
    return [(tag, " ".join(lines).lstrip()) for tag, lines in fields]
