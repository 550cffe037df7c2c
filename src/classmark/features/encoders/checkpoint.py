"""Read a BERT-style model in Hugging Face's format, and normalize its tensor names."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from classmark.core.errors import UsageError
from classmark.core.formatting import format_names

REQUIRED_FILES = ("config.json", "tokenizer.json", "model.safetensors")
POOLING_FILE = "1_Pooling/config.json"
WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
POSITION_EMBEDDINGS = "embeddings.position_embeddings.weight"
SEGMENT_EMBEDDINGS = "embeddings.token_type_embeddings.weight"
RELATIVE_BIAS = "relative_attention_bias.weight"
RELATIVE_BUCKET_COUNT = 32
ATTENTION_INPUTS = ("query", "key", "value")
_MAX_TOKENS = 512

# For each supported architecture, the row index of its first position embedding.
_POSITION_OFFSETS = {"bert": 0, "distilbert": 0, "roberta": 2, "xlm-roberta": 2, "mpnet": 2}
_NAME_REPLACEMENTS = {
    r"^(bert|distilbert|roberta|mpnet)\.": "",
    r"^(encoder|transformer)\.(layer\.)?": "",
    r"gamma$": "weight",
    r"beta$": "bias",
    r"attention\.(self\.query|q_lin|attn\.q)\.": "query.",
    r"attention\.(self\.key|k_lin|attn\.k)\.": "key.",
    r"attention\.(self\.value|v_lin|attn\.v)\.": "value.",
    r"attention\.(output\.dense|out_lin|attn\.o)\.": "attention_projection.",
    r"attention\.(output\.)?LayerNorm|sa_layer_norm": "attention_norm",
    r"intermediate\.dense|ffn\.lin1": "up_projection",
    r"output\.dense|ffn\.lin2": "ffn_projection",
    r"output\.LayerNorm|output_layer_norm": "ffn_norm",
}


@dataclass(frozen=True)
class Checkpoint:
    """A transformer's weights under normalized names, and its hyperparameters."""

    weights: dict[str, np.ndarray]
    layer_count: int
    head_count: int
    epsilon: float
    position_offset: int
    pools_first_token: bool
    has_segments: bool = False
    """True if tokens of the second segment are flagged, and use the second token type embedding."""
    row_scales: dict[str, np.ndarray] = field(default_factory=dict)
    """The scale of each row of the `weights` that are int8. The others are float32."""


def compute_relative_buckets(length: int) -> np.ndarray:
    """Return the row of MPNet's `RELATIVE_BIAS` for each query and key among `length` tokens."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    distances = np.abs(offsets)
    log_buckets = np.minimum(8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(int), 15)
    return 16 * (offsets > 0) + np.where(distances < 8, distances, log_buckets)


def validate_config(config: Mapping[str, Any]) -> int:
    """Return the maximum token count; raise `UsageError` if `config` cannot be exported to ONNX."""
    model_type = config.get("model_type")
    if model_type not in _POSITION_OFFSETS:
        raise UsageError(
            f"Model type {model_type!r} is not supported, because it cannot be exported to predict "
            f"without torch. Use one of {format_names(_POSITION_OFFSETS)}."
        )
    role = "decoder" if config.get("is_decoder") else "encoder"
    activation = config.get("hidden_act", config.get("activation"))
    position_type = config.get("position_embedding_type", "absolute")
    if (role, activation, position_type) != ("encoder", "gelu", "absolute"):
        raise UsageError(
            f"A {model_type} {role} with {activation} activation and {position_type} positions is "
            "not supported. Use an encoder with gelu activation and absolute positions."
        )
    position_count = config.get("max_position_embeddings", _MAX_TOKENS)
    return min(position_count - _POSITION_OFFSETS[model_type], _MAX_TOKENS)


def read_checkpoint(directory: Path) -> Checkpoint:
    """Return the model in `directory`; raise `UsageError` if it is unsupported or corrupt."""
    config = json.loads((directory / "config.json").read_bytes())
    validate_config(config)
    try:
        tensors = load_file(directory / "model.safetensors")
    except SafetensorError as error:
        raise UsageError(f"model.safetensors in {directory} is corrupt ({error}).") from None
    pooling_path = directory / POOLING_FILE
    pooling = json.loads(pooling_path.read_bytes()) if pooling_path.exists() else {}
    uses_cls = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
    return build_checkpoint(config, tensors, bool(uses_cls))


def build_checkpoint(
    config: Mapping[str, Any], tensors: Mapping[str, np.ndarray], pools_first_token: bool
) -> Checkpoint:
    """Return a `Checkpoint` from a Hugging Face `config` and its `tensors`."""
    weights = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _NAME_REPLACEMENTS.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor.astype(np.float32, copy=False)
    layer_count = config.get("num_hidden_layers") or config["n_layers"]
    head_count = config.get("num_attention_heads") or config["n_heads"]
    epsilon, offset = config.get("layer_norm_eps", 1e-12), _POSITION_OFFSETS[config["model_type"]]
    return Checkpoint(weights, layer_count, head_count, epsilon, offset, pools_first_token)
