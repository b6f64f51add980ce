"""Small models, written in ONNX's text syntax."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx.reference import ReferenceEvaluator

import limber

Arrays = dict[str, NDArray[Any]]


class TextModel:
    """A compiled graph, whose outputs are all the results without a leading underscore."""

    def __init__(
        self,
        inputs: str,
        nodes: str,
        opset: int = 24,
        precision: str = "fp32",
        state: dict[str, str] | None = None,
        **constants: ArrayLike,
    ) -> None:
        self.model = onnx.parser.parse_model(
            f'<ir_version: 11, opset_import: ["": {opset}]> test ({inputs}) => () {{ {nodes} }}'
        )
        graph = self.model.graph
        for name, value in constants.items():
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        for node in graph.node:
            for name in node.output:
                if name and not name.startswith("_"):
                    graph.output.add(name=name)
        self._folder = tempfile.TemporaryDirectory()
        self.source = Path(self._folder.name, "model.onnx")
        onnx.save(self.model, self.source)
        self.precision = precision
        self.program = limber.compile(self.source, precision=precision, state=state)
        self.restart()

    def restart(self, threads: int = 2) -> None:
        self._session = limber.Session(self.program, threads=threads)

    def __call__(self, **inputs: ArrayLike) -> Arrays:
        return dict(self._session.run({name: np.asarray(x) for name, x in inputs.items()}))

    def routines(self) -> list[str]:
        """What `vmc --explain` says of each heavy node on the CPU."""
        output = self.source.with_name("explained.vmb")
        command = ["vmc", self.source, "--explain", "--verify-ir", f"--precision={self.precision}"]
        lines = subprocess.check_output([*command, "-o", output], text=True).splitlines()
        return [line.rpartition("): ")[2] for line in lines]

    def reference(self, **inputs: ArrayLike) -> Arrays:
        evaluator = ReferenceEvaluator(self.model)
        outputs = evaluator.run(None, {name: np.asarray(x) for name, x in inputs.items()})
        return dict(zip(evaluator.output_names, outputs, strict=True))


def assert_outputs(
    actual: Arrays, expected: dict[str, Any], rtol: float = 0, atol: float = 0
) -> None:
    """Shapes and integers must match exactly. An expected float may be of a wider type."""
    assert actual.keys() == expected.keys()
    for name, got in actual.items():
        want = np.asarray(expected[name])
        assert got.shape == want.shape, name
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want, err_msg=name)
        else:
            wide = got.astype(np.float64), want.astype(np.float64)
            np.testing.assert_allclose(*wide, rtol=rtol, atol=atol, err_msg=name)
