"""Weka's dense ARFF format. Values remain strings; only an unquoted `?` is missing."""

import re

from classmark.core.errors import DataError
from classmark.io.formats.input_source import InputSource
from classmark.io.tables.table import Table, build_frame

_QUOTED_PATTERN = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE_PATTERN = re.compile(rf"@attribute\s+({_QUOTED_PATTERN}|[^\s{{]+)", re.IGNORECASE)
_CELL_PATTERN = re.compile(rf"(?:^|,)\s*({_QUOTED_PATTERN}|[^,]*)\s*(?=,|$)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(source: InputSource) -> list[Table]:
    """Return the `@data` section of `source` as one table."""
    source.chunks.read_to_end()
    names: list[str] = []
    rows, line_numbers, is_data_section = [], [], False
    for line_number, line in enumerate(re.split(r"\r\n?|\n", source.chunks.chunk.decode()), 1):
        if not (line := line.strip()) or line.startswith("%"):
            continue
        if not is_data_section:
            if attribute := _ATTRIBUTE_PATTERN.match(line):
                names.append(_parse_value(attribute[1]) or "")
            is_data_section = line.lower().startswith("@data")
            continue
        if line.startswith("{"):
            raise DataError(f"{source.name} is a sparse ARFF file. Save it in the dense format.")
        row = [_parse_value(cell.strip()) for cell in _CELL_PATTERN.findall(line)]
        if len(row) != len(names):
            location = f"{source.name} line {line_number}"
            raise DataError(f"{location} has {len(row)} values for {len(names)} attributes.")
        rows.append(row)
        line_numbers.append(line_number)
    if not rows:
        raise DataError(f"{source.name} has no rows after an @data line.")
    # Weka's converters name the class attribute "@@class@@" or "class-att".
    names = ["class" if name in ("@@class@@", "class-att") else name for name in names]
    return [Table(build_frame(names, zip(*rows, strict=True)), source.name, line_numbers)]


def _parse_value(cell: str) -> str | None:
    if re.fullmatch(_QUOTED_PATTERN, cell):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])
    return None if cell == "?" else cell
