"""Join the level columns of a table into one path per label."""

import logging
from collections.abc import Sequence
from itertools import takewhile

from classmark.core.data.label_index import PATH_SEPARATOR, normalize_path
from classmark.core.errors import DataError
from classmark.io.tables.label_columns import LabelFormat, ParsedLabels, read_labels
from classmark.io.tables.label_parsing import RowLabels, canonicalize_labels
from classmark.io.tables.table import Table

log = logging.getLogger(__name__)


def read_level_labels(
    table: Table, names: Sequence[str], label_format: LabelFormat
) -> ParsedLabels:
    """Return the paths in the columns `names` of `table`, which go from the top level down.

    A path ends at its first blank level. Lists in several levels are paired by position.

    Raises:
        DataError: A level is blank above one that is not, or lists differ in length.
    """
    columns = [read_labels(table, [name], label_format) for name in names]
    levels = [column.rows for column in columns]
    if not label_format.is_exact:  # by level, so that "physics" and "Physics" are one parent
        pairs = zip(levels, names, strict=True)
        levels = [canonicalize_labels(rows, name, (), is_multi_label=True) for rows, name in pairs]
    if len(names) == 1:  # its cells are whole paths
        levels = [[row and tuple(map(normalize_path, row)) for row in levels[0]]]
    rows, paths = list(zip(*levels, strict=True)), {}
    _warn_about_reversed_levels(set(rows), names)
    for index, cells in enumerate(rows):
        if cells not in paths:
            try:
                paths[cells] = _join_cells(cells, names)
            except DataError as error:
                raise DataError(f"{table.format_row_location(index)}: {error}") from None
    return ParsedLabels([paths[cells] for cells in rows], any(x.is_multi_label for x in columns))


def _warn_about_reversed_levels(rows: set[tuple[RowLabels, ...]], names: Sequence[str]) -> None:
    for index in range(1, len(names)):
        pairs = {(row[index - 1], row[index]) for row in rows if row[index - 1] and row[index]}
        if len(pairs) == len(dict(pairs)) > len({lower for _, lower in pairs}):
            message = "Check: %r seems to be above %r. Give the levels from the top down."
            log.warning(message, names[index], names[index - 1])


def _join_cells(cells: Sequence[RowLabels], names: Sequence[str]) -> RowLabels:
    levels = [cell or () for cell in takewhile(bool, cells)]
    if any(cells[len(levels) :]):
        raise DataError(f"the level {names[len(levels)]!r} is blank, but a lower level is not.")
    if not levels:
        return cells[0]
    paths = levels[0]
    for name, labels in zip(names[1:], levels[1:], strict=False):
        if len(paths) not in (1, len(labels)):
            raise DataError(
                f"the level {name!r} needs a label for each of the {len(paths)} above it, "
                f"got {len(labels)}."
            )
        paths = tuple(map(_append_level, paths * len(labels), labels))
    return paths


def _append_level(path: str, label: str) -> str:
    prefix = path + PATH_SEPARATOR
    return label if label.startswith(prefix) else prefix + label
