"""Checks for words and columns that leak the label."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from classmark.core.data.dataset import Dataset
from classmark.core.data.targets import Targets
from classmark.core.formatting import format_names
from classmark.training.evaluation.class_keywords import count_class_words
from classmark.workflows.auditing.findings import Finding

_MIN_ROWS = 20  # fewer rows could fit any pattern by chance
_SAMPLE_BYTES = 1_000_000
_BIN_COUNT = 50


def find_word_leaks(dataset: Dataset) -> Iterator[Finding]:
    """Yield a finding for words in nearly all texts of one class of `dataset`, and few others."""
    sample = dataset.sample(_SAMPLE_BYTES)
    texts, targets = sample.documents.texts.to_strings(), sample.targets
    words, document_frequency, class_frequency = count_class_words(
        texts, targets.indicators.to_csr()
    )
    entries = class_frequency.tocoo()
    inside_counts, class_sizes = entries.data, targets.class_counts[entries.row]
    outside_counts = document_frequency[entries.col] - inside_counts
    other_sizes = len(sample) - class_sizes
    leak_mask = inside_counts >= 0.9 * class_sizes
    leak_mask &= outside_counts <= 0.03 * np.minimum(inside_counts, other_sizes)
    leak_mask &= np.minimum(class_sizes, other_sizes) >= _MIN_ROWS
    if examples := [
        f"{words[entries.col[index]]!r} for {str(targets.classes[entries.row[index]])!r}"
        for index in np.flatnonzero(leak_mask)[:8]
    ]:
        yield Finding(
            "leak",
            f"A single word gives the label away: {', '.join(examples)}. If it is a tag or a "
            "running head that new texts will lack, remove it.",
        )


def find_column_leaks(targets: Targets, columns: pl.DataFrame) -> Iterator[Finding]:
    """Yield findings for the string `columns` that predict `targets`, or count their own row."""
    counted_classes = {}
    for column in columns:
        numbers = column.str.strip_chars().cast(pl.Float64, strict=False)
        if is_numeric := numbers.count() > 0.9 * len(column.filter(column != "")):
            coarse_values = numbers.rank("min") * _BIN_COUNT // len(column)
        else:
            coarse_values = column.str.replace_all(r"\d+", "")
        reduction = max(_compute_error_reduction(v, targets) for v in (column, coarse_values))
        if reduction >= 0.9:
            message = (
                f"Column {column.name!r} gives the label away: alone, it removes {reduction:.0%} "
                "of the errors of guessing. Do not learn from it, unless new rows will have it too."
            )
            yield Finding("leak", message, [column.name])
        elif is_numeric and (name := _find_counted_class(numbers.to_numpy(), targets)) is not None:
            counted_classes[column.name] = name
    if counted_classes:
        message = (
            f"{format_names(counted_classes)} seem to be counts that include the row's own label: "
            f"each is almost never 0 for one class ({format_names(counted_classes.values())}), and "
            "often 0 for the rest. Count earlier rows only."
        )
        yield Finding("leak", message, list(counted_classes))


def _compute_error_reduction(values: pl.Series, targets: Targets) -> float:
    """Return the fraction of majority-class errors that a 2-fold lookup on `values` removes."""
    if len(targets) < 2 * _MIN_ROWS:
        return 0
    value_ids = values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    class_count, majority_class = len(targets.classes), int(targets.class_counts.argmax())
    fold_mask, error_count = np.random.default_rng(0).random(len(value_ids)) < 0.5, 0
    for train_mask in (fold_mask, ~fold_mask):
        pair_ids = value_ids[train_mask] * class_count + targets.class_indices[train_mask]
        pair_ids, counts = np.unique(pair_ids, return_counts=True)
        pair_ids = pair_ids[np.argsort(counts, kind="stable")]
        lookup = np.full(value_ids.max() + 1, majority_class)
        lookup[pair_ids // class_count] = pair_ids % class_count  # the most common is written last
        test_rows = np.flatnonzero(~train_mask)
        error_count += int(
            (~targets.indicators.contains(test_rows, lookup[value_ids[test_rows]])).sum()
        )
    baseline_errors = len(targets) - targets.class_counts[majority_class]
    return 1 - error_count / baseline_errors if baseline_errors >= _MIN_ROWS / 2 else 0


def _find_counted_class(numbers: np.ndarray, targets: Targets) -> str | None:
    """Return the one class for which the counts `numbers` are almost never 0, unlike the others."""
    present_mask = ~np.isnan(numbers)
    counts, labels = numbers[present_mask], targets.indicators.take(present_mask)
    if (counts < 0).any() or (counts % 1).any() or counts.max() < 2:
        return None
    sizes, zero_counts = labels.class_counts, labels.take(counts == 0).class_counts
    expected = sizes * ((counts == 0).sum() - zero_counts) / np.maximum(len(counts) - sizes, 1)
    matches = np.flatnonzero((expected >= _MIN_ROWS) & (zero_counts <= 0.05 * expected))
    return str(targets.classes[matches[0]]) if len(matches) == 1 else None
