"""ZIP archives of documents. A member has the path `ARCHIVE/NAME` and is never written to disk."""

import os
import re
import stat
import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from classmark.core.errors import DataError
from classmark.io.manuscripts import limits
from classmark.io.manuscripts.file_discovery import is_ignored_name
from classmark.io.manuscripts.format_detection import ZIP_SIGNATURE

_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype", "word/document.xml", "xl/workbook.xml"}
_ZIP64_END_PATTERN = re.compile(rb"(?s)PK\x06\x06.{28}(.{8})")  # group 1 is the entry count
_END_RECORD_BYTES = 66_000
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800


def is_archive(path: Path) -> bool:
    """Return whether `path` is a ZIP file other than an office document or workbook."""
    if not path.is_file():
        return False
    if path.suffix.lower() != ".zip" and _read_bytes(path, 0, 4) != ZIP_SIGNATURE:
        return False
    try:
        with _open_archive(path) as archive:
            return _OFFICE_MEMBERS.isdisjoint(archive.namelist())
    except DataError:
        return path.suffix.lower() == ".zip"


def list_members(path: Path) -> list[str]:
    """Return the relative names of the documents in the archive at `path`, in a directory's order.

    Raises `DataError` if there are none, or if the archive is invalid or exceeds a limit.
    """
    with _open_archive(path) as archive:
        members = _index_members(archive, path)
    if not members:
        raise DataError(f"The archive {path} contains no files.")
    return sorted(members, key=lambda name: name.replace("/", "\0"))  # by path component


def find_archive(path: Path) -> Path | None:
    """Return the regular file among the ancestors of `path`, or None if it is not in one."""
    return next(filter(os.path.isfile, path.parents), None)


def read_member(archive_path: Path, path: Path, max_bytes: int) -> bytes | None:
    """Return the content of the member `path` of `archive_path`, or None if there is none.

    Raises `DataError` if it is encrypted, damaged or larger than `max_bytes`.
    """
    file_stat = archive_path.stat()
    archive, members = _load_archive(archive_path, file_stat.st_mtime_ns, file_stat.st_size)
    if (member := members.get(path.relative_to(archive_path).as_posix())) is None:
        return None
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise DataError("The archive has a password. Create a copy without one.")
    limits.validate_size(member.file_size, max_bytes, "The file has")
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    except NotImplementedError:
        raise DataError("Its compression method is not supported. Extract the archive.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DataError("The file is damaged in the archive.") from None


@lru_cache(maxsize=1)
def _load_archive(
    path: Path, *cache_key: int
) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """The cache avoids parsing the central directory once per member."""
    archive = _open_archive(path)
    return archive, _index_members(archive, path)


def _read_bytes(path: Path, offset: int, byte_count: int) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(offset, 0))
        return stream.read(byte_count)


def _open_archive(path: Path) -> zipfile.ZipFile:
    try:
        end_record = _read_bytes(path, path.stat().st_size - _END_RECORD_BYTES, _END_RECORD_BYTES)
        for entry_count in _ZIP64_END_PATTERN.findall(end_record)[-1:]:  # before parsing them all
            _validate_entry_count(int.from_bytes(entry_count, "little"), path)
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise DataError(f"{path} is truncated, or is not a ZIP archive.") from None


def _validate_entry_count(entry_count: int, path: Path) -> None:
    if entry_count > limits.MAX_ARCHIVE_ENTRIES:
        raise DataError(
            f"{path} has {entry_count:,} entries, and the limit is "
            f"{limits.MAX_ARCHIVE_ENTRIES:,}. Extract it and pass the directory."
        )


def _index_members(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    """Return the regular files of `archive` by normalized name, except ignored names."""
    _validate_entry_count(len(archive.infolist()), path)
    members = {}
    for member in archive.infolist():
        name = _decode_name(member).replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if ".." in parts or PureWindowsPath(name).anchor:
            raise DataError(f"{path} has an entry outside the archive's root: {name!r}.")
        is_file = parts and not name.endswith("/") and not stat.S_ISLNK(member.external_attr >> 16)
        if is_file and not any(map(is_ignored_name, parts)):
            if (name := "/".join(parts)) in members:
                raise DataError(f"{path} has two entries called {name!r}.")
            members[name] = member
    byte_count = sum(member.file_size for member in members.values())
    limits.validate_size(byte_count, limits.MAX_ARCHIVE_BYTES, f"{path} unpacks to")
    return members


def _decode_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without setting the flag that declares them."""
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename
