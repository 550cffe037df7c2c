"""Score texts with an exported word network, using ONNX Runtime instead of torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from classmark.core.data.documents import Documents
from classmark.features.onnx_runtime import map_length_batches, open_session
from classmark.features.word_vectors.corpus import tokenize_corpus
from classmark.features.word_vectors.lexicon import Lexicon
from classmark.models.families.base import ScorerState, Scores, export_attributes

_FIELD_KEYS = {"language": "language", "max_words": "max_words", "repeats": "keep_duplicates"}
_LEXICON_KEYS = {
    "keys": "keys",
    "rows": "rows",
    "vectors": "vectors",
    "tree_rows": "tree_rows",
    "trees": "trees",
    "spellings": "spellings",
}


@dataclass(frozen=True)
class WordScorer:
    """A `Scorer` that looks up word vectors in `lexicon` and runs the ONNX `graph` on them."""

    lexicon: Lexicon
    graph: np.ndarray
    stop_word_keys: np.ndarray | None
    """None if the setting `clean` is false."""
    language: str
    max_words: int
    keep_duplicates: bool
    """If false, only the first occurrence of each word in a text is read."""

    @property
    def retained_data_description(self) -> str:
        """See `Scorer.retained_data_description`."""
        return (
            f"{len(self.lexicon.vectors) - 1:,} words in plain text, with their vectors. No whole"
            " text is stored, but whoever has the file can read which words were in the data."
        )

    def score(self, documents: Documents, threads: int) -> Scores:
        """Return the scores of `documents`, using up to `threads` threads."""
        class_count = self._run_batch(np.zeros((1, 1), int)).shape[1]
        logits = np.empty((len(documents), class_count), np.float32)
        novelty = np.empty(len(documents), np.float32)
        for rows in documents.texts.split_chunks(1) if len(documents) else ():
            chunk = documents.take(np.arange(rows.start, rows.stop))
            corpus = tokenize_corpus(chunk, self.language, self.max_words)
            keep_mask = corpus.compute_keep_mask(self.stop_word_keys)
            sequences = self.lexicon.encode_corpus(
                corpus, keep_mask, self.max_words, self.keep_duplicates
            )
            logits[rows] = self.compute_logits(sequences, threads)
            novelty[rows] = [(self.lexicon.rows[sequence] == 0).mean() for sequence in sequences]
        return Scores(logits, novelty)

    def compute_logits(self, sequences: list[np.ndarray], threads: int) -> np.ndarray:
        """Return the logits of `sequences` of lexicon entries, using up to `threads` threads."""
        _ = self._session  # open it once, before the threads start
        return map_length_batches(self._run_batch, sequences, threads)

    def get_word_vectors(self) -> tuple[list[str], np.ndarray]:
        """Return the vocabulary and a matrix with a vector per word."""
        return self.lexicon.get_words(), self.lexicon.vectors[1:]

    def get_state(self) -> ScorerState:
        """Return the fields and tensors under their stored keys."""
        arrays = export_attributes(self.lexicon, _LEXICON_KEYS) | {"graph": self.graph}
        if self.stop_word_keys is not None:
            arrays["stop_keys"] = self.stop_word_keys
        return ScorerState(export_attributes(self, _FIELD_KEYS), arrays)

    def _run_batch(self, entries: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"vectors": self.lexicon.gather_inputs(entries)})[0]

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.get_state(),)  # an ONNX Runtime session cannot be pickled


def restore(state: ScorerState) -> WordScorer:
    """Return the scorer that `state` serializes."""
    lexicon = Lexicon(**state.get_attributes(_LEXICON_KEYS))
    graph, stop_word_keys = state.arrays["graph"], state.arrays.get("stop_keys")
    return WordScorer(lexicon, graph, stop_word_keys, **state.get_attributes(_FIELD_KEYS))
