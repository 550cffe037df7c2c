from functools import cache

import numpy as np
import pytest
from scipy.special import expit, softmax

from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.models.semi_supervised.name_prior import compute_name_prior
from classmark.models.semi_supervised.pool import Pool
from classmark.models.semi_supervised.term_features import compute_name_coverage

TOPIC_WORDS = {
    "Sports": "football goal coach tennis league referee stadium striker marathon medal",
    "Cooking": "recipe oven garlic butter simmer flour soup roast sauce dough",
    "Astronomy": "galaxy telescope orbit comet nebula planet eclipse quasar moon supernova",
}
NAMES = list(TOPIC_WORDS)


def generate_texts(class_sizes):
    rng = np.random.default_rng(0)
    y_true = np.repeat(np.arange(len(class_sizes)), class_sizes)
    word_lists = [words.split() for words in TOPIC_WORDS.values()]
    return [" ".join(rng.choice(word_lists[index], 4, replace=False)) for index in y_true], y_true


@pytest.fixture(scope="module")
def compute_prior(english_encoder):
    encode_text = cache(lambda text: english_encoder.encode([text], 1)[0])

    def encode(texts):
        return np.array([encode_text(text) for text in texts])

    def compute(texts, classes, multi_label=False, threads=1):
        entries = tuple(item if isinstance(item, tuple) else ClassEntry(item) for item in classes)
        pool = Pool(texts, encode(texts), threads)
        return compute_name_prior(pool, LabelIndex(entries), encode, multi_label)

    return compute


@pytest.mark.parametrize(
    "class_sizes", [(30, 30, 30), (100, 4, 1), (40, 40, 0), (0, 80, 0), (2, 2, 1), (0, 0, 1)]
)
def test_classes_of_any_size_are_found(compute_prior, class_sizes):
    texts, y_true = generate_texts(class_sizes)
    logits = compute_prior(texts, NAMES)
    assert logits.dtype == np.float32
    assert logits.argmax(axis=1).tolist() == y_true.tolist()


def test_duplicates_and_threads_do_not_change_the_logits(compute_prior):
    texts, _ = generate_texts((100, 100, 100))
    expected = compute_prior(texts, NAMES)
    logits = compute_prior(texts + [texts[0].upper()] * 500, NAMES, threads=3)
    np.testing.assert_array_equal(logits[:300], expected)
    assert (logits[300:] == expected[0]).all()


def test_descriptions_stand_for_codes(compute_prior):
    texts, y_true = generate_texts((10, 10, 10))
    descriptions = ["games and athletes", "preparing food", "stars and outer space"]
    classes = [ClassEntry(code, description=text) for code, text in enumerate(descriptions)]
    assert compute_prior(texts, classes).argmax(axis=1).tolist() == y_true.tolist()


@pytest.mark.parametrize(
    "names", [["Zorvak", "Quilmex", "Brandu"], ["Brandu", "Zorvak", "Quilmex"]]
)
def test_unknown_names_are_learned_from_their_mentions(compute_prior, names):
    texts, y_true = generate_texts((45, 45, 45))
    texts[::3] = [f"{texts[row]} {names[y_true[row]]}" for row in range(0, len(texts), 3)]
    assert compute_prior(texts, names).argmax(axis=1).tolist() == y_true.tolist()


def test_name_coverage_ignores_accents_and_position():
    texts = ["tin thể thao hôm nay", "今天的体育新闻", "Sağlık bakanı", "nothing"]
    coverage = compute_name_coverage(texts, ["The thao", "体育", "saglik", ""], 1)
    np.testing.assert_allclose(coverage, np.diag([1, 1, 1, 0]), atol=1e-6)


@pytest.mark.parametrize("named_count", [0, 1, 2])
def test_class_without_words_is_neutral(compute_prior, named_count):
    texts, y_true = generate_texts((10, 10))
    logits = compute_prior(texts, [*NAMES[:named_count], 7])
    assert (logits[:, -1] == 0).all()
    if named_count:
        assert logits.argmax(axis=1).tolist() == y_true.tolist()
    if named_count == 2:
        np.testing.assert_allclose(softmax(logits, axis=1)[:, -1], 1 / 3, rtol=1e-5)


def test_multi_label_row_can_have_two_classes(compute_prior):
    texts, y_true = generate_texts((3, 3, 3))
    classes = [*NAMES, "Law", "Music", "Banking"]
    probabilities = expit(compute_prior([*texts, "football league, soup recipe"], classes, True))
    assert probabilities[:-1].argmax(axis=1).tolist() == y_true.tolist()
    assert (probabilities[:-1] > 0.5).sum(axis=1).max() == 1
    assert np.flatnonzero(probabilities[-1] > 0.5).tolist() == [0, 1]
    assert probabilities.sum(axis=1).mean() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("texts", [[""], ["", " ", "?"], ["same"] * 40])
@pytest.mark.parametrize("multi_label", [False, True])
def test_degenerate_pool_has_finite_logits(compute_prior, texts, multi_label):
    logits = compute_prior(texts, NAMES, multi_label)
    assert logits.shape == (len(texts), 3)
    assert np.isfinite(logits).all()
