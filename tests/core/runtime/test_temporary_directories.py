import os
import subprocess
import sys
import tempfile

import pytest

from classmark.core.runtime.temporary_directories import (
    create_temporary_directory,
    delete_stale_directories,
)

OWNER_SCRIPT = """
from classmark.core.runtime.temporary_directories import create_temporary_directory
with create_temporary_directory() as directory:
    (directory / "upload.txt").write_text("private")
    print(flush=True)
    input()
"""


@pytest.fixture
def temporary_root(tmp_path, monkeypatch):
    (root := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    return root


def test_directory_is_private_and_deleted_on_exit(temporary_root):
    with create_temporary_directory() as directory:
        (directory / "a.txt").write_text("private")
        delete_stale_directories()
        assert (directory / "a.txt").exists()
        assert directory.parent.stat().st_mode & 0o077 == 0
    assert list(temporary_root.iterdir()) == []


def test_next_command_deletes_directory_only_after_its_owner_is_killed(cli, temporary_root):
    environment = os.environ | {"TMPDIR": str(temporary_root)}
    command, pipe = [sys.executable, "-c", OWNER_SCRIPT], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        process.stdout.readline()
        cli("--version")
        assert len(list(temporary_root.rglob("upload.txt"))) == 1
        process.kill()
        process.wait()
    assert len(list(temporary_root.rglob("upload.txt"))) == 1
    cli("--version")
    assert list(temporary_root.iterdir()) == []


def test_symbolic_link_is_not_followed(temporary_root, tmp_path):
    (content := tmp_path / "other" / "content").mkdir(parents=True)
    (temporary_root / "classmark-tmp-link").symlink_to(content.parent)
    delete_stale_directories()
    assert content.exists()
