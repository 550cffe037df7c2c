"""Training, export and prediction of the word network families."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.samples import LABELS, TEXTS, generate_noisy_topics, run_python, write_csv

import classmark
from classmark.core.data.documents import Documents
from classmark.core.runtime.deadline import Deadline
from classmark.features.onnx_runtime import open_session
from classmark.features.word_vectors.corpus import hash_stop_words, tokenize_corpus
from classmark.features.word_vectors.lexicon_builder import LexiconConfig, build_lexicon
from classmark.models.families.word_network.network import NetworkConfig, WordNetwork
from classmark.models.families.word_network.onnx_export import build_graph

PAPER_SETTINGS = {
    "widths": "8", "filters": 32, "pool": 2, "readout": "flatten", "dense": 10, "optimizer": "sgd",
    "repeats": True, "emphasis": False,
}  # fmt: skip


def build_cnn(**settings):
    """Return a small `cnn` classifier. A `vectors` file determines the dimensions itself."""
    defaults = {"epochs": 8} if "vectors" in settings else {"dimensions": 16, "epochs": 8}
    return classmark.Classifier(family="cnn", settings=defaults | settings)


@pytest.fixture
def lexicon():
    corpus = tokenize_corpus(Documents.from_texts(TEXTS), "en", 1000)
    keep_mask = corpus.compute_keep_mask(hash_stop_words("en"))
    config = LexiconConfig("learned", "", 16, 50_000, None, 0)
    return build_lexicon(corpus, keep_mask, config, Deadline())


def test_tokens_removed_by_cleaning_do_not_affect_predictions():
    texts, labels = generate_noisy_topics(100)
    padded_texts = [f"The {text.upper().replace(' ', ', of x ')}!" for text in texts]
    model = build_cnn(language="en").fit(texts, labels)
    assert np.array_equal(model.predict_proba(padded_texts), model.predict_proba(texts))


def test_texts_of_only_stop_words_require_clean_false():
    texts, labels = ["he is it", "she is it"] * 9, ["a", "b"] * 9
    with pytest.raises(classmark.DataError, match="clean=false"):
        build_cnn().fit(texts, labels)
    model = build_cnn(clean=False, epochs=30).fit(texts, labels)
    assert model.predict(["He", "She"]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "layers",
    [
        {"widths": (1, 2, 5), "filters": 4},
        {"widths": (8,), "filters": 4, "pool": 2},
        {"recurrence": "rnn", "units": 5},
        {"recurrence": "lstm", "units": 5},
        {"widths": (2, 3), "filters": 4, "pool": 3, "recurrence": "lstm", "units": 5},
    ],
)
@pytest.mark.parametrize(
    ("readout", "dense"), [("max", 0), ("mean", 3), ("both", 0), ("flatten", 10)]
)
def test_onnx_graph_matches_torch_on_padded_batches(lexicon, layers, readout, dense):
    config = NetworkConfig(readout, dense, dropout=0.5, word_dropout=0.5, max_words=11, **layers)
    network = WordNetwork(config, lexicon, len(lexicon.vectors), 3).eval()
    session = open_session(np.frombuffer(build_graph(network), np.uint8))
    entries, lengths = np.random.default_rng(0).integers(20, size=(4, 11)), [1, 4, 7, 11]
    token_mask = torch.arange(11) < torch.tensor(lengths)[:, None]
    torch_logits = network(torch.tensor(entries), token_mask).detach().numpy()
    for row, length, expected in zip(entries, lengths, torch_logits, strict=True):
        (logits,) = session.run(None, {"vectors": lexicon.gather_inputs(row[None, :length])})
        assert np.allclose(logits[0], expected, atol=1e-5)


def test_paper_network_reports_each_epoch_and_predicts_without_torch(cli, tmp_path):
    rows = zip(*generate_noisy_topics(300, signal=0.9), strict=True)
    write_csv(tmp_path / "a.csv", [("text", "label"), *rows])
    settings = PAPER_SETTINGS | {"epochs": 6, "batch_size": 10, "embedding": "word2vec"}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    result = cli(
        "train", "a.csv", "-o", "m", "--family", "cnn", *options, "--json", "--report", "r.html"
    )
    info = json.loads(result.stdout)
    assert info["quality"]["accuracy"] > 0.9
    assert [point["epoch"] for point in info["curves"]["cnn"]] == [1, 2, 3, 4, 5, 6]
    assert info["curves"]["cnn"][-1]["held_out_accuracy"] > 0.9
    report_html = (tmp_path / "r.html").read_text()
    assert "Learning: cnn, loss" in report_html
    assert "Learning: cnn, accuracy" in report_html
    import_blocker = "import sys; sys.modules.update(torch=None, gensim=None, nltk=None)"
    program = f"{import_blocker}; from classmark.cli.app import main; main()"
    expected = cli("predict", "m", "a.csv").stdout
    assert run_python("-c", program, "predict", "m", "a.csv").stdout == expected


@pytest.mark.parametrize("widths", ["3,4", "3+4", "3 4", [3, 4], (3, 4)])
def test_widths_accepts_each_list_syntax(widths):
    model = build_cnn(widths=widths, epochs=1).fit(TEXTS, LABELS)
    assert model.info()["settings"]["cnn"]["widths"] == (3, 4)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("widths", "3,x"),
        ("widths", 51),
        ("embedding", "bert"),
        ("dimensions", 2001),
        ("filters", 2001),
        ("dense", 4001),
        ("depth", 21),
        ("language", "english"),
    ],
)
def test_invalid_setting_error_names_the_setting(key, value):
    with pytest.raises(classmark.UsageError, match=f"The setting {key} is invalid"):
        build_cnn(**{key: value}).fit(TEXTS, LABELS)


def test_exported_vectors_reload_and_change_only_if_tuned(cli, tmp_path):
    from gensim.models import KeyedVectors

    texts, labels = generate_noisy_topics(200, signal=0.9)
    build_cnn(embedding="glove", tune=False).fit(texts, labels).save(tmp_path / "m")
    cli("vectors", "m", "-o", "v.txt.gz")
    original = KeyedVectors.load_word2vec_format(tmp_path / "v.txt.gz")
    assert set(original.index_to_key) == set(" ".join(texts).split())

    for tune in (False, True):
        model = build_cnn(vectors=tmp_path / "v.txt.gz", tune=tune).fit(texts, labels)
        model.save_vectors(tmp_path / "w.txt")
        reloaded = KeyedVectors.load_word2vec_format(tmp_path / "w.txt")
        assert np.allclose(reloaded[original.index_to_key], original.vectors, atol=5e-3) != tune
    classmark.Classifier("fast").fit(texts, labels).save(tmp_path / "n")
    assert "no word vectors" in cli("vectors", "n", "-o", "x.txt", exit_code=1).stderr


def test_pretrained_vectors_cover_words_absent_from_training(tmp_path):
    (tmp_path / "v.vec").write_text("4 2\nSoup 1 0.1 \nstew 1 0.2 \ngoal -1 0.1 \nscore -1 0.2 \n")
    model = build_cnn(vectors=tmp_path / "v.vec", tune=False, epochs=40)
    model.fit(["soup", "goal"] * 9, ["a", "b"] * 9)
    assert model.predict(["Stew", "score"]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no word vectors"),
        (b"soup 1 2\ngoal 1\n", "line 2 is not a word and 2 numbers"),
        (b"soup 1 2\ngoal 1 2 3\n", "line 2 is not a word and 2 numbers"),
        (b"soup 1 nan\n", "line 1"),
        (b"1 2\nsoup \x00\x80\xff?\x9a\x99\x19>\n", "a binary file must be saved as text"),
        (b"zzz 1 2\n", "none of these texts' words"),
        (None, "Cannot read"),
    ],
)
def test_fit_rejects_invalid_vector_file(content, message, tmp_path):
    if content is not None:
        (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(classmark.DataError, match=message):
        build_cnn(vectors=tmp_path / "v.txt").fit(TEXTS, LABELS)


def test_cnn_classifies_chinese_without_wordnet():
    locations, animals = ["公园", "房间", "花园", "学校", "商店", "医院"], ["猫", "狗"]
    texts = [f"今天在{location}看见一只{animal}" for location in locations for animal in animals]
    model = build_cnn(epochs=40).fit(texts, animals * 6)
    assert model.predict(["我喜欢狗", "我喜欢猫"]).tolist() == ["狗", "猫"]


def test_missing_wordnet_error_includes_download_command(tmp_path):
    environment = os.environ | {"NLTK_DATA": str(tmp_path), "HOME": str(tmp_path)}
    program = "import nltk; del nltk.data.path[1:]; from classmark.cli.app import main; main()"
    command = [sys.executable, "-c", program, "wordnet", "dog"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 1
    assert "python -m nltk.downloader wordnet averaged_perceptron_tagger_eng" in process.stderr
