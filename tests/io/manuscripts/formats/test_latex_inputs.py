import pytest

import classmark
from classmark.io.manuscripts import limits
from classmark.io.manuscripts.manuscript import ReadScope, read_manuscript


@pytest.fixture
def write_paper(tmp_path):
    def write_files(body, **included_files):
        (directory := tmp_path / "paper").joinpath("parts").mkdir(parents=True)
        for name, text in included_files.items():
            (directory / "parts" / f"{name}.tex").write_text(text)
        path = directory / "main.tex"
        path.write_text(
            f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\n\\end{{document}}"
        )
        return path

    return write_files


def test_nested_includes_supply_header_and_body(write_paper):
    abstract = "Roots grow deeper in plots with compost than in plots without it, in every season."
    path = write_paper(
        "\\input{parts/front}\n\\include{parts/section.tex} % \\input{parts/draft}\n",
        front="\\title{Compost and Root Depth}"
        "\\begin{abstract}\\input parts/summary \\end{abstract}",
        summary=f"{abstract} % a comment",
        section="\\section{Introduction}\nBody text.",
        draft="\nDraft text.",
    )
    manuscript = classmark.extract(path)
    assert (manuscript.title, manuscript.abstract) == ("Compost and Root Depth", abstract)
    assert manuscript.text.endswith("Body text.")


def test_cycles_missing_files_and_files_outside_directory_are_omitted(write_paper, tmp_path):
    (secret_path := tmp_path / "secret.tex").write_text("hidden")
    names = ("parts/a", "missing", "../secret", secret_path, "link", "notes.txt")
    body = " ".join(f"\\input{{{name}}}" for name in names)
    path = write_paper(body, a="once \\input{parts/a} \\input{main}")
    path.with_name("link.tex").symlink_to(secret_path)
    path.with_name("notes.txt").write_text("hidden")
    assert classmark.extract(path).text == "once"


def test_includes_are_not_followed_by_default_as_for_uploads(write_paper):
    path = write_paper("visible \\input{parts/a}", a="hidden")
    assert read_manuscript(path, ReadScope.TEXT, None).text == "visible"


@pytest.mark.parametrize(
    ("text", "message"),
    [("\\input{parts/b}" * 40, "1,000 includes"), ("a" * (limits.MAX_LATEX_BYTES // 30), "10 MB")],
    ids=["count", "size"],
)
def test_includes_over_limit_are_rejected(write_paper, text, message):
    with pytest.raises(classmark.DataError, match=message):
        classmark.extract(write_paper("\\input{parts/a}" * 40, a=text, b="b"))
