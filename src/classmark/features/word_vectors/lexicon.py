"""A word network's vocabulary, and the input vector of each word."""

from dataclasses import dataclass

import numpy as np

from classmark.features.encoders.windows import truncate_middle
from classmark.features.word_vectors.corpus import Corpus


@dataclass(frozen=True)
class Lexicon:
    """Maps word keys to entry IDs, and entry IDs to vectors. Fields are named as stored tensors."""

    keys: np.ndarray
    """Sorted word keys. `keys[i]` has entry ID i + 1; entry 0 represents every unknown word."""
    rows: np.ndarray
    """Each entry's row of `vectors`; with WordNet, that of its lemma. Row 0 is all zeros."""
    vectors: np.ndarray
    tree_rows: np.ndarray
    """Each entry's row of `trees`. Row 0 is all zeros."""
    trees: np.ndarray
    """Hypernym tree vectors, quantized in steps of 1 / 127. Without WordNet, it has no columns."""
    spellings: np.ndarray
    """The words of `vectors[1:]`, as newline-separated UTF-8."""

    def find_entry_ids(self, keys: np.ndarray) -> np.ndarray:
        """Return the entry ID of each of `keys`, or 0 for an unknown word."""
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, indices + 1, 0)

    def encode_corpus(
        self, corpus: Corpus, keep_mask: np.ndarray, max_words: int, keep_duplicates: bool
    ) -> list[np.ndarray]:
        """Return a non-empty sequence of entry IDs for each text of `corpus`.

        Args:
            corpus: The tokenized texts.
            keep_mask: The word IDs to include.
            max_words: A longer sequence is truncated to its start and end.
            keep_duplicates: If False, only a word's first occurrence in each text is included.
        """
        entry_ids = self.find_entry_ids(corpus.keys)[corpus.tokens]
        token_mask = keep_mask[corpus.tokens] & (keep_duplicates or corpus.first_occurrence_mask)
        sequences = corpus.split_by_group(entry_ids, token_mask, corpus.text_ids)
        return [_limit_length(sequence, max_words) for sequence in sequences]

    def gather_inputs(self, entry_ids: np.ndarray) -> np.ndarray:
        """Return the word vector concatenated with the tree vector for each of `entry_ids`."""
        trees = self.trees[self.tree_rows[entry_ids]] / np.float32(127)
        return np.concatenate((self.vectors[self.rows[entry_ids]], trees), -1, dtype=np.float32)

    def get_words(self) -> list[str]:
        """Return the word of each row of `vectors[1:]`."""
        return str(self.spellings.data, "utf-8").split("\n")


def _limit_length(entry_ids: np.ndarray, max_length: int) -> np.ndarray:
    """Truncate `entry_ids` to its start and end; if it is empty, return one unknown word."""
    if len(entry_ids) > max_length:
        return entry_ids[truncate_middle(list(range(len(entry_ids))), max_length, [])]
    return entry_ids if len(entry_ids) else np.zeros(1, entry_ids.dtype)
