"""Highlight the sentences with the highest probability for a topic."""

import math
import re

import numpy as np

from classmark.core.data.documents import Documents
from classmark.models.model import Model

_SENTENCE_PATTERN = re.compile(r".+?(?:[.!?](?=\s)|[。！？\n]|$)\s*", re.DOTALL)
_MAX_SCORED_SENTENCES, _MAX_HIGHLIGHTS, _MIN_LENGTH = 60, 2, 15


def highlight_sentences(model: Model, text: str, topic: str | None) -> list[tuple[str, bool]]:
    """Return each sentence of `text`, and whether it is among `model`'s best ones for `topic`."""
    sentences, classes = _SENTENCE_PATTERN.findall(text), model.classes.tolist()
    indices = [index for index, sentence in enumerate(sentences) if len(sentence) >= _MIN_LENGTH]
    indices, highlights = indices[:_MAX_SCORED_SENTENCES], set()
    if indices and topic in classes:
        predictions = model.predict(Documents.from_texts([sentences[index] for index in indices]))
        class_index = classes.index(topic)
        rows = np.argsort(-predictions.probabilities[:, class_index], kind="stable")
        rows = rows[: min(_MAX_HIGHLIGHTS, math.ceil(len(indices) / 2))]
        highlights = {indices[row] for row in rows if predictions.top_indices[row] == class_index}
    return [(sentence, index in highlights) for index, sentence in enumerate(sentences)]
