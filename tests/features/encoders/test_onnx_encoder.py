import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from support.devices import use_device
from support.samples import TEXTS
from support.tiny_encoders import MODEL_TYPES, save_tiny_encoder

import classmark
from classmark.features.encoders import base, loading


@pytest.fixture(autouse=True)
def use_onnx_runtime():
    with use_device(None):
        yield


def compute_cosines(encoder, model, texts, pool=lambda state: state.mean(dim=0)):
    """Return the cosines between the last and middle layers of `encoder` and of torch's `model`."""
    cosines, vectors = [], encoder.encode(texts, 2)
    for (tokens,), actual in zip(encoder.tokenize_windows(texts, 1), vectors, strict=True):
        with torch.no_grad():
            states = model(torch.tensor([tokens]), output_hidden_states=True).hidden_states
        expected = torch.stack([pool(states[-1][0]), states[len(states) // 2][0].mean(dim=0)])
        cosines.append((actual * torch.nn.functional.normalize(expected).numpy()).sum(axis=1))
    return np.array(cosines)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_each_architecture_matches_transformers(model_type, tmp_path):
    model = save_tiny_encoder(tmp_path, model_type)
    texts = [*TEXTS, "a", " ".join(TEXTS)]
    assert compute_cosines(loading.load_encoder(str(tmp_path)), model, texts).min() > 0.9995


def test_cls_pooling_matches_transformers(tmp_path):
    model = save_tiny_encoder(tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    encoder = loading.load_encoder(str(tmp_path))
    assert compute_cosines(encoder, model, TEXTS, lambda state: state[0]).min() > 0.999


def test_default_encoders_match_transformers(english_encoder, multilingual_encoder):
    texts = [*TEXTS, "Tiêm chủng cho trẻ em", "量子力学的研究", "Işık hızı"]
    for name, encoder in (
        (loading.ENGLISH_ENCODER, english_encoder),
        (loading.MULTILINGUAL_ENCODER, multilingual_encoder),
    ):
        model = transformers.AutoModel.from_pretrained(name)
        assert compute_cosines(encoder, model, texts).min() > 0.99


def test_vector_is_independent_of_its_batch(english_encoder, papers):
    encoder, texts = replace(english_encoder, max_windows=4), papers[0]
    individual_vectors = np.concatenate([encoder.encode([text], 1) for text in texts[:30]])
    assert np.abs(individual_vectors - encoder.encode(texts, 2)[:30]).max() < 1e-6


def test_batches_are_bounded_and_preserve_input_order(tiny_encoder, monkeypatch):
    encoder, texts = loading.load_encoder(str(tiny_encoder)), TEXTS[:7]
    expected = encoder.encode(texts, 1)
    monkeypatch.setattr(base, "BATCH_SIZE", 3)
    batches = list(encoder.stream_vectors(texts, 1))
    assert [len(vectors) for _, vectors in batches] == [3, 3, 1]
    assert all(np.allclose(vectors, expected[rows], atol=1e-6) for rows, vectors in batches)
    assert np.allclose(encoder.encode(texts, 1), expected, atol=1e-6)


def test_pickle_preserves_max_windows(tiny_encoder):
    encoder = replace(loading.load_encoder(str(tiny_encoder)), max_windows=3)
    texts = [" ".join(TEXTS * 3)]
    expected = encoder.encode(texts, 1)
    assert np.array_equal(pickle.loads(pickle.dumps(encoder)).encode(texts, 1), expected)


def test_load_rejects_incomplete_or_unsupported_model(tmp_path):
    with pytest.raises(classmark.UsageError, match=r"has no 'config\.json'"):
        loading.load_encoder(str(tmp_path))
    save_tiny_encoder(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(classmark.UsageError, match=r"'gpt2'.*not supported"):
        loading.load_encoder(str(tmp_path))
