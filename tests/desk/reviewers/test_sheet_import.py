import pytest
from support.samples import write_csv

import classmark
from classmark.desk.reviewers import repository
from classmark.desk.reviewers.sheet_import import Reviewer, read_reviewer_sheet


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["name", "email", "interests", "papers"],
            ["Ann Lee", "a@x.org", "soil", "One; Two"],
            ["Bo Li", "", "", ""],
        ],
        [
            ["Our panel"],
            [],
            ["Reviewer ", "E-mail", "Research Interests", "Past Papers"],
            ["Ann  Lee", "a@x.org", "soil", "One\nTwo"],
            ["", "", "", ""],
            ["Bo Li"],
        ],
        [
            ["Title", "First name", "Last name", "email", "expertise", "paper"],
            ["Dr", "Ann", "Lee", "a@x.org", "soil", "One"],
            ["Dr", "Ann", "Lee", "", "soil", "Two"],
            ["", "Bo", "Li", "", "", ""],
        ],
    ],
)
def test_sheet_layouts_yield_the_same_reviewers(rows, tmp_path):
    path = write_csv(tmp_path / "r.csv", rows, "utf-16", delimiter=";")
    assert read_reviewer_sheet(path, "r.csv").reviewers == [
        Reviewer("Ann Lee", "a@x.org", "soil", ["One", "Two"]),
        Reviewer("Bo Li"),
    ]


def test_reimport_keeps_existing_reviewers_and_fields(desk, tmp_path):
    def import_lines(*lines):
        path = write_csv(tmp_path / "r.csv", [line.split(",") for line in lines])
        sheet = read_reviewer_sheet(path, "")
        repository.import_reviewers(desk, sheet.reviewers)
        return sheet.format_summary()

    def get_stored_fields():
        rows = repository.list_reviewers(desk)
        return [(row.name, row.email, row.interests, row.papers) for row in rows]

    summary = import_lines(
        "name,email,Areas of interest,paper 1,paper 2,phone",
        "Al,-,soil,One,Two,1",
        "Bo,-,optics,,,2",
        "Cy,office@x.org,law,,,3",
        "Di,office@x.org,art,,,4",
    )
    assert summary == "Imported 4 reviewers. These columns were not used: 'phone'."
    initial_fields = get_stored_fields()
    assert initial_fields[0] == ("Al", "", "soil", "One\nTwo")
    import_lines("name,email", "Al,al@x.org", "Cy,")
    assert get_stored_fields() == [("Al", "al@x.org", "soil", "One\nTwo"), *initial_fields[1:]]


def test_sheet_without_a_name_column_is_rejected(tmp_path):
    path = write_csv(tmp_path / "r.csv", [["who", "what"], ["a", "b"]])
    with pytest.raises(classmark.DataError, match=r"^upload\.csv needs a column 'name'"):
        read_reviewer_sheet(path, "upload.csv")
