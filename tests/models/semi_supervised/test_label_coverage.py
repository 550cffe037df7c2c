import numpy as np
import pytest

from classmark.models.semi_supervised.label_coverage import select_pseudo_labels


def generate_pool(seed, class_count=4, row_count=1000):
    """Return true classes, and a prior that is right for most rows."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(class_count, size=row_count)
    return classes, rng.normal(size=(row_count, class_count)) + 2.5 * np.eye(class_count)[classes]


def select_for_rows(classes, prior, labelled_rows):
    """Return the predicted and the true classes of the pseudo-labels for `labelled_rows`."""
    order = np.append(labelled_rows, np.delete(np.arange(len(prior)), labelled_rows))
    y_true = np.eye(prior.shape[1])[classes[labelled_rows]]
    rows, class_indices = select_pseudo_labels(prior[order], y_true)
    assert (rows >= len(labelled_rows)).all()
    return class_indices, classes[order][rows]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("class_count", "label_count"), [(4, 0), (4, 50), (60, 100)])
def test_random_labels_get_no_pseudo_labels(seed, class_count, label_count):
    classes, prior = generate_pool(seed, class_count)
    for names in prior, np.roll(prior, 1, axis=1):  # apt and misleading
        assert not len(select_for_rows(classes, names, np.arange(label_count))[0])


@pytest.mark.parametrize("seed", range(5))
def test_omitted_classes_get_pseudo_labels(seed):
    classes, prior = generate_pool(seed)
    predicted, expected = select_for_rows(classes, prior, np.flatnonzero(classes < 2)[:40])
    assert set(predicted) == {2, 3}
    assert np.mean(predicted == expected) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_corrections_alone_get_pseudo_labels_of_every_class(seed):
    classes, prior = generate_pool(seed)
    predicted, _ = select_for_rows(classes, prior, np.flatnonzero(prior.argmax(axis=1) != classes))
    assert set(predicted) == {0, 1, 2, 3}


def test_an_absent_class_gets_no_pseudo_labels():
    classes, prior = generate_pool(0)
    assert not len(select_for_rows(classes.clip(max=2), prior, np.arange(60))[0])
