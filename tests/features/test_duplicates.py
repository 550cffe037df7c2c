import tracemalloc

from support.samples import generate_noisy_topics

from classmark.core.data.documents import Documents
from classmark.features.duplicates import find_near_duplicates


def test_duplicate_check_memory_is_not_quadratic():
    texts = generate_noisy_topics(20_000, classes=200)[0]
    documents = Documents.from_texts(texts + ["the same text each time"] * 20_000)
    find_near_duplicates(Documents.from_texts(texts[:9]), 1)
    tracemalloc.start()
    group_ids = find_near_duplicates(documents, 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert group_ids.max() + 1 == 20_001
    assert peak_bytes < 100e6
