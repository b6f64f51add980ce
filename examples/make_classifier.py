"""Writes classifier.onnx, the quickstart's model: a small network with seeded, untrained weights.

It maps tokens float32[batch, length, 16] to scores float32[batch, 4].
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
classifier (float[batch, length, 16] tokens) => (float[batch, 4] scores) {
    [hidden] product = MatMul(tokens, hidden_weight)
    [bias] biased = Add(product, hidden_bias)
    [activation] active = Relu(biased)
    [pool] pooled = ReduceMean<axes = [1], keepdims = 0>(active)
    [head] logits = MatMul(pooled, head_weight)
    [normalize] scores = Softmax(logits)
}
"""
WEIGHTS = {"hidden_weight": (16, 32), "hidden_bias": (32,), "head_weight": (32, 4)}


def main() -> None:
    model = onnx.parser.parse_model(GRAPH)
    random = np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        weight = random.normal(scale=0.25, size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("classifier.onnx"))


if __name__ == "__main__":
    main()
