"""Build the lexicon of a training corpus."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classmark.core.errors import DataError
from classmark.core.runtime.deadline import CLOCK, Deadline
from classmark.features.sparse.term_counts import hash_words
from classmark.features.word_vectors.corpus import Corpus
from classmark.features.word_vectors.embedding_training import TRAINERS
from classmark.features.word_vectors.lexicon import Lexicon
from classmark.features.word_vectors.vector_files import read_vectors
from classmark.features.word_vectors.wordnet import hypernyms, pos_tagging
from classmark.features.word_vectors.wordnet.lemma_index import load_lemma_index

_RANDOM_VECTOR_NORM = 0.01  # tree vectors and trained vectors have a norm of about 1
_SMALL_CORPUS_TOKENS = 20_000  # below this, the vocabulary includes words that occur once

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LexiconConfig:
    """The settings that determine a lexicon."""

    embedding: str
    """A key of `TRAINERS`; any other value gives random initial vectors."""
    vectors_path: str
    """A file of pretrained vectors that overrides `embedding`, or ""."""
    dimensions: int
    max_vocabulary_size: int
    wordnet_depth: int | None
    """None disables WordNet."""
    seed: int


class WordNetLinks(NamedTuple):
    """The lemma and the quantized tree vector of each word ID of a corpus."""

    lemmas: list[str]
    trees: np.ndarray


def link_to_wordnet(
    corpus: Corpus, keep_mask: np.ndarray, depth: int, deadline: Deadline
) -> WordNetLinks:
    """Look up each word ID of `corpus` in `keep_mask` once, and return the lemmas and trees.

    Trees extend `depth` levels. Part-of-speech tagging stops at `deadline`.
    """
    candidates = {
        word_id: lemmas_by_pos
        for word_id in np.flatnonzero(keep_mask).tolist()
        if (lemmas_by_pos := hypernyms.find_lemmas(corpus.words[word_id]))
    }
    lemmas, pos_codes = list(corpus.words), np.zeros(len(corpus.words), np.uint8)
    for word_id, pos in pos_tagging.select_parts_of_speech(corpus, candidates, deadline).items():
        lemmas[word_id], pos_codes[word_id] = candidates[word_id][pos], ord(pos)
    index = load_lemma_index(depth)
    positions = _find_positions(hash_words(lemmas) ^ pos_codes, index.lemma_keys ^ index.pos_codes)
    return WordNetLinks(lemmas, index.trees[positions - 1] * (positions > 0)[:, None])


def build_lexicon(
    corpus: Corpus, keep_mask: np.ndarray, config: LexiconConfig, deadline: Deadline
) -> Lexicon:
    """Return the lexicon, as specified by `config`, of the word IDs of `corpus` in `keep_mask`.

    The vectors of words in `corpus` come first. Tagging and embedding training stop at `deadline`.
    """
    tokens = corpus.tokens[keep_mask[corpus.tokens]]
    if not len(tokens):
        raise DataError("No words remain after cleaning. Try the setting clean=false.")
    links = WordNetLinks(corpus.words, np.zeros((len(keep_mask), 0), np.int8))
    if (depth := config.wordnet_depth) is not None:
        with CLOCK.exclude_time():
            hypernyms.load_wordnet(), pos_tagging.load_tagger()
        links = link_to_wordnet(corpus, keep_mask, depth, deadline.allocate_fraction(0.5))
        if np.mean(links.trees[tokens[:100_000]].any(axis=1)) < 0.5:
            log.warning("WordNet covers only English, and under half of the words in these texts.")

    lemma_keys = hash_words(links.lemmas)
    keys, word_ids, lemma_ids = np.unique(lemma_keys, return_index=True, return_inverse=True)
    counts = np.bincount(lemma_ids[tokens], minlength=len(keys))
    keep_singletons = config.vectors_path or len(tokens) < _SMALL_CORPUS_TOKENS
    eligible_count = (counts >= (1 if keep_singletons else min(2, counts.max()))).sum()
    order = np.argsort(-counts, kind="stable")[: min(config.max_vocabulary_size, eligible_count)]
    words, keys = [links.lemmas[word_id] for word_id in word_ids[order]], keys[order]
    vector_rows = _find_positions(lemma_keys, keys) * keep_mask

    if config.vectors_path:
        words, keys, vectors = _load_pretrained_vectors(words, keys, config)
    elif trainer := TRAINERS.get(config.embedding):
        token_ids = vector_rows[corpus.tokens] - 1
        sentences = corpus.split_by_group(token_ids, token_ids >= 0, corpus.sentence_ids)
        vectors = trainer(sentences, len(words), config.dimensions, config.seed, deadline)
        vectors = _normalize_vectors(vectors)
    else:
        vectors = _generate_random_vectors(len(words), config.dimensions, config.seed)

    keys, *tables = _build_entries(corpus, vector_rows, links.trees, keys, depth)
    rows, tree_rows, trees, vectors = map(_prepend_zero_row, (*tables, vectors))
    spellings = np.frombuffer("\n".join(words).encode(), np.uint8)
    return Lexicon(keys, rows, vectors, tree_rows, trees, spellings)


def _build_entries(
    corpus: Corpus, word_rows: np.ndarray, trees: np.ndarray, keys: np.ndarray, depth: int | None
) -> tuple[np.ndarray, ...]:
    """Return a lexicon's `keys`, `rows`, `tree_rows` and `trees`, without the unknown word's entry.

    Entries come from `corpus`, whose word IDs index `word_rows` and `trees`; from WordNet unless
    `depth` is None; and from the `keys` of the vectors. For a duplicate key, the first source wins.
    """
    word_ids = np.flatnonzero((word_rows > 0) | trees.any(axis=1))
    sources = [(corpus.keys[word_ids], word_rows[word_ids], np.arange(len(word_ids)) + 1)]
    trees = trees[word_ids]
    if depth is not None:
        index = load_lemma_index(depth)
        form_rows = _find_positions(index.lemma_keys, keys)[index.lemma_ids]
        order = np.argsort(form_rows == 0, kind="stable")  # prefer a lemma that has a vector
        form_tree_rows = index.lemma_ids[order] + len(word_ids) + 1
        sources.append((index.form_keys[order], form_rows[order], form_tree_rows))
        trees = np.concatenate((trees, index.trees))
    sources.append((keys, np.arange(len(keys)) + 1, np.zeros(len(keys), int)))
    entry_keys, rows, tree_rows = map(np.concatenate, zip(*sources, strict=True))
    entry_keys, indices = np.unique(entry_keys, return_index=True)
    return entry_keys, rows[indices].astype(np.int32), tree_rows[indices].astype(np.int32), trees


def _load_pretrained_vectors(
    words: list[str], keys: np.ndarray, config: LexiconConfig
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return `words`, `keys` and their vectors, plus the file's first words for new texts."""
    path = Path(config.vectors_path).expanduser()
    file_words, file_vectors = read_vectors(path, config.max_vocabulary_size, set(words))
    file_keys, file_vectors = hash_words(file_words), _normalize_vectors(file_vectors)
    positions = _find_positions(keys, file_keys)
    if not (match_count := np.count_nonzero(positions)):
        raise DataError(f"{path} has none of these texts' words. Check that its language matches.")
    log.info("%s has %s of the %s words.", path, f"{match_count:,}", f"{len(words):,}")
    random_vectors = _generate_random_vectors(len(words), file_vectors.shape[1], config.seed)
    vectors = np.where(positions[:, None] > 0, file_vectors[positions - 1], random_vectors)
    extra_rows = np.sort(np.unique(file_keys, return_index=True)[1])
    extra_rows = extra_rows[~np.isin(file_keys[extra_rows], keys)]
    words = words + [file_words[row].lower() for row in extra_rows]
    keys = np.concatenate((keys, file_keys[extra_rows]))
    return words, keys, np.concatenate((vectors, file_vectors[extra_rows]))


def _find_positions(query_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the first 1-based position in `keys` of each of `query_keys`, or 0 if absent."""
    unique_keys, first_indices = np.unique(keys, return_index=True)
    indices = np.searchsorted(unique_keys, query_keys).clip(max=len(unique_keys) - 1)
    return np.where(unique_keys[indices] == query_keys, first_indices[indices] + 1, 0)


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Centre `vectors` and scale to a mean norm of 1, so one learning rate suits every source."""
    centred_vectors = vectors - vectors.mean(axis=0) * (len(vectors) > 1)
    return centred_vectors / max(np.linalg.norm(centred_vectors, axis=1).mean(), np.float32(1e-9))


def _generate_random_vectors(word_count: int, dimensions: int, seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).standard_normal((word_count, dimensions), np.float32)
    return noise * (_RANDOM_VECTOR_NORM / dimensions**0.5)


def _prepend_zero_row(array: np.ndarray) -> np.ndarray:
    return np.concatenate((np.zeros((1, *array.shape[1:]), array.dtype), array))
