import json
import sys

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from support.samples import LABELS, TEXTS, generate_noisy_topics, run_python
from support.tiny_encoders import MODEL_TYPES, save_tiny_encoder

import classmark
from classmark.core.data.documents import Documents
from classmark.features.encoders.input_sequences import SequenceEncoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.models.families.bert.fine_tuning import select_model
from classmark.models.families.bert.network import BertClassifier
from classmark.models.neural.optimizer_step import Trainer


def build_classifier(model_directory, **settings):
    return classmark.Classifier(family="bert", settings={"model": str(model_directory), **settings})


def fit_best_effort(model_directory, texts, labels, **settings):
    settings = {"model": str(model_directory), "encoder.max_tokens": 1, **settings}
    return classmark.Classifier("best", settings=settings).fit(texts, labels)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
@pytest.mark.parametrize("pools_first_token", [False, True])
def test_exported_logits_match_torch(model_type, pools_first_token, tmp_path):
    save_tiny_encoder(tmp_path, model_type)
    network = BertClassifier(str(tmp_path), 3, 0.0, pools_first_token).eval()
    torch.nn.init.normal_(network.head.weight, std=0.2)
    encoder = SequenceEncoder(network.export_encoder(), True, 200, network.max_tokens)
    rows = list(zip([*TEXTS, " ".join(TEXTS)], [*LABELS, "x"], strict=True))
    weights, bias = network.export_head()
    actual = encoder.encode(rows, 1)[:, 0] @ weights + bias
    sequences = list(map(torch.tensor, encoder.build_sequences(rows)))
    tokens = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)
    mask = torch.arange(tokens.shape[1]) < torch.tensor(list(map(len, sequences)))[:, None]
    assert np.abs(actual - network(tokens, mask).detach().numpy()).max() < 0.06


@pytest.mark.parametrize(("layout", "number_format"), [("joined", "digits"), ("pair", "words")])
def test_model_reads_features_and_predicts_without_torch(
    layout, number_format, tiny_encoder, tmp_path
):
    labels = np.arange(240) % 2
    long_texts = [text * 30 for text in generate_noisy_topics(240, signal=0)[0]]
    rows = pl.DataFrame({"text": long_texts, "n": 7 * labels + 1})
    model = build_classifier(
        tiny_encoder, input=layout, numbers=number_format, max_length=6, frozen=0
    )
    model.set_params(features="n").fit(rows[:200], labels[:200])
    assert model.model_.metadata_head is None
    assert model.score(rows[200:], labels[200:]) > 0.95
    model.save(tmp_path / "m")
    rows[200:].write_csv(tmp_path / "new.csv")
    block_imports = "import sys; sys.modules.update(torch=None, transformers=None)"
    program = f"{block_imports}; from classmark.cli.app import main; main()"
    stdout = run_python("-c", program, "predict", tmp_path / "m", tmp_path / "new.csv").stdout
    assert pl.read_csv(stdout.encode())["predicted"].to_list() == model.predict(rows[200:]).tolist()


def test_missing_extra_error_includes_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(classmark.UsageError, match=r"pip install .*\[neural\]"):
        classmark.Classifier("best").fit(TEXTS, LABELS)


def test_fit_rejects_unsupported_or_corrupt_model_before_training(tmp_path, monkeypatch):
    monkeypatch.delattr(Trainer, "train_batch")
    transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1).save_pretrained(tmp_path / "gpt")
    with pytest.raises(classmark.UsageError, match="'gpt2' is not supported"):
        build_classifier(tmp_path / "gpt").fit(TEXTS, LABELS)
    save_tiny_encoder(tmp_path / "relu")
    config_path = tmp_path / "relu/config.json"
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | {"hidden_act": "relu"}))
    with pytest.raises(classmark.UsageError, match="with relu"):
        build_classifier(tmp_path / "relu").fit(TEXTS, LABELS)
    save_tiny_encoder(tmp_path / "truncated")
    (tmp_path / "truncated/model.safetensors").write_bytes(b"half")
    with pytest.raises(classmark.UsageError, match="cannot be opened"):
        build_classifier(tmp_path / "truncated").fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("key", "value"),
    [("input", "both"), ("dropout", 1), ("frozen", -1), ("epochs", 0), ("need", "maybe")],
)
def test_invalid_setting_error_names_the_key(key, value, tiny_encoder):
    with pytest.raises(classmark.UsageError, match=f"The setting {key} is"):
        build_classifier(tiny_encoder, **{key: value}).fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("text", "flops_per_row", "expected"),
    [
        ("The court heard the appeal against the new law", 1e12, "all-mpnet-base-v2"),
        ("The court heard the appeal against the new law", 1e9, "all-MiniLM-L6-v2"),
        ("量子力学与光的研究取得了新的进展，科学家们非常高兴", 1e12, "bert-base-chinese"),
        ("Buğday tarlasında ilaçlama bu yıl çok erken başladı", 1e12, "xlm-roberta-base"),
        ("Buğday tarlasında ilaçlama bu yıl çok erken başladı", 1e9, "multilingual-MiniLM-L12-v2"),
    ],
)
def test_select_model_depends_on_language_and_flop_budget(text, flops_per_row, expected):
    assert select_model(Documents.from_texts([text] * 20), 128, flops_per_row).endswith(expected)


def test_best_effort_includes_bert_only_if_it_improves_the_ensemble(tiny_encoder, tmp_path):
    # The label is the order of "x" and "y", which unigrams and bigrams cannot represent.
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    filler_words = rng.choice(list("abcdefghijklmnop"), (1500, 3, 2))
    texts = [
        " ".join([*prefix, "xy"[label], *infix, "yx"[label], *suffix])
        for (prefix, infix, suffix), label in zip(filler_words, labels, strict=True)
    ]
    settings = {"frozen": 0, "bert.epochs": 8}
    model = fit_best_effort(tiny_encoder, texts[:1200], labels[:1200], **settings)
    assert "bert" in model.info()["families"]
    assert model.score(texts[1200:], labels[1200:]) > 0.95
    model.save(tmp_path / "m")
    assert classmark.load(tmp_path / "m").classify(texts).equals(model.classify(texts))

    info = fit_best_effort(tiny_encoder, *generate_noisy_topics(1200), **{"bert.epochs": 1}).info()
    assert info["left_out"]["bert"] == "it did not help"
    assert info["quality"]["rows"] == 1200


def test_best_effort_skips_bert_with_too_few_held_out_rows(tiny_encoder):
    info = fit_best_effort(tiny_encoder, TEXTS, LABELS).info()
    assert "bert" not in info["families"]
    assert "too few rows" in info["left_out"]["bert"]


def test_tokenizer_lowercases_for_uncased_vocabulary(tmp_path):
    save_tiny_encoder(tmp_path)
    tokenizer_config = json.loads((tmp_path / "tokenizer.json").read_text())
    tokenizer_config["normalizer"]["lowercase"] = False
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer_config))
    network = BertClassifier(str(tmp_path), 2, 0.0, False)
    encoder = OnnxEncoder.from_bytes(b"", network.tokenizer_json)
    assert encoder.tokenize_content(["NBA"]) == encoder.tokenize_content(["nba"])
