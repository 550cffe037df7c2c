"""Find columns by name, and select the text columns of a table."""

import logging
from collections.abc import Sequence

import polars as pl

from classmark.core.errors import DataError
from classmark.core.formatting import format_names
from classmark.io.tables import column_content, column_names
from classmark.io.tables.column_content import format_text_column, sample_cells
from classmark.io.tables.column_names import (
    NOTE_NAMES,
    TEXT_NAMES,
    TextRole,
    filter_names,
    get_leaf_key,
    get_text_role,
    is_output_name,
    normalize_column_name,
)
from classmark.io.tables.read_options import ColumnOptions
from classmark.io.tables.table import Table

DATA_FRAME_SOURCE = "The data frame"
_STATUSES = ["ok", "unsure", "out_of_scope", "empty", "error"]

log = logging.getLogger(__name__)


class ColumnError(DataError):
    """A required column is missing or ambiguous."""


def find_column(table: Table, name: str) -> str | None:
    """Return the column of `table` that matches `name` exactly or after normalization, or None."""
    if name in table.frame.columns:
        return name
    matches = filter_names(table.frame.columns, [normalize_column_name(name)])
    if len(matches) > 1:
        raise DataError(f"{table.source} has {format_names(matches)}. Give the exact name of one.")
    return matches[0] if matches else None


def require_column(table: Table, name: str, option_name: str) -> str:
    """Return `find_column(table, name)`, or raise a `ColumnError` that suggests `option_name`."""
    if (column := find_column(table, name)) is None:
        raise build_column_error(table, f"there is no column {name!r}", option_name)
    return column


def list_repeated_columns(table: Table, name: str) -> list[str]:
    """Return `name` and its repeats in the header, which are read as `label_3` or `label.1`."""
    names, columns = [name], table.frame.columns
    for number, column in enumerate(columns, 1):
        previous = f"{name}_{number - 1}"  # if it is no repeat, the numbers are the user's own
        is_repeat = column == f"{name}_{number}" and (previous in names or previous not in columns)
        if is_repeat or column == f"{name}.{len(names)}":  # pandas' numbering
            names.append(column)
    return names


def list_candidates(table: Table, options: ColumnOptions) -> list[str]:
    """Return the columns of `table` that may be inferred as the text or the label.

    The ID and metadata columns of `options` are excluded, and so is `predict` output, so that no
    model trains on predictions.
    """
    reserved_names = (*options.metadata_columns, *filter(None, [options.id_column]))
    reserved_columns = {find_column(table, name) for name in reserved_names}
    names = [name for name in table.frame.columns if name not in reserved_columns]
    keys = set(map(normalize_column_name, names))
    has_user_status = "predicted" not in keys or "classmarkstatus" in keys
    user_status_columns = filter_names(names, ["status"]) if has_user_status else []
    if "predicted" in keys:  # after a second round, `status` holds the first round's results
        user_status_columns = [
            x
            for x in user_status_columns
            if not sample_cells(table.frame[x]).is_in(_STATUSES).all()
        ]
    return [name for name in names if not is_output_name(name) or name in user_status_columns]


def select_text_columns(
    table: Table, options: ColumnOptions, label_columns: Sequence[str] = ()
) -> list[str]:
    """Return the names of the text columns of `table`.

    The precedence is `options.text`, `table.text_column`, `options.trained_text` or columns
    equivalent to them, standard names, then the only column of prose. `label_columns` are never
    inferred.
    """
    if options.text:
        return [require_column(table, name, "--text") for name in options.text]
    if table.text_column:
        return [table.text_column]
    matches = {name: find_column(table, name) for name in options.trained_text}
    if matches and all(matches.values()):
        return list(filter(None, matches.values()))
    candidates = [name for name in list_candidates(table, options) if name not in label_columns]
    names = _infer_text_columns(table, candidates)
    if matches:
        return _match_trained_columns(table, matches, names)
    if not names:
        raise build_column_error(table, "the text column cannot be inferred", "--text")
    for name in filter_names(candidates, NOTE_NAMES):
        if name not in names and _is_text(table, name) and len(sample_cells(table.frame[name])):
            log.info("Column %r is not part of the text unless --text names it.", name)
    return names


def build_text_frame(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """Return the columns `names` of `table` as strings."""
    return pl.DataFrame({name: format_text_column(table.frame[name]) for name in names})


def join_text_columns(texts: pl.DataFrame) -> pl.Series:
    """Return the non-empty cells of each row of `texts`, joined by newlines."""
    if texts.width == 1:
        return texts.to_series()
    columns = [pl.lit(column.replace("", None)) for column in texts]
    return pl.select(pl.concat_str(columns, separator="\n", ignore_nulls=True)).to_series()


def extract_texts(table: Table, names: Sequence[str]) -> pl.Series:
    """Return one text per row of `table`, joined from the columns `names`."""
    return join_text_columns(build_text_frame(table, names))


def build_column_error(table: Table, cause: str, option_name: str) -> ColumnError:
    """Return an error that states `cause`, lists the columns and suggests `option_name`."""
    if table.source == DATA_FRAME_SOURCE:
        parameter_names = {"--feature": "features", "--date": "dates"}
        option_name = parameter_names.get(option_name, option_name[2:]) + "="
    hint = f"Specify the column with {option_name}."
    if table.frame.width == 1 and option_name == "--text":
        hint += " If the file has no header and one text per line, use --lines."
    columns = format_names(table.frame.columns, 50)
    return ColumnError(f"{table.source}: {cause}. Its columns are {columns}. {hint}")


def _infer_text_columns(table: Table, candidates: Sequence[str]) -> list[str]:
    """Return the text columns among `candidates`; none if they are absent or ambiguous."""
    candidates = [name for name in candidates if _is_text(table, name)]
    nested_names = [name for name in candidates if name in table.derived_columns]
    if names := filter_names(candidates, TEXT_NAMES):
        return _order_text_columns(table, names, candidates)
    notes = filter_names(candidates, NOTE_NAMES)
    others = [name for name in candidates if name not in notes]
    prose_names = [x for x in others if column_content.is_prose(sample_cells(table.frame[x]))]
    names = [name for name in nested_names if get_leaf_key(name) in TEXT_NAMES]
    min_depth = min((name.count(".") for name in names), default=0)
    names = [name for name in names if name.count(".") == min_depth]  # not a type's description
    has_one_parent = len({name.rpartition(".")[0] for name in names}) == 1
    if has_one_parent and set(prose_names) <= set(nested_names):
        return _order_text_columns(table, names, ())
    # A note on most rows may be the text itself, as in an export of comments.
    names = prose_names + [name for name in notes if _is_mostly_filled(table, name)]
    for group in prose_names, names:
        if len(group) == 2 and len(filter_names(group, column_names.SUBJECT_NAMES)) == 1:
            return sorted(group, key=lambda name: get_text_role(name) != TextRole.TITLE)
    names = names or notes
    return names if len(names) == 1 else []


def _is_text(table: Table, name: str) -> bool:
    """Return False for a column of JSON objects, or of values collected from a list of them."""
    column = table.frame[name]
    is_nested_list = name in table.derived_columns and column.dtype != pl.String
    return not is_nested_list and not column_content.contains_objects(column)


def _is_mostly_filled(table: Table, name: str) -> bool:
    cells = format_text_column(table.frame[name].head(column_content.SAMPLE_ROW_COUNT))
    return 2 * (cells.str.strip_chars() != "").sum() > len(cells)


def _order_text_columns(table: Table, names: list[str], candidates: Sequence[str]) -> list[str]:
    """Return `names` in concatenation order, after any subject line among `candidates`."""
    names = sorted(names, key=lambda name: TEXT_NAMES.index(get_leaf_key(name)))
    for name in names:
        if len(list_repeated_columns(table, name)) > 1:
            raise build_column_error(table, f"two columns are called {name!r}", "--text")
    if get_text_role(names[0]) != TextRole.TITLE:
        subjects = filter_names(candidates, column_names.SUBJECT_NAMES)
        names = [name for name in subjects if _is_subject_line(table, name)] + names
    return _drop_redundant_titles(table, names)


def _is_subject_line(table: Table, name: str) -> bool:
    cells = sample_cells(table.frame[name])
    is_varied = column_content.is_prose(cells) and not column_content.is_categorical(cells)
    return is_varied or column_content.is_free_text(cells)


def _drop_redundant_titles(table: Table, names: Sequence[str]) -> list[str]:
    """Return `names` without any title column that is always a prefix of another text column."""
    sample = build_text_frame(table.take(slice(column_content.SAMPLE_ROW_COUNT)), names)
    titles = [name for name in names if get_text_role(name) == TextRole.TITLE]
    bodies = [sample[name] for name in names if name not in titles]

    def is_prefix(title: str) -> bool:
        return any(all(map(str.startswith, body, sample[title])) for body in bodies)

    return [name for name in names if not (name in titles and is_prefix(name))]


def _match_trained_columns(
    table: Table, matches: dict[str, str | None], inferred_names: Sequence[str]
) -> list[str]:
    """Return the columns of `matches`, with one of `inferred_names` for each that is None.

    `matches` maps each of a model's text columns to the column of the same name in `table`.
    """
    missing_names = [name for name, column in matches.items() if column is None]
    unused_names = [name for name in inferred_names if name not in matches.values()]
    roles = {name: get_text_role(name) for name in (*matches, *inferred_names)}
    for group in matches, inferred_names:
        if len(group) == 1 and roles[name := next(iter(group))] == TextRole.NOTE:
            roles[name] = TextRole.BODY  # it is the only text
    for name in missing_names:
        matches[name] = next((x for x in unused_names if roles[x] == roles[name]), None)
        unused_names = [other for other in unused_names if other != matches[name]]
    names = list(filter(None, matches.values()))
    if len(matches) == 1 and (len(inferred_names) == 1 or roles[missing_names[0]] == TextRole.BODY):
        names = list(inferred_names)
    # A table that only lacks a column is refused, since its predictions would be worse.
    has_substitute = any(map(matches.get, missing_names)) or len(matches) == 1
    lacks_only_notes = all(roles[name] == TextRole.NOTE for name in missing_names)
    needs_body = TextRole.BODY in map(roles.get, matches)
    lacks_body = needs_body and all(roles.get(x, get_text_role(x)) != TextRole.BODY for x in names)
    if not names or lacks_body or not (has_substitute or lacks_only_notes):
        raise build_column_error(table, f"there is no column {missing_names[0]!r}", "--text")
    message = "%s: matched %s to the model's text columns %s."
    log.info(message, table.source, format_names(names), format_names(matches))
    return names
