"""Score how well each reviewer matches a paper, independently of any other submission."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from classmark.core.data.documents import Documents
from classmark.desk.embeddings import TextEmbedder, normalize_vectors
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.features.sparse.tfidf import TextSettings, fit_tfidf
from classmark.models.model import Model

_WEIGHTS = {"tfidf": 1.0, "embedding": 0.6, "topics": 0.3}
_MAX_QUOTE_LENGTH = 110


class MatchScores(NamedTuple):
    """One paper's similarity to every reviewer."""

    scores: np.ndarray
    """Per reviewer: the sum of the weighted `components`."""
    components: dict[str, np.ndarray]
    text_similarities: np.ndarray
    """The TF-IDF cosine to each text of each reviewer, in order."""
    topic_vector: np.ndarray


def embed_profiles(embedder: TextEmbedder, reviewers: Sequence[Reviewer]) -> np.ndarray:
    """Return the normalized mean of `embedder`'s vectors for the texts of each of `reviewers`."""
    texts = [text for reviewer in reviewers for text in reviewer.texts]
    vectors = embedder.embed_texts(["", *texts])[1:]  # the padding allows an empty `texts`
    return normalize_vectors(_build_membership_matrix(reviewers) @ vectors)


class ReviewerScorer:
    """Scores `reviewers` by TF-IDF, their profile `vectors` and `model`'s topic probabilities.

    Every reviewer must have interests or papers.
    """

    def __init__(self, reviewers: Sequence[Reviewer], vectors: np.ndarray, model: Model) -> None:
        self._reviewers, self._vectors, self._model = reviewers, vectors, model
        self._membership = _build_membership_matrix(reviewers)
        texts = [text for reviewer in reviewers for text in reviewer.texts]
        documents = Documents.from_texts([*texts, "filler"])  # keeps the vocabulary non-empty
        all_rows, settings = np.ones(len(documents), bool), TextSettings(max_features=200_000)
        self._tfidf, samples = fit_tfidf(documents, settings, all_rows, all_rows, 1)
        self._text_matrix = samples.matrix[:-1]
        squared_norms = (self._membership @ self._text_matrix).power(2).sum(axis=1)
        self._profile_norms = np.sqrt(squared_norms).clip(1e-9)
        profiles = Documents.from_texts(["\n".join(reviewer.texts) for reviewer in reviewers])
        self._topic_vectors = np.sqrt(model.predict(profiles).probabilities)

    def score_paper(self, text: str, vector: np.ndarray) -> MatchScores:
        """Return every reviewer's scores for the paper with `text` and the embedding `vector`."""
        paper = Documents.from_texts([text])
        cosines = (self._text_matrix @ self._tfidf.transform(paper, 1).matrix.T).toarray()[:, 0]
        (topic_vector,) = np.sqrt(self._model.predict(paper).probabilities)
        similarities = {
            "tfidf": self._membership @ cosines / self._profile_norms,
            "embedding": self._vectors @ vector,
            "topics": self._topic_vectors @ topic_vector,
        }
        components = {name: _WEIGHTS[name] * values for name, values in similarities.items()}
        scores = np.sum(list(components.values()), axis=0)
        return MatchScores(scores, components, cosines, topic_vector)

    def format_reason(self, match: MatchScores, index: int) -> str:
        """Return the text that explains to editors the score of reviewer `index` in `match`."""
        reviewer, reasons = self._reviewers[index], []
        topic = int(self._topic_vectors[index].argmax())
        if topic == match.topic_vector.argmax() and self._topic_vectors[index, topic] ** 2 > 0.4:
            reasons.append(f"Works in {self._model.classes[topic]}.")
        start, end = self._membership.indptr[index : index + 2]
        cosines = match.text_similarities[start:end]
        nearest_index = int(cosines.argmax())
        if cosines[nearest_index] > 0 or reasons:
            heading = "Interests" if reviewer.interests and not nearest_index else "Closest paper"
            text = reviewer.texts[nearest_index]
            ellipsis = "…" if len(text) > _MAX_QUOTE_LENGTH else ""
            reasons.append(f"{heading}: “{text[:_MAX_QUOTE_LENGTH]}{ellipsis}”")
        return " ".join(reasons) or "Has no words or topic in common with it."


def _build_membership_matrix(reviewers: Sequence[Reviewer]) -> sparse.csr_array:
    """Return a reviewers-by-texts indicator matrix, which sums the texts of each reviewer."""
    offsets = np.cumsum([0, *(len(reviewer.texts) for reviewer in reviewers)])
    arrays = np.ones(offsets[-1], np.float32), np.arange(offsets[-1]), offsets
    return sparse.csr_array(arrays, (len(reviewers), offsets[-1]))
