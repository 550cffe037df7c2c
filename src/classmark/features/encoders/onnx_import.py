"""Recover a checkpoint from a graph that `onnx_export` built, which is all that a model file holds.

Initializers have no meaningful names, so weights are identified by the order of their operators.
"""

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np
import onnx

from classmark.features.encoders.checkpoint import (
    ATTENTION_INPUTS,
    POSITION_EMBEDDINGS,
    RELATIVE_BIAS,
    RELATIVE_BUCKET_COUNT,
    SEGMENT_EMBEDDINGS,
    WORD_EMBEDDINGS,
    Checkpoint,
    compute_relative_buckets,
)

_PROJECTIONS = ("attention_projection", "up_projection", "ffn_projection")


def read_graph(graph: np.ndarray) -> Checkpoint:
    """Return the int8 weights and the hyperparameters in the ONNX model bytes `graph`."""
    model = onnx.load_model_from_string(graph.tobytes()).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.initializer}
    operands = defaultdict(list)  # by operator, the constant inputs of each node that has any
    attributes: dict[str, Any] = {}
    for node in model.node:
        if inputs := [constants[name] for name in node.input if name in constants]:
            operands[node.op_type].append(inputs)
        attributes |= {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}

    (words,), (word_scales,), *others = operands["Gather"]
    positions, *relative_biases = (inputs[0] for inputs in operands["Slice"])
    weights = {WORD_EMBEDDINGS: words, POSITION_EMBEDDINGS: positions}
    if segment_tables := [table for (table,) in others if table.ndim == 2]:
        weights[SEGMENT_EMBEDDINGS] = segment_tables[0]
    if relative_biases:
        weights[RELATIVE_BIAS] = _recover_bias_table(relative_biases[0][0])
    row_scales = {WORD_EMBEDDINGS: word_scales[:, 0]}
    layer_count = len(operands["MultiHeadAttention"])

    def list_names(*modules: str) -> list[str]:
        return [f"{layer}.{module}" for layer, module in product(range(layer_count), modules)]

    names = list_names(*ATTENTION_INPUTS, *_PROJECTIONS)
    for name, (matrix, _, scales, _) in zip(names, operands["MatMulIntegerToFloat"], strict=True):
        weights[f"{name}.weight"], row_scales[f"{name}.weight"] = matrix.T, scales
    names = ["embeddings.LayerNorm", *list_names("attention_norm", "ffn_norm")]
    for name, parameters in zip(names, operands["LayerNormalization"], strict=True):
        weights[f"{name}.weight"], weights[f"{name}.bias"] = parameters
    for operator, modules, part_count in (
        ("MultiHeadAttention", ATTENTION_INPUTS, len(ATTENTION_INPUTS)),
        ("Add", ("attention_projection", "ffn_projection"), 1),
        ("FastGelu", ("up_projection",), 1),
    ):
        biases = [part for (bias,) in operands[operator] for part in np.split(bias, part_count)]
        weights.update(zip((f"{name}.bias" for name in list_names(*modules)), biases, strict=True))
    return Checkpoint(
        weights, layer_count, attributes["num_heads"], attributes["epsilon"], position_offset=0,
        pools_first_token=any(index.ndim == 1 for (index,) in others),
        has_segments=SEGMENT_EMBEDDINGS in weights, row_scales=row_scales,
    )  # fmt: skip


def _recover_bias_table(bias: np.ndarray) -> np.ndarray:
    """Return the (bucket, head) table that was expanded to `bias`, of shape (head, query, key)."""
    table = np.zeros((RELATIVE_BUCKET_COUNT, len(bias)), np.float32)
    table[compute_relative_buckets(bias.shape[1])] = bias.transpose(1, 2, 0)
    return table
