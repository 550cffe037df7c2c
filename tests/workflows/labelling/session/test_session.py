import uuid
from contextlib import closing, contextmanager

import pytest
from support.samples import write_csv
from support.servers import wait_until

from classmark.core.errors import UnavailableError
from classmark.workflows.labelling.learner.active_learner import ActiveLearner
from classmark.workflows.labelling.project.actions import EditClass, LabelRows, Undo
from classmark.workflows.labelling.project.project import open_project
from classmark.workflows.labelling.project.settings import ProjectSettings
from classmark.workflows.labelling.session.session import LabellingSession

pytestmark = pytest.mark.usefixtures("english_encoder")


@pytest.fixture
def true_labels(papers):
    return dict(zip(papers[0][:60], papers[1], strict=False))


@pytest.fixture
def path(tmp_path, true_labels):
    write_csv(tmp_path / "in.csv", [("text",), *((text,) for text in true_labels)])
    return tmp_path / "in.csv"


@contextmanager
def open_session(path, **settings):
    project = open_project([path], settings=ProjectSettings(**settings))
    with closing(LabellingSession(project, threads=1)) as session:
        yield session


def label_row(session, key, label):
    """Label the row `key` as the page does from its main view."""
    session.commit_action(uuid.uuid4().hex, LabelRows({key: None}, [label], [label], key))


def wait_for_quality(session):
    assert session.worker.wait_for_embedding(120)
    return session.worker.submit(lambda learner: learner.estimate_quality()).result()


def test_random_sample_survives_a_rename_and_a_changed_input(path, true_labels, papers):
    with open_session(path) as session:
        wait_for_quality(session)
        for _ in range(16):
            card = session.load_card()
            key = card["key"]
            wait_until(lambda key=key: key in session.worker.snapshot.suggestions)
            label_row(session, key, true_labels[card["text"]])
        label = true_labels[card["text"]]
        session.commit_action("rename", EditClass(label, label.upper()))
        model = session.worker.submit(lambda learner: learner.train_model()).result()
        assert sorted(model.classes) == sorted(session.project.state.classes)
        random_count = wait_for_quality(session)["random_rows"]
        states = session.project.state.rows
        rows = [(session.project.get_text(key), row.labels[0]) for key, row in states.items()]
    assert random_count >= 3
    # The input now has the labels, as an export does, and it lost its last unlabelled rows.
    unlabelled_texts = [text for text in true_labels if text not in dict(rows)][:-3]
    write_csv(path, [("text", "label"), *rows, *((text, "") for text in unlabelled_texts)])
    with open_session(path) as session:
        assert wait_for_quality(session)["random_rows"] >= random_count


def test_rows_that_were_not_offered_do_not_meet_the_stopping_rule(path, true_labels):
    with open_session(path, find="Physics", recall=0.5) as session:
        for key, text in session.project.rows.select("key", "text").rows()[:40]:
            label_row(session, key, "Physics" if true_labels[text] == "Physics" else "not Physics")
        screening = wait_for_quality(session)["screening"]
    assert (screening["read"], screening["can_stop"]) == (40, False)
    assert screening["p_value"] == 1


@pytest.mark.parametrize("method_name", ["embed_next", "query"])
def test_learner_failure_loses_nothing_and_can_be_retried(path, monkeypatch, method_name):
    def raise_error(*_, **__):
        raise UnavailableError("no network")

    monkeypatch.setattr(ActiveLearner, method_name, raise_error)
    with open_session(path) as session:
        assert wait_until(lambda: session.describe_state()["error"]) == "no network"
        for label in ("Physics", "Medicine"):
            label_row(session, session.load_card()["key"], label)
        monkeypatch.undo()
        session.worker.retry()
        suggestions = wait_until(lambda: session.load_card()["suggestions"], 120)
        assert {label for label, _ in suggestions} == {"Physics", "Medicine"}
        assert session.describe_state()["error"] is None


def test_undone_row_has_suggestions_also_after_reopening(path, true_labels):
    classes = [(label, "", "") for label in sorted(set(true_labels.values()))]
    with open_session(path, classes=classes) as session:
        wait_for_quality(session)
        cards = []
        for _ in range(2):
            cards.append(wait_until(lambda: (x := session.load_card())["suggestions"] and x))
            label_row(session, key := cards[-1]["key"], "Physics")
            session.select_card()
            wait_until(lambda key=key: key not in session.worker.snapshot.suggestions)
        session.commit_action("second", Undo(2))
        assert session.select_card() == cards[1]
    with open_session(path) as session:
        wait_for_quality(session)
        session.commit_action("first", Undo(1))
        assert len(session.select_card()["suggestions"]) == len(classes)


def test_proposals_quote_unmasked_texts(tmp_path):
    topics = ("I lost my card ending", "Please refund the order number")
    texts = [f"{topic} {4412 + 37 * index}" for index, topic in enumerate(topics * 15)]
    write_csv(path := tmp_path / "in.csv", [("text",), *zip(texts)])
    with open_session(path) as session:
        wait_for_quality(session)
        examples = {text for x in session.propose_classes(2) for text in x["examples"]}
    assert examples
    assert examples <= set(texts)
