"""The documented commands run, the documentation is complete, and its links resolve."""

import inspect
import re
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer
from support.labelling import run_labelling_server

import classmark
from classmark.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
INSTALL_COMMANDS = ("python -m venv ", "pip install ")  # the built wheel has a test of its own
COMMANDS = dict(typer.main.get_command(app).commands)
COMMANDS |= {f"desk {name}": command for name, command in COMMANDS["desk"].commands.items()}


def run_documented_commands(page, cli, monkeypatch):
    """Run every code block of `page`, and return the standard output of its commands."""
    outputs = []
    for language, code in re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True) or [""]
            if program == "cd":
                monkeypatch.chdir(*arguments)
            elif arguments[:1] == ["label"]:
                with run_labelling_server(*arguments[1:]) as server:
                    outputs.append(f"To label: {server.get_json('card')['card']['text']}\n")
            elif program and not line.startswith(INSTALL_COMMANDS):
                assert program == "classmark"
                outputs.append(cli(*arguments).stdout)
    return "".join(outputs)


def test_readme_commands_give_documented_results(cli, monkeypatch):
    cli("demo", "--files", ".")
    stdout = run_documented_commands("README.md", cli, monkeypatch)
    assert min(map(float, re.findall(r"accuracy ([\d.]+)%", stdout))) > 85
    assert re.search(r"maize.*,Agriculture,.*,ok", stdout)
    assert re.search(r"quizzes.docx,Short Weekly.*,Education,", stdout)
    assert Path("sorted.xlsx").exists()
    assert "To label: " in stdout


def test_tutorial_commands_give_documented_results(cli, monkeypatch):
    stdout = run_documented_commands("docs/tutorial.md", cli, monkeypatch)
    assert stdout.count("242 used; 10 skipped (10 with no label)") == 2  # steps 1 and 4
    assert "50 used, none skipped" in stdout
    assert "0 labelled and 250 unlabelled" in stdout
    assert "To label: " in stdout
    draft = pl.read_excel("draft.xlsx", engine="openpyxl")
    assert {*draft["predicted"]} == {*pl.read_csv("classes.csv")["label"]}
    assert "ok" not in draft["status"]
    accuracies = re.findall(r"Quality:  accuracy ([\d.]+)%", stdout)
    assert [float(accuracy) > 85 for accuracy in accuracies] == [True] * 4
    assert re.search(r"maize yields,Agriculture,.*,ok,.*maize", stdout)  # with its explanation
    assert "<h1>Training report</h1>" in Path("report.html").read_text("utf-8")

    papers, inbox, first_round, second_round = (
        pl.read_excel(f"{name}.xlsx", engine="openpyxl")
        for name in ("papers", "inbox", "sorted", "sorted-2")
    )
    result_columns = ["predicted", "confidence", "status"]
    assert first_round.columns == papers.columns + result_columns
    assert first_round.select(papers.columns).equals(papers)
    assert (len(papers), papers["field"].null_count()) == (252, 10)
    labelled_rows = first_round.drop_nulls("field")
    assert (labelled_rows["predicted"] == labelled_rows["field"]).mean() > 0.95
    assert (labelled_rows["status"] == "ok").mean() > 0.8
    assert "ok" not in first_round["status"][:2]  # the two rows that are not papers
    assert inbox["predicted"].to_list() == ["Agriculture", "Physics", "Education"]

    # No row was corrected, so the second model equals the first, and no column is overwritten.
    prefixed_columns = [f"classmark_{name}" for name in result_columns]
    assert second_round.columns == first_round.columns + prefixed_columns
    assert second_round.select(first_round.columns).equals(first_round)
    assert second_round.select(prefixed_columns).rows() == first_round.select(result_columns).rows()

    assert "242 used; 262 skipped" in stdout  # --id leaves one row of each title
    final_round = pl.read_excel("final.xlsx", engine="openpyxl")
    assert final_round.columns == [*second_round.columns, "classmark_filled"]
    answers = pl.when(papers["field"].is_null(), classmark_status="ok").then("classmark_predicted")
    filled_labels = final_round.select(answers).to_series()
    assert filled_labels.count() > 0
    assert final_round["classmark_filled"].to_list() == filled_labels.to_list()
    assert final_round["field"].to_list() == papers["field"].fill_null(filled_labels).to_list()
    assert "not empty" in cli("demo", "--files", ".", exit_code=2).stderr


@pytest.mark.parametrize(("name", "command"), COMMANDS.items())
def test_every_option_is_documented(name, command):
    """Each flag is in its command's section, or in a section that several commands share."""
    sections = (ROOT / "docs/command-line.md").read_text("utf-8").split("\n## ")
    heading = f"`classmark {name.split()[0]}"
    (command_section,) = (section for section in sections if section.startswith(heading))
    shared_sections = [section for section in sections[1:] if not section.startswith("`classmark")]
    flags = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
    assert f"classmark {name}" in command_section
    text = "".join([command_section, *shared_sections])
    assert [flag for flag in flags if not re.search(f"[` ]{flag}[` ]", text)] == []


def test_every_python_api_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    methods = [member for name, member in vars(classmark.Classifier).items() if name[0] != "_"]
    functions = [getattr(classmark, name) for name in classmark.__all__ if name.islower()]
    names = {*classmark.__all__} - {"__version__"}
    for function in filter(callable, (classmark.Classifier, *methods, *functions)):
        if function.__name__ not in ("get_params", "set_params"):  # scikit-learn's
            names |= {function.__name__, *inspect.signature(function).parameters} - {"self"}
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))
    assert {name for name in names if not re.search(rf"(?<![\w-]){name}\b", code)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
