import pytest

from classmark.io.manuscripts.header.person_names import parse_names


@pytest.mark.parametrize(
    ("byline", "expected"),
    [
        ("Ann Lee1,2*, Bo O'Neil† and C.-H. Wu", ["Ann Lee", "Bo O'Neil", "C.-H. Wu"]),
        ("Ann Lee, MD, PhD; Bo Day Jr., MPH", ["Ann Lee", "Bo Day Jr."]),
        ("Ann Lee, Senior Member, IEEE, and Bo Day", ["Ann Lee", "Bo Day"]),
        ("By Ann Lee (ann@a.example) & Bo\nDay", ["Ann Lee", "Bo Day"]),
        (
            "Ann Lee, Example University, New Town\nBo Day, Sample Institute\nOld Town",
            ["Ann Lee", "Bo Day"],
        ),
        ("Authors: Lee, A. B., Day, B., & Wu, C.", ["Lee A. B.", "Day B.", "Wu C."]),
        ("PGS.TS. Ann Lee, Arş. Gör. Bo Day", ["Ann Lee", "Bo Day"]),
        ("Ann Lee\nExample University\nBo Day\nSample Institute\nOld Town", ["Ann Lee", "Bo Day"]),
        ("Anonymous Authors", []),
        ("Deep Learning, a survey", []),
        ("Department of Soil Science", []),
    ],
)
def test_parse_names_returns_only_person_names(byline, expected):
    assert parse_names(byline) == expected
