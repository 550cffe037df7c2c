"""A pretrained transformer with a linear classification head."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, normalizers
from torch import nn
from transformers.utils.hub import cached_file

from classmark.core.errors import UsageError
from classmark.core.runtime.deadline import CLOCK
from classmark.features.encoders import loading
from classmark.features.encoders.checkpoint import Checkpoint, build_checkpoint, validate_config
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.onnx_export import build_graph
from classmark.features.encoders.transformer import Transformer


class BertClassifier(nn.Module):
    """Maps token IDs to logits through a pretrained `body`, pooling and a linear `head`."""

    def __init__(
        self, name: str, class_count: int, dropout: float, pools_first_token: bool
    ) -> None:
        """`name` is a directory, or a model name on the Hugging Face Hub."""
        super().__init__()
        name = loading.resolve_model_name(name)
        with CLOCK.exclude_time(), _wrap_model_loading(name):
            # Parsed as plain JSON, so that a model with custom code is rejected and never run.
            self.max_tokens = validate_config(json.loads(_read_file(name, "config.json") or "{}"))
            self.body = Transformer(_load_checkpoint(name, pools_first_token), dropout)
            tokenizer_json = _read_file(name, "tokenizer.json") or _convert_tokenizer(name)
            self.tokenizer_json = _lowercase_if_uncased(tokenizer_json)
        self.hidden_size = self.body.hidden_size
        self.head = nn.Linear(self.hidden_size, class_count)
        nn.init.zeros_(self.head.weight)

    @property
    def layers(self) -> nn.ModuleList:
        """The transformer layers, lowest first."""
        return self.body.layers

    def freeze_modules(self, count: int) -> None:
        """Disable gradients for the lowest `count` modules; the embeddings are the first."""
        for module in [self.body.embeddings, *self.layers][:count]:
            module.requires_grad_(False)
        if count and (bias := self.body.relative_bias) is not None:
            bias.requires_grad_(False)  # all layers share it, so it needs a full backward pass

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return the logits for padded `tokens`; `mask` is false at the padding."""
        # Normalized, so that one learning rate suits the head of every encoder.
        pooled = nn.functional.normalize(self.body(tokens, mask)[0]) * self.hidden_size**0.5
        return self.head(pooled.to(self.head.weight.dtype))

    def export_encoder(self) -> OnnxEncoder:
        """Return the body and its tokenizer as an int8 ONNX encoder."""
        graph = build_graph(self.body.to_checkpoint(), self.max_tokens)
        return OnnxEncoder.from_bytes(graph, self.tokenizer_json)

    def export_head(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the head's weights, scaled for unit vectors, and its bias."""
        weights, bias = self.head.weight.detach().numpy(), self.head.bias.detach().numpy()
        return np.ascontiguousarray(weights.T) * self.hidden_size**0.5, bias


def _load_checkpoint(name: str, pools_first_token: bool) -> Checkpoint:
    body, load_report = transformers.AutoModel.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True
    )
    if missing := sorted(key for key in load_report["missing_keys"] if "pooler" not in key):
        raise UsageError(f"The model {name} has no weights for {missing[0]}.")
    tensors = {name: tensor.numpy() for name, tensor in body.state_dict().items()}
    checkpoint = build_checkpoint(body.config.to_dict(), tensors, pools_first_token)
    return replace(checkpoint, has_segments=getattr(body.config, "type_vocab_size", 0) > 1)


def _read_file(model_name: str, file_name: str) -> bytes | None:
    is_required = file_name == "config.json"
    path = cached_file(model_name, file_name, _raise_exceptions_for_missing_entries=is_required)
    return Path(path).read_bytes() if path else None


def _convert_tokenizer(name: str) -> bytes:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UsageError(f"The model {name} has neither a tokenizer.json nor a vocabulary file.")
    return tokenizer.backend_tokenizer.to_str().encode()


def _lowercase_if_uncased(tokenizer_json: bytes) -> bytes:
    """Add lowercasing if the vocabulary has no capitals, or capitalized words would be unknown."""
    tokenizer = Tokenizer.from_buffer(tokenizer_json)
    if tokenizer.token_to_id("A") is not None or tokenizer.token_to_id("a") is None:
        return tokenizer_json
    steps = [step for step in (tokenizer.normalizer, normalizers.Lowercase()) if step is not None]
    tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer.to_str().encode()


@contextmanager
def _wrap_model_loading(name: str) -> Iterator[None]:
    """Translate load errors, and suppress progress bars and the unused-weights warning."""
    log, hub_logging = logging.getLogger("transformers"), transformers.utils.logging
    previous_level, had_progress_bars = log.level, hub_logging.is_progress_bar_enabled()
    log.setLevel(logging.ERROR)
    hub_logging.disable_progress_bar()
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # raised by several libraries, with no common base class
        raise loading.build_load_error(name, error) from None
    finally:
        log.setLevel(previous_level)
        if had_progress_bars:
            hub_logging.enable_progress_bar()
