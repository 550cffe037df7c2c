"""Select a transformer for the language and time budget, fine-tune it, and export it to ONNX."""

import logging
import math
from dataclasses import asdict, replace

import numpy as np
import torch

from classmark.core.data.documents import Documents
from classmark.core.data.targets import Targets
from classmark.core.errors import UnavailableError
from classmark.core.formatting import format_count
from classmark.core.runtime.deadline import Deadline
from classmark.core.text.language import detect_language, is_english
from classmark.features.encoders import loading
from classmark.features.encoders.input_sequences import SequenceEncoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.windows import BYTES_PER_TOKEN
from classmark.models.exclusion_reasons import ExclusionReason
from classmark.models.families.base import FitContext, FitResult
from classmark.models.families.bert.network import BertClassifier
from classmark.models.families.bert.scorer import BertScorer, build_feature_rows
from classmark.models.families.bert.settings import Settings
from classmark.models.neural import training_loop
from classmark.models.neural.batching import TokenizedDataset
from classmark.models.neural.device import Hardware, configure_torch, detect_hardware
from classmark.models.neural.optimizer_step import Trainer

_BASE_AND_SMALL_MODELS = {
    "en": ("sentence-transformers/all-mpnet-base-v2", loading.ENGLISH_ENCODER),
    "zh": ("google-bert/bert-base-chinese", loading.MULTILINGUAL_ENCODER),
    "other": ("FacebookAI/xlm-roberta-base", loading.MULTILINGUAL_ENCODER),
}
_BASE_FLOPS_PER_TOKEN = 6 * 85e6  # 6 for each parameter in the layers of a base model
_DEFAULT_SECONDS = 1800  # the time budget for model selection when there is no deadline
_DEFAULT_EPOCHS, _MAX_EPOCHS, _MIN_STEPS = 3, 20, 120
_LANDMARK_COUNT = 300

log = logging.getLogger(__name__)


def fine_tune_model(
    documents: Documents, targets: Targets, settings: Settings, context: FitContext
) -> FitResult:
    """Train on the training rows of `context.holdout_split`, and score its held-out rows."""
    threads, class_count = context.threads, len(targets.classes)
    hardware, order = detect_hardware(threads), context.prioritize_rows(targets)
    training_rows, held_out_rows = context.holdout_split
    landmark_rows = order[np.isin(order, training_rows)][: max(_LANDMARK_COUNT, class_count)]
    features = [feature.mask_labels(held_out_rows) for feature in documents.features]
    documents = documents.with_features(features)
    if (name := settings.model) == "auto":
        seconds = context.deadline.remaining_seconds
        seconds = _DEFAULT_SECONDS if math.isinf(seconds) else seconds
        flops_per_row = hardware.flops_per_second * seconds / len(documents)
        name = select_model(documents.take(order[:200]), settings.max_length, flops_per_row)
    with configure_torch(context.seed, threads):
        with loading.require_explicit_model(settings.model):
            pools_first_token = settings.pooling == "first"
            network = BertClassifier(name, class_count, settings.dropout, pools_first_token)
        name = loading.get_display_name(name)
        settings = _resolve_defaults(replace(settings, model=name), network, len(training_rows))
        tokenizer = OnnxEncoder.from_bytes(b"", network.tokenizer_json)
        as_pair = settings.input == "pair"
        encoder = SequenceEncoder(tokenizer, as_pair, settings.max_length, network.max_tokens)
        feature_rows = build_feature_rows(documents, settings.numbers)
        sequences = [np.array(ids, np.int32) for ids in encoder.build_sequences(feature_rows)]
        dataset = TokenizedDataset(sequences, targets)
        training, held_out = dataset.take(training_rows), dataset.take(held_out_rows)
        token_count = 2 * held_out.lengths.sum() + dataset.lengths[landmark_rows].sum()
        export_seconds = _estimate_export_seconds(network, token_count, threads)
        deadline = Deadline(context.deadline.remaining_seconds - export_seconds)
        if deadline.remaining_seconds <= 0:
            raise UnavailableError(ExclusionReason.NO_TIME)
        log.info("Fine-tuning %s on %s, on %s.", name, format_count(len(training), "row"), hardware)
        network.head.bias.data = torch.from_numpy(training.targets.compute_prior_logits())
        trainer, plan = _prepare_training(network, settings, hardware, targets, context.seed)
        progress = training_loop.run_training_loop(trainer, training, held_out, plan, deadline)

    encoder = replace(encoder, backend=network.export_encoder())
    vectors = encoder.encode([feature_rows[row] for row in landmark_rows], threads)
    landmarks = vectors[:, 1].astype(np.float16)
    scorer = BertScorer(name, settings.numbers, encoder, *network.export_head(), landmarks)
    scores = scorer.score(documents.take(held_out_rows), threads)
    row_count = min(len(training), progress.step_count * settings.batch_size)
    result = FitResult(scorer, row_count, held_out_rows, scores, progress.curve, asdict(settings))
    return result._replace(provides_novelty=False)


def select_model(sample: Documents, max_length: int, flops_per_row: float) -> str:
    """Return the base model for the language of `sample`, or else the small one.

    The base model is chosen if one epoch, at up to `max_length` text tokens, fits `flops_per_row`.
    """
    texts = sample.texts.to_strings()
    language = "en" if is_english(texts) else "zh" if detect_language(texts) == "zh" else "other"
    row_tokens = np.minimum(np.diff(sample.texts.offsets) / BYTES_PER_TOKEN, max_length).mean() + 2
    for feature in sample.features:
        row_tokens += np.mean([len(phrase.encode()) for phrase in feature.to_phrases(False)]) / 3
    base_model, small_model = _BASE_AND_SMALL_MODELS[language]
    return base_model if _BASE_FLOPS_PER_TOKEN * row_tokens <= flops_per_row else small_model


def _resolve_defaults(settings: Settings, network: BertClassifier, row_count: int) -> Settings:
    """Fill in unset values: more epochs for few rows, a higher rate for a small hidden size."""
    min_epochs = math.ceil(_MIN_STEPS / math.ceil(row_count / settings.batch_size))
    epochs = settings.epochs or min(max(_DEFAULT_EPOCHS, min_epochs), _MAX_EPOCHS)
    frozen = 1 + len(network.layers) // 3 if settings.frozen is None else settings.frozen
    rate = settings.learning_rate or float(f"{5e-5 * (768 / network.hidden_size) ** 1.25:.2g}")
    return replace(settings, epochs=epochs, frozen=frozen, learning_rate=rate)


def _estimate_export_seconds(network: BertClassifier, token_count: int, threads: int) -> float:
    """Return a conservative estimate of the time to export `network` and score `token_count`."""
    layer_parameters = sum(parameter.numel() for parameter in network.layers.parameters())
    total_parameters = sum(parameter.numel() for parameter in network.parameters())
    return total_parameters / 3e7 + 2 * layer_parameters * token_count / (2e11 * threads**0.8)


def _prepare_training(
    network: BertClassifier, settings: Settings, hardware: Hardware, targets: Targets, seed: int
) -> tuple[Trainer, training_loop.TrainingPlan]:
    assert settings.epochs and settings.learning_rate and settings.frozen is not None
    network.freeze_modules(settings.frozen)
    head_rate = settings.learning_rate * settings.head_boost
    learning_rates = [(network.body, settings.learning_rate), (network.head, head_rate)]
    plan = training_loop.TrainingPlan(
        "bert", settings.epochs, settings.batch_size, seed, repr(settings)
    )
    return Trainer(network, learning_rates, "adam", hardware, targets.multi_label), plan
