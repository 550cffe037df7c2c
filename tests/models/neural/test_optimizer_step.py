import logging
import time
import warnings

import numpy as np
import pytest
import torch
from support.devices import on_each_device, requires_cuda
from support.samples import generate_noisy_topics
from support.tiny_encoders import save_tiny_encoder
from torch.fx.experimental.proxy_tensor import make_fx

import classmark
from classmark.core.data.targets import Targets
from classmark.models.families.bert.network import BertClassifier
from classmark.models.neural.batching import TokenizedDataset
from classmark.models.neural.device import Hardware
from classmark.models.neural.optimizer_step import Trainer

RATES = {"sgd": 0.05, "adam": 0.002}


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    tokens = [rng.integers(4, 70, length) for length in rng.integers(2, 100, 64)]
    return TokenizedDataset(tokens, Targets.from_labels(rng.integers(3, size=64)))


class TracedFunction:
    """Replays recorded operators for each input shape, as `GraphedFunction` does on CUDA.

    Tracing freezes Python values, and raises an error if the function reads a tensor's value.
    """

    def __init__(self):
        self.traces = {}

    def run(self, function, inputs):
        if trace := self.traces.get(inputs[0].shape):
            with torch.no_grad():
                trace(*inputs)
        else:
            self.traces[inputs[0].shape] = make_fx(lambda *batch: function(*batch))(*inputs)


def train_network(directory, dataset, device, optimizer="sgd", graphed_step=None):
    """Return the weights after 3 epochs in float32, and the statistics of each epoch."""
    network = BertClassifier(str(directory), 3, 0.0, False)
    torch.nn.init.zeros_(network.head.bias)
    hardware, rate = Hardware(torch.device(device), torch.float32, 1), RATES[optimizer]
    trainer = Trainer(
        network, [(network, rate)], optimizer, hardware, multi_label=False, adam_epsilon=1e-4
    )
    trainer._graphed_step = graphed_step or trainer._graphed_step
    statistics = []
    for rate_factor in (1, 0.5, 0.1):
        for rows in dataset.sort_batches(24):
            trainer.train_batch(dataset, rows, rate_factor)
        statistics.append(trainer.finish_epoch())
    assert device == "cpu" or trainer._graphed_step._graphs
    trainer.finalize_network()
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach(), np.array(statistics)


def limit_batch_tokens(monkeypatch, max_tokens):
    forward = BertClassifier.forward

    def forward_within_limit(network, tokens, mask):
        if tokens.numel() > max_tokens:
            raise torch.OutOfMemoryError
        return forward(network, tokens, mask)

    monkeypatch.setattr(BertClassifier, "forward", forward_within_limit)


def test_bucketed_batches_have_few_lengths_and_the_same_tokens():
    tokens = [np.arange(1, length + 1) for length in range(1, 151)]
    dataset, lengths = TokenizedDataset(tokens, Targets.from_labels(np.arange(150) % 2)), set()
    for row, expected in enumerate(tokens):
        padded, mask, _ = dataset.collate_batch(np.array([row]), pads_to_bucket=True)
        assert np.array_equal(padded[mask], expected)
        lengths.add(mask.shape[1])
    assert lengths == {16, 24, 32, 48, 64, 96, 128, 150}


@on_each_device
def test_out_of_memory_splits_batches_without_changing_the_result(
    device, dataset, tiny_encoder, monkeypatch
):
    expected_weights, expected_statistics = train_network(tiny_encoder, dataset, device)
    limit_batch_tokens(monkeypatch, 300)
    weights, statistics = train_network(tiny_encoder, dataset, device)
    assert torch.allclose(weights, expected_weights, atol=1e-4)
    assert np.allclose(statistics, expected_statistics, rtol=1e-3)
    assert statistics[:, 2].tolist() == [64, 64, 64]


def test_model_that_does_not_fit_gives_a_clear_error(tiny_encoder, monkeypatch):
    limit_batch_tokens(monkeypatch, 0)
    classifier = classmark.Classifier(family="bert", settings={"model": str(tiny_encoder)})
    with pytest.raises(classmark.DataError, match=r"does not fit.*CUDA_VISIBLE_DEVICES"):
        classifier.fit(*generate_noisy_topics(100))


@on_each_device
@pytest.mark.parametrize(("model_type", "optimizer"), [("bert", "sgd"), ("mpnet", "adam")])
def test_replayed_steps_match_eager_steps(model_type, optimizer, device, dataset, tmp_path):
    save_tiny_encoder(tmp_path, model_type)
    expected_weights, expected_statistics = train_network(tmp_path, dataset, "cpu", optimizer)
    graphed_step = TracedFunction() if device == "cpu" else None
    weights, statistics = train_network(tmp_path, dataset, device, optimizer, graphed_step)
    assert torch.allclose(weights, expected_weights, atol=1e-3)
    assert np.allclose(statistics[:, 0], expected_statistics[:, 0], rtol=1e-3)


@requires_cuda
@pytest.mark.parametrize("family", ["cnn", "rnn", "lstm", "cnn-lstm"])
def test_word_network_learns_on_cuda_without_warnings(family, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("classmark"), "propagate", True)
    texts, labels = generate_noisy_topics(600, signal=0.7)
    classifier = classmark.Classifier(family=family, settings={"embedding": "learned"})
    with warnings.catch_warnings(action="error", category=UserWarning):
        classifier.fit(texts[:500], labels[:500])
    assert classifier.score(texts[500:], labels[500:]) > 0.9
    assert "without CUDA graphs" not in caplog.text


@requires_cuda
def test_cuda_training_ends_within_its_time_budget(tiny_encoder):
    settings = {"model": str(tiny_encoder), "epochs": 100_000}
    classifier = classmark.Classifier(family="bert", settings=settings, time=14)
    start_time = time.monotonic()
    classifier.fit(*generate_noisy_topics(2000))
    assert 8 < time.monotonic() - start_time < 16
