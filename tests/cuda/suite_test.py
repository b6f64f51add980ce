"""ONNX's backend tests in one process, since opening a GPU takes each process a second."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import limber
from tests.onnx.suite import CASES, REFUSED, erase_sizes

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}
# Those of `vmrun --verify`.
RELATIVE_TOLERANCES = {"float16": 2**-8, "bfloat16": 2**-6}


def read(folder, kind, ports):
    values = {}
    for position, port in enumerate(ports):
        message, convert = READERS[port.type.WhichOneof("value")]
        if (file := folder / f"{kind}_{position}.pb").exists():
            values[port.name] = convert(message.FromString(file.read_bytes()))
    return values


def assert_match(got, want):
    if want is None:
        assert got is None
    elif isinstance(want, list):
        for each_got, each_want in zip(got, want, strict=True):
            assert_match(each_got, each_want)
    elif "float" in want.dtype.name:
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        tolerance = RELATIVE_TOLERANCES.get(want.dtype.name, 1e-3)
        np.testing.assert_allclose(got.astype("d"), want.astype("d"), rtol=tolerance, atol=1e-7)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    "case", [case for case in CASES if not REFUSED.match(case.name)], ids=lambda case: case.name
)
@pytest.mark.parametrize("sizes", ["erased", "static"])
def test_case(case, sizes, tmp_path):
    model = onnx.load(case / "model.onnx")
    if sizes == "erased":
        erase_sizes(model.graph)
    onnx.save(model, tmp_path / "model.onnx")
    session = limber.Session(limber.compile(tmp_path / "model.onnx"), threads=1)
    weights = {tensor.name for tensor in model.graph.initializer}
    fed = [port for port in model.graph.input if port.name not in weights]
    for data_set in case.glob("test_data_set_*"):
        outputs = session.run(read(data_set, "input", fed))
        for name, want in read(data_set, "output", model.graph.output).items():
            assert_match(outputs[name], want)
