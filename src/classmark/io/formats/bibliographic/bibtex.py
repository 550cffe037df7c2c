"""BibTeX and BibLaTeX. Entries are passed to `bibtexparser` one at a time, to bound memory."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from classmark.core.errors import DataError
from classmark.io.formats.bibliographic.latex_text import convert_latex
from classmark.io.formats.bibliographic.records import Record, is_export_preamble, read_records
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

_COLUMN_FIELDS = {
    "title": ("title",),
    "abstract": ("abstract",),
    "keywords": ("author_keywords", "keywords", "keyword"),
    "authors": ("author",),
    "year": ("year", "date"),
    "journal": ("journal", "journaltitle", "booktitle"),
    "volume": ("volume",),
    "issue": ("number", "issue"),
    "pages": ("pages",),
    "doi": ("doi",),
    "url": ("url",),
    "issn": ("issn",),
    "publisher": ("publisher",),
    "language": ("language",),
    "record_type": ("record_type",),
}
_VERBATIM_FIELDS = {"doi", "url", "file", "pdf", "eprint"}
_LIST_FIELDS = {"author_keywords", "keywords", "keyword", "groups", "mendeley-tags"}
_SIGNATURE_PATTERN = re.compile(
    r"(?im)^[ \t]*@(?:(?:string|preamble|comment)\s*[{(]|[a-z]+\s*[{(][^,\n]*,\s*[\w-]+\s*=)"
)
_BLOCK_START_PATTERN = re.compile(r"\s*@[A-Za-z]+\s*[{(]")
_DELIMITER_PATTERN = re.compile(r'\\.|[{}"#]')

# The parser logs each syntax error, which is reported as a `DataError` instead.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())


def is_bibtex(source: InputSource) -> bool:
    """Return whether `source` starts with a BibTeX entry or definition."""
    match = _SIGNATURE_PATTERN.search(prefix := read_prefix(source))
    return bool(match and is_export_preamble(prefix[: match.start()], source))


def read_bibtex(source: InputSource) -> Iterator[Table]:
    """Yield the entries of `source` in batches."""
    return read_records(source, _parse_records, _COLUMN_FIELDS)


def _parse_records(stream: RecordStream) -> Iterator[Record]:
    from bibtexparser import model
    from bibtexparser.entrypoint import parse_string

    macros: dict[str, str] = {}
    for line_number, text in _split_blocks(stream):
        for parsed_block in parse_string(text, parse_stack=[]).blocks:
            # An entry with a duplicate key or field is valid here.
            block = getattr(parsed_block, "ignore_error_block", None) or parsed_block
            if isinstance(block, model.ParsingFailedBlock):
                cause = getattr(block.error, "abort_reason", str(block.error)).strip(" .")
                location = f"{stream.source_name} line {line_number + (block.start_line or 0)}"
                raise DataError(f"{location} is not valid BibTeX: {cause}.")
            if isinstance(block, model.String):
                macros[block.key.lower()] = _evaluate_value(block.value, macros, stream)
            elif isinstance(block, model.Entry):
                yield _build_record(block, macros, stream)


def _split_blocks(stream: RecordStream) -> Iterator[tuple[int, str]]:
    """Yield the line number and text from each `@type{` line to the next, without comment lines."""
    lines: list[str] = []
    first_line_number, depth = 1, 0
    for line_number, line in enumerate(stream.iterate_lines(), 1):
        if start := _BLOCK_START_PATTERN.match(line):
            yield first_line_number, "\n".join(lines)
            lines, first_line_number, depth = [], line_number, int(start[0].endswith("("))
        if depth <= 1 and line.lstrip().startswith("%"):  # at a greater depth it is in a value
            line = ""
        depth += line.count("{") - line.count("}")
        lines.append(line)
    yield first_line_number, "\n".join(lines)


def _build_record(entry: Any, macros: Mapping[str, str], stream: RecordStream) -> Record:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    record = [("record_type", entry.entry_type.lower()), ("citation_key", entry.key)]
    for field in entry.fields:
        name, value = field.key.lower(), _evaluate_value(field.value, macros, stream)
        if name in _VERBATIM_FIELDS:
            values = [re.sub(r"\{?\\([_%&#])\}?", r"\1", value)]
        elif name in ("author", "editor"):
            values = list(map(convert_latex, split_multiple_persons_names(value)))
        elif name in _LIST_FIELDS:
            values = (text := convert_latex(value)).split(";" if ";" in text else ",")
        else:
            values = [convert_latex(value.replace("--", "-") if name == "pages" else value)]
        record += [(name, value.strip()) for value in values]
    return record


def _evaluate_value(expression: str, macros: Mapping[str, str], stream: RecordStream) -> str:
    """Return the concatenated operands of `expression`, with `@string` macros expanded."""
    texts = []
    for operand in map(str.strip, _split_operands(expression)):
        if operand[:1] + operand[-1:] in ("{}", '""'):
            texts.append(operand[1:-1])
        else:
            texts.append(macros.get(operand.lower(), operand))
            stream.add_record_bytes(len(texts[-1]))  # nested macros can grow exponentially
    return "".join(texts)


def _split_operands(expression: str) -> Iterator[str]:
    start, depth, is_quoted = 0, 0, False
    for match in _DELIMITER_PATTERN.finditer(expression):
        depth += (match[0] == "{") - (match[0] == "}")
        is_quoted ^= match[0] == '"' and not depth
        if match[0] == "#" and not depth and not is_quoted:
            yield expression[start : match.start()]
            start = match.end()
    yield expression[start:]
