"""The tools that classmark is measured against, behind one small interface."""

import re
import tempfile
from pathlib import Path

import classmark

THREAD_COUNT = 2
_CJK_RANGE = "\u3400-\u9fff"


def is_chinese(texts: list[str]) -> bool:
    """Return whether over a fifth of the characters in the first 200 `texts` are CJK."""
    sample = "".join(texts[:200])
    return len(re.findall(f"[{_CJK_RANGE}]", sample)) > len(sample) / 5


class Peer:
    """A classifier under test.

    Subclasses define `fit(input, labels)` and `predict(input)`, which returns labels. Both are
    timed, and take the result of `prepare_input`, which is not.
    """

    def prepare_input(self, texts: list[str], labels: list | None = None):
        """Return the input for `fit` if `labels` is given, or else for `predict`."""
        # Copy the strings: CPython caches UTF-8 in them, which would speed up later runs.
        return [text.encode().decode() for text in texts]


class Classmark(Peer):
    """classmark's `Classifier` at the given `effort`."""

    def __init__(self, effort: str) -> None:
        self.model = classmark.Classifier(effort, threads=THREAD_COUNT)

    def fit(self, texts, labels) -> None:
        self.model.fit(texts, labels)

    def predict(self, texts):
        return self.model.predict(texts)


class FastText(Peer):
    """fastText with tuned hyperparameters."""

    def __init__(self) -> None:
        import fasttext

        self.train_supervised = fasttext.train_supervised
        self.temporary_directory = tempfile.TemporaryDirectory()

    def prepare_input(self, texts, labels=None):
        """Return `texts` tokenized, or with `labels`, the path of a training file."""
        symbol_pattern = re.compile(rf"([^\w\s]|[{_CJK_RANGE}])")
        lines = [" ".join(symbol_pattern.sub(r" \1 ", text.lower()).split()) for text in texts]
        if labels is None:
            return lines
        tags = {label: f"__label__{index}" for index, label in enumerate(sorted(set(labels)))}
        self.labels_by_tag = {tag: label for label, tag in tags.items()}
        path = Path(self.temporary_directory.name) / "train.txt"
        rows = (f"{tags[label]} {line}\n" for label, line in zip(labels, lines, strict=True))
        path.write_text("".join(rows), encoding="utf-8")
        return str(path)

    def fit(self, path, labels) -> None:
        self.model = self.train_supervised(
            path,
            epoch=25,
            lr=1.0,
            wordNgrams=2,
            dim=50,
            bucket=1_000_000,
            thread=THREAD_COUNT,
            verbose=0,
        )

    def predict(self, lines):
        return [self.labels_by_tag[tags[0]] for tags in self.model.predict(lines)[0]]


class ScikitLearn(Peer):
    """A linear SVM over TF-IDF of word unigrams, word bigrams and character n-grams."""

    def fit(self, texts, labels) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline, make_union
        from sklearn.svm import LinearSVC

        char_range = (1, 3) if is_chinese(texts) else (2, 5)
        vectorizer = make_union(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(
                analyzer="char_wb", ngram_range=char_range, min_df=2, sublinear_tf=True
            ),
        )
        self.model = make_pipeline(vectorizer, LinearSVC(C=0.5)).fit(texts, labels)

    def predict(self, texts):
        return self.model.predict(texts)


class MiniLM(Peer):
    """A frozen encoder in sentence-transformers (fp32, 128 tokens) with logistic regression."""

    def __init__(self, encoder_name: str) -> None:
        import torch
        from sentence_transformers import SentenceTransformer

        torch.set_num_threads(THREAD_COUNT)
        self.encoder = SentenceTransformer(encoder_name, device="cpu")
        self.encoder.max_seq_length = 128

    def embed_texts(self, texts):
        """Return one unit-length embedding for each of `texts`."""
        return self.encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)

    def fit(self, texts, labels) -> None:
        self.head = self.build_head().fit(self.embed_texts(texts), labels)

    def predict(self, texts):
        return self.head.predict(self.embed_texts(texts))

    @staticmethod
    def build_head():
        """Return an unfitted classification head."""
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=10, max_iter=1000)
