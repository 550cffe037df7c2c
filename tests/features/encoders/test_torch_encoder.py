import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from support.devices import on_each_device, use_device
from support.samples import TEXTS
from support.tiny_encoders import MODEL_TYPES, save_tiny_encoder

import classmark
from classmark.features.encoders import loading
from classmark.features.encoders.checkpoint import build_checkpoint, read_checkpoint
from classmark.features.encoders.input_sequences import SequenceEncoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.onnx_export import build_graph
from classmark.features.encoders.transformer import Transformer

SAVED_MODELS = Path(__file__).parents[2] / "saved_models"
MIXED_TEXTS = [*TEXTS, "", "a", " ".join(TEXTS * 3)]


def encode_on(device, encoder, inputs):
    with use_device(device):
        return encoder.encode_batch(inputs, 1)


def limit_batch_tokens(monkeypatch, max_tokens):
    """Make a forward pass over more than `max_tokens` run out of memory; return the sizes tried."""
    forward, sizes = Transformer.forward, []

    def forward_within_limit(network, tokens, mask):
        sizes.append(tokens.numel())
        if tokens.numel() > max_tokens:
            raise torch.OutOfMemoryError
        return forward(network, tokens, mask)

    monkeypatch.setattr(Transformer, "forward", forward_within_limit)
    return sizes


@on_each_device
@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_transformer_matches_transformers_and_exports_its_weights(model_type, device, tmp_path):
    model = save_tiny_encoder(tmp_path, model_type)
    checkpoint = read_checkpoint(tmp_path)
    network, lengths = Transformer(checkpoint).eval(), torch.tensor([128, 37, 1])
    for name, weights in network.to_checkpoint().weights.items():
        assert np.array_equal(weights, checkpoint.weights[name])
    tokens, mask = torch.randint(2, 70, (3, 128)), torch.arange(128) < lengths[:, None]
    vectors = network.to(device)(tokens.to(device), mask.to(device))
    for row, length in enumerate(lengths):
        states = model(tokens[None, row, :length], output_hidden_states=True).hidden_states
        for actual, expected in zip(vectors, (states[2], states[1]), strict=True):
            assert torch.allclose(actual[row].cpu(), expected[0].mean(dim=0), atol=1e-4)


@on_each_device
@pytest.mark.parametrize("model_type", MODEL_TYPES)
@pytest.mark.parametrize("is_fine_tuned", [False, True])
def test_backends_agree_on_each_kind_of_graph(model_type, is_fine_tuned, device, tmp_path):
    model = save_tiny_encoder(tmp_path, model_type)
    tensors = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    checkpoint = build_checkpoint(model.config.to_dict(), tensors, is_fine_tuned)
    has_segments = is_fine_tuned and hasattr(model.config, "type_vocab_size")
    graph = build_graph(replace(checkpoint, has_segments=has_segments), 128)
    encoder = OnnxEncoder.from_bytes(graph, (tmp_path / "tokenizer.json").read_bytes())
    encoder, inputs = replace(encoder, max_windows=3), MIXED_TEXTS
    if is_fine_tuned:
        encoder = SequenceEncoder(encoder, True, 100, 128)
        inputs = [(text, "party green") for text in MIXED_TEXTS]
    expected, expected_counts = encode_on(None, encoder, inputs)
    actual, counts = encode_on(device, encoder, inputs)
    assert not np.array_equal(actual, expected)  # torch did run
    assert np.median(np.abs(actual - expected)) < 1e-4
    assert (actual * expected).sum(axis=2).min() > 0.9995
    assert counts == expected_counts


@on_each_device
@pytest.mark.parametrize(
    "name", ["1-encoder", "2-encoder", "2-cascade", "2-bert-joined", "2-bert-pair"]
)
def test_released_model_predicts_with_torch(name, device):
    path = SAVED_MODELS / f"format-{name}.classmark"
    recorded = pl.DataFrame(json.loads(path.with_suffix(".json").read_text(encoding="utf-8")))
    expected = np.array(recorded["probabilities"].to_list())
    with use_device(device):
        actual = classmark.load(path).predict_proba(recorded.drop("predicted", "status"))
    assert np.allclose(actual, expected, atol=0.002)
    assert np.array_equal(actual.argmax(axis=1), expected.argmax(axis=1))


@on_each_device
def test_vector_is_independent_of_its_batch(device, tiny_encoder):
    encoder = replace(loading.load_encoder(str(tiny_encoder)), max_windows=4)
    individual = np.concatenate([encode_on(device, encoder, [text])[0] for text in MIXED_TEXTS])
    difference = individual - encode_on(device, encoder, MIXED_TEXTS)[0]
    assert np.abs(difference).max() < 1e-6
    assert pickle.loads(pickle.dumps(encoder)).max_windows == 4


def test_out_of_memory_reduces_the_batch_and_then_uses_the_cpu(tiny_encoder, monkeypatch):
    encoder = loading.load_encoder(str(tiny_encoder))
    expected = encode_on("cpu", encoder, MIXED_TEXTS)[0]
    sizes = limit_batch_tokens(monkeypatch, 200)
    assert np.allclose(encode_on("cpu", encoder, MIXED_TEXTS)[0], expected, atol=1e-6)
    assert max(sizes) > 200
    sizes.clear()
    encode_on("cpu", encoder, MIXED_TEXTS)
    assert max(sizes) <= 200

    limit_batch_tokens(monkeypatch, 0)
    on_cpu = encode_on(None, encoder, MIXED_TEXTS)[0]
    assert np.array_equal(encode_on("cpu", encoder, MIXED_TEXTS)[0], on_cpu)
