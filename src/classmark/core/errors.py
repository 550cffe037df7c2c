"""Exception classes. A `ClassmarkError` message states the cause and the fix."""


class ClassmarkError(ValueError):
    """Base class of the errors that the user can fix."""


class DataError(ClassmarkError):
    """The input data cannot be read or used."""


class ModelFileError(ClassmarkError):
    """The file is not a complete classmark model that this version can open."""


class ClusterError(ClassmarkError):
    """The cluster is unreachable, or cannot run the job."""


class UsageError(ClassmarkError):
    """An option or setting is invalid, whatever the data."""


class UnavailableError(Exception):
    """One family cannot be trained in this environment or time budget; others may be."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason} ({detail})" if detail else reason)
        self.reason = reason
        """Contains no URL or path, so a model file can store it."""
