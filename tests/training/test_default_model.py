import json
import unicodedata
from dataclasses import replace
from itertools import pairwise

import corpora
import numpy as np
import pytest
from support.samples import LABELS, ROWS, TEXTS, generate_noisy_topics, run_python, write_csv

import classmark
from classmark import Classifier
from classmark.core.data.documents import Documents
from classmark.features.encoders.onnx_encoder import OnnxEncoder

pytestmark = pytest.mark.usefixtures("english_encoder")


@pytest.fixture
def encoded_batch_sizes(monkeypatch):
    """The number of texts in each call to `OnnxEncoder.encode_batch`."""
    batch_sizes, encode_batch = [], OnnxEncoder.encode_batch

    def record_batch_size(self, texts, threads):
        batch_sizes.append(len(texts))
        return encode_batch(self, texts, threads)

    monkeypatch.setattr(OnnxEncoder, "encode_batch", record_batch_size)
    return batch_sizes


def test_default_ensemble_is_more_accurate_than_fast_model(default_model, fast_model):
    assert default_model.info()["families"][-1] == "encoder"
    assert default_model.info()["quality"]["accuracy"] > fast_model.info()["quality"]["accuracy"]


def test_classify_flags_out_of_scope_and_empty_texts(default_model, fast_model):
    texts = ["chocolate cake recipe", "", "Nitrogen fertiliser raises wheat yields in field trials"]
    for model in (default_model, fast_model):
        assert model.classify(texts)["status"].to_list() == ["out_of_scope", "empty", "ok"]


def test_probabilities_ignore_unicode_form_and_trailing_newline(default_model):
    text = "tiêm chủng " * 400
    variants = [text, text + "\n", unicodedata.normalize("NFD", text)]
    probabilities = default_model.predict_proba(variants)
    assert np.abs(probabilities - probabilities[0]).max() < 1e-6


@pytest.mark.parametrize("recipe", [{"effort": "fast"}, {"family": "encoder"}])
def test_long_shared_prefix_does_not_prevent_learning(papers, recipe):
    prefix = " ".join(" ".join(papers[0][250:]).split()[:800])
    texts, labels = [f"{prefix}\n{text}" for text in papers[0][:200]], papers[1][:200]
    model = Classifier(**recipe).fit(texts[:150], labels[:150])
    assert model.score(texts[150:], labels[150:]) >= 0.8


def test_training_works_with_one_description_per_class(cli, papers, tmp_path):
    topics = {
        "Agriculture": "Crops, soil, livestock and farming",
        "Computer Science": "Algorithms, software, networks and machine learning",
        "Economics": "Markets, prices, wages, trade and finance",
        "Education": "Schools, teachers, students and learning",
        "Medicine": "Patients, diseases, drugs and clinical trials",
        "Physics": "Particles, quantum systems, light and matter",
    }
    write_csv(tmp_path / "a.csv", [("topic", "description"), *topics.items()])
    assert "could not be measured" in cli("train", "a.csv", "-o", "m").stdout
    model = classmark.load("m")
    assert model.score(*papers) > 0.8
    assert "ok" not in model.classify(papers[0])["status"]


def test_non_english_texts_select_multilingual_encoder(multilingual_encoder):
    texts = ["Köpekler kemik sever ve bahçede havlar", "Borsa bugün yükselişle kapandı"]
    model = Classifier().fit(texts, [0, 1])
    assert "multilingual" in model.info()["holds"][-1]
    assert model.predict(["猫在睡觉", "Lạm phát và lãi suất ngân hàng"]).tolist() == [0, 1]


def test_member_without_gain_is_excluded():
    texts, labels = generate_noisy_topics(800)
    # Runic letters are not in the encoder's vocabulary.
    runes = {letter: 0x16A0 + letter % 32 for letter in b"abcdefghijklmnop"}
    model = Classifier(settings={"model": "all-MiniLM-L6-v2"})
    info = model.fit([text.translate(runes) for text in texts], labels).info()
    assert (info["families"], info["left_out"]) == (["ngram"], {"encoder": "it did not help"})


def test_each_distinct_text_is_encoded_once(encoded_batch_sizes):
    Classifier().fit(TEXTS * 5, [len(label) for label in LABELS] * 5)
    assert sum(encoded_batch_sizes) == len(TEXTS)


def test_max_tokens_limits_encoded_rows(papers, encoded_batch_sizes):
    model = Classifier(family="encoder", settings={"max_tokens": 6000}).fit(*papers)
    assert model.info()["family_rows"]["encoder"] < 150
    assert sum(encoded_batch_sizes) < len(papers[0])


def test_default_model_learns_multi_label_targets(papers):
    texts, labels = papers
    joined_texts = list(map(" ".join, pairwise(texts)))
    label_sets = list(map(set, pairwise(labels)))
    model = Classifier().fit(joined_texts[:240], label_sets[:240])
    assert model.evaluate(joined_texts[241:], label_sets[241:])["metrics"]["micro_f1"] > 0.8


def test_offline_training_falls_back_and_prediction_succeeds(
    default_model, model_file, offline, tmp_path
):
    write_csv(tmp_path / "a.csv", [("text", "label"), *ROWS])
    training = run_python("-m", "classmark", "train", "a.csv", "-o", "m", "--json", env=offline)
    assert "Going on without the encoder" in training.stderr
    assert json.loads(training.stdout)["families"] == ["ngram"]
    default_model.save("copied")
    arguments = "-m", "classmark", "predict", "copied", "-s", "A trial of aspirin"
    prediction = run_python("-X", "importtime", *arguments, env=offline)
    assert ",Medicine," in prediction.stdout
    assert "onnxruntime" in prediction.stderr
    assert "torch" not in prediction.stderr


def test_cascade_skips_encoder_without_losing_accuracy(public_data, encoded_batch_sizes, tmp_path):
    corpus = corpora.load_dataset(public_data, "trec6")
    Classifier().fit(corpus.train_texts[:3000], corpus.train_labels[:3000]).save(tmp_path / "m")
    model = classmark.load(tmp_path / "m")
    texts, labels = corpus.train_texts[3000:], corpus.train_labels[3000:]
    encoded_batch_sizes.clear()
    accuracy = np.mean(model.predict(texts) == labels)
    assert 0 < sum(encoded_batch_sizes) < 0.7 * len(texts)
    without_cascade = replace(model.model_, cascade=None).predict(Documents.from_texts(texts))
    assert accuracy == pytest.approx(np.mean(without_cascade.labels == labels), abs=0.005)
