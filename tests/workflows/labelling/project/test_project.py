import sqlite3
import stat
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.samples import write_csv

from classmark.core.errors import DataError, UsageError
from classmark.workflows.labelling.project import actions
from classmark.workflows.labelling.project.input import compute_text_key
from classmark.workflows.labelling.project.project import open_project
from classmark.workflows.labelling.project.settings import ProjectSettings
from classmark.workflows.labelling.session.rows import search_rows

TEXTS = [f"This is message number {word}" for word in ("one", "two", "three", "four", "five")]
SETTINGS = ProjectSettings(classes=[("a", "", ""), ("b", "", "")])


def write_input(path, texts, labels=()):
    labels = [*labels, *[""] * len(texts)]
    write_csv(path, [("text", "label"), *zip(texts, labels, strict=False)])
    return [path]


def commit_action(project, action):
    return project.commit_action(uuid.uuid4().hex, action)


def label_text(project, text, *labels, new_labels=()):
    key = compute_text_key(text)
    expected_labels = {key: project.state.get_row(key).labels}
    commit_action(project, actions.LabelRows(expected_labels, labels, new_labels))


def undo_action(project):
    commit_action(project, actions.Undo(project.state.undo_stack[-1].event.id))


def get_labels(project):
    rows = project.state.rows.items()
    return {project.get_text(key): row.labels for key, row in rows if row.labels is not None}


@pytest.fixture
def paths(tmp_path):
    return write_input(tmp_path / "in.csv", TEXTS)


@pytest.fixture
def project(paths):
    with closing(open_project(paths, settings=SETTINGS)) as project:
        yield project


def test_default_directory_is_private_and_beside_the_input(project, tmp_path):
    label_text(project, TEXTS[0], "a")
    assert project.directory == tmp_path / "in.csv.labelling"
    assert stat.S_IMODE(project.directory.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in project.directory.iterdir()} == {0o600}


def test_labels_stay_on_their_texts_when_the_input_changes(project, paths, caplog):
    for text, label in zip(TEXTS, "abab", strict=False):
        label_text(project, text, label)
    expected_labels = get_labels(project)
    project.close()
    edited_text, respaced_text = f"{TEXTS[2]}, edited", TEXTS[3].replace(" ", "  ")
    write_input(paths[0], ["A new message arrives", respaced_text, edited_text, TEXTS[0]])
    with closing(open_project(paths)) as reopened:
        expected_labels[respaced_text] = expected_labels.pop(TEXTS[3])
        assert get_labels(reopened) == expected_labels
        rows = search_rows(reopened, "", "labelled", None, 0)["rows"]
        assert [row["number"] for row in rows] == [2, 4, None, None]
    assert "no longer has 2 texts" in caplog.text


def test_input_labels_are_used_and_the_project_overrides_them(tmp_path):
    paths = write_input(tmp_path / "in.csv", [*TEXTS, TEXTS[0], " "], "ab")
    content = paths[0].read_bytes()
    with closing(open_project(paths)) as project:
        assert get_labels(project) == {TEXTS[0]: ("a",), TEXTS[1]: ("b",)}
        assert len(project.rows) == len(TEXTS)
        label_text(project, TEXTS[0], "b")
        commit_action(project, actions.EditClass("b", "c"))
    with closing(open_project(paths)) as project:
        assert get_labels(project) == {TEXTS[0]: ("c",), TEXTS[1]: ("c",)}
        assert list(project.state.classes) == ["a", "c"]
    assert paths[0].read_bytes() == content


def test_resent_request_is_applied_once_even_after_a_restart(project, paths):
    action = actions.LabelRows({compute_text_key(TEXTS[0]): None}, ["a"])
    assert project.commit_action("request", action)
    undo_action(project)
    project.close()
    with closing(open_project(paths)) as reopened:
        assert not reopened.commit_action("request", action)
        assert get_labels(reopened) == {}


@pytest.mark.parametrize(
    "stale_action",
    [
        actions.LabelRows(dict.fromkeys(map(compute_text_key, TEXTS)), ["c"]),
        actions.LabelRows({compute_text_key(TEXTS[1]): None}, ["b"]),
        actions.LabelRows({compute_text_key("not in the input"): None}, ["a"]),
        actions.SkipRow(compute_text_key(TEXTS[0])),
        actions.EditClass("b", "d"),
        actions.EditClass("c", "d", expected_description=""),
        actions.EditClass("a", "b", is_merge=True),
        actions.RemoveClass("a"),
        actions.Undo(1),
    ],
)
def test_stale_action_changes_nothing(project, stale_action):
    label_text(project, TEXTS[0], "a")
    commit_action(project, actions.EditClass("b", "c", "a description"))
    with pytest.raises(actions.ConflictError):
        commit_action(project, stale_action)
    assert (get_labels(project), project.state.revision) == ({TEXTS[0]: ("a",)}, 2)


@pytest.mark.parametrize("name", ["", " ", "A", "x" * 201, "bell\a"])
def test_invalid_class_name_is_refused(project, name):
    with pytest.raises(DataError, match="class"):
        commit_action(project, actions.AddClasses([(name, "")]))


def test_merge_of_multi_label_classes_is_undoable(paths):
    with closing(open_project(paths, settings=ProjectSettings(label_separator="|"))) as project:
        label_text(project, TEXTS[0], "a", "b", new_labels=["a", "b"])
        label_text(project, TEXTS[1])
        commit_action(project, actions.EditClass("a", "b", is_merge=True))
        assert get_labels(project) == {TEXTS[0]: ("b",), TEXTS[1]: ()}
        with pytest.raises(DataError, match="separates labels"):
            commit_action(project, actions.EditClass("b", "b|c"))
    with closing(open_project(paths)) as project:
        undo_action(project)
        assert project.is_multi_label
        assert get_labels(project) == {TEXTS[0]: ("a", "b"), TEXTS[1]: ()}


KEYS, NAMES = st.sampled_from(list(map(compute_text_key, TEXTS))), st.sampled_from("abcd")
ACTIONS = st.one_of(
    st.builds(lambda key, name: actions.LabelRows({key: None}, [name], [name], key), KEYS, NAMES),
    st.builds(lambda key, name: actions.LabelRows({key: [name]}, None), KEYS, NAMES),
    st.builds(actions.SkipRow, KEYS),
    st.builds(actions.EditClass, NAMES, NAMES, is_merge=st.booleans()),
    st.builds(actions.RemoveClass, NAMES),
    st.builds(actions.Undo, st.integers(1, 8)),
)


@settings(max_examples=25)
@given(st.lists(ACTIONS, min_size=8, max_size=20))
def test_history_replays_and_undoes_to_the_start(tmp_path_factory, action_list):
    def describe_state(state):
        return list(state.classes), dict(state.rows), +state.class_counts, state.labelled_count

    paths = write_input(tmp_path_factory.mktemp("history") / "in.csv", TEXTS, "a")
    with closing(open_project(paths, settings=SETTINGS)) as project:
        initial_state = describe_state(project.state)
        for action in action_list:
            state = describe_state(project.state)
            try:
                commit_action(project, action)
            except (actions.ConflictError, DataError):
                assert describe_state(project.state) == state
        final_state = describe_state(project.state)
    with closing(open_project(paths)) as project:
        assert describe_state(project.state) == final_state
        while project.state.undo_stack:
            undo_action(project)
        assert describe_state(project.state) == initial_state


def test_search_matches_literal_words_in_any_case(project):
    label_text(project, TEXTS[1], "a")
    commit_action(project, actions.SkipRow(compute_text_key(TEXTS[2])))

    def list_numbers(query="", status="all", label=None):
        return [row["number"] for row in search_rows(project, query, status, label, 0)["rows"]]

    assert list_numbers("FOUR message") == [4]
    assert list_numbers("f.ur") == list_numbers("(") == list_numbers(label="b") == []
    assert list_numbers(label="a") == list_numbers(status="labelled") == [2]
    assert list_numbers(status="skipped") == [3]
    assert list_numbers(status="unlabelled") == [1, 3, 4, 5]


def test_newer_or_damaged_database_is_refused(project, paths):
    project.close()
    with closing(sqlite3.connect(path := project.directory / "project.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(DataError, match="schema version 99"):
        open_project(paths)
    path.write_bytes(content := b"not a database" * 100)
    with pytest.raises(DataError, match="Cannot use the project"):
        open_project(paths)
    assert path.read_bytes() == content


def test_find_is_remembered_and_cannot_change(paths):
    with closing(open_project(paths, settings=ProjectSettings(find="include"))) as project:
        label_text(project, TEXTS[0], project.exclude_label)
    with pytest.raises(UsageError, match="not labelled with --find 'other'"):
        open_project(paths, settings=ProjectSettings(find="other"))
    with closing(open_project(paths)) as project:
        assert (project.settings.find, get_labels(project)) == ("include", {TEXTS[0]: ("exclude",)})


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["absent.csv"], 1, "absent.csv"),
        (["-"], 2, "standard input"),
        ([".", "--project", "labels"], 2, "inside the input"),
        (["in.csv", "--recall", "0.9"], 2, "needs --find"),
        (["in.csv", "--find", "a", "--recall", "95"], 2, "between 0 and 1"),
        (["in.csv", "--find", "a", "--multi-label", "|"], 2, "one label a row"),
        (["in.csv", "--find", "c", "--classes", "classes.csv"], 2, "none of the classes"),
    ],
)
def test_bad_arguments_leave_no_project(cli, paths, arguments, exit_code, message):
    write_csv(Path("classes.csv"), [("label", "description"), ("a", "first"), ("b", "second")])
    assert message in cli("label", *arguments, exit_code=exit_code).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["classes.csv", "in.csv"]


def test_reopening_with_multi_label_is_refused_and_changes_nothing(project, paths):
    label_text(project, TEXTS[0], "a")
    project.close()
    with pytest.raises(UsageError, match="Omit --multi-label"):
        open_project(paths, settings=ProjectSettings(label_separator="|"))
    with closing(open_project(paths)) as project:
        assert not project.is_multi_label


def test_text_columns_may_change_only_if_the_labelled_texts_remain(tmp_path):
    rows = [(text, text, text.upper()) for text in TEXTS]
    write_csv(path := tmp_path / "in.csv", [("first", "copy", "other"), *rows])
    with closing(open_project([path], settings=ProjectSettings(text=["first"]))) as project:
        label_text(project, TEXTS[0], "a", new_labels=["a"])
    with pytest.raises(UsageError, match=r"texts in 'first', not in 'first'.* 'other'"):
        open_project([path], settings=ProjectSettings(text=["first", "other"]))
    for names in (None, ["copy"]):
        with closing(open_project([path], settings=ProjectSettings(text=names))) as project:
            assert (len(project.rows), get_labels(project)) == (5, {TEXTS[0]: ("a",)})


def test_new_classes_with_one_name_are_merged(project):
    commit_action(project, actions.AddClasses([("Card", "lost"), ("c", ""), ("card ", "stolen")]))
    entries = [(x.label, x.description) for x in project.state.classes.values()]
    assert entries[2:] == [("Card", "lost; stolen"), ("c", "")]
