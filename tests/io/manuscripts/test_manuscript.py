import errno

import pytest

import classmark
from classmark.io.manuscripts.manuscript import (
    ReadScope,
    get_error_code,
    read_manuscript,
    validate_worker_file_access,
)


def test_error_code_is_set_only_by_operating_system_errors(tmp_path):
    path = tmp_path / "a.pdf"
    missing = read_manuscript(path, ReadScope.HEADER, None)
    assert get_error_code(missing) == errno.ENOENT
    assert list(missing.get_header_fields()) == [
        "title",
        "authors",
        "abstract",
        "keywords",
        "error",
    ]
    path.touch()
    empty = read_manuscript(path, ReadScope.HEADER, None)
    assert (empty.error, get_error_code(empty)) == ("The file is empty.", None)


def test_cluster_error_requires_enoent_for_existing_path(tmp_path):
    path = tmp_path / "a.pdf"
    validate_worker_file_access(path, errno.ENOENT)
    path.touch()
    validate_worker_file_access(path, errno.EACCES)
    validate_worker_file_access(path, None)
    with pytest.raises(classmark.ClusterError, match=r"cannot find .*a\.pdf"):
        validate_worker_file_access(path, errno.ENOENT)
