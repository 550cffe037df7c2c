"""Parse a classes file: a table of labels, an Annif vocabulary, or one label per line."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.formats.registry import read_table
from classmark.io.loaders.class_matching import ClassMatcher, is_decimal_number
from classmark.io.tables.column_content import format_text_column
from classmark.io.tables.column_names import LABEL_NAME_GROUPS, filter_names, normalize_name
from classmark.io.tables.label_cells import extract_labels
from classmark.io.tables.label_parsing import normalize_label, normalize_number, unescape_label
from classmark.io.tables.read_options import ColumnOptions, ReadOptions, SourceOptions
from classmark.io.tables.table import Table

# Normalized column names, in descending priority.
_NAME_COLUMNS = ("name", "names", "classname", "title", "preflabel", "caption")
_ID_COLUMNS = ("uri", "id")
_LABEL_COLUMNS = (
    *LABEL_NAME_GROUPS[0], "classes", *LABEL_NAME_GROUPS[1], "code", *_ID_COLUMNS, "notation",
    *_NAME_COLUMNS,
)  # fmt: skip
_DESCRIPTION_COLUMNS = ("description", "descriptions", "definition", "keywords")
_PARENT_COLUMNS = ("parent", "parentid", "parentlabel", "parentcode", "broader")
_OPTIONAL_COLUMNS = (_NAME_COLUMNS, _DESCRIPTION_COLUMNS, _PARENT_COLUMNS, _ID_COLUMNS)
_LANGUAGE_SUFFIX = r"[_@ ](?!id$|url$|uri$|key$|old$|new$)([a-z]{2,3}(?:-\w+)?)"
_LANGUAGE_PATTERN = re.compile(rf"(?:name|label|preflabel){_LANGUAGE_SUFFIX}")
_SYNONYM_PATTERN = re.compile(
    rf"(?:synonyms?|alt_?labels?|aliases|notation)(?:{_LANGUAGE_SUFFIX})?"
)
_URI_PATTERN = re.compile(r"<(\w+:[^<>\s]+)>")
_ANNIF_LINE_PATTERN = re.compile(r"(?:<[^<>\s]+>|https?://\S+)\t")
_HEADER_SEARCH_LINES = 20
_LIST_MARKER_PATTERN = re.compile(r"^(?:[-*•]|\d{1,3}[.)])\s+")
_DESCRIPTION_START_PATTERN = re.compile(r"\s*(?:\t|: |：| [-–—] )\s*")


def read_class_file(path: Path) -> list[ClassEntry]:
    """Return the classes in the file at `path`, in any format that holds a table."""
    if (suffix := path.suffix.lower()) in (".txt", ".csv", ".tsv"):
        table = read_table(path, ReadOptions(source=SourceOptions(lines=True)))
        lines = list(filter(None, _read_cells(table, "text")))
        rows = [
            re.split(r"[\t,;|]", line.replace('"', "")) for line in lines[:_HEADER_SEARCH_LINES]
        ]
        index = next((index for index, row in enumerate(rows) if _is_header(row, index)), None)
        start = next((i for i in range(len(rows)) if _ANNIF_LINE_PATTERN.match(lines[i])), None)
        if start is not None and (index is None or start <= index):
            return [_parse_annif_line(x, path) for x in lines[start:] if not x.startswith("#")]
        if index is not None and len(rows[index]) == 1:
            return _parse_single_column(lines[index + 1 :])
        if index is None and suffix == ".txt":
            return _parse_lines(lines)
        if index is None and rows and len(rows[0]) == 1:
            return _parse_single_column(lines)
    table = read_table(
        path, ReadOptions(ColumnOptions(text=("label", "uri", "name", "description", "parent")))
    )
    names = table.frame.columns
    if _find_column(names, _LABEL_COLUMNS):
        return parse_class_table(table)
    if suffix == ".json" and len(table.frame) == 1:  # an object from label to description
        return [ClassEntry(name, description=_read_cells(table, name)[0]) for name in names]
    if len(names) == 1:  # except in JSON, the reader took the first class for a header
        labels = [*names[: suffix != ".json"], *_read_cells(table, names[0])]
        return [ClassEntry(label) for label in labels if label]
    return parse_class_table(table)


def _is_header(cells: Sequence[str], line_index: int) -> bool:
    """Return whether `cells` name columns. Below the first line, "Field" is probably a class."""
    is_certain = _find_column(cells, ("label", "description"))
    return bool(_find_column(cells, _LABEL_COLUMNS) and (is_certain or not line_index))


def _parse_single_column(lines: Sequence[str]) -> list[ClassEntry]:
    """Return a class per CSV row. A comma is part of the label, even without quotes."""
    labels = (",".join(row).strip(", ") for row in csv.reader(f"{line}\n" for line in lines))
    return [ClassEntry(label) for label in labels if label]


def _parse_lines(lines: Sequence[str]) -> list[ClassEntry]:
    """Return a class per line, without comments and list markers.

    A tab, colon or dash starts a description, if the labels then differ.
    """
    text = "\n".join(_LIST_MARKER_PATTERN.sub("", x) for x in lines if not x.startswith("# "))
    lines = re.sub(r"([:：])\n", r"\1 ", text).splitlines()  # a description on the next line
    pairs = [[*_DESCRIPTION_START_PATTERN.split(line, maxsplit=1), ""] for line in lines]
    if len({pair[0] for pair in pairs}) < len(pairs):
        return list(map(ClassEntry, lines))
    return [ClassEntry(pair[0], description=pair[1]) for pair in pairs]


def _parse_annif_line(line: str, path: Path) -> ClassEntry:
    """Parse `<URI>`, a name and an optional notation, separated by tabs."""
    if not _ANNIF_LINE_PATTERN.match(f"{line}\t"):
        raise DataError(f"{path}: expected <URI>, a tab and a name, got {format_names([line])}.")
    uri, name, notation, *_ = (*map(str.strip, line.split("\t")), "", "")
    return ClassEntry(uri.strip("<>"), name, synonyms=(notation,) if notation else ())


def _strip_brackets(label: str) -> str:
    return match[1] if (match := _URI_PATTERN.fullmatch(label)) else label


def parse_class_table(table: Table) -> list[ClassEntry]:
    """Return a class for each row of `table` that is not blank. Other columns are ignored."""
    names = table.frame.columns
    if (label_column := _find_column(names, _LABEL_COLUMNS)) is None:
        raise DataError(
            f"{table.source} needs a header with the column 'label', and optionally 'name', "
            f"'description' and 'parent'. Its columns are {format_names(names)}."
        )
    others = [name for name in names if name != label_column]
    languages = {
        x: match[1] for x in others if (match := _LANGUAGE_PATTERN.fullmatch(normalize_name(x)))
    }
    columns = [
        label_column,
        *(_find_column(others, keys) for keys in _OPTIONAL_COLUMNS),
        *languages,
    ]
    synonym_columns = [x for x in others if _SYNONYM_PATTERN.fullmatch(normalize_name(x))]
    synonym_cells = [_read_lists(table, name) for name in synonym_columns]
    entries, ids = [], {}
    for index, row in enumerate(zip(*(_read_cells(table, x) for x in columns), strict=True)):
        label, name, description, parent, row_id, *translated_names = row
        if not (label := _strip_brackets(label)):
            if any(row):
                raise DataError(f"{table.format_row_location(index)} has no {label_column!r}.")
            continue
        pairs = tuple(x for x in zip(languages.values(), translated_names, strict=True) if x[1])
        name = name or next((text for _, text in pairs), "")
        aliases = [*translated_names, *(x for cells in synonym_cells for x in cells[index])]
        synonyms = tuple(x for x in dict.fromkeys(aliases) if x not in ("", name))
        entries.append(ClassEntry(label, name, description, synonyms, parent or None, pairs))
        ids[row_id] = label
    return _resolve_parents(entries, ids)


def _resolve_parents(entries: list[ClassEntry], labels_by_id: dict[str, str]) -> list[ClassEntry]:
    """Return `entries` with labels as parents; a cell may also have an ID or a unique name."""
    if not (parents := {entry.parent for entry in entries} - {None}):
        return entries
    matcher = ClassMatcher(LabelIndex(tuple(entries)))
    labels = {normalize_label(entry.label): entry.label for entry in entries}
    labels |= (exact_labels := {entry.label: entry.label for entry in entries})
    ids = labels_by_id | exact_labels
    resolved = {}
    for parent in parents:
        if is_decimal_number(parent):  # 54 is not 54.00, which may be its child
            resolved[parent] = ids.get(parent) or ids.get(normalize_number(parent), parent)
            continue
        label = labels.get(parent) or labels_by_id.get(parent) or matcher.match_label(parent)
        resolved[parent] = labels.get(label) or labels.get(normalize_label(label), label)
    return [entry._replace(parent=resolved.get(entry.parent)) for entry in entries]


def _read_lists(table: Table, name: str) -> list[list[str]]:
    """Return the items of each cell of `name`: a list, or text separated by `|`, `;` or lines."""
    if table.frame[name].dtype.is_nested():
        return [extract_labels(cell) or [] for cell in table.frame[name].to_list()]
    return [[x.strip() for x in re.split(r"[|;\n]", cell)] for cell in _read_cells(table, name)]


def _find_column(names: Sequence[str], keys: Sequence[str]) -> str | None:
    """Return the first of `names` that matches the earliest of `keys`, or None."""
    return next((name for key in keys for name in filter_names(names, [key])), None)


def _read_cells(table: Table, name: str | None) -> list[str]:
    if name is None:
        return [""] * len(table.frame)
    return list(map(unescape_label, format_text_column(table.frame[name])))
