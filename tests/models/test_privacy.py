"""Plant identifiers in training rows, and search the saved model for them.

Each search also runs on a model trained without masking, where it must succeed.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file
from support.samples import generate_noisy_topics

import classmark
from classmark.core.data.text_buffer import TextBuffer
from classmark.features import identifiers
from classmark.features.sparse.term_counts import count_terms, hash_words
from classmark.models.overlap_sketch import OverlapSketch

TEXTS, LABELS = generate_noisy_topics(60, signal=0.8)
PLANTED = ("482913", "705164", "QX7-KLMW", "zelmira.vostrik", "wugthorp")
ALTERNATIVES = ("139557", "868020", "BN2-HJDF", "gwendal.fyshbum", "plicknad")
TFIDF_FAMILIES = ["svm", "nb", "knn", "tree", "mlp", "xgboost"]


def build_planted_rows(values):
    number, repeated_number, code, local_part, path = values
    return [
        f"Your code is {number}",
        f"{TEXTS[0]} licence {code}, again {code}",
        f"{TEXTS[1]} write to {local_part}@example.com",
        f"{TEXTS[2]} see https://example.com/{path}",
        *(f"{TEXTS[3]} {TEXTS[4]} account {repeated_number} {suffix}" for suffix in "abcdefg"),
    ]


def train_and_save(path, family, values=PLANTED):
    rows = build_planted_rows(values)
    classifier = classmark.Classifier(family=family) if family else classmark.Classifier()
    classifier.fit([*TEXTS, *rows], [*LABELS, *[0] * len(rows)]).save(path)
    return path


def read_stored_keys(path):
    return np.concatenate([x.ravel() for x in load_file(path).values() if x.dtype == np.uint64])


def find_stored_words(path, words):
    """Return those of `words` whose key, of either hash function, is in the model at `path`."""
    keys, terms = read_stored_keys(path), count_terms(TextBuffer.from_texts(words), 1)
    ngram_keys = terms.keys[terms.term_ids[terms.row_offsets[:-1]]]
    is_stored = np.isin(ngram_keys, keys) | np.isin(hash_words(words), keys)
    return set(np.array(words)[is_stored].tolist())


@pytest.fixture(params=[True, False], ids=["masked", "unmasked"])
def is_masked(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(identifiers, "MIN_GROUP_COUNT", 0)
    return request.param


@pytest.fixture(params=[None, "ngram", *TFIDF_FAMILIES], ids=lambda name: name or "default")
def family(request):
    if request.param is None:
        request.getfixturevalue("english_encoder")
    if request.param == "xgboost":
        pytest.importorskip("xgboost")
    return request.param


def test_planted_identifiers_are_absent_from_saved_model(family, is_masked, tmp_path):
    path = train_and_save(tmp_path / "planted", family)
    words = ["482913", "705164", "qx7", "klmw", "zelmira", "vostrik", "wugthorp"]
    assert find_stored_words(path, words) == (set() if is_masked else set(words))
    # Equal files rule out every other search too: by n-grams, weights, norms or vectors.
    other_path = train_and_save(tmp_path / "alternative", family, ALTERNATIVES)
    assert (path.read_bytes() == other_path.read_bytes()) == is_masked


def test_enumerating_six_digit_numbers_finds_no_planted_number(is_masked, tmp_path):
    path = train_and_save(tmp_path / "m", "ngram")
    numbers = pl.int_range(10**6, eager=True).cast(pl.String).str.zfill(6).to_list()
    found = find_stored_words(path, numbers)
    assert found.isdisjoint(PLANTED) if is_masked else found == set(PLANTED[:2])


def test_word_network_vocabulary_has_no_planted_identifier(is_masked, tmp_path):
    pytest.importorskip("torch")
    rows = build_planted_rows(PLANTED)
    classifier = classmark.Classifier(family="cnn", settings={"epochs": 1})
    classifier.fit([*TEXTS, *rows], [*LABELS, *[0] * len(rows)]).save(tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    for word in (b"482913", b"705164", b"klmw", b"vostrik", b"wugthorp"):
        assert (word in content) != is_masked


def test_rare_feature_values_are_absent_from_saved_model(is_masked, tmp_path):
    columns = {"amount": ["482913", *["5", "7"] * 30][:60], "ref": ["qx7k", *["a", "b"] * 30][:60]}
    classifier = classmark.Classifier("fast", features=list(columns))
    classifier.fit(pl.DataFrame({"text": TEXTS, **columns}), LABELS).save(tmp_path / "m")
    keys = load_file(tmp_path / "m")["metadata_head.keys"]
    assert (b"482913" in (tmp_path / "m").read_bytes()) != is_masked
    assert (~np.float64(482913).view(np.uint64) in keys) != is_masked
    assert (hash_words(["qx7k"])[0] ^ np.uint64(0x9E3779B97F4A7C15) in keys) != is_masked


def test_frequent_codes_are_learned():
    codes = ["E4041", "E5003"] * 30
    texts = [f"{text} {code}" for text, code in zip(TEXTS, codes, strict=True)]
    assert classmark.Classifier("fast").fit(texts, codes).predict(codes[:2]).tolist() == codes[:2]


def test_new_identifiers_are_in_scope():
    texts, labels = generate_noisy_topics(1000, signal=0.8)
    numbers = np.random.default_rng(0).integers(10**5, 10**6, 1000)
    texts = [f"{text} order {number}" for text, number in zip(texts, numbers, strict=True)]
    results = classmark.Classifier("fast").fit(texts[:600], labels[:600]).classify(texts[600:])
    assert (results["status"] == "out_of_scope").mean() < 0.06


@pytest.mark.parametrize("overlap_count", [0, 300, 1000, 2000])
def test_sketch_estimates_overlap(overlap_count):
    texts, _ = generate_noisy_topics(4000)
    sketch = OverlapSketch.from_fingerprints(hash_words(texts[:2000]))
    test_texts = TextBuffer.from_texts(texts[2000 - overlap_count : 4000 - overlap_count])
    tolerance = 75 if 0 < overlap_count < 2000 else 0  # 3 standard deviations
    assert sketch.estimate_overlap(test_texts, 1) == pytest.approx(overlap_count, abs=tolerance)


def test_sketch_confirms_no_single_text(tmp_path):
    path = train_and_save(tmp_path / "m", "ngram")
    assert not np.isin(hash_words(TEXTS), read_stored_keys(path)).any()
    assert 0.15 < np.unpackbits(load_file(path)["overlap.bits"]).mean() < 0.35
    model = classmark.load(path)
    assert model.evaluate(TEXTS[:1] * 50, LABELS[:50])["rows_seen_in_training"] == 0
    assert model.evaluate(TEXTS[:50], LABELS[:50])["rows_seen_in_training"] == 50


def test_resaved_old_model_has_a_sketch_instead_of_text_hashes(tmp_path):
    path = Path(__file__).parents[1] / "saved_models" / "format-2-ngram.classmark"
    classmark.load(path).save(tmp_path / "m")
    old_hashes, bits = load_file(path)["seen"], load_file(tmp_path / "m")["overlap.bits"]
    assert not np.isin(old_hashes, read_stored_keys(tmp_path / "m")).any()
    assert np.unpackbits(bits)[old_hashes % np.uint64(8 * len(bits))].all()
    assert "can be recovered" in " ".join(classmark.load(tmp_path / "m").info()["holds"])
