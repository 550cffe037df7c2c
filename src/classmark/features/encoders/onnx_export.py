"""Build an int8 ONNX graph from a checkpoint's weights.

The input `tokens` holds sequences of equal length, so there is no padding. The output is the pooled
last layer and the mean of the middle layer. Activations are quantized per token, because with
per-batch scales a text's vector would depend on the rest of its batch. `onnx_import` reads these
graphs back, including those in released model files.
"""

import numpy as np
from onnx import TensorProto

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
from classmark.features.onnx_runtime import CONTRIB_DOMAIN, GraphBuilder


def build_graph(checkpoint: Checkpoint, max_tokens: int) -> bytes:
    """Return the serialized ONNX model of `checkpoint`, for sequences of up to `max_tokens`."""
    graph = _TransformerGraphBuilder(checkpoint)
    length = graph.add_node("Shape", "tokens", start=1)
    states = [graph.add_embeddings(length)]
    attention_bias = graph.add_relative_bias(length, max_tokens)
    for layer_index in range(checkpoint.layer_count):
        states.append(graph.add_layer(states[-1], f"{layer_index}.", attention_bias))
    last, middle = states[-1], states[checkpoint.layer_count // 2]
    if checkpoint.pools_first_token:
        last = graph.add_node("Gather", last, [0], axis=1)
    pooled = [graph.add_node("ReduceMean", state, [1]) for state in (last, middle)]
    return graph.serialize_model(
        "tokens", TensorProto.INT32, graph.add_node("Concat", *pooled, axis=1)
    )


def _quantize_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `matrix` in int8, and the scale of each row."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


class _TransformerGraphBuilder(GraphBuilder):
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.checkpoint, self.weights = checkpoint, checkpoint.weights

    def add_embeddings(self, length: str) -> str:
        """Sum and normalize the word, segment and position embeddings of `length` tokens."""
        table, scales = _quantize_rows(self.weights[WORD_EMBEDDINGS])
        segment_offset = np.int32(SECOND_SEGMENT_OFFSET)
        token_ids = self.add_node("Mod", "tokens", segment_offset)
        state = self.add_node(
            "Cast", self.add_node("Gather", table, token_ids), to=TensorProto.FLOAT
        )
        state = self.add_node("Mul", state, self.add_node("Gather", scales[:, None], token_ids))
        positions = self.weights[POSITION_EMBEDDINGS]
        positions = positions[self.checkpoint.position_offset :]
        segments = self.weights.get(SEGMENT_EMBEDDINGS)
        if self.checkpoint.has_segments:
            segment_ids = self.add_node("Div", "tokens", segment_offset)
            state = self.add_node("Add", state, self.add_node("Gather", segments, segment_ids))
        elif segments is not None:
            positions = positions + segments[0]
        state = self.add_node("Add", state, self.add_node("Slice", positions, [0], length))
        return self._add_layer_norm(state, "embeddings.LayerNorm")

    def add_relative_bias(self, length: str, max_tokens: int) -> str:
        """Add MPNet's attention bias per bucketed distance; return "" for other architectures."""
        if (table := self.weights.get(RELATIVE_BIAS)) is None:
            return ""
        buckets = compute_relative_buckets(max_tokens)
        ends = self.add_node("Concat", length, length, axis=0)
        return self.add_node("Slice", table[buckets].transpose(2, 0, 1)[None], [0, 0], ends, [2, 3])

    def add_layer(self, state: str, prefix: str, attention_bias: str) -> str:
        """Apply the attention and feed-forward blocks whose weights start with `prefix`."""
        names = [prefix + projection for projection in ATTENTION_INPUTS]
        biases = np.concatenate([self.weights[f"{name}.bias"] for name in names])
        inputs = *self._add_matmuls(state, *names), biases, "", attention_bias
        heads = self.checkpoint.head_count
        context = self.add_node(
            "MultiHeadAttention", *inputs, num_heads=heads, domain=CONTRIB_DOMAIN
        )
        state = self._add_residual(state, context, f"{prefix}attention")
        (hidden,) = self._add_matmuls(state, f"{prefix}up_projection")
        bias = self.weights[f"{prefix}up_projection.bias"]
        hidden = self.add_node("FastGelu", hidden, bias, domain=CONTRIB_DOMAIN)
        return self._add_residual(state, hidden, f"{prefix}ffn")

    def _add_residual(self, state: str, update: str, block: str) -> str:
        (update,) = self._add_matmuls(update, f"{block}_projection")
        update = self.add_node("Add", update, self.weights[f"{block}_projection.bias"])
        return self._add_layer_norm(self.add_node("Add", update, state), f"{block}_norm")

    def _add_layer_norm(self, state: str, name: str) -> str:
        parameters = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add_node(
            "LayerNormalization", state, *parameters, epsilon=self.checkpoint.epsilon
        )

    def _add_matmuls(self, state: str, *names: str) -> list[str]:
        """Multiply `state` by the weight matrix of each of `names`, without its bias."""
        max_magnitude = self.add_node("ReduceMax", self.add_node("Abs", state), [-1])
        scale, zero_point = self.add_constant(np.float32(1 / 127)), self.add_constant(np.uint8(128))
        normalized = self.add_node("Mul", state, self.add_node("Reciprocal", max_magnitude))
        quantized = self.add_node("QuantizeLinear", normalized, scale, zero_point)
        products = []
        for name in names:
            matrix, matrix_scales = _quantize_rows(self.weights[f"{name}.weight"])
            inputs = quantized, matrix.T, scale, matrix_scales, zero_point
            product = self.add_node("MatMulIntegerToFloat", *inputs, domain=CONTRIB_DOMAIN)
            products.append(self.add_node("Mul", product, max_magnitude))
        return products
