"""The options of `classmark label` that a project remembers between runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

from classmark.core.errors import UsageError
from classmark.io.formats.registry import STANDARD_INPUT
from classmark.io.tables.read_options import ReadOptions
from classmark.workflows.sources import build_read_options

DEFAULT_RECALL = 0.95


@dataclass(frozen=True)
class ProjectSettings:
    """None means that an option was not given. The field names are the stored keys."""

    classes: Sequence[Sequence[str]] | None = None
    """The label, name and description of each class in the classes file."""
    find: str | None = None
    recall: float | None = None
    text: Sequence[str] | None = None
    label: Sequence[str] | None = None
    label_separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    lines: bool | None = None

    def apply_defaults(self, stored: Mapping[str, Any]) -> Self:
        """Return a copy in which each option that was not given has its value in `stored`."""
        defaults = {field.name: stored.get(field.name) for field in fields(self)}
        return type(self)(**defaults | {k: v for k, v in asdict(self).items() if v is not None})

    def build_read_options(self, threads: int | None) -> ReadOptions:
        """Return the options for reading the input on `threads` threads."""
        return build_read_options(
            self.text,
            threads=threads,
            sheet=self.sheet,
            encoding=self.encoding,
            label=self.label,
            multi_label=self.label_separator,
            lines=bool(self.lines),
        )


def resolve_project_directory(paths: Sequence[Path], directory: Path | None) -> Path:
    """Return `directory`, or by default one beside the first of the input `paths`."""
    if STANDARD_INPUT in paths:
        raise UsageError("The export reads the input again, so it cannot be - (standard input).")
    first_path = paths[0] if paths[0].name not in ("", "..") else paths[0].resolve()
    directory = directory or first_path.parent / f"{first_path.name}.labelling"
    for path in paths:
        if directory.resolve().is_relative_to(path.resolve()):
            message = f"The project {directory} is inside the input {path}."
            raise UsageError(f"{message} Name another directory with --project.")
    return directory
