import logging
import re

import numpy as np
import pytest
from support.samples import generate_noisy_topics

import classmark
from classmark.core.runtime import progress
from classmark.models.neural import checkpointing
from classmark.models.neural.optimizer_step import Trainer


@pytest.fixture
def classifier(tiny_encoder, tmp_path, monkeypatch):
    """Takes 4 epochs of 5 steps on 100 rows, with checkpoints in `tmp_path`."""
    monkeypatch.setattr(checkpointing, "get_cache_directory", lambda: tmp_path)
    monkeypatch.setattr(logging.getLogger("classmark"), "propagate", True)
    settings = {"model": str(tiny_encoder), "epochs": 4, "dropout": 0.1, "batch_size": 16}
    return classmark.Classifier(family="bert", settings=settings)


def test_interrupted_run_resumes_to_identical_model(classifier, tmp_path, monkeypatch, caplog):
    texts, labels = generate_noisy_topics(100)
    expected = classifier.fit(texts, labels).predict_proba(texts)
    monkeypatch.setattr(checkpointing, "_MIN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpointing, "_MAX_SAVE_TIME_FRACTION", np.inf)
    train_batch, steps = Trainer.train_batch, []

    def interrupt_eighth_step(*arguments):
        steps.append(None)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return train_batch(*arguments)

    monkeypatch.setattr(Trainer, "train_batch", interrupt_eighth_step)
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(texts, labels)
    classifier.fit(texts, labels[::-1])  # different labels have a different checkpoint key
    assert "resuming" not in caplog.text
    del steps[8:]
    assert np.array_equal(classifier.fit(texts, labels).predict_proba(texts), expected)
    assert "resuming from a checkpoint at 35%" in caplog.text
    assert len(steps) == 4 * 5 + 1
    assert not list((tmp_path / "runs").iterdir())


def test_progress_reports_percentage_epoch_and_loss(classifier, monkeypatch, caplog):
    monkeypatch.setattr(progress, "FIRST_REPORT_SECONDS", 0)
    monkeypatch.setattr(progress, "_MAX_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.INFO, "classmark"):
        classifier.fit(*generate_noisy_topics(100))
    reports = re.findall(r"(\d+)%: \d+ rows, .* left\. bert: epoch (\d), loss \d\.\d+", caplog.text)
    assert [int(percent) for percent, _ in reports] == pytest.approx(range(5, 100, 5), abs=1)
    assert [int(epoch) for _, epoch in reports] == [1 + step // 5 for step in range(19)]
