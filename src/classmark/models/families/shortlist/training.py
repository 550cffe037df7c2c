"""Train a `Retriever`: the vocabulary, and each class's centroid, SVM and name vectors."""

import numpy as np

from classmark.core.data.indicators import Indicators
from classmark.core.data.label_index import LabelIndex
from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels import shortlist, sparse_products
from classmark.features.sparse.csr import CsrMatrix
from classmark.features.sparse.term_counts import count_terms
from classmark.features.sparse.vocabulary import build_vocabulary
from classmark.models.families.shortlist.retrieval import CentroidIndex, Retriever
from classmark.models.families.shortlist.settings import Settings

_CENTROID_ENTRIES = 200
_MIN_SVM_WEIGHT = 0.05
_NAME_WEIGHT = 0.5  # of a name in a centroid, relative to a row


def train_retriever(
    texts: TextBuffer, labels: Indicators, classes: LabelIndex, settings: Settings, threads: int
) -> Retriever:
    """Return the retriever for `texts` with `labels`, using up to `threads` threads.

    The name, synonyms and description of each of `classes` count as further rows of that class.
    """
    names, name_classes = _list_names(classes)
    described_classes = [index for index, entry in enumerate(classes) if entry.description]
    descriptions = [classes.entries[index].description for index in described_classes]
    class_texts = TextBuffer.from_texts([*names, *descriptions])
    counts = count_terms(TextBuffer.concatenate([texts, class_texts]), threads)
    max_char_ngrams = settings.max_terms if names else 0  # they serve only to match names
    vocabulary = build_vocabulary(counts, settings.max_terms, max_char_ngrams)
    vectors = vocabulary.vectorize_terms(counts, threads)
    name_vectors = vocabulary.vectorize_char_ngrams(count_terms(TextBuffer.from_texts(names), 1))

    row_classes = CsrMatrix.from_sizes(
        labels.row_counts, labels.indices, np.ones(len(labels.indices)), len(classes)
    )
    text_classes = np.array([*name_classes, *described_classes], np.int32)
    text_weights = np.full(len(text_classes), _NAME_WEIGHT)
    class_text_classes = CsrMatrix.from_sizes(
        np.ones(len(text_classes), int), text_classes, text_weights, len(classes)
    )
    positives = CsrMatrix.stack_rows([row_classes, class_text_classes])
    centroids = positives.transpose().multiply(vectors, _CENTROID_ENTRIES, threads).normalize_rows()
    index = CentroidIndex(centroids, labels.class_counts)
    neighbours = index.search(vectors.slice_rows(0, len(texts)), settings.negatives, threads)
    svm_weights = _train_svms(_build_examples(positives, neighbours), vectors, settings, threads)
    stored = {"centroids": centroids, "svm_weights": svm_weights, "names": name_vectors}
    matrices = {name: _prepare_for_storage(matrix) for name, matrix in stored.items()}
    row_counts = labels.class_counts.astype(np.int32)
    return Retriever(
        vocabulary, row_counts, name_classes=np.array(name_classes, np.int32), **matrices
    )


def _prepare_for_storage(matrix: CsrMatrix) -> CsrMatrix:
    """Round `matrix` as the model file does, and erase the order in which its terms occurred."""
    return matrix.with_values(matrix.values.astype(np.float16)).sort_columns()


def _list_names(classes: LabelIndex) -> tuple[list[str], list[int]]:
    """Return the titles and synonyms of `classes`, and the class index of each."""
    names, name_classes = [], []
    for index, entry in enumerate(classes):
        for name in filter(None, dict.fromkeys((entry.title, *entry.synonyms))):
            names.append(name)
            name_classes.append(index)
    return names, name_classes


def _build_examples(positives: CsrMatrix, neighbours: CsrMatrix) -> CsrMatrix:
    """Return classes by rows, with 1 at `positives` and -1 at the other `neighbours`."""
    shape = len(positives), positives.column_count
    labels = Indicators.from_pairs(positives.entry_rows, positives.columns, shape)
    is_negative = ~labels.contains(neighbours.entry_rows, neighbours.columns)
    rows = np.concatenate((positives.entry_rows, neighbours.entry_rows[is_negative]))
    classes = np.concatenate((positives.columns, neighbours.columns[is_negative]))
    signs = np.repeat(np.array([1, -1], np.float32), (len(positives.columns), is_negative.sum()))
    return CsrMatrix.from_entries(rows, classes, signs, shape).transpose()


def _train_svms(
    examples: CsrMatrix, vectors: CsrMatrix, settings: Settings, threads: int
) -> CsrMatrix:
    """Return the SVM weights of each class in `examples`, over the columns of `vectors`."""
    options = np.float32(settings.cost), settings.epochs, np.float32(_MIN_SVM_WEIGHT)

    def train_chunk(chunk: sparse_products.Matrix, *arguments: object) -> None:
        shortlist.train_svms(chunk, vectors.arrays, *options, *arguments)

    return examples.map_rows(train_chunk, vectors.column_count, settings.max_weights, threads)
