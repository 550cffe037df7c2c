"""Predict from CSV to CSV with fastText, using Polars for I/O. Arguments: MODEL INPUT OUTPUT."""

import string
import sys
from pathlib import Path

import fasttext
import numpy as np
import polars as pl

PUNCTUATION = list(string.punctuation)
PADDED_PUNCTUATION = [f" {character} " for character in PUNCTUATION]

model_path, input_path, output_path = sys.argv[1:]
model = fasttext.load_model(model_path)
with Path(output_path).open("wb") as output_file:
    for batch_index, batch in enumerate(pl.scan_csv(input_path).collect_batches(chunk_size=20_000)):
        lines = batch["text"].str.to_lowercase().str.replace_all("\n", " ", literal=True)
        lines = lines.str.replace_many(PUNCTUATION, PADDED_PUNCTUATION)
        tags, probabilities = model.predict(lines.to_list())
        batch.with_columns(
            predicted=pl.Series([row_tags[0] for row_tags in tags]),
            confidence=pl.Series(np.concatenate(probabilities)),
        ).write_csv(output_file, include_header=batch_index == 0)
