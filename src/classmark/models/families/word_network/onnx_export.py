"""Export a trained word network as an ONNX graph."""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto

from classmark.features.onnx_runtime import GraphBuilder
from classmark.models.families.word_network.network import WordNetwork

_GATE_ORDER = [0, 3, 1, 2]  # the indices of torch's LSTM gates, in ONNX's order
_READOUT_OPS = {"max": ["ReduceMax"], "mean": ["ReduceMean"], "both": ["ReduceMax", "ReduceMean"]}


def build_graph(network: WordNetwork) -> bytes:
    """Return `network` as a serialized graph from the `vectors` of equally long texts to logits."""
    graph, config = GraphBuilder(), network.config
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}

    def add_parameters(layer_name: str) -> list[str]:
        return [graph.add_constant(weights[f"{layer_name}.{name}"]) for name in ("weight", "bias")]

    states = "vectors"
    if config.widths:
        states = graph.add_node("Transpose", states, perm=[0, 2, 1])
        feature_maps = [
            graph.add_node(
                "Conv", states, *add_parameters(f"convolutions.{i}"), pads=[width - 1, 0]
            )
            for i, width in enumerate(config.widths)
        ]
        states = graph.add_node("Relu", graph.add_node("Concat", *feature_maps, axis=1))
        if (pool_size := config.pool) > 1:  # zero padding keeps a final partial window
            states = graph.add_node(
                "Pad", states, graph.add_constant([0, 0, 0, 0, 0, pool_size - 1])
            )
            states = graph.add_node(
                "MaxPool", states, kernel_shape=[pool_size], strides=[pool_size]
            )
        states = graph.add_node("Transpose", states, perm=[0, 2, 1])
    if network.recurrent:
        states = _add_recurrent_layer(graph, states, network.recurrent)

    head_weights = graph.add_constant(weights["head.0.weight"].T)
    if config.readout == "flatten":
        pooled = graph.add_node("Flatten", states)
        start, end = graph.add_constant([0]), graph.add_node("Shape", pooled, start=1)
        head_weights = graph.add_node("Slice", head_weights, start, end)
    else:
        operators = _READOUT_OPS[config.readout]
        reductions = [
            graph.add_node(op, states, graph.add_constant([1]), keepdims=0) for op in operators
        ]
        pooled = graph.add_node("Concat", *reductions, axis=1)
    logits = graph.add_node(
        "Gemm", pooled, head_weights, graph.add_constant(weights["head.0.bias"])
    )
    if config.dense:
        logits = graph.add_node(
            "Gemm", graph.add_node("Relu", logits), *add_parameters("head.1"), transB=1
        )
    return graph.serialize_model("vectors", TensorProto.FLOAT, logits)


def _add_recurrent_layer(graph: GraphBuilder, states: str, layer: Any) -> str:
    """Apply the torch RNN or LSTM `layer` to the batch-major `states`; return the output name."""
    operator = "LSTM" if isinstance(layer, torch.nn.LSTM) else "RNN"
    arrays = [tensor.detach().numpy() for tensor in layer.all_weights[0]]
    if operator == "LSTM":
        arrays = [np.concatenate([np.split(array, 4)[i] for i in _GATE_ORDER]) for array in arrays]
    input_weights, hidden_weights, *biases = arrays
    time_major_states = graph.add_node("Transpose", states, perm=[1, 0, 2])
    parameters = input_weights, hidden_weights, np.concatenate(biases)
    constants = [graph.add_constant(array[None]) for array in parameters]
    outputs = graph.add_node(operator, time_major_states, *constants, hidden_size=layer.hidden_size)
    outputs = graph.add_node("Squeeze", outputs, graph.add_constant([1]))
    return graph.add_node("Transpose", outputs, perm=[1, 0, 2])
