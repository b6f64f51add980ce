"""Models of a single ONNX node, compiled."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import limber

Array = NDArray[Any]

_generator = np.random.default_rng(0)


def normal(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    return _generator.standard_normal(shape).astype(dtype)


def fed(*shape: int | str, dtype: DTypeLike = np.float32) -> onnx.TypeProto:
    """An input that each run gives."""
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def assert_close(got: Array, want: Array, tolerance: float = 1e-4) -> None:
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)


class OneNode:
    """Each input is `fed(...)`, a constant array, or None to leave it out.

    Further keywords are the node's attributes. `attributes` is for one whose name is taken here.
    """

    def __init__(
        self,
        folder: Path,
        operator: str,
        *inputs: onnx.TypeProto | Array | None,
        outputs: int = 1,
        opset: int = 22,
        domain: str = "",
        attributes: dict[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        attributes = keywords | (attributes or {})
        names = ["" if given is None else f"x{i}" for i, given in enumerate(inputs)]
        named = list(zip(names, inputs, strict=True))
        results = [f"y{i}" for i in range(outputs)]
        graph = helper.make_graph(
            [
                helper.make_node(
                    operator, names, results, name="subject", domain=domain, **attributes
                )
            ],
            operator,
            [helper.make_value_info(n, x) for n, x in named if isinstance(x, onnx.TypeProto)],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(x, n) for n, x in named if isinstance(x, np.ndarray)],
        )
        self.model = helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, opset)])
        onnx.save(self.model, folder / "model.onnx")
        limber.compile(folder / "model.onnx", folder / "model.vmb")
        self.session = limber.Session(folder / "model.vmb")

    def _feeds(self, arrays: tuple[Array, ...]) -> dict[str, Array]:
        return {port.name: x for port, x in zip(self.model.graph.input, arrays, strict=True)}

    def run(self, *arrays: Array) -> list[Array]:
        return list(self.session.run(self._feeds(arrays)).values())

    def check(self, *arrays: Array, tolerance: float = 1e-4) -> None:
        """Compares a run with onnx.reference."""
        expected: Any = ReferenceEvaluator(self.model).run(None, self._feeds(arrays))
        for got, want in zip(self.run(*arrays), expected, strict=True):
            assert_close(got, want, tolerance)
