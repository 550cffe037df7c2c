import pytest

import classmark


@pytest.fixture
def extract(tmp_path):
    """A function that extracts from bytes, with a file suffix unrelated to their format."""

    def extract_content(content):
        (tmp_path / "upload.doc").write_bytes(content)
        return classmark.extract(tmp_path / "upload.doc")

    return extract_content
