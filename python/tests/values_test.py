"""How arrays cross into and out of a run."""

import collections
import gc
import pickle
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

import limber

RELU = "(float[batch, 3] x) => (float[batch, 3] y) { y = Relu(x) }"
X = np.arange(-5, 7, dtype=np.float32).reshape(4, 3)
Y = np.maximum(X, 0)


class Producer:
    """Offers an array through DLPack alone, as another framework's tensor does."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldProducer(Producer):
    def __dlpack__(self):
        return self.array.__dlpack__()


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(-1, 3)


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.fixture
def relu(compiled):
    return limber.Session(compiled(RELU))


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.astype(">f4"),
        lambda x: pickle.loads(pickle.dumps(x)),
        unaligned,
        read_only,
        Producer,
        OldProducer,
        lambda x: Producer(np.asfortranarray(x)),
        lambda x: Producer(read_only(x)),
    ],
)
def test_inputs_in_any_layout(relu, form):
    np.testing.assert_array_equal(relu.run({"x": form(X)})["y"], Y, strict=True)


@pytest.mark.parametrize("form", [np.asarray, Producer])
def test_empty_inputs(relu, form):
    assert relu.run({"x": form(X[:0])})["y"].shape == (0, 3)


def test_any_mapping(relu):
    np.testing.assert_array_equal(relu.run(collections.UserDict(x=X))["y"], Y)
    with pytest.raises(TypeError, match="expected a mapping"):
        relu.run([X])


@pytest.mark.parametrize(
    ("given", "got"),
    [
        (X.astype(np.float64), "float64[4, 3]"),
        (X.view(np.int32), "int32[4, 3]"),
        (X.astype(object), "object[4, 3]"),
        (X.T, "float32[3, 4]"),
        (X[0], "float32[3]"),
        (X.tolist(), "an object of type list"),
        (1.0, "an object of type float"),
        (None, "None"),
        (Producer(X.astype(np.float16)), "float16[4, 3]"),
        (Producer(X.astype(np.complex64)), "a tensor of DLPack type 5"),
        (Producer(X.astype(">f4")), "a tensor that cannot be shared"),
    ],
)
def test_nothing_is_converted(relu, given, got):
    with pytest.raises(limber.InputError) as raised:
        relu.run({"x": given})
    assert f"input 'x': expected float32[batch, 3], got {got}" in str(raised.value)
    np.testing.assert_array_equal(relu.run({"x": X})["y"], Y)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "input 'x'"),
        ({"z": X}, "no input 'z'; it has 'x'"),
        ({"x": X, "z": X}, "no input 'z'; it has 'x'"),
        ({0: X}, "expected the name of an input, got 0"),
    ],
)
def test_wrong_names(relu, inputs, message):
    with pytest.raises(limber.InputError, match=message):
        relu.run(inputs)


@pytest.mark.parametrize("scalar", [np.int64(2**62), np.longlong(2**62), np.array(2**62)])
def test_scalars(compiled, scalar):
    session = limber.Session(compiled("(int64 x) => (int64 y) { y = Identity(x) }"))
    np.testing.assert_array_equal(session.run({"x": scalar})["y"], np.array(2**62), strict=True)


@pytest.mark.parametrize(
    ("onnx_name", "dtype"),
    [
        ("float16", np.float16),
        ("bfloat16", ml_dtypes.bfloat16),
        ("float8e5m2", ml_dtypes.float8_e5m2),
        ("float4e2m1", ml_dtypes.float4_e2m1fn),
        ("int4", ml_dtypes.int4),
        ("int2", ml_dtypes.int2),
    ],
)
def test_small_types(compiled, onnx_name, dtype):
    graph = f"""({onnx_name}[n] x) => ({onnx_name}[n] same, float[n] wide) {{
        same = Identity(x)
        wide = Cast<to = 1>(x)
    }}"""
    session = limber.Session(compiled(graph))
    x = np.array([-2, -1, 0, 1]).astype(dtype)
    for out in (None, {"same": np.zeros_like(x)}):
        same, wide = session.run({"x": x}, out=out).values()
        assert (same.dtype, same.tobytes()) == (x.dtype, x.tobytes())
        assert wide.tolist() == [-2, -1, 0, 1]


def test_any_nonzero_byte_is_true(compiled):
    session = limber.Session(compiled("(bool[n] x) => (float[n] y) { y = Cast<to = 1>(x) }"))
    assert session.run({"x": np.uint8([0, 1, 2, 255]).view(bool)})["y"].tolist() == [0, 1, 1, 1]


def test_sequences_are_lists(compiled):
    session = limber.Session(compiled("(seq(float[n]) x) => (seq(float[n]) y) { y = Identity(x) }"))
    for items in ([], [X[0], X[:, 0]]):
        np.testing.assert_equal(session.run({"x": items}), {"y": items})
    with pytest.raises(limber.InputError, match="expected sequence of float32"):
        session.run({"x": X})


def test_an_absent_optional_is_none(compiled):
    graph = "(optional(float[n]) x) => (optional(float[n]) y) { y = Identity(x) }"
    session = limber.Session(compiled(graph))
    assert session.run({}) == session.run({"x": None}) == {"y": None}
    np.testing.assert_array_equal(session.run({"x": X[0]})["y"], X[0])


def test_outputs_are_the_callers_own(compiled):
    session = limber.Session(
        compiled("(float[n, 3] x) => (float[n, 3] z, float[n, 3] x) { z = Relu(x) }")
    )
    outputs = session.run({"x": X})
    assert list(outputs) == ["z", "x"]
    session.run({"x": -X})
    del session
    gc.collect()
    assert not np.shares_memory(outputs["x"], X)
    outputs["z"] += 1
    np.testing.assert_equal(outputs, {"z": Y + 1, "x": X})


def test_a_run_keeps_no_reference(relu):
    x, buffer = X.copy(), np.empty_like(X)
    before = sys.getrefcount(x), sys.getrefcount(buffer), sys.getrefcount(x.dtype)
    relu.run({"x": Producer(x)}, out={"y": buffer})
    output = weakref.ref(relu.run({"x": x})["y"])
    with pytest.raises(limber.InputError):
        relu.run({"x": x, "z": x})
    gc.collect()
    assert output() is None
    assert before == (sys.getrefcount(x), sys.getrefcount(buffer), sys.getrefcount(x.dtype))


@pytest.mark.parametrize("form", [np.asarray, Producer, OldProducer])
def test_out_is_written_and_returned(relu, form):
    array = np.empty_like(X)
    buffer = form(array)
    assert relu.run({"x": X}, out={"y": buffer})["y"] is buffer
    np.testing.assert_array_equal(array, Y)


@pytest.mark.parametrize(
    ("buffer", "got"),
    [
        (np.empty((4, 3)), "float64"),
        (np.empty((5, 3), "f"), r"float32\[5, 3\]"),
        (np.empty((4, 3), ">f4"), "byte order"),
        (np.empty((3, 4), "f").T, "contiguous"),
        (unaligned(X), "aligned"),
        (read_only(X), "read-only"),
        (Producer(read_only(X)), "read-only"),
    ],
)
def test_an_unsuitable_out_is_refused(relu, buffer, got):
    with pytest.raises(limber.InputError, match=f"output 'y'.*{got}"):
        relu.run({"x": X}, out={"y": buffer})


def test_an_unknown_out_is_refused(relu):
    with pytest.raises(limber.InputError, match="no output 'x'; it has 'y'"):
        relu.run({"x": X}, out={"x": np.empty_like(X)})
