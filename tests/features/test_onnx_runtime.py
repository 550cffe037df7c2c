import numpy as np
from onnx import TensorProto

from classmark.features.onnx_runtime import CONTRIB_DOMAIN, GraphBuilder, open_session


def test_int8_matmul_does_not_saturate():
    # x86 without VNNI adds adjacent uint8 x int8 products in int16, and 2 * 228 * 100 > 32767.
    rng = np.random.default_rng(0)
    activations = rng.integers(100, 128, (4, 64)).astype(np.float32)
    weights = (rng.integers(100, 128, (64, 16)) * rng.choice([-1, 1], 16)).astype(np.int8)
    graph, scale, zero_point = GraphBuilder(), np.float32(1), np.uint8(128)
    quantized = graph.add_node("QuantizeLinear", "activations", scale, zero_point)
    inputs = quantized, weights, scale, np.ones(16, np.float32), zero_point
    product = graph.add_node("MatMulIntegerToFloat", *inputs, domain=CONTRIB_DOMAIN)
    model = graph.serialize_model("activations", TensorProto.FLOAT, product)
    (actual,) = open_session(np.frombuffer(model, np.uint8)).run(None, {"activations": activations})
    assert np.array_equal(actual, activations @ weights)
