"""The limits on the number of classes."""

from classmark.core.errors import UsageError

MAX_DENSE_CLASSES = 2000
"""The limit for whatever needs arrays of rows by classes, or of classes by classes."""
_MAX_DENSE_CELLS = 100_000_000


def validate_dense_class_count(class_count: int, operation: str) -> None:
    """Raise `UsageError` if `class_count` is too many for `operation`, a capitalized phrase."""
    if class_count > MAX_DENSE_CLASSES:
        raise UsageError(
            f"{operation} supports at most {MAX_DENSE_CLASSES:,} classes, got {class_count:,}."
        )


def validate_dense_shape(shape: tuple[int, int]) -> None:
    """Raise `UsageError` if an array of rows by classes of this `shape` is too large to build."""
    row_count, class_count = shape
    if class_count > MAX_DENSE_CLASSES and row_count * class_count > _MAX_DENSE_CELLS:
        raise UsageError(
            f"A value for each of {row_count:,} rows and {class_count:,} classes exceeds the limit "
            f"of {_MAX_DENSE_CELLS:,} values. Pass at most {_MAX_DENSE_CELLS // class_count:,} "
            "rows, or request only the most likely classes with --top (in Python, `top`)."
        )
