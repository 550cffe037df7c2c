import numpy as np
import pytest

from classmark.models.semi_supervised.pool import Pool


def build_pool(text_ids):
    vectors = np.random.default_rng(0).standard_normal((max(text_ids) + 1, 2, 8))
    return Pool([f"text {index} group{index % 7}" for index in text_ids], vectors[text_ids], 2)


@pytest.mark.parametrize("row_count", [1, 2, 16, 600])
def test_neighbors_match_an_exhaustive_search(row_count):
    pool = build_pool(list(range(row_count)))
    expected = np.argsort(-pool.centered @ pool.centered.T, axis=1)[:, 1:16]
    np.testing.assert_array_equal(pool.neighbors, expected)


def test_duplicates_do_not_change_the_features():
    text_ids = [0] * 100 + list(range(50))
    pool, distinct_pool = build_pool(text_ids), build_pool(list(range(50)))
    np.testing.assert_array_equal(pool.smoothed, distinct_pool.smoothed[text_ids])
    np.testing.assert_array_equal(pool.tfidf.toarray(), distinct_pool.tfidf.toarray()[text_ids])
    neighbor_ids = np.array(text_ids)[pool.neighbors]
    np.testing.assert_array_equal(neighbor_ids, distinct_pool.neighbors[text_ids])


def test_tfidf_matches_chinese_words():
    pool = Pool(["体育新闻", "今天体育", "股票上涨", "股票下跌"], np.ones((4, 2, 8)))
    expected = np.kron(np.eye(2), np.ones((2, 2)))
    np.testing.assert_array_equal((pool.tfidf @ pool.tfidf.T).toarray() > 0, expected)
