import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.devices import on_each_device, use_device
from support.samples import generate_noisy_topics

import classmark
from classmark.models.families.encoder import landmarks
from classmark.models.families.encoder.kernel_ridge import fit_head
from classmark.models.families.encoder.landmarks import GROUP_SIZE, Landmarks, select_landmarks


def normalize_vectors(vectors):
    return (vectors / np.linalg.norm(vectors, axis=2, keepdims=True)).astype(np.float32)


@pytest.fixture(scope="module", autouse=True)
def group_small_data():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(landmarks, "MIN_GROUPED_ROWS", 30)
        yield


@pytest.mark.parametrize("layer_count", [1, 2, 3])
def test_head_learns_from_the_last_of_any_number_of_layers(layer_count):
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    vectors = rng.normal(size=(300, layer_count, 8))
    vectors[:, -1] += 8 * np.eye(3, 8)[labels]  # the other layers are noise
    vectors, y_true = normalize_vectors(vectors), np.eye(3, dtype=np.float32)[labels]
    fold_ids = np.arange(200) % 5
    prefix = Landmarks(vectors[:150], fold_ids[:150])
    head, out_of_fold = fit_head(vectors[:200], y_true[:200], fold_ids, prefix, 0.2)
    assert np.mean(out_of_fold.values.argmax(axis=1) == labels[:200]) > 0.9
    assert np.mean(head.compute_scores(vectors[200:]).values.argmax(axis=1) == labels[200:]) > 0.9


@given(st.integers(30, 90), st.integers(1, 40), st.integers(0, 100))
def test_landmarks_are_disjoint_groups_of_representatives_from_one_fold(count, max_count, seed):
    rng, row_count = np.random.default_rng(seed), count + 10
    vectors = np.eye(row_count, dtype=np.float32)[:, None]  # a mean's support is its group
    labels = np.eye(4, dtype=np.float32)[rng.integers(4, size=row_count)]
    fold_ids = rng.integers(-1, 5, row_count)
    representative_rows = np.sort(rng.permutation(row_count)[:count])
    selected = select_landmarks(vectors, labels, fold_ids, representative_rows, max_count)
    group_indices, rows = np.nonzero(selected.vectors[:, 0])
    available_count = (np.bincount(fold_ids[representative_rows] + 1) // GROUP_SIZE).sum()
    assert np.bincount(group_indices).tolist() == [GROUP_SIZE] * min(max_count, available_count)
    assert len(set(rows)) == len(rows)
    assert set(rows) <= set(representative_rows)
    assert np.array_equal(fold_ids[rows], selected.fold_ids[group_indices])


def test_held_out_scores_equal_those_of_a_head_without_the_fold():
    rng, fold_ids = np.random.default_rng(0), np.arange(600) % 5
    vectors = normalize_vectors(rng.normal(size=(600, 1, 16)))
    labels = np.eye(2, dtype=np.float32)[np.arange(600) % 2]  # unrelated to the vectors
    selected = select_landmarks(vectors, labels, fold_ids, np.arange(600), 200)
    out_of_fold = fit_head(vectors, labels, fold_ids, selected, 0.2)[1].take(fold_ids == 0)

    rows = fold_ids != 0
    arguments = vectors[rows], labels[rows], fold_ids[rows]
    head, _ = fit_head(*arguments, select_landmarks(*arguments, np.arange(480), 200), 0.2)
    expected = head.compute_scores(vectors[~rows])
    assert np.allclose(out_of_fold.values, expected.values, atol=0.005)
    assert np.allclose(out_of_fold.novelty, expected.novelty, atol=1e-4)


@pytest.mark.parametrize(
    ("row_count", "max_count", "expected"),
    [(20, 100, "for 20 training texts"), (200, 50, "50 vectors, each the mean of 3")],
)
def test_saved_model_describes_its_landmarks(
    word_encoder, tmp_path, row_count, max_count, expected
):
    settings = {"model": str(word_encoder), "landmarks": max_count}
    model = classmark.Classifier(family="encoder", settings=settings)
    model.fit(*generate_noisy_topics(row_count)).save(tmp_path / "m")
    assert expected in classmark.load(tmp_path / "m").info()["holds"][-1]


@on_each_device
@pytest.mark.parametrize("landmark_count", [1, 200])
def test_torch_fits_and_scores_as_numpy_does(device, landmark_count):
    rng = np.random.default_rng(0)
    vectors, fold_ids = normalize_vectors(rng.normal(size=(2500, 2, 16))), np.arange(2500) % 6 - 1
    y_true = np.eye(3, dtype=np.float32)[vectors[:, 0, :3].argmax(axis=1)]
    selected = Landmarks(vectors[1:][:landmark_count], fold_ids[1:][:landmark_count])
    results = []
    for name in (device, None):
        with use_device(name):
            head, out_of_fold = fit_head(vectors, y_true, fold_ids, selected, 0.2)
            results.append([*out_of_fold[:2], *head.compute_scores(vectors)[:2]])
            assert b"torch" not in pickle.dumps(head)
    for actual, expected in zip(*results, strict=True):
        assert actual.dtype == np.float32
        assert np.allclose(actual, expected, atol=1e-3)


def test_fold_with_the_only_landmark_is_scored_by_the_bias():
    vectors = normalize_vectors(np.random.default_rng(0).normal(size=(10, 1, 4)))
    y_true, fold_ids = np.eye(2, dtype=np.float32)[np.arange(10) % 2], np.arange(10) % 5
    _, scores = fit_head(vectors, y_true, fold_ids, Landmarks(vectors[:1], fold_ids[:1]), 0.2)
    assert scores.values[fold_ids == 0].tolist() == [[0.5, 0.5]] * 2
