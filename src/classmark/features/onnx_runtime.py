"""Build ONNX graphs, and run them on unpadded sequences."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np

from classmark.core.runtime.thread_pool import map_in_threads

CONTRIB_DOMAIN = "com.microsoft"  # ONNX Runtime's fused operators
_MAX_BATCH_TOKENS = 512  # larger batches exceed the CPU cache


class GraphBuilder:
    """Collects the nodes and constants of one ONNX graph."""

    def __init__(self) -> None:
        import onnx

        self._onnx = onnx
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add_constant(self, value: Any) -> str:
        """Add the array-like `value` as an initializer, and return its name."""
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an `operator` node and return its output name. `inputs` are names or constants."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def serialize_model(self, input_name: str, input_type: int, output_name: str) -> bytes:
        """Return the serialized model, with one input of ONNX `input_type` and one float output."""
        helper = self._onnx.helper
        inputs = [helper.make_tensor_value_info(input_name, input_type, None)]
        outputs = [helper.make_tensor_value_info(output_name, self._onnx.TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "classmark", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def open_session(graph: np.ndarray) -> Any:
    """Return a single-threaded CPU inference session for the ONNX model bytes in `graph`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # running batches in parallel on the shared pool is faster
    # On x86 without VNNI, uint8 x int8 products saturate. This option converts the weights to
    # uint8 there, so that every CPU gives the same result. It requires the extended level.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    disabled = ["SkipLayerNormFusion"]  # 4 times slower than the unfused operators
    return onnxruntime.InferenceSession(
        graph.tobytes(), options, ["CPUExecutionProvider"], disabled_optimizers=disabled
    )


def map_length_batches(
    function: Callable[[np.ndarray], np.ndarray], sequences: Sequence[Sized], threads: int
) -> np.ndarray:
    """Return the result of `function` for each of `sequences`, computed on `threads` threads.

    A batch holds sequences of equal length, so no result depends on padding.
    """
    indices_by_length = defaultdict(list)
    for index, sequence in enumerate(sequences):
        indices_by_length[len(sequence)].append(index)
    batches = []
    for length, indices in sorted(indices_by_length.items(), reverse=True):
        size = max(_MAX_BATCH_TOKENS // length, 1)
        batches += [indices[start : start + size] for start in range(0, len(indices), size)]

    def run_batch(batch: list[int]) -> np.ndarray:
        return function(np.array([sequences[index] for index in batch], np.int32))

    results = map_in_threads(run_batch, batches, threads)
    return np.concatenate(results)[np.argsort(np.concatenate(batches))]
