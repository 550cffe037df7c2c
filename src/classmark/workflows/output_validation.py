"""Validate output paths before a workflow starts."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from classmark.core.errors import DataError, UsageError
from classmark.core.runtime.atomic_write import validate_destination

PathLike = str | os.PathLike[str]

_DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".json", ".arff")
_CLASSES_SUFFIXES = (".csv", ".xlsx", ".parquet", ".jsonl")
_SAMPLE_BYTES = 100_000
_MODEL_PATTERN = re.compile(rb'(?s).{8}\{.*"__metadata__": ?\{"classmark":')
_VECTORS_PATTERN = re.compile(rb"(\d+ \d+\r?\n)?\S+( -?\d[\d.eE+-]*)+ ?\r?\n")
_REPORT_SIGNATURE = b"<footer>Made by classmark "
_RIS_SIGNATURE = b"N1  - classmark: "


def validate_report_path(report: PathLike | None, input_paths: Iterable[Path]) -> None:
    """Raise `UsageError` if `report` is set and is not HTML, not writable or in `input_paths`."""
    if report:
        if Path(report).suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"The report is an HTML file, so its path must end in .html: {report}")
        _validate_path(Path(report), input_paths, _is_report)


def validate_results_path(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `UsageError` if `path` has no writer, is not writable or is in `input_paths`."""
    from classmark.io.writers.registry import validate_output_path

    validate_output_path(path, ())
    _validate_path(path, input_paths, _has_results)


def validate_classes_path(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `UsageError` if `path` is not a table's path, is not writable or is an input."""
    if path.suffix.lower() not in _CLASSES_SUFFIXES:
        raise UsageError(
            f"Cannot write classes to {path}. Use a suffix: {', '.join(_CLASSES_SUFFIXES)}."
        )
    _validate_path(path, input_paths, _has_proposed_classes)


def validate_model_path(path: Path, input_paths: Iterable[Path] = ()) -> None:
    """Raise `UsageError` if `path` is not writable, is in `input_paths` or is another file type."""
    _validate_path(path, input_paths, _is_model)
    _validate_file_type(path, _is_model, "a classmark model")


def validate_training_output(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `UsageError` if `train -o path` has a data suffix or fails `validate_model_path`."""
    if path.suffix.lower() in _DATA_SUFFIXES:
        validate_destination(path, input_paths)
        raise UsageError(f"-o is the model path, but {path} looks like data. Use .classmark.")
    validate_model_path(path, input_paths)


def validate_vectors_path(path: Path, input_paths: Iterable[Path] = ()) -> None:
    """Raise `UsageError` if `path` is not writable, is in `input_paths` or is another file type."""
    validate_destination(path, input_paths)
    _validate_file_type(path, _is_vector_file, "a text file of word vectors")


def _validate_path(
    path: Path, input_paths: Iterable[Path], is_output: Callable[[Path], bool]
) -> None:
    """Reject an unwritable `path`, an input, or a file in an input directory unless `is_output`."""
    validate_destination(path, input_paths := list(input_paths))
    if _has_content(path):
        ancestors = {*path.resolve().parents, *(path.parent.resolve() / path.name).parents}
        for directory in filter(Path.is_dir, input_paths):
            if any(map(directory.samefile, ancestors)) and not is_output(path):
                raise UsageError(
                    f"{path} is also an input, in the directory {directory}. "
                    "Give the output another name."
                )


def _validate_file_type(path: Path, has_type: Callable[[Path], bool], type_name: str) -> None:
    if _has_content(path) and not has_type(path):
        raise UsageError(f"{path} exists and is not {type_name}. Give the output another name.")


def _has_content(path: Path) -> bool:
    """Return whether `path` is a non-empty file; `tempfile.mkstemp` creates an empty one."""
    return path.exists() and path.stat().st_size > 0


def _read_head(path: Path) -> bytes:
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    with suppress(OSError, EOFError, zlib.error), open_file(path, "rb") as file:
        return file.read(_SAMPLE_BYTES)
    return b""


def _is_model(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_MODEL_PATTERN.match(file.read(_SAMPLE_BYTES)))


def _is_vector_file(path: Path) -> bool:
    return bool(_VECTORS_PATTERN.match(_read_head(path)))


def _is_report(path: Path) -> bool:
    return _REPORT_SIGNATURE in path.read_bytes()


def _has_results(path: Path) -> bool:
    """Return whether `path` has the result columns of `predict`, or its note in a RIS record."""
    if path.suffix.lower() == ".ris":
        return _RIS_SIGNATURE in _read_head(path)
    return _has_columns(path, ("predicted", "confidence", "status"))


def _has_proposed_classes(path: Path) -> bool:
    return _has_columns(path, ("label", "description", "keywords", "size"))


def _has_columns(path: Path, expected_names: tuple[str, ...]) -> bool:
    from classmark.io.formats.registry import read_batches
    from classmark.io.tables.column_names import OUTPUT_PREFIX
    from classmark.io.tables.read_options import ColumnOptions, ReadOptions

    options = ReadOptions(ColumnOptions(trained_text=expected_names))  # locates the header row
    with suppress(DataError), closing(read_batches(path, options)) as tables:  # type: ignore[type-var]
        names = {name.removeprefix(OUTPUT_PREFIX) for name in next(tables).frame.columns}
        return names.issuperset(expected_names)
    return False
