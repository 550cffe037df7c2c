import zipfile

import pytest

import classmark
from classmark import DataError
from classmark.io.manuscripts import limits

FILES = {"Food/a.txt": "crème soup", "Food/deep/b.md": "# Bread", "word/c.txt": "late goal"}


@pytest.fixture
def write_archive(tmp_path):
    def write_members(members, name="documents.zip"):
        with zipfile.ZipFile(path := tmp_path / name, "w") as archive:
            for member_name, text in members.items():
                archive.writestr(member_name, text)
        return path

    return write_members


@pytest.mark.parametrize(("prefix", "separator"), [("", "/"), ("export/", "/"), ("./", "\\")])
def test_archive_is_read_like_directory_without_extraction(prefix, separator, write_archive):
    members = {(prefix + name).replace("/", separator): text for name, text in FILES.items()}
    path = write_archive(members | {"__MACOSX/Food/._a.txt": "x", ".DS_Store": "x", "Empty/": ""})
    texts, labels = classmark.read(path)
    assert texts["text"].to_list() == ["crème soup", "Bread", "late goal"]
    assert labels == ["Food", "Food", "word"]
    assert list(path.parent.iterdir()) == [path]


def test_rewritten_archive_is_read_again(write_archive):
    for text in ("first", "second text"):
        assert classmark.read(write_archive(FILES | {"Food/a.txt": text}))[0]["text"][0] == text


def test_damaged_member_affects_only_its_row(write_archive, caplog):
    path = write_archive(FILES)
    path.write_bytes(path.read_bytes().replace(b"late goal", b"late gaol"))
    assert classmark.read(path)[0]["text"].to_list() == ["crème soup", "Bread", ""]
    assert "damaged in the archive" in caplog.text


@pytest.mark.parametrize("name", ["../a.txt", "/a.txt", "A/../../a.txt", "..\\a.txt", "C:/a.txt"])
def test_entry_outside_root_is_rejected(name, write_archive):
    with pytest.raises(DataError, match="outside the archive's root"):
        classmark.read(write_archive(FILES | {name: "x"}))


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_ARCHIVE_ENTRIES", "3 entries"), ("MAX_ARCHIVE_BYTES", "unpacks")]
)
def test_archive_over_limit_is_rejected(limit, message, write_archive, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(DataError, match=message):
        classmark.read(write_archive(FILES))


def test_latex_includes_only_members_under_its_directory(write_archive):
    source = r"\title{T} \input{part} \input{../B/other}"
    path = write_archive({"A/main.tex": source, "A/part.tex": "inside", "B/other.tex": "outside"})
    assert classmark.read(path)[0]["text"][0].split() == ["T", "inside"]
