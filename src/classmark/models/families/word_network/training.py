"""Train a word network, and export it for ONNX Runtime."""

import math
from dataclasses import asdict, fields, replace

import numpy as np
import torch
from scipy import sparse

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.text.language import detect_language
from classmark.features.sparse.term_counts import compute_offsets
from classmark.features.word_vectors.corpus import hash_stop_words, tokenize_corpus
from classmark.features.word_vectors.lexicon import Lexicon
from classmark.features.word_vectors.lexicon_builder import LexiconConfig, build_lexicon
from classmark.models.families.base import FitContext, FitResult, Scores
from classmark.models.families.word_network.network import NetworkConfig, WordNetwork
from classmark.models.families.word_network.onnx_export import build_graph
from classmark.models.families.word_network.scorer import WordScorer
from classmark.models.families.word_network.settings import WordSettings
from classmark.models.neural import training_loop
from classmark.models.neural.batching import TokenizedDataset
from classmark.models.neural.device import configure_torch, detect_hardware
from classmark.models.neural.optimizer_step import Trainer

_DEFAULT_LEARNING_RATES = {"adam": 0.004, "sgd": 0.5}
_DEFAULT_EPOCHS, _MAX_EPOCHS, _MIN_STEPS = 5, 40, 250
_ADAM_EPSILON = 1e-5  # damps rare words, which Adam would update as fast as frequent ones
_LEXICON_TIME_FRACTION = 0.4
_REFIT_THRESHOLD = 0.12  # refit on all rows if more than this fraction was held out


def fit_word_network(
    documents: Documents, targets: Targets, settings: WordSettings, context: FitContext
) -> FitResult:
    """Return a network trained on `documents` and `targets` under `settings`.

    It is scored on `context.holdout_split`, then refitted on all rows if the data set is small.
    """
    settings = _resolve_default_settings(settings, documents)
    stop_word_keys = hash_stop_words(settings.language) if settings.clean else None
    corpus = tokenize_corpus(documents, settings.language, settings.max_words)
    keep_mask = corpus.compute_keep_mask(stop_word_keys)
    config = LexiconConfig(
        settings.embedding, settings.vectors, settings.dimensions, settings.vocabulary,
        settings.depth if settings.wordnet else None, context.seed,
    )  # fmt: skip
    lexicon_deadline = context.deadline.allocate_fraction(_LEXICON_TIME_FRACTION)
    lexicon = documents.compute_cached(
        (config, settings.language, settings.clean, settings.max_words),
        lambda: build_lexicon(corpus, keep_mask, config, lexicon_deadline),
    )
    sequences = lexicon.encode_corpus(corpus, keep_mask, settings.max_words, settings.repeats)
    dataset = TokenizedDataset(sequences, targets)

    def train_scorer(
        training_rows: np.ndarray, validation_rows: np.ndarray, time_fraction: float
    ) -> tuple[WordScorer, training_loop.TrainingProgress]:
        split = dataset.take(training_rows), dataset.take(validation_rows)
        fit_context = replace(context, deadline=context.deadline.allocate_fraction(time_fraction))
        tuned_lexicon, graph, progress = _train_network(lexicon, *split, settings, fit_context)
        tokenization = stop_word_keys, settings.language, settings.max_words, settings.repeats
        return WordScorer(tuned_lexicon, graph, *tokenization), progress

    training_rows, held_out_rows = context.holdout_split
    needs_refit = len(training_rows) < (1 - _REFIT_THRESHOLD) * len(documents)
    scorer, progress = train_scorer(training_rows, held_out_rows, 0.4 if needs_refit else 0.85)
    scores = Scores(np.empty((0, len(targets.classes)), np.float32), np.empty(0, np.float32))
    if len(held_out_rows):
        logits = scorer.compute_logits([sequences[row] for row in held_out_rows], context.threads)
        scores = Scores(logits, _compute_novelty(lexicon, sequences, context)[held_out_rows])
    curve = progress.curve
    if needs_refit:
        training_rows = np.arange(len(documents))
        scorer, progress = train_scorer(training_rows, held_out_rows[:0], 0.85)
    trained_row_count = min(len(training_rows), progress.step_count * settings.batch_size)
    return FitResult(scorer, trained_row_count, held_out_rows, scores, curve, asdict(settings))


def _resolve_default_settings(settings: WordSettings, documents: Documents) -> WordSettings:
    """Return `settings` with concrete values for `language`, `epochs` and `learning_rate`."""
    if settings.language == "auto":
        settings = replace(settings, language=detect_language(documents.texts.sample_strings()))
    min_epochs = math.ceil(_MIN_STEPS / math.ceil(len(documents) / settings.batch_size))
    epochs = settings.epochs or min(max(_DEFAULT_EPOCHS, min_epochs), _MAX_EPOCHS)
    learning_rate = settings.learning_rate or _DEFAULT_LEARNING_RATES[settings.optimizer]
    return replace(settings, epochs=epochs, learning_rate=learning_rate)


def _train_network(
    lexicon: Lexicon,
    training: TokenizedDataset,
    validation: TokenizedDataset,
    settings: WordSettings,
    context: FitContext,
) -> tuple[Lexicon, np.ndarray, training_loop.TrainingProgress]:
    """Return `lexicon` with tuned vectors, the other layers as an ONNX graph, and the progress."""
    assert settings.epochs and settings.learning_rate
    names = (field.name for field in fields(NetworkConfig) if hasattr(settings, field.name))
    config = NetworkConfig(**{name: getattr(settings, name) for name in names})
    entries = np.concatenate([*training.tokens, *validation.tokens])
    vector_count = int(lexicon.rows[entries].max()) + 1
    hardware = detect_hardware(context.threads)
    if (
        hardware.device.type == "cuda"
    ):  # torch flattens recurrent weights for cuDNN, but not in bf16
        hardware = hardware._replace(dtype=torch.float32)
    with configure_torch(context.seed, context.threads):
        network = WordNetwork(config, lexicon, vector_count, len(training.targets.classes))
        if settings.tune and settings.emphasis:
            scales = _compute_vector_scales(lexicon, training, vector_count)
            network.vector_scales[:, 0] = torch.from_numpy(scales)
        network.embedding.requires_grad_(settings.tune)
        network.head[-1].bias.data = torch.from_numpy(training.targets.compute_prior_logits())
        learning_rates = [(network, settings.learning_rate)]
        multi_label = training.targets.multi_label
        learner = Trainer(
            network, learning_rates, settings.optimizer, hardware, multi_label, _ADAM_EPSILON
        )
        plan = training_loop.TrainingPlan(
            "network", settings.epochs, settings.batch_size, context.seed, repr(settings)
        )
        progress = training_loop.run_training_loop(
            learner, training, validation, plan, context.deadline
        )
    vectors = lexicon.vectors.astype(np.float16)
    vectors[:vector_count] = (network.embedding.weight * network.vector_scales).detach().numpy()
    graph = np.frombuffer(build_graph(network), np.uint8)
    return replace(lexicon, vectors=vectors), graph, progress


def _compute_vector_scales(
    lexicon: Lexicon, dataset: TokenizedDataset, vector_count: int
) -> np.ndarray:
    """Return a factor per vector from its largest one-vs-rest log-count ratio, as in NB-SVM."""
    row_indices = [np.unique(lexicon.rows[sequence]) for sequence in dataset.tokens]
    offsets = compute_offsets(np.array(list(map(len, row_indices))))
    csr_arrays = np.ones(offsets[-1], np.float32), np.concatenate(row_indices), offsets
    occurrences = sparse.csr_array(csr_arrays, (len(row_indices), vector_count))
    document_frequency, max_ratios = occurrences.sum(axis=0), np.zeros(vector_count)
    for class_mask in dataset.targets.matrix.T[dataset.targets.class_counts > 0]:
        class_counts = occurrences[class_mask].sum(axis=0) + 1
        rest_counts = document_frequency - class_counts + 2
        ratios = np.log(class_counts / class_counts.sum() / (rest_counts / rest_counts.sum()))
        max_ratios = np.maximum(max_ratios, np.abs(ratios))
    scales = np.sqrt(max_ratios + 1e-4)
    mean_scale = np.average(scales, weights=document_frequency)
    return np.where(document_frequency > 0, scales / mean_scale, 1)


def _compute_novelty(
    lexicon: Lexicon, sequences: list[np.ndarray], context: FitContext
) -> np.ndarray:
    """Return each row's fraction of words that would have no vector if the row were left out."""
    row_indices = [lexicon.rows[sequence] for sequence in sequences]
    representative_rows = np.flatnonzero(context.representative_mask)
    occurrences = np.concatenate([np.unique(row_indices[row]) for row in representative_rows])
    is_novel = np.bincount(occurrences, minlength=len(lexicon.vectors)) <= 1
    is_novel[0] = True
    return np.array([is_novel[indices].mean() for indices in row_indices], np.float32)
