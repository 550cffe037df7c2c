"""Select the vectors that the kernel head stores: means of similar texts, given enough texts."""

from typing import NamedTuple

import numpy as np

GROUP_SIZE = 3
MIN_GROUPED_ROWS = 6000  # with fewer rows, a third as many landmarks costs accuracy
_MAX_BLOCK_ROWS = 3000  # bounds the similarity matrix


class Landmarks(NamedTuple):
    """The reference vectors of a kernel head."""

    vectors: np.ndarray
    """Of shape (landmark, layer, dimension)."""
    fold_ids: np.ndarray
    """The one fold whose rows each landmark was computed from, or -1."""
    group_size: int = 1
    """The number of texts in each landmark."""


def select_landmarks(
    vectors: np.ndarray,
    labels: np.ndarray,
    fold_ids: np.ndarray,
    representative_rows: np.ndarray,
    max_count: int,
    min_grouped_rows: int | None = None,
) -> Landmarks:
    """Return up to `max_count` landmarks from a prefix of the rows.

    Args:
        vectors: Of shape (row, layer, dimension).
        labels: Rows by classes, from 0 to 1.
        fold_ids: The fold of each row. No group spans folds, so a fold can be held out entirely.
        representative_rows: The rows that may be grouped. The mean of near-duplicates would
            reveal as much as the vector of one text.
        max_count: The maximum number of landmarks.
        min_grouped_rows: With fewer `representative_rows`, each landmark is one row's vector.
            The default is `MIN_GROUPED_ROWS`.
    """
    if len(representative_rows) < (min_grouped_rows or MIN_GROUPED_ROWS):
        return Landmarks(vectors[:max_count], fold_ids[:max_count])
    # Each fold can have a remainder that is in no group.
    rows = representative_rows[: GROUP_SIZE * (max_count + len(np.unique(fold_ids)))]
    groups = []
    for fold in np.unique(fold_ids[rows]):
        fold_rows = rows[fold_ids[rows] == fold]
        for block in np.split(fold_rows, range(_MAX_BLOCK_ROWS, len(fold_rows), _MAX_BLOCK_ROWS)):
            groups.append(block[_group_neighbors(vectors[block, 0], labels[block])])
    members = np.concatenate(groups)
    members = members[np.argsort(members.min(axis=1))[:max_count]]
    return Landmarks(vectors[members].mean(axis=1), fold_ids[members[:, 0]], GROUP_SIZE)


def _group_neighbors(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the row indices of disjoint groups of nearest neighbors, preferring equal labels."""
    groups = np.empty((len(vectors) // GROUP_SIZE, GROUP_SIZE), np.intp)
    similarities = vectors @ vectors.T + np.minimum(labels @ labels.T, 1)
    np.fill_diagonal(similarities, -np.inf)
    penalties = np.zeros(len(vectors), np.float32)  # -inf for a row that is in a group
    # Outliers choose first, or they would be left with unrelated rows.
    seeds = (row for row in np.argsort(similarities.max(axis=1)) if not penalties[row])
    for group, seed in zip(groups, seeds, strict=False):
        group[0], penalties[seed] = seed, -np.inf
        for index in range(1, GROUP_SIZE):
            group[index] = (similarities[seed] + penalties).argmax()
            penalties[group[index]] = -np.inf
    return groups
