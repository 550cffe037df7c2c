"""Private temporary directories that a later process deletes if their owner was killed.

The owner holds a file lock, which the operating system releases however the process ends.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "classmark-tmp-"
_LOCK_NAME = "lock"
_CONTENT_NAME = "content"  # created under the lock, so a directory without it may still be live


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield an empty directory that only this user can read, and delete it on exit."""
    from filelock import FileLock

    delete_stale_directories()
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as root,
        FileLock(Path(root, _LOCK_NAME), thread_local=False),
    ):
        (directory := Path(root, _CONTENT_NAME)).mkdir()
        yield directory


def delete_stale_directories() -> None:
    """Delete this user's directories from `create_temporary_directory` whose owner has ended."""
    with suppress(OSError):
        parent = tempfile.gettempdir()
        for name in os.listdir(parent):  # noqa: PTH208 - a Path per entry is several times slower
            if name.startswith(_PREFIX):
                with suppress(OSError):  # includes filelock's Timeout, for a live directory
                    _delete_if_unlocked(Path(parent, name))


def _delete_if_unlocked(root: Path) -> None:
    root_stat = root.lstat()
    is_owned = not hasattr(os, "getuid") or root_stat.st_uid == os.getuid()
    if is_owned and stat.S_ISDIR(root_stat.st_mode) and (root / _CONTENT_NAME).exists():
        from filelock import FileLock

        with FileLock(root / _LOCK_NAME, blocking=False):
            shutil.rmtree(root / _CONTENT_NAME)
        shutil.rmtree(root)
