"""Detect the format of an input, and dispatch to its reader.

To add a format, write a module with a predicate and a read function over `InputSource`, add a row
to `READERS`, and add a sample to tests/io/formats/test_reader_registry.py.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from classmark.core.errors import DataError
from classmark.io.formats import (
    annif_corpus,
    arff,
    directory,
    document,
    html_table,
    json_records,
    parquet,
    text_lines,
    workbook,
)
from classmark.io.formats.bibliographic import (
    bibtex,
    csl_json,
    endnote,
    pubmed,
    refer,
    ris,
    web_of_science,
)
from classmark.io.formats.delimited.reader import read_delimited
from classmark.io.formats.input_source import InputSource
from classmark.io.tables.read_options import ReadOptions
from classmark.io.tables.schema_unification import concatenate_tables
from classmark.io.tables.table import Table

STANDARD_INPUT = Path("-")


class ReaderSpec(NamedTuple):
    """One input format. `read` yields at least one table, or raises `DataError`."""

    name: str
    matches: Callable[[InputSource], bool]
    read: Callable[[InputSource], Iterable[Table]]


# The first match wins, so a row that inspects content overrides the suffix rules below it.
READERS = (
    ReaderSpec("annif_texts", annif_corpus.is_text_directory, annif_corpus.read_text_directory),
    ReaderSpec("annif_json", annif_corpus.is_json_directory, annif_corpus.read_json_directory),
    ReaderSpec("directory", lambda source: source.path.is_dir(), directory.read_directory),
    # Bibliographic exports, under any suffix.
    ReaderSpec("pubmed_xml", pubmed.is_xml, pubmed.read_xml),
    ReaderSpec("endnote_xml", endnote.is_endnote, endnote.read_endnote),
    ReaderSpec("refer", refer.is_refer, refer.read_refer),
    ReaderSpec("csl_json", csl_json.is_csl_json, csl_json.read_csl_json),
    ReaderSpec("wos_tagged", web_of_science.is_tagged, web_of_science.read_tagged),
    ReaderSpec("wos_tabs", web_of_science.is_tab_delimited, web_of_science.read_tab_delimited),
    ReaderSpec("medline", pubmed.is_medline, pubmed.read_medline),
    ReaderSpec("ris", ris.is_ris, ris.read_ris),
    ReaderSpec("bibtex", bibtex.is_bibtex, bibtex.read_bibtex),
    ReaderSpec("document_suffix", document.has_document_suffix, document.read_document),
    # Binary formats. `workbook` accepts any ZIP or OLE file, so other archives go above it.
    ReaderSpec("archive", directory.is_archive, directory.read_archive),
    ReaderSpec("binary_document", document.is_binary_document, document.read_document),
    ReaderSpec("workbook", workbook.is_workbook, workbook.read_workbook),
    ReaderSpec("parquet", parquet.is_parquet, parquet.read_parquet),
    # Text formats. Those with a signature in `source.head` go between `lines` and `json`.
    ReaderSpec("lines", lambda source: source.options.lines, text_lines.read_lines),
    ReaderSpec("html_table", html_table.is_html_table, html_table.read_html_table),
    ReaderSpec("json", json_records.is_json, json_records.read_json),
    ReaderSpec("arff", lambda source: source.suffix == ".arff", arff.read_arff),
    ReaderSpec("annif_tsv", annif_corpus.is_tsv, annif_corpus.read_tsv),
    ReaderSpec("fasttext", text_lines.is_fasttext, text_lines.read_lines),
    ReaderSpec("text_document", document.is_text_document, document.read_text_document),
    ReaderSpec(
        "delimited",
        lambda source: True,
        lambda source: map(annif_corpus.derive_csv_labels, read_delimited(source)),
    ),
)


def read_table(path: Path, options: ReadOptions) -> Table:
    """Return all rows of the input at `path`, read with `options`, as one table."""
    return concatenate_tables(list(read_batches(path, options)))


def read_batches(
    path: Path, options: ReadOptions, *, text_is_document: bool = False
) -> Iterator[Table]:
    """Yield the rows of an input as one or more tables.

    Args:
        path: A file, a directory or `STANDARD_INPUT`.
        options: Readers use `options.source` and the names in `options.columns`.
        text_is_document: Read a `.txt` file without a header or labels as one document.

    Raises:
        DataError: If the input is unreadable or malformed.
    """
    is_stdin, names = path == STANDARD_INPUT, options.columns.requested_names
    with ExitStack() as exit_stack:
        source = InputSource(path, is_stdin, options.source, names, text_is_document, exit_stack)
        try:
            yield from next(spec for spec in READERS if spec.matches(source)).read(source)
        except OSError as error:
            raise DataError(f"Cannot read {source.name}: {error.strerror}.") from None
