"""Fixtures that turn small models into something to call."""

import itertools

import numpy as np
import onnx
import onnx.parser
import pytest

import limber


class Model:
    """Takes inputs by position, and gives one output alone or several as a list."""

    def __init__(self, program):
        self.session = limber.Session(program, threads=1)

    def __call__(self, *inputs):
        names = [port.name for port in self.session.inputs]
        arrays = [np.asarray(x) if np.isscalar(x) else x for x in inputs]
        outputs = list(self.session.run(dict(zip(names, arrays, strict=True))).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def check(self, inputs, *expected):
        """The outputs must have exactly these shapes and values."""
        outputs = self(*inputs)
        for got, want in zip([outputs] if len(expected) == 1 else outputs, expected, strict=True):
            assert np.shape(got) == np.shape(want)
            np.testing.assert_array_equal(got, want)

    def refuses(self, inputs, message):
        with pytest.raises(limber.Error, match=message):
            self(*inputs)


@pytest.fixture
def parse():
    """A model from a graph, and any functions after it, in ONNX's text form."""

    def parse_model(text, opset=21):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
        return onnx.parser.parse_model(f"{header} model {text}")

    return parse_model


@pytest.fixture
def load(tmp_path, parse):
    """Compiles a ModelProto, or the text of one."""
    numbers = itertools.count()

    def load_model(model, opset=21, **options):
        path = tmp_path / f"model{next(numbers)}.onnx"
        proto = parse(model, opset) if isinstance(model, str) else model
        path.write_bytes(proto.SerializeToString())
        return Model(limber.compile(path, **options))

    return load_model


@pytest.fixture
def ramp():
    """A float32 tensor whose elements all differ."""
    return lambda *shape: np.arange(1, np.prod(shape, dtype=int) + 1, dtype="f").reshape(shape)
