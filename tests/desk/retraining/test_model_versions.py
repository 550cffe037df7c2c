import threading

import numpy as np
import pytest
import sqlalchemy as sql
from support.desks import NEW_PAPERS, submit_new_papers, submit_paper

from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.desk import maintenance
from classmark.desk.desk import NotFoundError
from classmark.desk.retraining import model_versions
from classmark.desk.retraining.model_versions import retrain_model
from classmark.desk.retraining.training_set import TrainingSet
from classmark.desk.storage.tables import papers
from classmark.desk.submissions import inbox
from classmark.desk.submissions.topics import list_topics

NEW_TEXTS = (NEW_PAPERS["title"] + "\n" + NEW_PAPERS["abstract"]).to_list()
MUSIC_PAPER = (
    "Counterpoint in Bach's fugues",
    "We analyse harmony, voice leading and tuning in the keyboard fugues of Bach.",
)


def predict_labels(desk, texts):
    return desk.get_active_model().predictor.model.predict(Documents.from_texts(texts)).labels


def get_training_texts(training_set):
    return training_set.build_dataset(training_set.holdout_mask).documents.texts.to_strings()


@pytest.mark.parametrize("desk", ["fast", "default"], indirect=True)
def test_retraining_learns_five_corrections_and_keeps_accuracy(desk):
    def compute_accuracy():
        return np.mean(predict_labels(desk, NEW_TEXTS[4:]) == NEW_PAPERS["label"][4:].to_numpy())

    initial_accuracy, topics = compute_accuracy(), list_topics(desk)
    paper_ids = [*submit_new_papers(desk, 4), submit_paper(desk, *MUSIC_PAPER)]
    initial_labels = predict_labels(desk, NEW_TEXTS[:4])
    expected = [topics[topics.index(label) - 1] for label in initial_labels] + ["Music"]
    for paper_id, topic in zip(paper_ids, expected, strict=True):
        inbox.record_decision(desk, paper_id, topic, "ed")
    assert retrain_model(desk).startswith("Version 2 was accepted")
    assert predict_labels(desk, [*NEW_TEXTS[:4], "\n".join(MUSIC_PAPER)]).tolist() == expected
    assert compute_accuracy() >= initial_accuracy - 0.06  # three of 56 papers


def test_retraining_ignores_undecided_and_withdrawn_papers(desk):
    paper_id, *_ = submit_new_papers(desk, 5)
    assert retrain_model(desk).startswith("Nothing has changed")
    inbox.record_decision(desk, paper_id, "Music", "ed")
    inbox.set_withdrawn(desk, paper_id, True)
    assert retrain_model(desk).startswith("Nothing has changed")
    inbox.set_withdrawn(desk, paper_id, False)
    assert retrain_model(desk).startswith("Version 2")
    assert retrain_model(desk).startswith("Nothing has changed")


def test_holdout_is_stable_grows_with_new_papers_and_excludes_corrections(desk):
    def get_holdout_texts():
        training_set = TrainingSet.load(desk)
        holdout = training_set.dataset.take(np.flatnonzero(training_set.holdout_mask))
        texts = set(holdout.documents.texts.to_strings())
        assert texts.isdisjoint(get_training_texts(training_set))
        return texts

    initial_texts, paper_ids = get_holdout_texts(), submit_new_papers(desk, 40)
    for paper_id in paper_ids:
        inbox.record_decision(desk, paper_id, inbox.get_submission(desk, paper_id).predicted, "ed")
    assert initial_texts < get_holdout_texts() < initial_texts | set(NEW_TEXTS)
    retrain_model(desk)
    holdout_texts = TextBuffer.from_texts(list(get_holdout_texts()))
    model = desk.get_active_model().predictor.model
    assert model.overlap_sketch.estimate_overlap(holdout_texts, 1) == 0
    assert model.training["rows"] == len(get_training_texts(TrainingSet.load(desk)))
    for paper_id in paper_ids:
        inbox.record_decision(desk, paper_id, "Music", "ed")
    assert get_holdout_texts() == initial_texts


def test_retraining_rejects_a_worse_model(desk):
    for text in get_training_texts(TrainingSet.load(desk))[:170]:
        inbox.record_decision(desk, submit_paper(desk, *text.split("\n", 1)), "Wrong", "ed")
    assert retrain_model(desk).startswith("Version 2 was rejected")
    assert desk.get_active_model().version_id == 1
    assert retrain_model(desk).startswith("Nothing has changed")
    with pytest.raises(NotFoundError):
        model_versions.activate_version(desk, 2)


def test_old_versions_expire_and_stored_ones_can_be_activated(desk, update_settings, monkeypatch):
    update_settings(max_versions=2)
    open_id = submit_paper(desk, MUSIC_PAPER[0], MUSIC_PAPER[1] + " And more.")
    paper_ids = [*submit_new_papers(desk, 1), submit_paper(desk, *MUSIC_PAPER)]
    for paper_id, topic in zip(paper_ids, ["Art", "Music"], strict=True):
        inbox.record_decision(desk, paper_id, topic, "ed")
        retrain_model(desk)
    assert [bool(row.file) for row in model_versions.list_versions(desk)] == [True, True, False]
    maintenance.rescore_open_submissions(desk, threading.Event())
    assert inbox.get_submission(desk, open_id).predicted == "Music"

    model_versions.activate_version(desk, 2)
    maintenance.rescore_open_submissions(desk, threading.Event())
    assert inbox.get_submission(desk, open_id).predicted != "Music"
    assert retrain_model(desk).startswith("Nothing has changed")
    assert desk.get_active_model().version_id == 2
    assert list(map(tuple, model_versions.compute_agreement(desk)["versions"])) == [(1, 2, 0)]

    (desk.files_directory / "orphan").touch()
    monkeypatch.setattr(maintenance, "_MIN_ORPHAN_AGE_SECONDS", -1)
    maintenance.delete_expired_data(desk)
    assert len(list(desk.models_directory.iterdir())) == 2
    rows = desk.database.fetch_all(sql.select(papers.c.file).where(papers.c.file.is_not(None)))
    assert {path.name for path in desk.files_directory.iterdir()} == {row.file for row in rows}
