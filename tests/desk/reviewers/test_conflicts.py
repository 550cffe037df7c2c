import pytest

from classmark.desk.reviewers.conflicts import is_paper_author, parse_author_names
from classmark.desk.reviewers.sheet_import import Reviewer


@pytest.mark.parametrize(
    ("name", "authors", "expected"),
    [
        ("Ana María López", "A. B. Smith; Ana Lopez", True),
        ("Prof. Ana López", "Smith, B., López, A.", True),
        ("López, Ana", "Bo Smith, ANA LOPEZ and Cy Young", True),
        ("Trần Văn Đức", "Duc Van Tran", True),
        ("王伟", "李娜、王 伟", True),
        ("Ana López", "Ana Smith; Bo López", False),
        ("Ana López", "Alba López", False),
        ("Ana López", "", False),
    ],
)
def test_is_paper_author_matches_name_variants(name, authors, expected):
    assert is_paper_author(Reviewer(name), "", parse_author_names(authors)) == expected
