"""Small data sets and process helpers for tests."""

import csv
import io
import subprocess
import sys

import numpy as np

ROWS = [
    ("The café serves crème brûlée, bread and soup", "Food"),
    ("A naïve striker scored twice; the match ended", "Sport"),
    ('The court said "no" to the appeal', "Law, Policy & Society"),
    ("Bake the bread\nthen serve the soup", "Food"),
    ("The goalkeeper saved the match for the team", "Sport"),
    ("A judge ruled on the new statute in court", "Law, Policy & Society"),
    ("Fresh soup with garlic and bread for dinner", "Food"),
    ("The team won the league with a late goal", "Sport"),
    ("The appeal against the statute went to a judge", "Law, Policy & Society"),
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))


def format_csv(rows, **dialect):
    stream = io.StringIO(newline="")
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def write_csv(path, rows, encoding="utf-8", **dialect):
    path.write_bytes(format_csv(rows, **dialect).encode(encoding))
    return path


def generate_noisy_topics(rows, classes=3, signal=0.3, seed=0, class_probabilities=None):
    """Return ten-word texts and labels; a word is from its row's class with chance `signal`."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, rows, p=class_probabilities)
    word_classes = np.where(
        rng.random((rows, 10)) < signal,
        labels[:, None],
        rng.integers(classes, size=(rows, 10)),
    )
    words = word_classes * 20 + rng.integers(20, size=(rows, 10))
    names = [
        "".join(word)
        for word in np.random.default_rng(0).choice(list("abcdefghijklmnop"), (20 * classes, 6))
    ]
    return [" ".join(names[word] for word in row) for row in words], labels


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process
