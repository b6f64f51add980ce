"""Nodes of ONNX Runtime's domain, and NumPy references for what several of them share."""

import importlib
import importlib.util
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tests.operators.one_node import Array, OneNode, assert_close

MicrosoftNode = partial(OneNode, domain="com.microsoft", opset=1)

_generator = np.random.default_rng(0)


def runs(node: OneNode, arrays: Sequence[Array]) -> list[list[Array]]:
    """Limber's outputs, and then ONNX Runtime's where tests/installed provides it."""
    results = [node.run(*arrays)]
    if importlib.util.find_spec("onnxruntime") and "WITHOUT_ONNXRUNTIME" not in os.environ:
        runtime = importlib.import_module("onnxruntime")
        names = [port.name for port in node.model.graph.input]
        session = runtime.InferenceSession(node.model.SerializeToString())
        results.append(session.run(None, dict(zip(names, arrays, strict=True))))
    return results


def assert_agree(
    node: OneNode, arrays: Sequence[Array], expected: Sequence[Array], tolerance: float = 1e-4
) -> None:
    for outputs in runs(node, arrays):
        for got, want in zip(outputs, expected, strict=True):
            assert_close(got, want, tolerance)


def integers(low: int, high: int, *shape: int, dtype: DTypeLike = np.int32) -> Array:
    return _generator.integers(low, high, shape).astype(dtype)


def levels(*shape: int, dtype: DTypeLike = np.uint8) -> Array:
    """Any 8-bit integers."""
    return integers(0, 256, *shape, dtype=dtype)


def quantization(scale: Any, zero_point: Any, dtype: DTypeLike = np.uint8) -> tuple[Array, Array]:
    return np.array(scale, np.float32), np.array(zero_point, dtype)


def dequantize(x: Array, scale: Array, zero_point: Array) -> Array:
    return np.asarray((x.astype(np.float32) - zero_point.astype(np.float32)) * scale)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))
