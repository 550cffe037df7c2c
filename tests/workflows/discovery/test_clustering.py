import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from classmark import DataError
from classmark.io.loaders.class_files import read_classes
from classmark.models.semi_supervised.pool import Pool
from classmark.workflows.discovery.clustering import assign_by_neighbors, cluster_pool
from classmark.workflows.discovery.proposal import discover_in_pool


def generate_blobs(sizes, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vectors = rng.normal(size=(len(sizes), 32))[labels] + noise * rng.normal(size=(len(labels), 32))
    return Pool([f"text {row}" for row in range(len(labels))], vectors[:, None]), labels


@pytest.mark.parametrize("sizes", [[3, 3, 3], [10, 10], [8] * 5, [200, 60, 30], [40] * 12])
@pytest.mark.parametrize("is_count_given", [True, False])
def test_separate_blobs_are_recovered(sizes, is_count_given):
    pool, labels = generate_blobs(sizes)
    cluster_ids = cluster_pool(pool, len(sizes) if is_count_given else None, 0)
    assert adjusted_rand_score(labels, cluster_ids) == 1


def test_new_rows_are_assigned_to_their_blob():
    pool, labels = generate_blobs([100, 50, 30])
    sample = Pool(pool.texts[:90], pool.vectors[:90])
    assert (assign_by_neighbors(sample, labels[:90], pool.vectors[90:]) == labels[90:]).all()


def test_equal_vectors_form_one_cluster():
    pool = Pool([f"text {row}" for row in range(20)], np.ones((20, 1, 8), np.float32))
    assert cluster_pool(pool, 4, 0).tolist() == cluster_pool(pool, None, 0).tolist() == [0] * 20


@settings(max_examples=40)
@given(
    st.lists(st.text("ab -'<>=,é中のก1İ\n", max_size=12), min_size=1, max_size=25),
    st.none() | st.integers(1, 30),
)
def test_any_pool_gives_a_readable_classes_frame(texts, topic_count):
    pool = Pool(texts, np.random.default_rng(0).normal(size=(len(texts), 1, 8)))
    if not any(map(str.strip, texts)):
        with pytest.raises(DataError, match="every row is empty"):
            discover_in_pool(pool, topic_count)
        return
    discovery = discover_in_pool(pool, topic_count)
    labels, sizes = read_classes(discovery.classes).labels, discovery.classes["size"].to_list()
    assert 1 <= len(labels) <= (topic_count or len(texts))
    assert sizes == sorted(sizes, reverse=True) == list(map(discovery.assignments.count, labels))
    assert min(sizes) > 0
    assert len(set(zip(texts, discovery.assignments, strict=True))) == len(set(texts))
