"""One text per line, with optional fastText `__label__` tokens."""

import re
from collections.abc import Callable, Iterator

import polars as pl

from classmark.core.errors import DataError
from classmark.io.formats.input_source import InputSource
from classmark.io.tables.table import Table, build_frame

# A comma may follow a label: `__label__a, __label__b text`, `__label__a,__label__b , text`.
_LABEL_PATTERN = re.compile(
    r"__label__(?<![^\s,]__label__)(\S+?)(?:,(?=__label__)|,?(?!\S)\s*(?:,\s+)?)"
)
_CSV_LABEL_PATTERN = re.compile(r"__label__(?<![^\s,]__label__)([^\s,]+)[\s,]*")
_CSV_LINE_PATTERN = re.compile(r"(__label__[^\s,]+[ ,]+)*__label__[^\s,]+,")
_QUOTED_TEXT_PATTERN = re.compile(r'"((?:[^"]|"")*+)"')


def is_fasttext(source: InputSource) -> bool:
    """Return whether `source` has a label token; a CSV or TSV file must start with one."""
    has_label = source.suffix not in (".csv", ".tsv") and _LABEL_PATTERN.search(source.head)
    return bool(has_label) or source.head.startswith("__label__")


def read_lines(source: InputSource) -> Iterator[Table]:
    """Yield the lines of `source` in batches, with a `label` column if its head has a label."""
    if not _LABEL_PATTERN.search(source.head):
        return read_line_batches(source, pl.Series.to_frame)
    is_csv = _has_comma_delimiter(source.head)
    return read_line_batches(source, lambda lines: _split_labels(lines.to_list(), is_csv), True)


def read_line_batches(
    source: InputSource,
    split_lines: Callable[[pl.Series], pl.DataFrame],
    schema_may_change: bool = False,
) -> Iterator[Table]:
    """Yield a table per chunk of `source`, whose frame is `split_lines` of its lines.

    The frame must have a `text` column. `schema_may_change` says that its dtypes can vary.
    """
    chunks, row_count = source.chunks, 0
    while True:
        lines = chunks.split_complete_lines()
        while lines and not lines[-1].decode().strip():  # blank lines are rows only if text follows
            lines.pop()
        byte_count = sum(map(len, lines))
        if lines:
            texts = pl.Series("text", lines).cast(pl.String).str.strip_chars_end("\r\n")
            yield Table(
                split_lines(texts),
                source.name,
                range(row_count + 1, (row_count := row_count + len(lines)) + 1),
                text_column="text",
                expected_row_count=chunks.estimate_row_count(row_count, byte_count),
                schema_may_change=schema_may_change and not chunks.is_last,
            )
        if chunks.is_last:
            break
        chunks.advance(byte_count)
    if not row_count:
        raise DataError(f"{source.name} is empty.")


def _has_comma_delimiter(head: str) -> bool:
    """Return whether lines are `__label__x,text`; otherwise a comma inside a label is kept."""
    lines = [line for line in head.split("\n", 100)[:100] if "__label__" in line]
    return bool(lines) and all(map(_CSV_LINE_PATTERN.match, lines))


def unquote_text(text: str) -> str:
    """Return `text` without CSV quoting, if all of it is one validly quoted cell."""
    match = _QUOTED_TEXT_PATTERN.fullmatch(text)
    return match[1].replace('""', '"') if match else text


def _split_labels(lines: list[str], is_csv: bool) -> pl.DataFrame:
    pattern = _CSV_LABEL_PATTERN if is_csv else _LABEL_PATTERN
    label_lists = [pattern.findall(line) or None for line in lines]
    texts = [pattern.sub("", line).strip() for line in lines]
    texts = list(map(unquote_text, texts)) if is_csv else texts
    is_multi_label = any(labels and len(labels) > 1 for labels in label_lists)
    column = label_lists if is_multi_label else [labels and labels[0] for labels in label_lists]
    return build_frame(["text", "label"], [texts, column])
