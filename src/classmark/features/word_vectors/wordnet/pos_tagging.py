"""Select each word's part of speech (POS) by tagging its occurrences in the training texts."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from classmark.core.runtime.deadline import Deadline
from classmark.features.word_vectors.corpus import Corpus
from classmark.features.word_vectors.wordnet import hypernyms

_MAX_OCCURRENCES = 3  # tagged per word
_CONTEXT_SIZE = 2  # tokens on each side that the tagger uses
_POS_BY_TAG = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}  # Penn Treebank prefix to WordNet code


@cache
def load_tagger() -> Any:
    """Return NLTK's English tagger; raise `DataError` if its model is not installed."""
    from nltk.tag import PerceptronTagger

    try:
        return PerceptronTagger()
    except LookupError:
        raise hypernyms.build_missing_resource_error("NLTK's English tagger") from None


def select_parts_of_speech(
    corpus: Corpus, candidates: Mapping[int, Mapping[str, str]], deadline: Deadline
) -> dict[int, str]:
    """Return, for each word ID in `candidates`, its most frequent candidate POS in `corpus`.

    Only ambiguous words are tagged, at a few occurrences each and the most frequent words first.
    After `deadline`, a word gets its first candidate.
    """
    token_order = np.argsort(corpus.tokens, kind="stable")
    offsets = np.searchsorted(corpus.tokens[token_order], np.arange(len(corpus.words) + 1))
    pos_by_word = {}
    for word_id in sorted(candidates, key=lambda word_id: offsets[word_id] - offsets[word_id + 1]):
        votes = Counter(dict.fromkeys(candidates[word_id], 0))
        if len(votes) > 1 and deadline.remaining_seconds > 0:
            occurrences = token_order[offsets[word_id] : offsets[word_id + 1]]
            for token_index in occurrences[:: -(-len(occurrences) // _MAX_OCCURRENCES)]:
                if (pos := _tag_token(corpus, token_index)) in votes:
                    votes[pos] += 1
        pos_by_word[word_id] = votes.most_common(1)[0][0]
    return pos_by_word


def _tag_token(corpus: Corpus, index: int) -> str:
    """Return the POS of the token at `index`, or "" if WordNet has no such part of speech."""
    start, end = max(index - _CONTEXT_SIZE, 0), min(index + _CONTEXT_SIZE + 1, len(corpus.tokens))
    context = start + np.flatnonzero(corpus.text_ids[start:end] == corpus.text_ids[index])
    tags = load_tagger().tag([corpus.words[word_id] for word_id in corpus.tokens[context]])
    return _POS_BY_TAG.get(tags[index - context[0]][1][:2], "")
