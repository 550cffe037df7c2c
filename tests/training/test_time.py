"""Training under a time budget, on a simulated clock. The benchmarks use the real clock."""

from types import SimpleNamespace

import pytest
from support.samples import generate_noisy_topics

import classmark
from classmark.core.runtime.deadline import CLOCK
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.models.families.ngram import family as ngram


@pytest.fixture
def simulated_clock(monkeypatch):
    """Advances only with work: 0.2 ms per n-gram training row, and 10 ms per encoded text."""
    clock = SimpleNamespace(elapsed_seconds=0.0)
    fit_ngram, encode_batch = ngram._fit_sample, OnnxEncoder.encode_batch

    def fit_with_delay(settings, documents, *arguments):
        clock.elapsed_seconds += 2e-4 * len(documents)
        return fit_ngram(settings, documents, *arguments)

    def encode_with_delay(self, texts, threads):
        clock.elapsed_seconds += 1e-2 * len(texts)
        return encode_batch(self, texts, threads)

    monkeypatch.setattr(type(CLOCK), "now", lambda self: clock.elapsed_seconds)
    monkeypatch.setattr(ngram, "_fit_sample", fit_with_delay)
    monkeypatch.setattr(OnnxEncoder, "encode_batch", encode_with_delay)
    return clock


def test_ngram_subsamples_rows_to_meet_the_deadline(simulated_clock):
    texts, labels = generate_noisy_topics(50_000, signal=0.6)
    model = classmark.Classifier(time="6s").fit(texts, labels)
    assert simulated_clock.elapsed_seconds <= 6
    assert 7000 < model.info()["family_rows"]["ngram"] < 50_000
    assert model.score(texts[:500], labels[:500]) > 0.9


def test_encoder_uses_the_remaining_time(simulated_clock, papers, english_encoder):
    model = classmark.Classifier(time=4).fit(*papers)
    assert simulated_clock.elapsed_seconds <= 4
    assert 100 < model.info()["family_rows"]["encoder"] < 300


def test_encoder_is_excluded_when_time_is_insufficient(simulated_clock, papers):
    assert "no time" in classmark.Classifier(time=1).fit(*papers).info()["left_out"]["encoder"]
