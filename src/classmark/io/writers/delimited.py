"""CSV output, with text escaped against formula injection."""

import codecs
import io
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from classmark.io.tables.table import TEXT_DTYPES, Table, find_nonletter_cells, stringify_columns

_NATIVE_DTYPES = (*TEXT_DTYPES, pl.Boolean, pl.Date, pl.Null)
_FORMULA_PATTERN = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER_OR_SIGN_PATTERN = r"^\s*[+\-]?([\d.,]*\d[.]?([eE][+\-]?\d+)?%?)?\s*$"
# Some spreadsheets split an unquoted cell at these characters, and would evaluate what follows.
_INNER_FORMULA_PATTERN = r"[;\t]\s*[=+\-@]"
_COPY_BUFFER_BYTES = 10_000_000


def write_csv(tables: Iterable[Table], stream: BinaryIO) -> None:
    """Write `tables` to `stream` as UTF-8 CSV with one header row and no BOM."""
    for index, table in enumerate(tables):
        stream.write(_encode_frame(table.frame, include_header=index == 0))


def write_csv_file(tables: Iterable[Table], file: BinaryIO) -> None:
    """Write `tables` to the seekable `file`, with a BOM if non-ASCII data came from a spreadsheet.

    Excel needs the BOM to detect UTF-8, but programs that use plain UTF-8 may not accept it.
    """
    is_from_spreadsheet, is_ascii = False, True
    for index, table in enumerate(tables):
        file.write(content := _encode_frame(table.frame, include_header=index == 0))
        is_from_spreadsheet |= table.is_from_spreadsheet
        is_ascii = is_ascii and content.isascii()
    if is_from_spreadsheet and not is_ascii:
        _prepend_bytes(codecs.BOM_UTF8, file)


def _encode_frame(frame: pl.DataFrame, include_header: bool) -> bytes:
    frame = stringify_columns(frame, lambda dtype: dtype.is_numeric() or dtype in _NATIVE_DTYPES)
    text_columns = (column.cast(pl.String) for column in frame if column.dtype in TEXT_DTYPES)
    frame = frame.with_columns(map(_escape_formulas, text_columns))
    content = _format_rows(frame)
    if not include_header:
        return content
    names = _escape_formulas(pl.Series(frame.columns, dtype=pl.String))
    return _format_rows(names.to_frame().transpose()) + content


def _format_rows(frame: pl.DataFrame) -> bytes:
    frame.write_csv(buffer := io.BytesIO(), include_header=False)
    content, texts = buffer.getvalue(), pl.col(pl.String)
    if b";" not in content and b"\t" not in content:
        return content
    if not frame.select(pl.any_horizontal(texts.str.contains(_INNER_FORMULA_PATTERN)).any()).item():
        return content
    needs_quotes = texts.str.contains(f'[,"\r\n]|{_INNER_FORMULA_PATTERN}')
    quoted_texts = '"' + texts.str.replace_all('"', '""', literal=True) + '"'
    frame = frame.with_columns(
        pl.when(needs_quotes).then(quoted_texts).otherwise(texts).name.keep()
    )
    frame.write_csv(buffer := io.BytesIO(), include_header=False, quote_style="never")
    return buffer.getvalue()


def _escape_formulas(texts: pl.Series) -> pl.Series:
    """Prefix an apostrophe to `texts` that a spreadsheet would evaluate; replace "" with null."""
    if not len(indices := find_nonletter_cells(texts)):
        return texts
    cells = texts.gather(indices)
    is_formula = cells.str.contains(_FORMULA_PATTERN) & ~cells.str.contains(_NUMBER_OR_SIGN_PATTERN)
    if is_formula.any():
        texts = texts.clone().scatter(indices.filter(is_formula), "'" + cells.filter(is_formula))
    return texts.replace("", None) if (cells == "").any() else texts


def _prepend_bytes(prefix: bytes, file: BinaryIO) -> None:
    for offset in reversed(range(0, file.tell(), _COPY_BUFFER_BYTES)):
        file.seek(offset)
        content = file.read(_COPY_BUFFER_BYTES)
        file.seek(offset + len(prefix))
        file.write(content)
    file.seek(0)
    file.write(prefix)
