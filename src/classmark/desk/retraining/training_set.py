"""The desk's training data: its catalogue and editors' decisions, never its own predictions."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import sqlalchemy as sql

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.core.data.text_buffer import TextBuffer
from classmark.desk.desk import Desk
from classmark.desk.storage.tables import contents, get_utc_now, papers

_HOLDOUT_PERCENT = 15
_CORRECTION_WEIGHT = 5  # how many times a corrected paper is repeated in training


@dataclass(frozen=True)
class TrainingSet:
    """The labelled papers at the time `read_at`; `digest` identifies them and the recipe."""

    dataset: Dataset
    test_split_mask: np.ndarray
    """Selected by the text's hash, so that a paper never changes split."""
    correction_times: np.ndarray
    """The decision time of each corrected row; NaT for the other rows."""
    read_at: datetime
    digest: str

    @classmethod
    def load(cls, desk: Desk) -> Self:
        """Return the training set for the current contents of `desk`."""
        read_at, is_labelled = get_utc_now(), papers.c.state.in_(("catalogue", "decided"))
        columns = papers.c["id", "topic", "decided_at", "is_corrected"]
        query = sql.select(contents.c.text, *columns).join(papers).where(is_labelled)
        rows = desk.database.fetch_all(query.order_by(papers.c.id))
        keys = TextBuffer.from_texts([row.text for row in rows]).compute_fingerprints(1).tolist()
        entries = list(zip(keys, rows, strict=True))
        corrected_keys = {key for key, row in entries if row.is_corrected}
        # Among rows with the same text, only the latest decision is used.
        decisions = [(key, row) for key, row in entries if row.decided_at]
        latest_rows = dict(sorted(decisions, key=lambda entry: entry[1].decided_at))
        entries = [(key, row) for key, row in entries if latest_rows.get(key, row).id == row.id]
        documents = Documents.from_texts([row.text for _, row in entries])
        dataset = Dataset.from_labelled_documents(documents, [row.topic for _, row in entries])

        test_mask = dataset.documents.texts.compute_fingerprints(1) % 100 < _HOLDOUT_PERCENT
        # A topic whose papers are all in the test split is trained on instead.
        test_mask &= dataset.targets.matrix[~test_mask].any(axis=0)[dataset.targets.class_indices]
        times = [row.decided_at if key in corrected_keys else None for key, row in entries]
        correction_times = np.array(times, "datetime64[us]")[dataset.source_indices]
        labels = [(key, row.topic) for key, row in entries]
        summary = json.dumps([desk.settings.build_recipe().describe(), labels])
        digest = hashlib.sha256(summary.encode()).hexdigest()
        return cls(dataset.with_cache(), test_mask, correction_times, read_at, digest)

    @property
    def holdout_mask(self) -> np.ndarray:
        """True for each row that no activated model is trained on."""
        return self.test_split_mask & np.isnat(self.correction_times)

    def build_dataset(self, excluded_mask: np.ndarray) -> Dataset:
        """Return the rows outside `excluded_mask`, with each correction repeated."""
        weights = np.where(np.isnat(self.correction_times), 1, _CORRECTION_WEIGHT) * ~excluded_mask
        return self.dataset.take(np.repeat(np.arange(len(weights)), weights))
