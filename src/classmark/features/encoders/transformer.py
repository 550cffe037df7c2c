"""A `Checkpoint` as a torch module, for fine-tuning and for encoding on a GPU.

Unlike the modules of transformers, it never synchronizes with the host, so a CUDA graph can
capture it, and it builds from the weights in a model file.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from classmark.features.encoders.checkpoint import (
    ATTENTION_INPUTS,
    POSITION_EMBEDDINGS,
    RELATIVE_BIAS,
    SEGMENT_EMBEDDINGS,
    WORD_EMBEDDINGS,
    Checkpoint,
    compute_relative_buckets,
)
from classmark.features.encoders.windows import SECOND_SEGMENT_OFFSET

# cuDNN's attention, the default on recent GPUs, compiles a kernel for each new batch shape.
_ATTENTION_BACKENDS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_ParameterLoader = Callable[..., nn.Parameter]


class Transformer(nn.Module):
    """Maps padded token IDs to the pooled last layer and the mean of the middle layer."""

    relative_buckets: torch.Tensor

    def __init__(
        self, checkpoint: Checkpoint, dropout: float = 0.0, device: torch.device | None = None
    ) -> None:
        """Load `checkpoint` in float32 on `device`; on the CPU, it may share its memory.

        An int8 `checkpoint` gives a network for inference, with the arithmetic of its ONNX graph.
        """
        super().__init__()
        self.config = replace(checkpoint, weights={}, row_scales={})
        sources: dict[nn.Parameter, tuple[str, ...]] = {}

        def load_parameter(*names: str) -> nn.Parameter:
            parts = [_load_tensor(checkpoint, name, device) for name in names]
            parameter = nn.Parameter(torch.cat(parts) if len(parts) > 1 else parts[0])
            sources[parameter] = names
            return parameter

        build_linear: Callable[..., nn.Module] = partial(_Linear, load_parameter)
        activation = nn.GELU()
        if checkpoint.row_scales:
            build_linear = partial(_QuantizedLinear, checkpoint, device)
            activation = nn.GELU("tanh")
        has_segment_table = SEGMENT_EMBEDDINGS in checkpoint.weights
        self.embeddings = _Embeddings(self.config, load_parameter, has_segment_table, dropout)
        self.layers = nn.ModuleList(
            _Layer(self.config, load_parameter, build_linear, activation, f"{index}.", dropout)
            for index in range(checkpoint.layer_count)
        )
        self.relative_bias = None
        if RELATIVE_BIAS in checkpoint.weights:
            self.relative_bias = load_parameter(RELATIVE_BIAS)
            buckets = compute_relative_buckets(len(self.embeddings.positions))
            self.register_buffer("relative_buckets", torch.tensor(buckets, device=device))
        self._tensor_names = {name: sources[value] for name, value in self.named_parameters()}
        self.hidden_size = self.embeddings.words.shape[1]
        self.max_tokens = len(self.embeddings.positions) - checkpoint.position_offset

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> list[torch.Tensor]:
        """Return both float32 vectors of each row of `tokens`; `mask` is false at the padding."""
        states = middle = self.embeddings(tokens)
        bias = torch.where(mask, 0, -torch.inf).to(states.dtype)[:, None, None]
        if self.relative_bias is not None:
            buckets = self.relative_buckets[: mask.shape[1], : mask.shape[1]]
            relative = functional.embedding(buckets, self.relative_bias)
            bias = bias + relative.permute(2, 0, 1).contiguous()
        with sdpa_kernel(_ATTENTION_BACKENDS):
            for depth, layer in enumerate(self.layers, 1):
                states = layer(states, bias)
                middle = states if depth == len(self.layers) // 2 else middle
        last = states[:, 0].float() if self.config.pools_first_token else _pool_mean(states, mask)
        return [last, _pool_mean(middle.detach(), mask)]

    def to_checkpoint(self) -> Checkpoint:
        """Return the current weights, which must be on the CPU."""
        weights: dict[str, np.ndarray] = {}
        for key, parameter in self.named_parameters():
            names = self._tensor_names[key]
            weights.update(
                zip(names, np.split(parameter.detach().numpy(), len(names)), strict=True)
            )
        return replace(self.config, weights=weights)


class _Linear(nn.Module):
    """The linear layers `names`, fused into one matrix product."""

    def __init__(self, load: _ParameterLoader, *names: str) -> None:
        super().__init__()
        self.weight = load(*(f"{name}.weight" for name in names))
        self.bias = load(*(f"{name}.bias" for name in names))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return functional.linear(states, self.weight, self.bias)


class _QuantizedLinear(nn.Module):
    """Like `_Linear`, with int8 weights and with inputs rounded to int8 per token.

    Without that rounding, or with float16 activations, vectors are 3 to 4 times as far from
    ONNX Runtime's, and up to 1% of labels differ.
    """

    def __init__(self, checkpoint: Checkpoint, device: torch.device | None, *names: str) -> None:
        super().__init__()

        def load_parts(arrays: dict[str, np.ndarray], suffix: str) -> torch.Tensor:
            return torch.cat([_to_tensor(arrays[name + suffix], device) for name in names])

        weight = load_parts(checkpoint.weights, ".weight")
        # float16 holds int8 values exactly, and a GPU multiplies it at a high rate.
        self.weight = weight.half() if weight.is_cuda else weight.float()
        self.scales = load_parts(checkpoint.row_scales, ".weight")
        self.bias = load_parts(checkpoint.weights, ".bias")

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        inputs = states.flatten(0, 1)
        steps = inputs.abs().amax(dim=1, keepdim=True).clamp_min_(1e-30) / 127
        integers = (inputs / steps).round_()
        if integers.is_cuda:
            products = torch.mm(integers.half(), self.weight.T, out_dtype=torch.float32)
        else:
            products = integers @ self.weight.T
        outputs = torch.addcmul(self.bias, products.mul_(self.scales), steps)
        return outputs.unflatten(0, states.shape[:2])


class _LayerNorm(nn.Module):
    def __init__(self, load: _ParameterLoader, name: str, epsilon: float) -> None:
        super().__init__()
        self.weight, self.bias, self.epsilon = load(f"{name}.weight"), load(f"{name}.bias"), epsilon

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(states, self.bias.shape, self.weight, self.bias, self.epsilon)


class _Embeddings(nn.Module):
    def __init__(
        self, config: Checkpoint, load: _ParameterLoader, has_segment_table: bool, dropout: float
    ) -> None:
        super().__init__()
        self.config, self.dropout = config, nn.Dropout(dropout)
        self.words, self.positions = load(WORD_EMBEDDINGS), load(POSITION_EMBEDDINGS)
        self.segments = load(SEGMENT_EMBEDDINGS) if has_segment_table else None
        self.norm = _LayerNorm(load, "embeddings.LayerNorm", config.epsilon)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states = functional.embedding(tokens % SECOND_SEGMENT_OFFSET, self.words)
        if self.segments is not None:
            segment_ids = tokens // SECOND_SEGMENT_OFFSET * self.config.has_segments
            states = states + functional.embedding(segment_ids, self.segments)
        states = states + self.positions.narrow(0, self.config.position_offset, tokens.shape[1])
        return self.dropout(self.norm(states))


class _Layer(nn.Module):
    def __init__(
        self,
        config: Checkpoint,
        load: _ParameterLoader,
        build_linear: Callable[..., nn.Module],
        activation: nn.Module,
        prefix: str,
        dropout: float,
    ) -> None:
        super().__init__()
        self.head_count, self.dropout = config.head_count, nn.Dropout(dropout)
        self.attention_inputs = build_linear(*(prefix + name for name in ATTENTION_INPUTS))
        self.attention_projection = build_linear(f"{prefix}attention_projection")
        self.attention_norm = _LayerNorm(load, f"{prefix}attention_norm", config.epsilon)
        self.up_projection = build_linear(f"{prefix}up_projection")
        self.activation = activation
        self.ffn_projection = build_linear(f"{prefix}ffn_projection")
        self.ffn_norm = _LayerNorm(load, f"{prefix}ffn_norm", config.epsilon)

    def forward(self, states: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        update = self.attention_projection(self._attend(states, bias))
        states = self.attention_norm(states + self.dropout(update))
        update = self.ffn_projection(self.activation(self.up_projection(states)))
        return self.ffn_norm(states + self.dropout(update))

    def _attend(self, states: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        inputs = self.attention_inputs(states).unflatten(2, (3, self.head_count, -1))
        query, key, value = (part.transpose(1, 2) for part in inputs.unbind(2))
        if states.is_cuda:
            rate = self.dropout.p if self.training else 0.0
            context = functional.scaled_dot_product_attention(query, key, value, bias, rate)
        else:  # on a CPU, the backward pass of fused attention takes a third of each step
            scores = torch.add(bias, query @ key.mT, alpha=query.shape[3] ** -0.5)
            context = self.dropout(scores.softmax(dim=3)) @ value
        return context.transpose(1, 2).flatten(2)


def _load_tensor(checkpoint: Checkpoint, name: str, device: torch.device | None) -> torch.Tensor:
    """Return the weights `name` in float32. They are dequantized on `device`, which is faster."""
    tensor = _to_tensor(checkpoint.weights[name], device)
    if (scales := checkpoint.row_scales.get(name)) is not None:
        tensor = tensor * _to_tensor(scales, device)[:, None]
    return tensor.contiguous()


def _to_tensor(array: np.ndarray, device: torch.device | None) -> torch.Tensor:
    return torch.from_numpy(np.require(array, requirements="W")).to(device)


def _pool_mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    sums = (states * mask[..., None]).sum(dim=1, dtype=torch.float32)
    return sums / mask.sum(dim=1, keepdim=True)
