import pytest
from support.labelling import run_labelling_server
from support.samples import write_csv


@pytest.fixture
def input_path(tmp_path, papers):
    """A file of 120 of the demo's papers, without labels, and `classes.csv` beside it."""
    write_csv(path := tmp_path / "papers.csv", [("text",), *((x,) for x in papers[0][:120])])
    classes = ((label, "") for label in sorted(set(papers[1])))
    write_csv(tmp_path / "classes.csv", [("label", "description"), *classes])
    return path


@pytest.fixture
def offline_server(input_path, offline):
    """A server with classes whose encoder cannot be loaded, which also keeps it idle."""
    arguments = input_path, "--classes", input_path.with_name("classes.csv")
    with run_labelling_server(*arguments, environment=offline) as server:
        yield server
